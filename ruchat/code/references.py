"""The names that code uses, imports and exports, and its brackets. Read lexically, so broken files work."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from ruchat.code.grammar import field_text, root_of, text_of
from ruchat.code.languages import family_of
from ruchat.core.text import regex

if TYPE_CHECKING:
    from tree_sitter import Node

# An unclosed string runs to the end of its line, or every later quote would start the scan again.
_DOUBLE = r'"(?:\\.|[^"\\\n])*"?'
_SINGLE = r"'(?:\\.|[^'\\\n])*'?"
_CHARACTER = r"'(?:\\.[^'\n]{0,8}|[^'\\\n])'"
_SLASHED = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_PROSE = {
    family: regex(pattern, re.DOTALL)
    for family, pattern in {
        "python": r'#[^\n]*|(?:\b[rR]?[fF][rR]?)?(?:"""(?:\\.|[^\\])*?"""|'
        + rf"'''(?:\\.|[^\\])*?'''|{_DOUBLE}|{_SINGLE})",
        "javascript": rf"{_SLASHED}|{_DOUBLE}|{_SINGLE}|`(?:\\.|[^`\\])*`?"
        + r"|(?<=[(=,] |.[(=,])/(?:\\.|[^/\\\n])+/",
        "rust": rf'{_SLASHED}|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"?|{_CHARACTER}',
        "go": rf"{_SLASHED}|{_DOUBLE}|{_CHARACTER}|`[^`]*`",
        "java": rf'{_SLASHED}|""".*?"""|{_DOUBLE}|{_CHARACTER}',
        "c": rf"{_SLASHED}|{_DOUBLE}|{_CHARACTER}",
    }.items()
}
_INTERPOLATED = regex(r"`|[rR]?[fF]")
_CHAIN = regex(
    r"(?P<dot>(?<!\.)\.\s*|>::|(?<! )->)?(?P<names>(?<!\w)[^\W\d]\w*(?:(?:[?!]?\.|::|->)#?[^\W\d]\w*)*)"
    r"(?P<after>!?\(| ?=(?![=>]))?"
)
_DECLARES = regex(r"\b(?:def|fn|func|function|class|struct|let|const|var|mut) $")

EVERYTHING = "*"

# A string that is still being written runs to the end of the text.
_MARK = regex(r""""(?:\\.|[^"\\\n])*(?:"|\Z)|'(?:\\.|[^'\\\n])*(?:'|\Z)|\{\n|[][(){},\n]""")


class Reference(NamedTuple):
    """`a.b.c(` has the names a, b, c. A chain that follows an expression starts with an empty name."""

    names: tuple[str, ...]
    called: bool


def code_only(path: str, text: str) -> str:
    """The same lines without comments and strings. Interpolated expressions stay."""
    pattern = _PROSE.get(family_of(path))
    return pattern.sub(_blank, text) if pattern else ""


def _blank(match: re.Match[str]) -> str:
    prose = match[0]
    kept = " ".join(re.findall(r"\{([^{}\n'\"]*)", prose)) if _INTERPOLATED.match(prose) else ""
    return f" {kept} " + "\n" * prose.count("\n")


def references(code: str) -> list[Reference]:
    """In order of first use. Names that are only being declared or assigned are left out."""
    found: dict[Reference, None] = {}
    for match in _CHAIN.finditer(code):
        names = (*([""] if match["dot"] else []), *re.findall(r"\w+", match["names"]))
        after = match["after"] or ""
        declared = after.endswith("=") or _DECLARES.search(code, max(match.start() - 10, 0), match.start())
        is_annotation = code[max(match.start() - 2, 0) : match.start()] == ": "
        if len(names) > 1 or not declared or is_annotation:
            found[Reference(names, after.endswith("("))] = None
    return list(found)


class Binding(NamedTuple):
    local: str  # the name in the importing file, or EVERYTHING
    module: str  # with slashes; starts with a dot when relative
    name: str = ""  # the name in the module; empty for the module itself


def bindings(path: str, text: str) -> list[Binding]:
    family = family_of(path)
    if family in ("python", "rust"):
        text = code_only(path, text)
    return list(_READERS[family](text)) if family else []


def _aliases(listing: str) -> Iterator[tuple[str, str]]:
    """(name, local name) for `a, b as c, d: e`."""
    for item in listing.split(","):
        if names := re.findall(r"[\w$.*]+", re.sub(r"^\s*type\s|=.*", "", item)):
            yield names[0], names[-1]


def _python(text: str) -> Iterator[Binding]:
    statement = r"^[ \t]*(?:from[ \t]+(\.*)([\w.]*)[ \t]+)?import[ \t]+(\([^)]*\)|[^\n;]*)"
    for dots, module, listing in re.findall(statement, text.replace("\\\n", " "), re.MULTILINE):
        prefix = "./" + "../" * (len(dots) - 1) if dots else ""
        for name, local in _aliases(listing):
            if dots or module:
                yield Binding(local, prefix + module.replace(".", "/"), name.strip("*"))
            else:
                yield Binding(local, name.replace(".", "/"))
                if "." in local:
                    yield Binding(local.partition(".")[0], name.partition(".")[0])


