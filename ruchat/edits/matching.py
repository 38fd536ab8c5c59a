"""Finds a reply's search text in a file. Every search is a `str.find`, which takes linear time."""

from collections.abc import Sequence
from itertools import compress

from ruchat.edits.document import Document, Splice, align, loose, trimmed
from ruchat.edits.indentation import indent_of, margin_of, reindent, unit_of
from ruchat.edits.refusal import RefusedError, excerpt

_HINT_SLACK = 3
_FRAGMENT_TRIES = 50
_PROBE_LENGTH = 120

Span = tuple[int, int]


def find(document: Document, search: Sequence[str], low: int = 0, high: int | None = None) -> list[Span]:
    """The first two matches: exact ones, or else ones that differ in white space only."""
    exact = _occurrences(document.lines[low:high], search)
    if exact:
        return [(low + start, low + start + len(search)) for start in exact]
    wanted = [key for line in search if (key := loose(line))]
    keys = document.loose_lines[low:high]
    starts = _occurrences(list(filter(None, keys)), wanted)
    places = list(compress(range(low, low + len(keys)), keys)) if starts else []
    return [(places[start], places[start + len(wanted) - 1] + 1) for start in starts]


def splice_for(
    path: str, document: Document, search: Sequence[str], replace: Sequence[str], hint: int | None = None
) -> Splice | None:
    """None where the text is absent. A line number settles a tie only if it all but hits one match."""
    spans = find(document, search)
    if len(spans) > 1 and hint is not None:
        for slack in (0, _HINT_SLACK):
            near = find(document, search, max(hint - slack, 0), max(hint + len(search) + slack, 0))
            if len(near) == 1:
                return fitted(document, near[0], search, replace)
    if len(spans) > 1:
        raise ambiguous(path, document, spans)
    return fitted(document, spans[0], search, replace) if spans else _in_line(path, document, search, replace)


def fitted(document: Document, span: Span, search: Sequence[str], replace: Sequence[str]) -> Splice:
    """The replacement in the file's style. The lines that it repeats keep the file's own bytes."""
    start, end = span
    found = document.lines[start:end]
    if found != list(search):
        replace = _without_shared_padding(search, replace)
        search = trimmed(search)
    places = dict(zip(_filled(search), _filled(found), strict=True))
    indents = [(indent_of(search[mine]), indent_of(found[theirs])) for mine, theirs in places.items()]
    lines = _restyled(replace, search, indents, unit_of(found) or unit_of(document.lines))
    for index, origin in align(search, replace).items():
        if origin in places:
            lines[index] = found[places[origin]]
    return Splice(start, end, lines)


def no_match(path: str, document: Document, search: Sequence[str]) -> RefusedError:
    start = _nearest(document, search)
    return RefusedError(
        "no_match",
        f"The text to replace is not in {path}. Copy it exactly. The nearest text, at line {start + 1}:\n"
        + excerpt(document.lines, start - 1, start + len(search) + 1),
    )


def _occurrences(lines: Sequence[str], wanted: Sequence[str]) -> list[int]:
    if not wanted or not lines:
        return []
    text, needle = ("\n" + "\n".join(side) + "\n" for side in (lines, wanted))
    first = text.find(needle)
    second = text.find(needle, first + 1) if first >= 0 else -1
    return [text.count("\n", 0, offset) for offset in (first, second) if offset >= 0]


def _in_line(path: str, document: Document, search: Sequence[str], replace: Sequence[str]) -> Splice | None:
    """A search for part of one line, which must not cut a word in two."""
    if len(trimmed(search)) != 1 or len(trimmed(replace)) > 1:
        return None
    text, needle = document.text, "".join(search).strip()
    offsets: list[int] = []
    offset = -1
    for _ in range(_FRAGMENT_TRIES):
        if (offset := text.find(needle, offset + 1)) < 0:
            break
        if not _splits_word(text, offset) and not _splits_word(text, offset + len(needle)):
            offsets.append(offset)
    rows = [text.count("\n", 0, found) for found in offsets[:2]]
    if len(rows) > 1:
        raise ambiguous(path, document, [(row, row + 1) for row in rows])
    if not rows or offset >= 0:
        return None
    line, column = document.lines[rows[0]], offsets[0] - text.rfind("\n", 0, offsets[0]) - 1
    changed = line[:column] + "".join(replace).strip() + line[column + len(needle) :]
    return Splice(rows[0], rows[0] + 1, [changed])


def _splits_word(text: str, offset: int) -> bool:
    return offset > 0 and text[offset - 1 : offset + 1].replace("_", "a").isalnum()


def _filled(lines: Sequence[str]) -> list[int]:
    return [index for index, line in enumerate(lines) if line.strip()]


def _without_shared_padding(search: Sequence[str], replace: Sequence[str]) -> list[str]:
    """A tolerant match leaves out the blank lines around the search, so their copies must go too."""
    lines, filled = list(replace), _filled(search)
    for edge, count in ((0, filled[0]), (-1, len(search) - 1 - filled[-1])):
        for _ in range(count):
            if lines and not lines[edge].strip():
                del lines[edge]
    return lines


def _restyled(
    replace: Sequence[str], search: Sequence[str], indents: list[tuple[str, str]], file_unit: str | None
) -> list[str]:
    reply_unit = unit_of([*search, "", *replace])
    if all(mine == theirs for mine, theirs in indents):
        # Only a reply that shows no indented line of the file can be wrong about tabs.
        used = {line[0] for line in replace if line.strip()} & {" ", "\t"}
        if not file_unit or used <= {file_unit[0]} or any(mine[:1] in used for mine, _ in indents):
            return list(replace)
        return reindent(replace, {"": ""}, reply_unit, file_unit)
    first, *later = indents
    if later and not first[0] and all(mine == theirs for mine, theirs in later):
        # Only the first line lost its indentation.
        return [*(first[1] + line.lstrip(" \t") for line in replace[:1]), *replace[1:]]
    if margin_of(replace) and not margin_of(search) and margin_of(replace) == first[1]:
        return list(replace)  # only the search lost its indentation
    return reindent(replace, dict(reversed(indents)), reply_unit, file_unit)


def ambiguous(path: str, document: Document, spans: Sequence[Span]) -> RefusedError:
    (first, _), (second, _) = spans
    return RefusedError(
        "ambiguous",
        f"The text to replace occurs more than once in {path}: at line {first + 1} and line {second + 1}. "
        "Include a neighbouring line that tells them apart.\n"
        + "\n".join(excerpt(document.lines, start - 2, min(end, start + 3) + 1) for start, end in spans),
    )


def _nearest(document: Document, search: Sequence[str]) -> int:
    """Where the search most likely begins, judged by the lines most like its first few."""
    from rapidfuzz import fuzz, process

    keys = [key[:_PROBE_LENGTH] for key in document.loose_lines]
    probes = [(index, loose(search[index])[:_PROBE_LENGTH]) for index in _filled(search)[:4]]
    starts = [
        max(place - index, 0)
        for index, probe in probes
        for _, _, place in process.extract(probe, keys, scorer=fuzz.ratio, limit=3)
    ]

    def likeness(start: int) -> float:
        return sum(fuzz.ratio(probe, "".join(keys[start + at : start + at + 1])) for at, probe in probes)

    return max(starts, key=likeness, default=0)
