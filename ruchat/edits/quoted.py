"""Applies the edits that quote the text they replace. Each search is a `str.find`, in linear time."""

import re
from collections.abc import Sequence
from itertools import compress

from ruchat.edits.document import (
    Document,
    RefusedError,
    Splice,
    align,
    excerpt,
    indent_of,
    lines_of,
    loose,
    margin_of,
    reindent,
    text_of,
    trimmed,
    unit_of,
)
from ruchat.edits.draft import Draft
from ruchat.edits.fenced import add_definitions
from ruchat.edits.forms import FileDiff, Hunk, Lines, Replacement
from ruchat.edits.paths import Label

_HINT_SLACK = 3
_FRAGMENT_TRIES = 50
_PROBE_LENGTH = 120
_RETYPED = 10_000  # characters
_STRAIGHT = str.maketrans(
    "\u2018\u2019\u201a\u201c\u201d\u201e\u2010\u2011\u2013\u2014\u00a0", "'''\"\"\"---- "
)

Span = tuple[int, int]


def apply_replacement(draft: Draft, edit: Replacement) -> None:
    searches = [search for search, _ in edit.readings]
    path = _target(draft, edit.label, searches, is_new=not any(map(trimmed, searches)))
    document = draft.peek(path)
    quoting = [(search, replace) for search, replace in edit.readings if trimmed(search)]
    for search, replace in quoting:
        if document and (splice := _splice_for(path, document, search, replace)):
            document.apply(splice)
            return
    search, replace = edit.readings[-1]
    if trimmed(search):
        raise _no_match(path, draft.existing(path), search)
    if not document or not trimmed(document.lines):
        draft.open(path).replace_all(replace)
    elif not add_definitions(draft, path, replace):
        raise already_exists(path, document)


def apply_diff(draft: Draft, diff: FileDiff) -> None:
    searches = [hunk.old for hunk in diff.hunks]
    path = _target(draft, diff.target, searches, is_new=diff.creates or diff.renames)
    if diff.deletes:
        draft.delete(path)
        return
    if diff.renames and diff.source and (source := draft.resolve(diff.source.path)) != path:
        draft.rename(source, path)
        if not diff.hunks:
            return
    quotes = any(trimmed(hunk.old) for hunk in diff.hunks)
    document = draft.open(path) if diff.creates or (diff.hunks and not quotes) else draft.existing(path)
    if diff.creates and trimmed(document.lines):
        raise already_exists(path, document)
    drift = 0
    for hunk in diff.hunks:
        splice = _hunk_splice(path, document, hunk, None if hunk.line is None else hunk.line + drift)
        document.apply(splice)
        drift += len(splice.lines) - (splice.end - splice.start)
        if hunk.final_newline is not None:
            document.final_newline = hunk.final_newline


def replace_exactly(document: Document, old: str, new: str) -> bool:
    """False unless the text occurs once."""
    text = document.text if document.final_newline else document.text.removesuffix("\n")
    if text.count(old) == 1:
        document.write(text.replace(old, new))
    return text.count(old) == 1


def replace_loosely(path: str, document: Document, old: str, new: str) -> None:
    """As a SEARCH block does, once the quote has been widened to whole lines."""
    if old.strip() and not find(document, lines_of(old)):
        old, new = _in_its_typography(document, old, new)
        old, new = _widened(path, document, old, new)
    splice = _splice_for(path, document, lines_of(old), lines_of(new)) if old.strip() else None
    if splice is None:
        raise _no_match(path, document, lines_of(old))
    document.apply(splice)


def already_exists(path: str, document: Document) -> RefusedError:
    return RefusedError(
        "no_match",
        f"{path} already exists, so quote the lines to replace. It begins:\n{excerpt(document.lines, 0, 6)}",
    )


def _hunk_splice(path: str, document: Document, hunk: Hunk, hint: int | None) -> Splice:
    if not document.lines and not trimmed(hunk.old):
        return Splice(0, 0, hunk.new)
    if not trimmed(hunk.old):
        if hint is None or document.lines[hint : hint + len(hunk.old)] != list(hunk.old):
            raise RefusedError("ambiguous", f"A hunk for {path} has no context lines to show where it goes.")
        start = min(max(hint, 0), len(document.lines))
        return Splice(start, start + len(hunk.old), hunk.new)
    # With no numbers, the text after @@ names the definition that the hunk is in.
    keys, heading = document.loose_lines if hunk.heading and hint is None else [], loose(hunk.heading)
    if keys.count(heading) == 1 and (spans := find(document, hunk.old, keys.index(heading))):
        return _fitted(document, spans[0], hunk.old, hunk.new)
    if splice := _splice_for(path, document, hunk.old, hunk.new, hint):
        return splice
    raise _no_match(path, document, hunk.old)


