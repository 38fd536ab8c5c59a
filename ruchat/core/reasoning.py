"""Tells a model's reasoning from its answer."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ruchat.core.regex import regex
from ruchat.core.text import split_lines

_OPENING = regex(r"\s*<(think|thinking)>")
_FENCE = regex(r"\s*(`{3,}|~{3,})([^`]*)")
_JSON = regex(r'\s*\[?\s*\{\s*"')


class Split(NamedTuple):
    thinking: str
    answer: str


def split_reasoning(text: str) -> Split:
    """Reasoning comes first, and may lack its opening tag, which some templates put in the prompt.

    Tags inside code belong to the answer. Text without reasoning is returned unchanged.
    """
    opening = _OPENING.match(text)
    tag = f"</{opening[1] if opening else 'think'}>"
    start = opening.end() if opening else 0
    body = text[start:]
    end = _closing_in_prose(body, tag) if tag in body else None
    if opening and end is None:
        # The reasoning left a fence open, or was never finished.
        end = body.find(tag) if tag in body else len(body)
    if end is None or (not opening and (_JSON.match(text) or _names_opening(body[:end]))):
        return Split("", text)
    answer = re.sub(r"\A[ \t]*(?:\s*\n)?", "", body[end + len(tag) :])
    return Split(body[:end].strip(), answer)


def _names_opening(text: str) -> bool:
    """Whether the closing tag pairs with one in the middle of a line, as in unfenced code."""
    return "<think>" in text.rpartition("\n")[2]


def _closing_in_prose(text: str, tag: str) -> int | None:
    for offset, line in _prose_lines(text):
        before, found, after = line.partition(tag)
        if found and not _is_mention(before, after):
            return offset + len(before)
    return None


def _is_mention(before: str, after: str) -> bool:
    """Whether a tag with this text around it is quoted, indented, commented or part of a sentence."""
    return bool(
        before.count("`") % 2
        or before.count('"') % 2
        or (before.count("'") % 2 and re.match(r"\S*'\s*([^\w\s]|$)", after))
        or re.match(r"[ \t]{2}|\t|\s*(#|//)", before)
        or (before.endswith(" ") and after.strip())
    )


def _prose_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line outside fences, SEARCH/REPLACE blocks and diff hunks, with its offset."""
    offset, fence, in_block, in_hunk = 0, "", False, False
    for line in split_lines(text):
        mark = _FENCE.fullmatch(line)
        in_hunk = line.startswith("@@") or (in_hunk and line[0] in " +-\\\r\n")
        if in_block or line.startswith("<<<<<"):
            in_block = not line.startswith(">>>>>")
        elif fence:
            fence = "" if mark and mark[1].startswith(fence) and not mark[2].strip() else fence
        elif not in_hunk:
            fence = mark[1] if mark else ""
            yield offset, line
        offset += len(line)
