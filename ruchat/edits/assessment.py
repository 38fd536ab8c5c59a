"""One whole change before the guards: what is known about it, and what they note."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from keyword import iskeyword

from ruchat.core.errors import ForbiddenPathError
from ruchat.core.files import Files, is_test_path
from ruchat.core.symbols import Syntax
from ruchat.core.text import plain_text
from ruchat.edits.changes import Change
from ruchat.edits.paths import is_prose, stem
from ruchat.edits.permissions import Permissions, mentions
from ruchat.edits.refusal import RefusedError, excerpt
from ruchat.edits.standing import Standing, function_of
from ruchat.edits.suites import Revision, Suite, read_suite, words_of


@dataclass
class Assessment:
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
    def revisions(self) -> list[Revision]:
        return [
            Revision(
                each,
                read_suite(each.source, each.old, self.syntax),
                read_suite(each.path, each.new, self.syntax),
            )
            for each in self.changes
        ]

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

    def is_bound(self, fails: bool | None, before: Sequence[str], after: Sequence[str]) -> bool:
        """Whether a test has to go on expecting what it did."""
        if fails or (fails is None and self.goal.is_repair and not self.code):
            return True
        # A goal that also names what both the code and the test gain wants more than green tests.
        written = words_of(
            [line for each in self.code for line in +each.balance] if self.only_wants_green else []
        )
        news = (words_of(after) - words_of(before)) & written
        return self.only_wants_green and not any(
            self.goal.names(word) for word in news if not iskeyword(word)
        )

    def loses_its_subject(self, change: Change, before: Sequence[str], after: Sequence[str]) -> bool:
        """Whether the goal asks to remove what a test no longer calls, or its module or folder."""
        dropped = set(re.findall(r"(\w{3,})\(", " ".join(before))) - words_of(after)
        modules = [
            each.source for each in self.code if each.deleted and mentions(change.old, stem(each.source))
        ]
        paths = [] if after else modules + [change.source] * change.deleted
        return any(map(self.goal.removes, dropped)) or any(map(self.goal.removes_path, paths))

    def record(self, ids: Sequence[str], *, is_changed: bool = True) -> None:
        self.altered_tests |= dict.fromkeys(ids)
        self.changed_tests |= dict.fromkeys(ids if is_changed else ())

    def record_test(self, path: str, name: str, ids: Sequence[str], *, is_changed: bool = True) -> None:
        """Without ids from the baseline, the test gets the one that most runners would give it."""
        likely = f"{path}::{name.replace('.', '::') if path.endswith('.py') else name}"
        self.record(list(map(function_of, ids)) or [likely], is_changed=is_changed)
        if not ids and not self.standing.in_file(path):  # its runner's ids may hold no path
            self.record([name if " " in name else name.rpartition(".")[2]], is_changed=False)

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


def weakens(what: str, lines: Sequence[str], fails: bool | None = None) -> RefusedError:
    shown = f"\n{excerpt(lines, 0, 6)}" if lines else ""
    why = "which fails now and has to pass as it is" if fails else "which the goal does not ask for"
    return RefusedError(
        "weakens_tests", f"The edit {what}, {why}. Keep the tests, and change the code.{shown}"
    )
