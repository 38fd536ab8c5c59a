"""Moves a reply's lines to the file's depth, in the file's style."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from ruchat.core.regex import regex

_SAMPLE_LINES = 2_000
_TAB_WIDTH = 4
_QUOTING = regex(r"""\"\"\"|'''|`|\\.|"(?:\\.|[^"\\]){0,200}"|'(?:\\.|[^'\\]){0,200}'|(?:^|\s)(?:#|//).*""")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def width(indent: str) -> int:
    return len(indent.expandtabs(_TAB_WIDTH))


def margin_of(lines: Sequence[str]) -> str:
    return min((indent_of(line) for line in lines if line.strip()), key=width, default="")


def unit_of(lines: Sequence[str]) -> str | None:
    """One level of indentation; None where the lines do not show it."""
    filled = [line.rstrip() for line in lines[:_SAMPLE_LINES] if line.strip()]
    starts = Counter(line[0] for line in filled if not line.lstrip().startswith("*"))
    if starts["\t"] > starts[" "]:
        return "\t"
    steps = Counter(
        step
        for opener, line in pairwise(filled)
        if opener.endswith((":", "{")) and (step := width(indent_of(line)) - width(indent_of(opener))) > 0
    )
    return " " * min(steps, key=lambda step: (-steps[step], step)) if steps else None


def literal_lines(lines: Sequence[str]) -> set[int]:
    """The lines that begin inside a multi-line string, where white space is data. Docstrings are not data."""
    inside: set[int] = set()
    quote, is_docstring, before = "", False, ""
    for index, line in enumerate(lines):
        if quote and not is_docstring:
            inside.add(index)
        position = 0
        while True:
            if quote:
                position = line.find(quote, position)
                if position < 0:
                    break
                position, quote = position + len(quote), ""
            if not (mark := _QUOTING.search(line, position)):
                break
            position = mark.end()
            if mark[0] in ('"""', "'''", "`"):
                quote = mark[0]
                is_docstring = before.endswith(":") and line[: mark.start()].strip() in ("", "r")
        before = line.rstrip() or before
    return inside


def reindent(
    lines: Sequence[str],
    known: Mapping[str, str],
    reply_unit: str | None,
    file_unit: str | None,
    verbatim: Collection[int] = (),
) -> list[str]:
    """`known` says what some of the reply's indents are in the file; the rest follow from the nearest."""
    file_unit = file_unit or reply_unit or " " * _TAB_WIDTH
    step = width(reply_unit or file_unit)

    def convert(indent: str) -> str:
        shallower = [other for other in known if width(other) <= width(indent)]
        base = max(shallower, key=width) if shallower else min(known, key=width)
        levels, spaces = divmod(width(indent) - width(base), step)
        if levels < 0:
            return known[base][: levels * len(file_unit)] + " " * spaces
        return known[base] + file_unit * levels + " " * spaces

    converted = {indent: convert(indent) for indent in {indent_of(line) for line in lines}} | dict(known)
    return [
        line if index in verbatim else line.strip() and converted[indent_of(line)] + line.lstrip(" \t")
        for index, line in enumerate(lines)
    ]


def move(lines: Sequence[str], indent: str, file_unit: str | None) -> list[str]:
    """Complete statements, moved so that the first has this indent."""
    margin, unit = indent_of(lines[0]), unit_of(lines)
    if margin == indent and (unit == file_unit or not file_unit or (not unit and file_unit != "\t")):
        return list(lines)
    return reindent(lines, {margin: indent}, unit, file_unit, literal_lines(lines))
