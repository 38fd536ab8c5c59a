"""The edits that a reply can ask for, whichever way it was written."""

from dataclasses import dataclass

from ruchat.edits.paths import Label

Lines = tuple[str, ...]


@dataclass(frozen=True)
class Replacement:
    """A SEARCH/REPLACE block. One that holds several dividers has several readings, longest search first."""

    label: Label | None
    readings: tuple[tuple[Lines, Lines], ...]


@dataclass(frozen=True)
class Hunk:
    old: Lines
    new: Lines
    line: int | None = None  # where the old lines are said to begin, from 0
    heading: str = ""
    final_newline: bool | None = None


@dataclass(frozen=True)
class FileDiff:
    source: Label | None
    target: Label | None
    hunks: tuple[Hunk, ...]
    creates: bool = False
    deletes: bool = False
    renames: bool = False


@dataclass(frozen=True)
class Code:
    """Definitions, a whole file, or the lines in focus."""

    label: Label | None
    lines: Lines
    language: str = ""
    fenced: bool = True
    caption: str | None = None  # a first line that named the file, taken off `lines`

    @property
    def is_labelled(self) -> bool:
        return self.label is not None and self.label.firm


Edit = Replacement | FileDiff | Code
