"""One whole change before the guards: how its tests stood at the baseline, and what the guards note."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from keyword import iskeyword
from pathlib import PurePosixPath

from ruchat.core.checks import Baseline
from ruchat.core.errors import ForbiddenPathError
from ruchat.core.repository import Files, is_test_path, stem
from ruchat.core.symbols import Syntax
from ruchat.core.text import plain_text, regex
from ruchat.edits.changes import Change
from ruchat.edits.document import RefusedError, excerpt
from ruchat.edits.guards.suites import Revision, Suite, read_suite, words_of
from ruchat.edits.paths import is_prose
from ruchat.goal.permissions import Permissions, mentions

_PLACEHOLDER = regex(r"%[a-z#]|\$\{.*?\}|\$[\w.]+")
_TITLED = regex(r"\.[cm]?[jt]sx?$")


class BaselineTests:
    def __init__(self, baseline: Baseline) -> None:
        self.failures = [each for each in baseline.failures if each.kind != "diagnostic"]
        self._failing = {each.id for each in self.failures}
        self._skipped = {id for result in baseline.results for id in result.skipped}
        self._skipped -= {id for result in baseline.results for id in result.passed}
        listed = [id for result in baseline.results for id in (*result.passed, *result.skipped)]
        self.lists_tests = bool(listed) or any(each.kind == "test" for each in self.failures)
        self._by_file: dict[str, list[str]] = defaultdict(list)
        for id in dict.fromkeys([*listed, *(each.id for each in self.failures)]):
            self._by_file[id.partition("::")[0]].append(id)

    def in_file(self, path: str) -> list[str]:
        return self._by_file.get(path, [])

    def naming(self, text: str) -> list[str]:
        return [id for ids in self._by_file.values() for id in ids if text in id]

    def ids(self, path: str, name: str, others: Collection[str] = ()) -> list[str]:
        """`others` are the file's other tests. A class may inherit a test, and a title may be a template."""
        own = self.in_file(path)
        if _TITLED.search(path):
            title = ".*".join(map(re.escape, _PLACEHOLDER.split(name)))
            pattern = re.compile(rf"(^|::|> |^(?!.*::).* ){title}( #\d+| > .*)?$", re.S)
            return list(filter(pattern.search, own or self._without_a_file("")))
        short = name.rpartition(".")[2]
        if own:
            spelt = {id: _function_of(id).partition("::")[2].replace("::", ".") for id in own if short in id}
            return [
                id
                for id, each in spelt.items()
                if each == name or (each.endswith(f".{short}") and "." in name and each not in others)
            ]
        wanted = {short, PurePosixPath(path).stem} if path.endswith(".py") else {short}
        return [id for id in self._without_a_file(short) if wanted <= set(re.split(r"\W+", _function_of(id)))]

    def fails(self, path: str, ids: Collection[str]) -> bool | None:
        """A test that could not even load counts as failing. None where no check tells."""
        if ids:
            return not self._failing.isdisjoint(ids)
        hidden = (each for each in self.failures if each.hides is not None)
        if any(each.test_path == path or (each.hides == "" and not self.lists_tests) for each in hidden):
            return True
        return None

    def never_ran(self, path: str, ids: Collection[str]) -> bool:
        """Whether the test was skipped, or lies in a file that the runner does not take for a suite."""
        is_unlisted = bool(self.lists_tests and not re.search("(?i)test|spec", PurePosixPath(path).name))
        return (
            self._skipped.issuperset(ids)
            if ids
            else is_unlisted and path.endswith(".py") and not self.in_file(path)
        )

    def _without_a_file(self, text: str) -> list[str]:
        return [id for id in self.naming(text) if not re.match(r"[^:]*\.(py|[cm]?[jt]sx?)(::|$)", id)]


def _function_of(id: str) -> str:
    """Without pytest's parameters."""
    return id.partition("[")[0] if ".py::" in id else id


@dataclass
class Assessment:
    changes: Sequence[Change]
    files: Files  # as they were before
    syntax: Syntax
    goal: Permissions
    baseline: BaselineTests
    altered_tests: dict[str, None] = field(default_factory=dict)  # may vanish; their passing proves nothing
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
        return self.goal.wants_green and (bool(self.baseline.failures) or not self.baseline.lists_tests)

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
        self.record(list(map(_function_of, ids)) or [likely], is_changed=is_changed)
        if not ids and not self.baseline.in_file(path):  # its runner's ids may hold no path
            self.record([name if " " in name else name.rpartition(".")[2]], is_changed=False)

    def remark(self, text: str) -> None:
        self.remarks[text] = None

    def doubt(self, path: str, words: Collection[str] | None = None) -> None:
        """Takes the proof from all failing tests, if one of them may reach this file by any of the words."""
        for failure in self.baseline.failures:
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
