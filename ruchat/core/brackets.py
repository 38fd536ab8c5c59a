"""Following brackets through code in any language, finished or not."""

from ruchat.core.regex import regex

# A string that is still being written runs to the end of the text.
_MARK = regex(r""""(?:\\.|[^"\\\n])*(?:"|\Z)|'(?:\\.|[^'\\\n])*(?:'|\Z)|\{\n|[][(){},\n]""")


def closing(text: str, start: int) -> int | None:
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
