"""Writes a new version of a definition over the old one, keeping what a reply tends to leave out."""

import re
from collections.abc import Sequence

from ruchat.core.text import regex
from ruchat.edits.document import Splice, align, indent_of, loose, margin_of, move, text_of, trimmed, unit_of
from ruchat.edits.guards.elision import is_elision
from ruchat.edits.outline import COMMENT, DECORATOR, Part, outside
from ruchat.goal.permissions import Permissions

_VISIBILITY = regex(
    r"(export (default )?|pub(\([\w: ]+\))? |(public|private|protected) |(module\.)?exports(\.\w+)? = )"
)
_DOCSTRING = regex(r"\s*[rRuU]?(\"|')")
_FIELD = regex(r"([^=:;]+)[=:;]")
_SHORT_DOCSTRING = 5  # lines
_DOCUMENTATION = ("docstring", "docstrings", "doctest", "doctests", "doc", "docs", "documentation", "comment")
_ALTERNATIVES = {"staticmethod", "classmethod", "property", "cached_property", "cache", "lru_cache"}


def replacement(old: Part, new: Part, goal: Permissions, unit: str | None) -> Splice:
    declaration = move(_with_first_indent(old, new.declaration), old.indent, unit)
    declaration = _with_docstring(old, new, declaration, goal)
    declaration[0] = old.indent + _with_visibility(old, declaration[0].lstrip(), goal)
    if old.lines[-1].rstrip().endswith(",") and not declaration[-1].rstrip().endswith(","):
        declaration[-1] = declaration[-1].rstrip().removesuffix(";") + ","
    lines = [*_preamble(old, new, goal, unit), *declaration]
    for index, origin in align(
        [line.rstrip() for line in old.lines], [line.rstrip() for line in lines]
    ).items():
        lines[index] = old.source[old.start + origin]
    return Splice(old.start, old.end, lines)


def own_lines(part: Part) -> dict[int, str]:
    """A class's lines between its members: its fields, mostly."""
    first = max(part.symbol.body - 1, part.end - len(part.declaration) + 1)
    return {
        index: line
        for index in outside(part.members, first, part.end)
        if (line := part.source[index]).strip() not in ("", "}", "};", "pass", "...")
        and not COMMENT.match(line)
        and not is_elision(line)
    }


def frame_splices(old: Part, new: Part, goal: Permissions, unit: str | None) -> list[Splice]:
    """The changes to a class apart from its members. Nothing that the reply omits is taken out."""
    return [*_header_splices(old, new, goal, unit), *_field_splices(old, new, unit)]


def _header_splices(old: Part, new: Part, goal: Permissions, unit: str | None) -> list[Splice]:
    line, written = old.declaration[0], new.declaration[0].strip()
    whole = all(header.rstrip().endswith((":", "{")) for header in (line, written))
    if whole and len(written.split()) + written.count("(") > 2 + written.endswith("{") and not old.is_block:
        line = old.indent + _with_visibility(old, written, goal)
    end = old.end - len(old.declaration) + 1
    splices = [Splice(old.start, end, [*_preamble(old, new, goal, unit), line])]
    if documentation := _docstring(new):
        body = old.symbol.body - 1
        moved = move(documentation, old.indent + (unit or "    "), unit)
        splices.append(Splice(body - len(_docstring(old)), body, moved))
    return splices


def _field_splices(old: Part, new: Part, unit: str | None) -> list[Splice]:
    existing = {_field_name(rows[0][1]): rows for rows in _statements(own_lines(old))}
    first_member = old.members[0].start if old.members else old.end
    above = [rows[-1][0] + 1 for rows in existing.values() if rows[0][0] < first_member]
    place = max(above, default=min(old.symbol.body - 1, first_member))
    indent = old.members[0].indent if old.members else old.indent + (unit or "    ")
    splices = []
    for rows in _statements(own_lines(new)):
        lines = move([line for _, line in rows], indent, unit)
        before = existing.pop(_field_name(lines[0]), None)
        if before is None:
            splices.append(Splice(place, place, lines))
        elif [loose(line) for _, line in before] != list(map(loose, lines)):
            splices.append(Splice(before[0][0], before[-1][0] + 1, lines))
    return splices


