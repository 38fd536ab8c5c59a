"""One whole change before the guards: what is known about it, and what they note."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from ruchat.core.errors import ForbiddenPathError
from ruchat.core.files import Files, is_test_path
from ruchat.core.symbols import Syntax
from ruchat.core.text import plain_text
from ruchat.edits.changes import Change
from ruchat.edits.paths import is_prose, stem
from ruchat.edits.permissions import Permissions, mentions
from ruchat.edits.standing import Standing
from ruchat.edits.suites import Suite, read_suite


@dataclass
class Case:
    changes: Sequence[Change]
    files: Files  # as they were before
    syntax: Syntax
    goal: Permissions
    standing: Standing
    altered_tests: dict[str, None] = field(
        default_factory=dict
    )  # may vanish, and their passing proves nothing
    changed_tests: dict[str, None] = field(default_factory=dict)
    remarks: dict[str, None] = field(default_factory=dict)

    @cached_property
    def code(self) -> list[Change]:
        """The changes to what the tests test."""
        return [each for each in self.changes if not is_test_path(each.source) and not is_prose(each.source)]

    @cached_property
    def places(self) -> set[str]:
        """The names of the code's folders and modules."""
        paths = [
            path
            for path in (*self.files.blobs(), *(each.path for each in self.code))
            if not is_test_path(path)
        ]
        return {
            "crate",
            "super",
            *map(stem, paths),
            *(folder for path in paths for folder in path.split("/")[:-1]),
        }

    @cached_property
    def remaining(self) -> set[str]:
        return self.files.blobs().keys() - {
            each.source for each in self.changes if each.deleted or each.moved
        }

    @property
    def only_wants_green(self) -> bool:
        """Where every test passes already, a goal that speaks of passing tests wants something else too."""
        return self.goal.wants_green and (bool(self.standing.failures) or not self.standing.lists_tests)

    def record(self, ids: Sequence[str], *, is_changed: bool = True) -> None:
        self.altered_tests |= dict.fromkeys(ids)
        self.changed_tests |= dict.fromkeys(ids if is_changed else ())

    def remark(self, text: str) -> None:
        self.remarks[text] = None

    def doubt(self, path: str, words: Collection[str] | None = None) -> None:
        """Takes the proof from all failing tests, if one of them may reach this file by any of the words."""
        for failure in self.standing.failures:
            home = failure.test_path
            text = f"{failure.id}\n{self._text(home)}" if home and words is not None else None
            if text is None or stem(home or "") in path or any(mentions(text, word) for word in words or ()):
                self.altered_tests[path] = None
                return

    def suites_with(self, names: Collection[str]) -> Iterator[tuple[str, Suite]]:
        """The files of tests that mention any of the names."""
        for path in filter(is_test_path, self.files.blobs() if names else ()):
            text = self._text(path) if self.syntax.language(path) else ""
            if any(mentions(text, name.rpartition(".")[2]) for name in names):
                yield path, read_suite(path, text, self.syntax)

    def _text(self, path: str) -> str:
        with suppress(ForbiddenPathError):
            return plain_text(self.files.read(path) or b"") or ""
        return ""
