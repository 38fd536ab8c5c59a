"""What every command shares: options, consoles and JSON output."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

Repo = Annotated[
    Path, typer.Option("--repo", "-C", metavar="DIR", show_default=False, help="Work in this repository.")
]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON document; progress goes to standard error.")
]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, a unique prefix of it, or 'last'.")]

HERE = Path()

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """Text that cannot steer a terminal: control characters are spelt out."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def emit(document: Any) -> None:
    def dump(value: Any) -> Any:
        return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)

    sys.stdout.write(json.dumps(document, default=dump, indent=2 if sys.stdout.isatty() else None) + "\n")
    sys.stdout.flush()
