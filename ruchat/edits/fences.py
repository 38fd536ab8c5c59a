"""Splits a reply into its fenced blocks and the prose around them."""

import re
from collections.abc import Sequence

from ruchat.core.regex import regex
from ruchat.edits.document import trimmed
from ruchat.edits.forms import Code
from ruchat.edits.indentation import indent_of
from ruchat.edits.paths import Label, label_in, label_inside, suffix

FENCE = regex(r"([ \t]{0,40})(`{3,40}|~{3,40})([^`]{0,400})")
_MARKDOWN = ("md", "markdown", "mdx")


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
        label = label_in(info, planned) or label_above(lines, index, planned)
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


def label_above(lines: Sequence[str], index: int, planned: Sequence[str]) -> Label | None:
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
        label = label_above(lines, index, planned) if len(spare) % 2 and not nested else None
        if label and label.firm:
            break
        if not nested and not _info(lines[index]):
            spare.append(index)
        else:
            nested = not nested
    return spare[-1] if len(spare) % 2 else len(lines)
