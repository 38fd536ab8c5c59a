"""Finds definitions by their indentation, in a file too broken for a parser to be trusted."""

from collections.abc import Sequence

from ruchat.core.regex import regex
from ruchat.core.symbols import Symbol
from ruchat.edits.indentation import indent_of, literal_lines

_FUNCTION = regex(
    r"\s*(?:(?:export|default|async|pub(?:\(\w+\))?|unsafe|const) )*(?:def|fn|func|function) (\w+)"
)


def recovered(path: str, lines: Sequence[str], parsed: Sequence[Symbol]) -> list[Symbol]:
    """The parser's symbols, with the functions that it missed, and none running on into the next."""
    symbols = list(parsed)
    literal = literal_lines(lines)
    places = {
        (symbol.short_name, line): index
        for index, symbol in enumerate(parsed)
        for line in range(symbol.start, symbol.body + 1)
    }
    end = 0
    for row, line in enumerate(lines):
        if row < end or row in literal or not (function := _FUNCTION.match(line)):
            continue
        name, end = function[1], _end(lines, row, literal)
        if (index := places.get((name, row + 1))) is not None:
            symbols[index] = symbols[index].model_copy(update={"end": end})
            continue
        owners = [f"{item.name}." for item in parsed if item.kind == "class" and item.start <= row < item.end]
        owner = owners[-1] if owners and indent_of(line) else ""
        kind = "method" if owner else "function"
        symbols.append(Symbol(path=path, name=owner + name, kind=kind, start=row + 1, body=row + 2, end=end))
    return sorted(symbols, key=lambda symbol: (symbol.start, -symbol.end))


def _end(lines: Sequence[str], start: int, literal: set[int]) -> int:
    depth, end = len(indent_of(lines[start])), start + 1
    for row in range(start + 1, len(lines)):
        text, own = lines[row].strip(), len(indent_of(lines[row]))
        if not text or (own <= depth and text.startswith(("# ", "//"))):
            continue
        closes = own == depth and text.startswith(("}", ")", "{", "where"))
        if own <= depth and not closes and row not in literal:
            break
        end = row + 1
    return end