def _javascript(text: str) -> Iterator[Binding]:
    source = r"""\s*['"]([^'"\n]+)['"]"""
    loading = rf"(?:await\s+)?(?:require|import)\({source}\s*\)(?:\.(\w+))?"
    for clause, module in re.findall(rf"\b(?:import|export)\b([\w$\s,{{}}*]{{1,2000}}?)from{source}", text):
        outside, _, inside = clause.partition("{")
        yield from (Binding(local, module, name) for name, local in _aliases(inside))
        yield from (Binding(local, module) for _, local in _aliases(outside))
    for target, module, member in re.findall(rf"(\{{[^{{}}]*\}}|(?<![\w$])[\w$]+)\s*=\s*{loading}", text):
        if target.startswith("{"):
            yield from (Binding(local, module, name) for name, local in _aliases(target))
        else:
            yield Binding(EVERYTHING if target == "exports" else target, module, member)
    for module, _ in re.findall(rf"\.\.\.{loading}", text):
        yield Binding(EVERYTHING, module)
    for name, module, member in re.findall(rf"\b(\w+):\s*{loading}", text):
        yield Binding(name, module, member)


def _rust(text: str) -> Iterator[Binding]:
    for tree in re.findall(r"\buse\s+([\w\s:{},*]+);", text):
        prefixes: list[list[str]] = [[]]
        for item, closer in re.findall(r"([^{},]*)([{},]|$)", tree):
            item, _, alias = item.partition(" as ")
            parts = prefixes[-1] + [part for part in re.findall(r"[\w*]+", item) if part != "self"]
            if closer == "{":
                prefixes.append(parts)
            elif item.strip() and parts:
                yield Binding(alias.strip() or parts[-1], "/".join(parts[:-1]), parts[-1].strip("*"))
            if closer == "}" and len(prefixes) > 1:
                prefixes.pop()


def _go(text: str) -> Iterator[Binding]:
    for group in re.findall(r"^import\s*(\([^)]*\)|.*)", text, re.MULTILINE):
        for alias, module in re.findall(r'([\w.]+ )?"([^"]+)"', group):
            local = alias.strip() or re.sub(r"/v\d+$", "", module).rpartition("/")[2]
            yield Binding(EVERYTHING if local == "." else local, module)


def _java(text: str) -> Iterator[Binding]:
    for module, name in re.findall(r"^import\s+(?:static\s+)?([\w.]+)\.([\w*]+);", text, re.MULTILINE):
        yield Binding(name, module.replace(".", "/"), name.strip("*"))


def _c(text: str) -> Iterator[Binding]:
    for header in re.findall(r'^[ \t]*#\s*include\s*["<]([^">\n]+)', text, re.MULTILINE):
        yield Binding(EVERYTHING, posixpath.splitext(header)[0])


_READERS: dict[str, Callable[[str], Iterator[Binding]]] = {
    "python": _python,
    "javascript": _javascript,
    "rust": _rust,
    "go": _go,
    "java": _java,
    "c": _c,
}


def closing_bracket(text: str, start: int) -> int | None:
    """Where the bracket closes that is open at `start`."""
    return _first_outside(text, start, ")]}")


def statement_end(text: str, start: int) -> int | None:
    """The first line break outside brackets. A brace that opens a block is no bracket."""
    return _first_outside(text, start, "\n")


def split_at_commas(text: str) -> list[str]:
    parts, start = [], 0
    while (comma := _first_outside(text, start, ",")) is not None:
        parts.append(text[start:comma])
        start = comma + 1
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]


def _first_outside(text: str, start: int, wanted: str) -> int | None:
    depth = 0
    for mark in _MARK.finditer(text, start):
        if depth == 0 and mark[0][-1] in wanted and mark[0][0] not in "\"'":
            return mark.end() - 1
        depth = max(depth + (mark[0][0] in "([{") - (mark[0][0] in ")]}"), 0)
    return None


def is_exported(path: str, text: str, name: str) -> bool:
    """Under its own name: a default export does not count."""
    word = rf"{re.escape(name)}(?![\w$])"
    declared = r"(?:(?:async|abstract|declare|function\*?|class|const|let|var|interface|type|enum)\s+)+"
    if re.search(rf"\bexports\.{word}\s*=|\bexport\s+{declared}{word}", code_only(path, text)):
        return True
    listing = export_listing(root_of(path, text))
    items = listing.named_children if listing else []
    return any((field_text(item, "alias", "key", "name") or text_of(item)) == name for item in items)


def export_listing(root: Node) -> Node | None:
    """The braces of `module.exports = {…}` or `export {…}`."""
    for statement in reversed(root.named_children):
        for node in statement.named_children:
            if node.type == "export_clause" and not re.match(
                r"export type|.*\bfrom\b", text_of(statement), re.S
            ):
                return node
            value = node.child_by_field_name("right")
            if value and value.type == "object" and field_text(node, "left") == "module.exports":
                return value
    return None
