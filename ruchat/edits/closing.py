"""Tells a reply that edits a draft further from a closing one, which often quotes what was done."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ruchat.edits.elision import is_elision
from ruchat.edits.forms import Code, Edit, FileDiff, Lines, Replacement
from ruchat.edits.refusal import RefusedError
from ruchat.edits.reply import read_reply


def asks_for_more(reply: str, diff: str, planned: Sequence[str]) -> bool:
    """`diff` is the draft's."""
    try:
        edits = read_reply(reply, planned)
    except RefusedError:
        return True  # so that the model hears why
    added, removed, context = (
        _set(line[1:] for line in diff.split("\n") if line[:1] == mark) for mark in "+- "
    )

    def is_new(edit: Edit) -> bool:
        if isinstance(edit, Code):
            # A fence is an edit only under a line that holds nothing but its file's name.
            path = edit.label.path if edit.label and edit.is_labelled else None
            is_headed = path and re.search(rf"^[#/*` ]*{re.escape(path)}[*`: ]*$", reply, re.M)
            lines = _set(edit.lines)
            is_excerpt = bool(lines & added) and any(map(is_elision, lines))
            return bool(is_headed and not is_excerpt and lines - added - context)
        if isinstance(edit, FileDiff) and not edit.hunks:
            return not (edit.source and f" a/{edit.source.path} " in diff)
        return any(new - old - added or old - new - removed for old, new in _sides(edit))

    return any(map(is_new, edits))


def _sides(edit: Replacement | FileDiff) -> Iterator[tuple[set[str], set[str]]]:
    pairs: Sequence[tuple[Lines, Lines]] = (
        edit.readings[:1] if isinstance(edit, Replacement) else [(each.old, each.new) for each in edit.hunks]
    )
    return ((_set(old), _set(new)) for old, new in pairs)


def _set(lines: Iterable[str]) -> set[str]:
    return set(filter(None, map(str.strip, lines)))
