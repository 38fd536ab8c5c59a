"""A text file under edit, which keeps every byte that no splice touches."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ruchat.core.text import Decoded

_EXACT_ALIGNMENT_CELLS = 100_000_000


@dataclass(frozen=True)
class Splice:
    """Puts `lines` in place of the lines from `start` up to `end`, counted from 0."""

    start: int
    end: int
    lines: Sequence[str]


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
    from rapidfuzz.distance import Indel, Levenshtein

    numbers: dict[str, int] = {}
    before, after = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (old, new))
    if len(old) * len(new) <= _EXACT_ALIGNMENT_CELLS:
        steps = Indel.opcodes(before, after)
    else:  # Banded: the cost follows the number of differences, not the square of the length.
        steps = Levenshtein.opcodes(before, after, score_hint=64)
    return {run.b + step: run.a + step for run in steps.as_matching_blocks() for step in range(run.size)}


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
