"""What every command shares: options, consoles and JSON output."""

import json
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

from ruchat.core.errors import RuchatError, UsageError
from ruchat.core.text import plain as plain

if TYPE_CHECKING:
    from rich.table import Table

Repo = Annotated[
    Path, typer.Option("--repo", "-C", metavar="DIR", show_default=False, help="Work in this repository.")
]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON document; progress goes to standard error.")
]
As = Annotated[
    str | None,
    typer.Option("--as", metavar="NAME", envvar="RUCHAT_AS", help="Act as this member of the crew."),
]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, a unique prefix of it, or 'last'.")]

Model = Annotated[
    str | None, typer.Option("--model", "-m", metavar="MODEL", help="By default the best one installed.")
]
Files = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help="Change only this file; it may be new. Repeatable.")
]
TeamName = Annotated[str | None, typer.Option(metavar="NAME|FILE", help="A built-in team, or your own.")]
Profile = Annotated[str | None, typer.Option(metavar="NAME", help="Use this named group of your settings.")]
Message = Annotated[str | None, typer.Option(metavar="TEXT", help="The commit's message.")]
Detach = Annotated[bool, typer.Option("--detach", help="Go on in the background, and return at once.")]


def option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


Checks = Annotated[list[str] | None, option("Checks", "CMD", "A command that must exit 0. Repeatable.")]
NoCheck = Annotated[bool, option("Checks", None, "Run no checks.", "--no-check")]
Attempts = Annotated[int | None, option("Limits", "N", "How many changes to try for one plan.")]
Rounds = Annotated[int | None, option("Limits", "N", "How many plans to try.")]
MaxTokens = Annotated[int | None, option("Limits", "N", "Ask no more after this many tokens.")]
MaxCalls = Annotated[int | None, option("Limits", "N", "Ask no more after this many model calls.")]
MaxSeconds = Annotated[float | None, option("Limits", "N", "Stop after this much active time.")]
Replies = Annotated[Path | None, option("Debugging", "FILE", "Scripted replies instead of a model.")]
Stepping = Annotated[bool, option("Debugging", None, "Pause before every role.", "--step")]
Breaks = Annotated[
    list[str] | None, option("Debugging", "ROLE", "Pause before this role. Repeatable.", "--break")
]

HERE = Path()

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
err.soft_wrap = not err.is_terminal  # prose breaks between words; diffs and commands on `out` stay whole


def emit(document: Any) -> None:
    def dump(value: Any) -> Any:
        if hasattr(value, "__dataclass_fields__"):
            return vars(value)
        return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)

    sys.stdout.write(
        json.dumps(document, default=dump, check_circular=False, indent=2 if sys.stdout.isatty() else None)
        + "\n"
    )
    sys.stdout.flush()


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        err.print(plain(f"warning: {warning}"), style="yellow")


def show_error(error: RuchatError) -> None:
    err.print(plain(f"error: {error.cause}"), style="red")
    if error.remedy:
        err.print(plain(error.remedy))


def is_attended() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and err.is_terminal


def read_input(characters: int) -> str:
    """Standard input, or a little more of it than is allowed."""
    from ruchat.config.files import users_text

    data = sys.stdin.buffer.read(most := 4 * characters + 8)
    return users_text(data, "Standard input") if len(data) < most else data.decode(errors="replace")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def write_file(path: Path, text: str) -> None:
    """`-` is standard output."""
    try:
        sys.stdout.write(text) if str(path) == "-" else path.write_text(text, "utf-8", "backslashreplace")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.", "Name another file.") from error
    err.print(plain(f"Wrote {path}."))


def break_roles(step: bool, breaks: list[str] | None) -> list[str] | None:
    """As a Session takes them: an empty list stands for every role."""
    return breaks or ([] if step else None)


def given_flags(**flags: Any) -> dict[str, Any]:
    return {key: value for key, value in flags.items() if value is not None}


def show_next(repo: Path, *steps: tuple[str, str], console: Console = out) -> None:
    """Each is a command and its purpose."""
    place = "" if repo == HERE else f" -C {shlex.quote(str(repo))}"
    for command, purpose in steps:
        line = Text.assemble("Next: ", (plain(f"ruchat {command}{place}"), "bold"), f"  # {purpose}")
        console.print(line, soft_wrap=True)


def table_of(headings: Sequence[str], rows: Iterable[Sequence[str | None]]) -> "Table":
    """Only the last column wraps."""
    from rich.table import Column, Table

    columns = [Column(name, no_wrap=name != headings[-1], overflow="fold") for name in headings]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(plain(cell or "") for cell in row))
    return table


def check_flags(check: list[str] | None, no_check: bool) -> dict[str, Any]:
    """A --check also overrides a `no_check` of the settings."""
    return {"check": check or None, "no_check": no_check or (False if check else None)}
