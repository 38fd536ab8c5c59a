"""Writes docs/reference/ from the code. With --check it only says whether that is up to date."""

import ast
import inspect
import json
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel

import ruchat
from ruchat.cli.main import app
from ruchat.config.settings import USER_ONLY, Settings

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
GENERATED = "<!-- Written by scripts/reference.py. Change the code, and run that. -->"
EVERYWHERE = {"--repo", "--json"}


def table(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> Iterator[str]:
    for row in [headings, ("---",) * len(headings), *rows] if rows else []:
        yield "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |"
    yield from [""] * bool(rows)


def commands(command: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    if path:
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        text, _, example = inspect.cleandoc(command.help or "").partition("\n\nExample: ")
        usage = " ".join([*path, *map(spelling, arguments)])
        yield from (
            f"{'#' * (len(path) + 1)} `{usage}`",
            "",
            text + f" Example: `{example}`" * bool(example),
            "",
        )
        described = [each for each in command.params if each.help and EVERYWHERE.isdisjoint(each.opts)]
        yield from table(("Takes", "Meaning"), [(f"`{spelling(each)}`", each.help) for each in described])
    for name in command.list_commands(None) if hasattr(command, "commands") else ():
        yield from commands(command.get_command(None, name), (*path, name))


def spelling(parameter: Any) -> str:
    names = ", ".join(parameter.opts) if parameter.param_type_name == "option" else ""
    return f"{names} {parameter.metavar or ''}".strip() or parameter.name.upper()


def remarks(owner: type) -> dict[str, str]:
    """Each field, with the docstring under it or else the comment beside it."""
    found = {}
    for each in (each for each in reversed(owner.__mro__) if each.__module__.startswith("ruchat")):
        source = inspect.getsource(each)
        for field, following in pairwise([*ast.parse(source).body[0].body, None]):
            if isinstance(field, ast.AnnAssign):
                comment = source.split("\n")[field.end_lineno - 1][field.end_col_offset :].strip(" #")
                found[field.target.id] = following.value.value if isinstance(following, ast.Expr) else comment
    return found


def settings() -> Iterator[tuple[str, ...]]:
    said = remarks(Settings)
    for name, field in Settings.model_fields.items():
        meaning = said[name] + " Only in your own settings." * (name in USER_ONLY)
        if not isinstance(field.default, BaseModel):
            yield f"`{name}`", shown(field.default), meaning
            continue
        keys = (f"`{key}`" + f" ({shown(value)})" * bool(shown(value)) for key, value in field.default)
        yield f"`[{name}]`", "", f"{meaning} Keys: {', '.join(keys)}."


def shown(default: Any) -> str:
    return "" if default in (None, "", (), {}) else f"`{json.dumps(default)}`"


def python() -> Iterator[str]:
    for name in sorted(set(ruchat.__all__) - {"__version__"}):
        value = getattr(ruchat, name)
        if inspect.isfunction(value):
            yield from (f"## `{signature(value)}`", "", inspect.getdoc(value), "")
            continue
        own = ast.get_docstring(ast.parse(inspect.getsource(value)).body[0])
        yield from (f"## `{name}`", "", *([own, ""] if own else []))
        rows = [
            (f"`{field}`", remark)
            for field, remark in remarks(value).items()
            if field[0] != "_" and not remark.startswith("not public")
        ]
        for key in (key for key in vars(value) if key[0] != "_"):
            member = getattr(value, key)
            if inspect.isroutine(member) or isinstance(member, property):
                written = signature(member) if callable(member) else key
                rows.append((f"`{written}`", inspect.getdoc(member) or ""))
        yield from (f"- {member}" + f": {remark}" * bool(remark) for member, remark in rows)
        yield from [""] * bool(rows)


def signature(function: Any) -> str:
    names = (name for name in inspect.signature(function).parameters if name != "self")
    return f"{'async ' * inspect.iscoroutinefunction(function)}{function.__name__}({', '.join(names)})"


def pages() -> dict[str, str]:
    shared = (
        "Every command but `acp` also takes `-C DIR`, and all but that and `chat` take `--json`."
        " `ruchat --install-completion` sets up your shell."
    )
    bodies = {
        "commands": ["# Commands", "", shared, "", *commands(typer.main.get_command(app))],
        "settings": ["# Every setting", "", *table(("Key", "Default", "Meaning"), list(settings()))],
        "python": [
            "# The Python API",
            "",
            "These names of `ruchat` are public, and no others.",
            "",
            *python(),
        ],
    }
    return {f"{name}.md": "\n".join([GENERATED, *lines]).rstrip() + "\n" for name, lines in bodies.items()}


if __name__ == "__main__":
    for file, page in pages().items():
        path = FOLDER / file
        if "--check" not in sys.argv:
            path.write_text(page)
        elif not path.exists() or path.read_text() != page:
            sys.exit(f"{path} is out of date. Run: python scripts/reference.py")
