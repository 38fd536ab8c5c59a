"""A text file under edit, which keeps every byte that no splice touches; its lines and their indentation."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ruchat.core.text import Decoded, regex
from ruchat.core.work import Refusal, RefusalKind

_EXACT_ALIGNMENT_CELLS = 100_000_000

_SAMPLE_LINES = 2_000
_TAB_WIDTH = 4
_QUOTING = regex(r"""\"\"\"|'''|`|\\.|"(?:\\.|[^"\\]){0,200}"|'(?:\\.|[^'\\]){0,200}'|(?:^|\s)(?:#|//).*""")

_EXCERPT_LINES = 12
_EXCERPT_WIDTH = 160
_MESSAGE_LENGTH = 2_400


@dataclass(frozen=True)
class Splice:
    """Puts `lines` in place of the lines from `start` up to `end`, counted from 0."""

    start: int
    end: int
    lines: Sequence[str]


class RefusedError(Exception):
    def __init__(self, kind: RefusalKind, message: str) -> None:
        super().__init__(message)
        printable = message[:_MESSAGE_LENGTH].encode(errors="replace").decode()
        self.refusal = Refusal(kind=kind, message=printable)


@dataclass
class Document:
    source: Decoded = field(default_factory=lambda: Decoded(""))
    lines: list[str] = field(init=False)
    final_newline: bool = field(init=False)

    def __post_init__(self) -> None:
        text = self.source.text
        self.lines = lines_of(text)
        self.final_newline = not text or text.endswith("\n")
        self._endings: list[str] = re.findall(r"\r?\n", text)
        if not self.final_newline:
            self._endings += self._endings[-1:] or ["\n"]
        self._loose: list[str] | None = None

    @property
    def text(self) -> str:
        return text_of(self.lines)

    @property
    def loose_lines(self) -> list[str]:
        if self._loose is None:
            self._loose = [loose(line) for line in self.lines]
        return self._loose

    def apply(self, splice: Splice) -> None:
        span = slice(splice.start, splice.end)
        self._endings[span] = self._endings_for(splice)
        self.lines[span] = splice.lines
        if self._loose is not None:
            self._loose[span] = [loose(line) for line in splice.lines]

    def replace_all(self, lines: Sequence[str]) -> None:
        self.apply(Splice(0, len(self.lines), lines))

    def write(self, text: str) -> None:
        """All of the text, down to its final newline or lack of one."""
        self.replace_all(lines_of(text))
        self.final_newline = not text or text.endswith("\n")

    def encode(self) -> bytes:
        endings = self._endings if self.final_newline or not self.lines else [*self._endings[:-1], ""]
        return self.source.encode("".join(map("".join, zip(self.lines, endings, strict=True))))

    def _endings_for(self, splice: Splice) -> list[str]:
        """A kept line keeps its ending. A new one takes that of the line it replaces, or else follows."""
        replaced = self._endings[splice.start : splice.end]
        if len(set(replaced)) <= 1:
            local = replaced or self._endings[max(splice.start - 1, 0) :] or ["\n"]
            return local[:1] * len(splice.lines)
        kept = align(self.lines[splice.start : splice.end], splice.lines)
        taken = set(kept.values())
        endings, place = [], -1
        for index in range(len(splice.lines)):
            if index in kept:
                place = kept[index]
            elif place + 1 < len(replaced) and place + 1 not in taken:
                place += 1
            endings.append(replaced[max(place, 0)])
        return endings


def lines_of(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def text_of(lines: Sequence[str]) -> str:
    return "\n".join(lines) + "\n" if lines else ""


def loose(line: str) -> str:
    """A line without its indentation, and with single spaces."""
    return " ".join(line.split())


def trimmed(lines: Sequence[str]) -> list[str]:
    """Without blank lines at either end."""
    filled = [index for index, line in enumerate(lines) if line.strip()]
    return list(lines[filled[0] : filled[-1] + 1]) if filled else []


def align(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """For each item of `new` that was kept from `old`, where it was."""
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    if set(old[head : len(old) - tail]).isdisjoint(
        new[head : len(new) - tail]
    ):  # most edits; spares an import
        return {at: at for at in range(head)} | {len(new) - n: len(old) - n for n in range(tail, 0, -1)}
    from rapidfuzz.distance import Indel, Levenshtein

    numbers: dict[str, int] = {}
    before, after = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (old, new))
    if len(old) * len(new) <= _EXACT_ALIGNMENT_CELLS:
        steps = Indel.opcodes(before, after)
    else:  # Banded: the cost follows the number of differences, not the square of the length.
        steps = Levenshtein.opcodes(before, after, score_hint=64)
    return {run.b + step: run.a + step for run in steps.as_matching_blocks() for step in range(run.size)}


def _shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(old), len(new)))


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


def excerpt(lines: Sequence[str], start: int, end: int) -> str:
    """Lines as a model can copy them: fenced, and without numbers."""
    start = max(start, 0)
    text = "\n".join(line[:_EXCERPT_WIDTH] for line in lines[start : min(end, start + _EXCERPT_LINES)])
    fence = "````" if "```" in text else "```"
    return f"{fence}\n{text}\n{fence}"