def _target(draft: Draft, label: Label | None, searches: Sequence[Lines], *, is_new: bool) -> str:
    """The file that the edit names, or else the one planned file that it fits."""
    if label and label.firm:
        return draft.resolve(label.path, lambda _: not is_new)
    quotes = [search for search in searches if trimmed(search)]
    editable = dict(draft.editable())
    if label and (named := draft.mentioned(label)) in draft.tree and named and named not in editable:
        editable[named] = draft.peek(named)
    if quotes:
        present = {path: document for path, document in editable.items() if document}
        fitting = [path for path in present if any(find(present[path], search) for search in quotes)]
        fitting = fitting or [path for path in present if "\n".join(quotes[-1]).strip() in present[path].text]
    else:
        fitting = [path for path, document in editable.items() if not document or not document.lines]
    choices = fitting or list(editable)
    focus = draft.scope.focus
    for preferred in (label and draft.mentioned(label), focus and focus.path):
        if preferred in choices:
            return str(preferred)
    if len(choices) == 1:
        return choices[0]
    if not fitting and quotes and choices:
        raise RefusedError("no_match", f"The text to replace is in none of: {', '.join(draft.planned)}.")
    raise draft.which_file(choices)


def _in_its_typography(document: Document, old: str, new: str) -> tuple[str, str]:
    """With the file's own quotes and dashes, in `old` and in what `new` keeps of it."""
    text = document.text
    straight = text.translate(_STRAIGHT)

    def as_in_the_file(line: re.Match[str]) -> str:
        at = -1 if line[0] in text else straight.find(line[0].translate(_STRAIGHT))
        return text[at : at + len(line[0])] if at >= 0 else line[0]

    is_plain = straight == text and old.translate(_STRAIGHT) == old
    if is_plain or (own := re.sub(r"\S(?:.*\S)?", as_in_the_file, old[:_RETYPED]) + old[_RETYPED:]) == old:
        return old, new
    kept = align(old, new)
    return own, "".join(own[kept[at]] if at in kept else letter for at, letter in enumerate(new))


def _widened(path: str, document: Document, old: str, new: str) -> tuple[str, str]:
    text = document.text
    rows = (r"[ \t]+".join(map(re.escape, line.split())) for line in lines_of(old) if line.strip())
    pattern = re.compile(r"[ \t]*\n\s*".join(rows))
    if len(lines_of(old.strip())) == len(lines_of(new.strip()) or [""]) == 1 and old.strip() in text:
        return old, new  # within one line, where a block can tell a word from part of one
    if not (first := pattern.search(text)):
        return old, new
    if second := pattern.search(text, first.end()):
        starts = [text.count("\n", 0, found.start()) for found in (first, second)]
        raise _ambiguous(path, document, [(start, start + len(lines_of(old))) for start in starts])
    head = text[text.rfind("\n", 0, first.start()) + 1 : first.start()]
    tail = text[first.end() : text.find("\n", first.end())]
    if head.strip():
        old, new = head + old.lstrip(), head + new.lstrip()
    if tail.strip():
        old, new = old.rstrip() + tail, new.rstrip() + tail
    return old, new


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


def _splice_for(
    path: str, document: Document, search: Sequence[str], replace: Sequence[str], hint: int | None = None
) -> Splice | None:
    """None where the text is absent. A line number settles a tie only if it all but hits one match."""
    if not (spans := find(document, search)):
        search, replace = map(lines_of, _in_its_typography(document, text_of(search), text_of(replace)))
        spans = find(document, search)
    if len(spans) > 1 and hint is not None:
        for slack in (0, _HINT_SLACK):
            near = find(document, search, max(hint - slack, 0), max(hint + len(search) + slack, 0))
            if len(near) == 1:
                return _fitted(document, near[0], search, replace)
    if len(spans) > 1:
        raise _ambiguous(path, document, spans)
    return (
        _fitted(document, spans[0], search, replace) if spans else _in_line(path, document, search, replace)
    )


def _fitted(document: Document, span: Span, search: Sequence[str], replace: Sequence[str]) -> Splice:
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


def _no_match(path: str, document: Document, search: Sequence[str]) -> RefusedError:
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
        raise _ambiguous(path, document, [(row, row + 1) for row in rows])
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


def _ambiguous(path: str, document: Document, spans: Sequence[Span]) -> RefusedError:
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
