"""The edits that a reply can ask for, and its fences and SEARCH/REPLACE blocks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ruchat.core.text import regex
from ruchat.edits.document import RefusedError, indent_of, trimmed
from ruchat.edits.paths import Label, label_in, label_inside, suffix

Lines = tuple[str, ...]

FENCE = regex(r"([ \t]{0,40})(`{3,40}|~{3,40})([^`]{0,400})")
_MARKDOWN = ("md", "markdown", "mdx")

TAKEN = "\0block\0"  # stands where a block was, so that the fence around it is not read as code

_SEARCH = regex(r"(?i)([ \t]{0,40})(?:<{4,9} ?(?:SEARCH|ORIGINAL)|-{7} SEARCH)\b>?(.*)")
_DIVIDER = regex(r"={4,9}")
_REPLACE = regex(r"(?i)(?:>{4,9} ?(?:REPLACE|UPDATED)|\+{7} REPLACE)\b")
_MAX_DIVIDERS = 12
_SHAPE = "Write <<<<<<< SEARCH, the old lines, =======, the new lines, >>>>>>> REPLACE."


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


def read_fences(lines: Sequence[str], planned: Sequence[str]) -> tuple[list[Code], list[str]]:
    """A fence left open runs to the end, since generation often stops at the closing mark."""
    blocks: list[Code] = []
    prose: list[str] = []
    index = 0
    while index < len(lines):
        if not (opening := FENCE.fullmatch(lines[index])):
            prose.append(lines[index])
            index += 1
            continue
        info = opening[3].strip()
        language = re.split(r"[\s:{,]", info)[0].lower()
        label = label_in(info, planned) or _label_above(lines, index, planned)
        if label and label.path.lower() == info.lower():
            language = ""
        elif label and label.path in info:
            label = Label(label.path)
        kinds = {suffix(path)[1:] for path in ([label.path] if label else planned)}
        is_markdown = language in _MARKDOWN or (not language and bool(kinds) and kinds <= set(_MARKDOWN))
        end = _markdown_end(lines, index, planned) if is_markdown else _code_end(lines, index)
        body = lines[index + 1 : end]
        if all(line.startswith(opening[1]) or not line.strip() for line in body):
            body = [line.removeprefix(opening[1]) for line in body]
        blocks.append(_block(label, body, language, planned))
        reopens = end < len(lines) and _info(lines[end])
        index = end if reopens else end + 1
    return blocks, prose


def _label_above(lines: Sequence[str], index: int, planned: Sequence[str]) -> Label | None:
    above = [line for line in lines[max(index - 3, 0) : index] if line.strip()]
    return label_in(above[-1], planned) if above and not FENCE.fullmatch(above[-1]) else None


def _block(label: Label | None, body: Sequence[str], language: str, planned: Sequence[str]) -> Code:
    inside = label_inside(body[0], planned) if body else None
    if inside and not (label and label.firm and not label.path.endswith(inside.path)):
        return Code(inside, tuple(trimmed(body[1:])), language, caption=body[0])
    return Code(label, tuple(body), language)


def _info(line: str) -> str:
    return line.strip().lstrip("`~").strip()


def _is_peer(line: str, opening: str) -> bool:
    """Whether a line is a fence that could close this one. One indented further is content."""
    mark = opening.strip().removesuffix(_info(opening)).strip()
    shallow = len(indent_of(line)) <= len(indent_of(opening))
    return shallow and line.lstrip().startswith(mark) and FENCE.fullmatch(line) is not None


def _code_end(lines: Sequence[str], start: int) -> int:
    quotes, first_quoted = 0, None
    for index in range(start + 1, len(lines)):
        if _is_peer(lines[index], lines[start]):
            if quotes % 2 == 0:
                return index
            first_quoted = first_quoted or index
        quotes += lines[index].count('"""')
    if first_quoted:
        return first_quoted
    indented = (index for index in range(len(lines) - 1, start, -1) if lines[index].strip() == "```")
    return next(indented, len(lines))


def _markdown_end(lines: Sequence[str], start: int, planned: Sequence[str]) -> int:
    """Markdown holds fences of its own, so it ends at the first spare mark that leaves the rest paired."""
    spare: list[int] = []
    nested = False
    for index in range(start + 1, len(lines)):
        if not _is_peer(lines[index], lines[start]):
            continue
        label = _label_above(lines, index, planned) if len(spare) % 2 and not nested else None
        if label and label.firm:
            break
        if not nested and not _info(lines[index]):
            spare.append(index)
        else:
            nested = not nested
    return spare[-1] if len(spare) % 2 else len(lines)


def read_blocks(lines: Sequence[str], planned: Sequence[str]) -> tuple[list[Replacement], list[str]]:
    """The blocks, and the rest of the reply."""
    blocks: list[Replacement] = []
    rest: list[str] = []
    label: Label | None = None
    index = 0
    while index < len(lines):
        if not (opening := _SEARCH.fullmatch(lines[index])):
            rest.append(lines[index])
            index += 1
            continue
        end = _end(lines, index)
        body = [line.removeprefix(opening[1]) for line in lines[index + 1 : end]]
        named = label_in(opening[2], planned) or _label_before(rest, planned)
        if not named and body and body[0].strip() in planned:
            named = label_inside(body.pop(0), planned)
        label = named or (label and Label(label.path, firm=False))
        blocks.append(_replacement(label, body))
        rest.append(TAKEN)
        index = end + 1
    return blocks, rest


def _end(lines: Sequence[str], start: int) -> int:
    for index in range(start + 1, len(lines)):
        if _REPLACE.match(lines[index].strip()) or lines[index].strip() == ">" * 7:
            return index
        if _SEARCH.fullmatch(lines[index]):
            break
    raise RefusedError("cut_off", f"A SEARCH block has no end. {_SHAPE}")


def _label_before(lines: Sequence[str], planned: Sequence[str]) -> Label | None:
    """The path stands above the block, in the opening of its fence, or above that."""
    for index in range(len(lines) - 1, max(len(lines) - 5, -1), -1):
        if fence := FENCE.fullmatch(lines[index]):
            return label_in(fence[3], planned) or _label_above(lines, index, planned)
        if lines[index].strip():
            return label_in(lines[index], planned)
    return None


def _replacement(label: Label | None, body: Sequence[str]) -> Replacement:
    marks = [index for index, line in enumerate(body) if _DIVIDER.fullmatch(line.strip())]
    dividers = [index for index in marks if body[index].rstrip() == "=" * 7] or marks
    if not dividers:
        raise RefusedError("no_edit", f"A SEARCH block has no ======= line. {_SHAPE}")
    readings = [(tuple(body[:at]), tuple(body[at + 1 :])) for at in dividers[:_MAX_DIVIDERS]]
    return Replacement(label, tuple(reversed(readings)))
