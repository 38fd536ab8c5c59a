"""Files before and after a change, and the size caps, which count only what a reviewer has to read."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ruchat.core.repository import basename, stem
from ruchat.core.symbols import Syntax
from ruchat.core.text import plain_text
from ruchat.core.work import PatchLimits
from ruchat.edits.document import RefusedError, align, lines_of
from ruchat.goal.permissions import mentions

_MOVED_SHARE = 0.5  # of the lines, as git has it


@dataclass(frozen=True)
class Change:
    """One file before and after, with LF endings. An absent or binary file has no text."""

    path: str
    old: str
    new: str
    before: bytes | None
    data: bytes | None  # None deletes
    source: str  # the path that it had

    @classmethod
    def of(cls, path: str, before: bytes | None, after: bytes | None) -> "Change":
        old, new = (plain_text(data or b"") or "" for data in (before, after))
        return cls(path, old, new, before, after, path)

    @property
    def created(self) -> bool:
        return self.before is None

    @property
    def deleted(self) -> bool:
        return self.data is None

    @property
    def moved(self) -> bool:
        return self.source != self.path

    @cached_property
    def balance(self) -> Counter[str]:
        """How many more of each line there are. A line that is lost counts below zero."""
        lines = Counter(lines_of(self.new))
        lines.subtract(lines_of(self.old))
        return lines

    def hunks(self) -> Iterator[tuple[list[str], range]]:
        """The old lines of each stretch that differs, and the numbers of the new ones, from 0."""
        old, new = ([line.strip() for line in lines_of(text)] for text in (self.old, self.new))
        was = now = 0
        for index, origin in [*align(old, new).items(), (len(new), len(old))]:
            if index == len(new) or new[index]:  # blank lines match by chance
                if any(old[was:origin]) or any(new[now:index]):
                    yield old[was:origin], range(now, index)
                was, now = origin + 1, index + 1


def with_moves(changes: Sequence[Change]) -> list[Change]:
    """A deleted file and a new one that is much like it become one change."""
    gone, come = ([each for each in changes if getattr(each, kind)] for kind in ("deleted", "created"))
    lines = {each.path: set(lines_of(each.old or each.new)) - {""} for each in (*gone, *come)}

    def likeness(old: Change, new: Change) -> tuple[float, bool]:
        mine, theirs = lines[old.path], lines[new.path]
        share = 1.0 if old.before == new.data else len(mine & theirs) / max(len(mine), len(theirs), 1)
        return share, basename(old.path) == basename(new.path)

    found = {each.path: each for each in changes}
    pairs = [
        (score, old, new) for old in gone for new in come if (score := likeness(old, new))[0] >= _MOVED_SHARE
    ]
    for _, old, new in sorted(pairs, key=lambda pair: pair[0], reverse=True):
        if old.path in found and found[new.path].created:
            found[new.path] = replace(new, old=old.old, before=old.before, source=found.pop(old.path).path)
    return list(found.values())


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
