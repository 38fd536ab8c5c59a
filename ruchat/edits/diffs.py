"""Reads unified diffs, and the `*** Update File:` dialect. Counts are ignored, as models get them wrong."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ruchat.core.text import regex
from ruchat.edits.forms import FileDiff, Hunk
from ruchat.edits.paths import Label

_NOWHERE = ("/dev/null", "dev/null")
_HUNK = regex(r"@@+(?: ?-(\d{1,9})(?:,(\d{1,9}))?)?(?:[^@]*@@+)?(.*)")
_GIT = regex(r'diff --git ("?a/.{1,400}?) ("?b/.{1,400})')
_DIALECT = regex(r"\*\*\* (Add|Update|Delete) File: (.+)")
_MOVE = regex(r"(?:rename to|\*\*\* Move to:) (.+)")
_NOISE = regex(r"\*\*\* (Begin|End)|(index|similarity index|rename from|(old|new) mode|diff -\w+) |Index: ")


@dataclass
class _Section:
    source: str | None = None
    target: str | None = None
    creates: bool = False
    deletes: bool = False
    renames: bool = False
    hunks: list[list[str]] = field(default_factory=list)  # each begins with its @@ line


def is_diff(lines: Sequence[str]) -> bool:
    return any(_starts_file(lines, index) or line.startswith("@@ ") for index, line in enumerate(lines))


def opens_as_diff(lines: Sequence[str]) -> bool:
    first = [line for line in lines if line.strip()][:3]
    return bool(first) and (_starts_file(first, 0) or first[0].startswith(("@@", "*** Begin Patch")))


def read_diff(
    lines: Sequence[str], label: Label | None, planned: Sequence[str], fenced: bool
) -> list[FileDiff]:
    """Inside a fence a line with no mark is context that lost its space; outside, it is prose."""
    sections = [_Section()]
    hunk: list[str] | None = None
    if fenced and not is_diff(lines):
        sections[0].hunks.append(hunk := ["@@"])
    for index, line in enumerate(lines):
        section = sections[-1]
        if _starts_file(lines, index) and not (hunk and _only_looks_like_header(lines, index)):
            follows_git = line.startswith("---") and section.source and not section.hunks
            header = _header(lines, index, planned)
            if follows_git and section.source in (header.source, header.target):
                header.renames = sections.pop().renames
            sections.append(header)
            hunk = None
        elif line.startswith("@@"):
            section.hunks.append(hunk := [line])
        elif _NOISE.match(line) or (hunk is None and line.startswith("+++ ") and not section.hunks):
            hunk = None
        elif hunk is None and (moved := _MOVE.fullmatch(line)):
            section.target, section.renames = _unquoted(moved[1]), True
        elif hunk is None and line.startswith(("new file mode", "deleted file mode")):
            section.creates, section.deletes = line[0] == "n", line[0] == "d"
        elif hunk is None:
            if section.source and not section.hunks and line.startswith(("+", "-", " ")):
                section.hunks.append(hunk := ["@@", line])
        elif not fenced and _is_prose(line, hunk[-1]):
            hunk = None
        else:
            hunk.append(line)
    return [_file_diff(section, label) for section in sections if section.hunks or section.source]


def _only_looks_like_header(lines: Sequence[str], index: int) -> bool:
    """Whether a hunk turns a line that begins with `--` into one that begins with `++`."""
    following = "".join(lines[index + 2 : index + 3])
    is_header = following.startswith("@@") or "dev/null" in "".join(lines[index : index + 2])
    return lines[index].startswith("---") and not is_header


def _is_prose(line: str, before: str) -> bool:
    return line[:1] not in " +-\\" or (not before and re.match(r"- [\w*`]", line) is not None)


def _starts_file(lines: Sequence[str], index: int) -> bool:
    line, after = lines[index], lines[index + 1 : index + 2]
    paired = line.startswith("--- ") and bool(after) and after[0].startswith("+++ ")
    return paired or bool(_GIT.fullmatch(line) or _DIALECT.fullmatch(line))


def _header(lines: Sequence[str], index: int, planned: Sequence[str]) -> _Section:
    if dialect := _DIALECT.fullmatch(lines[index]):
        path = dialect[2].strip()
        return _Section(path, path, creates=dialect[1] == "Add", deletes=dialect[1] == "Delete")
    git = _GIT.fullmatch(lines[index])
    source, target = map(_unquoted, git.groups() if git else (lines[index][4:], lines[index + 1][4:]))
    creates, deletes = source in _NOWHERE, target in _NOWHERE
    prefixed = (creates or source.startswith("a/")) and (deletes or target.startswith("b/"))
    source, target = (
        path[2:]
        if path.startswith(("a/", "b/")) and (path[2:] in planned if path in planned else prefixed)
        else path
        for path in (source, target)
    )
    source, target = (target if creates else source), (source if deletes else target)
    return _Section(source, target, creates, deletes, renames=source != target and source in planned)


def _unquoted(written: str) -> str:
    """Without a time stamp, and without the C quoting that git gives unusual names."""
    path = re.split(r"\t| \d{4}-\d\d-\d\d \d", written)[0].strip()
    if not re.fullmatch(r'"([^\\]|\\[0-3][0-7]{2}|\\["\\t])*"', path):
        return path
    escaped = codecs.decode(path[1:-1].encode(errors="replace"), "unicode_escape")
    return escaped.encode("latin-1").decode(errors="replace")


def _file_diff(section: _Section, label: Label | None) -> FileDiff:
    source, target = (Label(path) if path else label for path in (section.source, section.target))
    hunks = tuple(
        hunk for hunk in map(_hunk, section.hunks) if hunk.old != hunk.new or hunk.final_newline is not None
    )
    return FileDiff(source, target, hunks, section.creates, section.deletes, section.renames)


def _hunk(lines: list[str]) -> Hunk:
    header, *body = lines
    while body and not body[-1]:
        body.pop()
    old: list[str] = []
    new: list[str] = []
    unended: set[str] = set()
    for before, line in zip(lines, body, strict=False):
        if line.startswith("\\ "):
            unended.add(before[:1])
            continue
        text = line[1:] if line.startswith((" ", "+", "-")) else line
        old += [] if line.startswith("+") else [text]
        new += [] if line.startswith("-") else [text]
    numbers = _HUNK.match(header)
    start = max(int(numbers[1]) - bool(old), 0) if numbers and numbers[1] else None
    final_newline = unended == {"-"} if unended in ({"-"}, {"+"}) else None
    return Hunk(tuple(old), tuple(new), start, numbers[3].strip() if numbers else "", final_newline)
