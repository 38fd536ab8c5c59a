"""The size caps, which count only what a reviewer has to read."""

import re
from collections import Counter
from collections.abc import Sequence

from ruchat.core.patches import PatchLimits
from ruchat.core.symbols import Syntax
from ruchat.edits.changes import Change
from ruchat.edits.document import lines_of
from ruchat.edits.paths import stem
from ruchat.edits.permissions import mentions
from ruchat.edits.refusal import RefusedError


def check_size(changes: Sequence[Change], limits: PatchLimits, syntax: Syntax) -> None:
    """Deleted and moved files are free, and so are the files that only follow what moved."""
    if not _excess(changes, limits):
        return
    moved = _moved_names(changes, syntax)
    if excess := _excess([each for each in changes if not _is_free(each, moved, syntax)], limits):
        raise RefusedError("too_large", excess)


def _excess(changes: Sequence[Change], limits: PatchLimits) -> str:
    if len(changes) > limits.files:
        return f"The change edits {len(changes)} files; the limit is {limits.files}."
    # Lines that only move, within a file or between files, do not count. Nor do those that only go.
    lines: Counter[str] = Counter()
    for change in changes:
        lines.update(change.balance)
    written = {line for change in changes if +change.balance for line in change.balance}
    size = sum(
        abs(count) * (len(line.encode()) + 1) for line, count in lines.items() if count > 0 or line in written
    )
    if size > limits.changed_bytes:
        return f"The change alters {size:,} bytes; the limit is {limits.changed_bytes:,}."
    return ""


def _moved_names(changes: Sequence[Change], syntax: Syntax) -> set[str]:
    """The modules, folders and definitions that are no longer where they were."""
    names: set[str] = set()
    for change in changes:
        if change.deleted or change.moved:
            now = change.path.split("/") if change.moved else []
            names |= {stem(change.source), *change.source.split("/")[:-1]} - set(now)
            names |= {stem(change.source)}
        old, new = (
            {each.name for each in syntax.definitions(change.path, text)} for text in (change.old, change.new)
        )
        others = "\n".join(line for other in changes if other is not change for line in +other.balance)
        names |= {
            name for name in old - new if "." not in name and (change.deleted or mentions(others, name))
        }
    return names


def _is_free(change: Change, moved: set[str], syntax: Syntax) -> bool:
    if change.deleted or change.created:
        return change.deleted or not change.data
    if not change.moved and not (moved & set(re.findall(r"[\w-]+|\w+", change.old))):
        return False
    imports = {
        line.strip()
        for text in (change.old, change.new)
        for item in syntax.imports(change.path, text)
        for line in lines_of(item.text)
    }
    lines = lines_of(change.new)
    for was, numbers in change.hunks():
        old, new = (
            [line for line in map(str.strip, side) if line and line not in imports]
            for side in (was, [lines[at] for at in numbers])
        )
        if (
            len(new) > len(old) + 1
            or (new and not old)
            or (new and not all(any(mentions(line, name) for name in moved) for line in old))
        ):
            return False
    return change.moved or change.old != change.new
