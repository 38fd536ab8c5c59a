"""Files before and after a change, and which of them only moved."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ruchat.core.text import plain_text
from ruchat.edits.document import align, lines_of
from ruchat.edits.paths import basename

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
