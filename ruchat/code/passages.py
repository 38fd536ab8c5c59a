"""Cutting a file into passages: by definition, else by heading, else by lines."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import PurePosixPath

from ruchat.code.catalog import MAX_BYTES, is_minified
from ruchat.core.files import is_test_path
from ruchat.core.regex import regex
from ruchat.core.retrieval import Passage
from ruchat.core.symbols import Symbol, Syntax
from ruchat.core.text import plain_text, split_lines

_PROSE = {".md": "markdown", ".markdown": "markdown", ".mdx": "markdown", ".rst": "rst"}
_GENERATED = regex(r"([.-]lock(\.\w+)?|\.min\.\w+|\.(map|svg)|(^|/)go\.sum)$")
_UNDERLINE = regex(r"([=~^-])\1{2,}\s*")

Label = tuple[str, str, bool, int]  # kind, name, whether it is a test, and its first line


def passages_of(path: str, data: bytes, syntax: Syntax, characters: int) -> list[Passage]:
    """Each line that says anything is in one passage. Binary, huge and generated files have none."""
    text = plain_text(data) if len(data) <= MAX_BYTES and not _GENERATED.search(path) else None
    if not text or is_minified(text):
        return []
    lines, suffix = split_lines(text), PurePosixPath(path).suffix.lower()
    language = syntax.language(path) or _PROSE.get(suffix, suffix.lstrip(".") or "text")
    labels = _by_heading(lines) if suffix in _PROSE else _by_symbol(lines, syntax.definitions(path, text))
    return [
        Passage(
            text=piece,
            kind=kind,
            name=name,
            file=path,
            language=language,
            start=first + 1,
            end=last + 1,
            is_test=is_test or is_test_path(path),
        )
        for (kind, name, is_test, _), run in groupby(range(len(lines)), labels.__getitem__)
        for first, last, piece in pieces(lines, list(run), characters)
    ]


def _by_symbol(lines: Sequence[str], symbols: Sequence[Symbol]) -> list[Label]:
    labels: list[Label] = [("lines", "", False, 0)] * len(lines)
    for symbol in symbols:  # containers come first, so their members win
        if symbol.kind != "variable" or symbol.end > symbol.start:
            for number in range(symbol.start - 1, min(symbol.end, len(lines))):
                labels[number] = symbol.kind, symbol.name, symbol.is_test, symbol.start
    return labels


def _by_heading(lines: Sequence[str]) -> list[Label]:
    labels: list[Label] = []
    label: Label = "section", "", False, 0
    is_fenced = False
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        is_fenced ^= line.lstrip().startswith("```")
        if not is_fenced and (
            re.match("#{1,6} ", line) or (line.strip() and _UNDERLINE.fullmatch(following))
        ):
            label = "section", line.strip("# \n")[:100], False, number
        labels.append(label)
    return labels


def pieces(lines: Sequence[str], numbers: Sequence[int], characters: int) -> Iterator[tuple[int, int, str]]:
    """The first line, the last and the text of each. Indentation is free, as an embedder never sees it."""
    sizes = {number: len(words) + 1 for number in numbers if (words := lines[number].strip())}
    groups: list[list[int]] = []
    room = 0
    for number, size in sizes.items():
        if size > room:
            groups.append([])
            room = characters
        groups[-1].append(number)
        room -= size
    for group in groups:
        text = "".join(lines[group[0] : group[-1] + 1]).rstrip()
        step = characters if sizes[group[0]] > characters + 1 else len(text)
        for at in range(0, len(text), step):
            if re.search(r"\w", piece := text[at : at + step]):
                yield group[0], group[-1], piece
