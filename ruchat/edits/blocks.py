"""Reads SEARCH/REPLACE blocks."""

from collections.abc import Sequence

from ruchat.core.regex import regex
from ruchat.edits.fences import FENCE, label_above
from ruchat.edits.forms import Replacement
from ruchat.edits.paths import Label, label_in, label_inside
from ruchat.edits.refusal import RefusedError

TAKEN = "\0block\0"  # stands where a block was, so that the fence around it is not read as code

_SEARCH = regex(r"(?i)([ \t]{0,40})(?:<{4,9} ?(?:SEARCH|ORIGINAL)|-{7} SEARCH)\b>?(.*)")
_DIVIDER = regex(r"={4,9}")
_REPLACE = regex(r"(?i)(?:>{4,9} ?(?:REPLACE|UPDATED)|\+{7} REPLACE)\b")
_MAX_DIVIDERS = 12
_SHAPE = "Write <<<<<<< SEARCH, the old lines, =======, the new lines, >>>>>>> REPLACE."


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
            return label_in(fence[3], planned) or label_above(lines, index, planned)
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