def _statements(lines: dict[int, str]) -> list[list[tuple[int, str]]]:
    margin = margin_of(list(lines.values()))
    statements: list[list[tuple[int, str]]] = []
    for index, line in lines.items():
        if not statements or (indent_of(line) == margin and not line.lstrip().startswith((")", "]", "}"))):
            statements.append([])
        statements[-1].append((index, line))
    return statements


def _field_name(line: str) -> str:
    declared = _FIELD.match(line.strip())
    words = declared[1].split() if declared and not line.lstrip().startswith("use ") else []
    return words[-1] if words else loose(line)


def _with_first_indent(old: Part, lines: list[str]) -> list[str]:
    """A reply stripped of white space has lost the indent of its first line alone."""
    rest, old_rest = margin_of(lines[1:]), margin_of(old.declaration[1:])
    if old.indent and not indent_of(lines[0]) and rest and rest == old_rest:
        inner = unit_of(lines[1:])
        if inner != rest or lines[-1].strip().startswith("}"):
            return [old.indent + lines[0], *lines[1:]]
    return lines


def _preamble(old: Part, new: Part, goal: Permissions, unit: str | None) -> list[str]:
    written = [move(entry, old.indent, unit) for entry in new.preamble if not is_elision(entry[0])]
    names = {_decorator_name(entry) for entry in written}
    superseded = names | (_ALTERNATIVES if names & _ALTERNATIVES else set())
    kept = [
        entry
        for entry in old.preamble
        if (name := _decorator_name(entry)) not in superseded
        and not goal.removes(name or "comment")
        and not (name and goal.removes("decorator"))
    ]
    if all(not _decorator_name(entry) for entry in written):
        return [line for entry in (*written, *kept) for line in entry]
    return [line for entry in (*kept, *written) for line in entry]


def _decorator_name(entry: Sequence[str]) -> str:
    """Empty for a comment."""
    found = DECORATOR.match(entry[0])
    return found[1].rpartition(".")[2] if found else ""


def _with_visibility(old: Part, signature: str, goal: Permissions) -> str:
    before = old.declaration[0].lstrip()
    if re.match(r"((async|static|get|set|public|private) )*\w+\(", before) and "function" not in before:
        signature = re.sub(r"^(async )?function ", r"\1", signature)  # a JavaScript method
    if old.indent and re.match(rf"{re.escape(old.symbol.short_name)}\b", before):
        signature = re.sub(r"^(const|var|type) ", "", signature)  # one line of a Go group
    visibility = _VISIBILITY.match(before)
    hides = goal.names("private") or any(goal.removes(word) for word in ("export", "pub", "public"))
    if not visibility or _VISIBILITY.match(signature) or hides:
        return signature
    if visibility[0].endswith("= "):
        signature = re.sub(r"^(const|let|var) \w+ = ", "", signature)
    return visibility[0] + signature


def _docstring(part: Part) -> list[str]:
    header = part.source[part.end - len(part.declaration) : part.symbol.body - 1]
    if not part.symbol.path.endswith((".py", ".pyi")):
        return []
    for index in range(1, len(header)):
        signature = text_of(header[:index])
        if signature.count("(") == signature.count(")") and _DOCSTRING.match(header[index]):
            return trimmed(header[index:])
    return []


def _with_docstring(old: Part, new: Part, declaration: list[str], goal: Permissions) -> list[str]:
    body = new.symbol.body - 1 - (new.end - len(new.declaration))
    if body < 1 or goal.removes("docstring") or goal.removes("docstrings"):
        return declaration
    if written := len(_docstring(new)):
        is_gutted = len(_docstring(old)) > max(_SHORT_DOCSTRING, 2 * written)
        if not is_gutted or any(map(goal.names, _DOCUMENTATION)):
            return declaration
        start = len(trimmed(declaration[:body])) - written
        return [*declaration[:start], *_docstring(old), *declaration[start + written :]]
    return [*declaration[:body], *_docstring(old), *declaration[body:]]
