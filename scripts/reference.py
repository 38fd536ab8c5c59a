"""Writes docs/reference/ from the code. With --check it only says whether that is up to date."""

import ast
import enum
import inspect
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import typer
from pydantic import BaseModel

import ruchat
from ruchat.cli.main import app
from ruchat.config.settings import USER_ONLY, Settings

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
GENERATED = "<!-- Written by scripts/reference.py. Change the code, and run that. -->"
EVERYWHERE = {"--repo", "--json"}
SHARED_FROM = 3  # commands
MADE_BY_CALLERS = (ruchat.RuchatError, ruchat.Session)  # ruchat calls the other constructors itself


def table(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> Iterator[str]:
    for row in [headings, ("---",) * len(headings), *rows] if rows else []:
        yield "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |"
    yield from [""] * bool(rows)


def walk(command: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    yield from [(path, command)] * bool(path)
    for name in command.list_commands(None) if hasattr(command, "commands") else ():
        yield from walk(command.get_command(None, name), (*path, name))


def meanings(command: Any) -> dict[str, Any]:
    """Its parameters, by their lines."""
    described = (each for each in command.params if each.help and EVERYWHERE.isdisjoint(each.opts))
    return {f"- `{spelling(each)}`: {' '.join(each.help.split())}": each for each in described}


def commands(root: Any) -> Iterator[str]:
    """What several commands take is explained once."""
    found = list(walk(root))
    counts = Counter(line for _, command in found for line in meanings(command))
    shared = [line for line, count in counts.items() if count >= SHARED_FROM]
    yield from ("Several commands take these:", "", *shared, "")
    for path, command in found:
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        text, _, example = inspect.cleandoc(command.help or "").partition("\n\nExample: ")
        usage = " ".join([*path, *map(spelling, arguments)])
        yield from (
            f"{'#' * (len(path) + 1)} `{usage}`",
            "",
            text + f" Example: `{example}`" * bool(example),
            "",
        )
        lines = [line for line in meanings(command) if line not in shared]
        also = [each for line, each in meanings(command).items() if line in shared and each not in arguments]
        lines += ["- " + ", ".join(f"`{each.opts[0]}`" for each in also)] * bool(also)
        yield from [*lines, ""] * bool(lines)


def spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        name = parameter.metavar or parameter.name.upper()
        return name if parameter.required or name.startswith("[") else f"[{name}]"
    kind = parameter.type_descriptor.annotation
    values = [each.value for each in kind] if isinstance(kind, enum.EnumType) else get_args(kind)
    choices = " or ".join(each for each in values if isinstance(each, str))
    return f"{', '.join([*parameter.opts, *parameter.secondary_opts])} {parameter.metavar or choices}".strip()


@cache
def source_of(module: str) -> tuple[list[str], dict[str, ast.stmt]]:
    """Its lines, and its top-level classes, functions and aliases by name."""
    text = inspect.getsource(sys.modules[module])
    named = {}
    for node in ast.parse(text).body:
        if isinstance(node, ast.Assign):
            named[ast.unparse(node.targets[0])] = node
        elif hasattr(node, "name"):
            named[node.name] = node
    return text.split("\n"), named


def definition(value: Any) -> Any:
    return source_of(value.__module__)[1][value.__name__]


def fields(owner: type) -> dict[str, tuple[ast.AnnAssign, str]]:
    """Each field, with the docstring under it or else the comment beside it."""
    found = {}
    for each in (each for each in reversed(owner.__mro__) if each.__module__.startswith("ruchat")):
        lines = source_of(each.__module__)[0]
        for field, following in pairwise([*definition(each).body, None]):
            if isinstance(field, ast.AnnAssign):
                comment = lines[field.end_lineno - 1][field.end_col_offset :].strip(" #")
                remark = following.value.value if isinstance(following, ast.Expr) else comment
                found[field.target.id] = field, remark
    return found


def settings(owner: BaseModel, prefix: str = "") -> Iterator[tuple[str, ...]]:
    """A table whose keys are explained gets a row for each, and any other only lists them."""
    for name, (_, remark) in fields(type(owner)).items():
        default = getattr(owner, name)
        meaning = remark + " Only in your own settings." * (prefix + name in USER_ONLY)
        if not isinstance(default, BaseModel):
            yield f"`{prefix}{name}`", shown(default), meaning
        elif all(remark for _, remark in fields(type(default)).values()):
            yield f"`[{name}]`", "", meaning
            yield from settings(default, f"{name}.")
        else:
            keys = (f"`{key}`" + f" ({shown(value)})" * bool(shown(value)) for key, value in default)
            yield f"`[{name}]`", "", f"{meaning} Keys: {', '.join(keys)}."


def shown(default: Any) -> str:
    return "" if default in (None, "", (), {}) else f"`{json.dumps(default)}`"


def python() -> Iterator[str]:
    public = [getattr(ruchat, name) for name in sorted(set(ruchat.__all__) - {"__version__"})]
    for value in public:
        node = definition(value)
        own = ast.get_docstring(node)
        heading = signature(node) if inspect.isfunction(value) else value.__name__
        yield from (f"## `{heading}`", "", *([own, ""] if own else []))
        rows = [] if inspect.isfunction(value) else list(members(value))
        yield from (f"- `{written}`" + f": {remark}" * bool(remark) for written, remark in rows)
        yield from [""] * bool(rows)
    yield from ("## Other types", "", "These are named above, but `ruchat` does not export them.", "")
    yield from (f"- `{name}`: {written}" for name, written in sorted(other_types(public).items()))


def members(owner: type) -> Iterator[tuple[str, str]]:
    for name, (field, remark) in fields(owner).items():
        if name[0] != "_" and not remark.startswith("not public"):
            yield declaration(field), remark
    for node in definition(owner).body:
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if node.name == "__init__" and owner in MADE_BY_CALLERS:
            yield f"{owner.__name__}({parameters(node)})", ""
        elif node.name[0] != "_":
            yield signature(node), inspect.getdoc(getattr(owner, node.name)) or ""


def declaration(field: ast.AnnAssign) -> str:
    default = field.value
    if isinstance(default, ast.Call) and ast.unparse(default.func).lower() == "field":
        given = {each.arg: each.value for each in default.keywords}
        factory = given.get("default_factory")
        default = ast.Call(factory, [], []) if factory else given.get("default")
    written = f"{field.target.id}: {code(field.annotation)}"
    return f"{written} = {code(default)}" if default else written


def code(node: ast.AST) -> str:
    """As it is written, but without the quotes of forward references and the names of private values."""
    text = re.sub(r"(?<!=)'([A-Z][a-z]\w*)'", r"\1", ast.unparse(node))
    return "..." if text.startswith("_") else {"list()": "[]", "dict()": "{}"}.get(text, text)


def parameters(function: Any) -> str:
    written = re.sub(r"^(self|cls)\b(, )?", "", code(function.args))
    return re.sub(r"(?<=\S)=(?=\S)", " = ", written)


def signature(function: Any) -> str:
    decorators = set(map(ast.unparse, function.decorator_list))
    returns = code(function.returns)
    if decorators & {"property", "cached_property"}:
        return f"{function.name}: {returns}"
    kind = "classmethod " * ("classmethod" in decorators)
    kind += "async " * isinstance(function, ast.AsyncFunctionDef)
    return f"{kind}{function.name}({parameters(function)}) -> {returns}"


def other_types(public: list[Any]) -> dict[str, str]:
    """The aliases and records that the public members name, and those that these name in turn."""
    found: dict[str, str] = {}
    waiting = [(each.__module__, row[0]) for each in public if inspect.isclass(each) for row in members(each)]
    while waiting:
        module, text = waiting.pop()
        for name in set(re.findall(r"\b[A-Z][a-z]\w*", text)) - {*ruchat.__all__, *found}:
            if not (home := home_of(name, module)):
                continue
            node, value = source_of(home)[1][name], getattr(sys.modules[home], name)
            if isinstance(node, ast.Assign):
                parts = [ast.unparse(node.value)]
            elif issubclass(value, BaseModel):
                parts = [declaration(field) for field, _ in fields(value).values()]
            else:
                continue
            found[name] = ", ".join(f"`{part}`" for part in parts)
            waiting.append((home, found[name]))
    return found


def home_of(name: str, module: str) -> str | None:
    """The module of ruchat that defines what `module` knows by this name."""
    if name in source_of(module)[1]:
        return module
    value = getattr(sys.modules[module], name, None)
    holders = (
        key
        for key, each in sorted(sys.modules.items())
        if key.startswith("ruchat.") and vars(each).get(name, ...) is value
    )
    return next((key for key in holders if name in source_of(key)[1]), None)


def pages() -> dict[str, str]:
    shared = (
        "Every command but `acp` also takes `-C DIR`, and all but that and `chat` take `--json`."
        " `ruchat --install-completion` sets up your shell."
    )
    bodies = {
        "commands": ["# Commands", "", shared, "", *commands(typer.main.get_command(app))],
        "settings": [
            "# Every setting",
            "",
            *table(("Key", "Default", "Meaning"), list(settings(Settings()))),
        ],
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
