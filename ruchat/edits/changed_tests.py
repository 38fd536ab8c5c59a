"""Which existing tests a change alters, and whether it may."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ruchat.core.files import is_test_path
from ruchat.core.regex import regex
from ruchat.edits.case import Case
from ruchat.edits.changes import Change
from ruchat.edits.document import text_of
from ruchat.edits.paths import basename, stem
from ruchat.edits.permissions import mentions
from ruchat.edits.refusal import RefusedError, excerpt
from ruchat.edits.standing import function_of
from ruchat.edits.suites import TOKEN, Statements, Suite, checks_of, lost, read_suite, reads_alike, words_of
from ruchat.edits.weakening import (
    CONDITIONAL,
    SKIP,
    bending,
    disabling,
    expectations_of,
    literals_of,
    only_adds,
)

_USED = regex(r"(?<=\.)\w{3,}|\w{3,}(?=\(|=[^=]|: )|\b[A-Z]\w{2,}|(?<=['\"])[^'\"\s][^'\"\n]{2,}(?=['\"])")
_CALL = regex(
    r"(?<!def )(?<!fn )(?<!func )\b(?!assert|expect|to[A-Z]|(?:test|it|raises|parametrize)\b)(\w+)\("
)
_IMPORT = regex(r"(from \S+ )?import |use ")


@dataclass(frozen=True)
class _File:
    change: Change
    old: Suite
    new: Suite


class TestGuard:
    """Records on the case what it lets pass."""

    def __init__(self, case: Case) -> None:
        self._case, self._goal, self._standing = case, case.goal, case.standing
        self._files = [
            _File(
                each,
                read_suite(each.source, each.old, case.syntax),
                read_suite(each.path, each.new, case.syntax),
            )
            for each in case.changes
        ]
        self._arrivals = [
            (name, body)
            for file in self._files
            for name, body in file.new.tests.items()
            if name not in file.old.tests and (file.change.path.endswith(".rs") or _is_suite(file.change))
        ]

    def check(self) -> None:
        shared: dict[str, set[str]] = {}
        for file in self._files:
            if file.old.tests:
                self._check_tests(file)
                self._check_setting(file)
            elif is_test_path(file.change.source) and not file.new.tests:
                shared[file.change.source] = self._check_support(file)
        for path, names in shared.items():
            for user, suite in self._case.suites_with(names):
                self._doubt(user, suite, suite.users(names), path)
        if self._goal.removes_something:  # cases that the code itself lists
            cases = ((id, re.findall(r"\w{2,}", id.partition("[")[2])) for id in self._standing.naming("["))
            self._case.record([id for id, words in cases if self._gone_by_request.intersection(words)])

    def _check_tests(self, file: _File) -> None:
        change, path = file.change, file.change.source
        is_collected = not change.moved or _is_suite(change)
        marks = {name for name, body in file.new.helpers.items() if SKIP.search(text_of(body))}
        for name, before in file.old.tests.items():
            after = file.new.tests.get(name) if is_collected else None
            is_same = after is not None and (reads_alike(before, after) or only_adds(before, after))
            if is_same and not change.moved and not disabling(before, after or []):
                continue
            ids = self._standing.ids(path, name, file.old.tests)
            fails = self._standing.fails(path, ids)
            if after is not None and not fails and _only_gains_a_condition(before, after, marks):
                # Left unrecorded, so that the checks object if it is skipped here and now.
                self._case.remark(f"`{name}` in {path} is now skipped under a condition.")
                continue
            is_renamed, after = after is None, after or self._successor(before)
            if not self._is_asked_for(change, before, after or []):
                if after is not None and marks & (words_of(after) - words_of(before)) & file.new.variables:
                    raise _refusal(f"skips `{name}` in {path}", before)
                if fault := self._fault(change, before, after, fails):
                    raise _refusal(f"{fault} `{name}` in {path}", before, fails)
            is_changed = (
                is_renamed
                or change.moved
                or bool(lost(before, after or []) or disabling(before, after or []))
            )
            self._record(path, name, ids, is_changed=is_changed)

    def _fault(
        self, change: Change, before: Statements, after: Statements | None, fails: bool | None
    ) -> str | None:
        is_bound = self._is_bound(fails, before, after or [])
        if after is None:
            return None if not is_bound and self._tests_what_is_gone(change, before) else "deletes"
        if fault := disabling(before, after):
            return fault
        if checks_of(before) and not checks_of(after) and not _CALL.search(text_of(lost(after, before))):
            return "empties"
        return bending(before, after) if is_bound and not self._goal.edits_tests else None

    def _is_bound(self, fails: bool | None, before: Statements, after: Statements) -> bool:
        """Whether a test has to go on expecting what it did."""
        if fails or (fails is None and self._goal.is_repair and not self._case.code):
            return True
        # A goal that also names the new behaviour wants more than green tests.
        news = words_of(lost(after, before)) - words_of(before)
        return self._case.only_wants_green and not any(
            self._goal.names(word) for word in news & self._new_in_code
        )

    def _check_setting(self, file: _File) -> None:
        """The statements around the tests."""
        change, path, old, new = file.change, file.change.source, file.old, file.new
        if change.deleted:
            self._case.record(self._standing.in_file(path))
            return
        self._check_marks(file)
        names, is_wide = self._unsettled(file)
        self._doubt(path, old, old.tests if is_wide else old.users(names), path)
        tables = {
            name
            for name in names & old.variables
            if lost(old.helpers.get(name, []), new.helpers.get(name, []))
        }
        for name in sorted(old.users(tables)):
            self._record(path, name, self._standing.ids(path, name, old.tests))
        # A group or class that is renamed, or loses a base, takes its tests' ids with it.
        titles = {
            token[1:-1]
            for token in literals_of(lost(old.rest, new.rest)) - literals_of(lost(new.rest, old.rest))
        }
        groups = {name for name in names if name in old.helpers} | titles - {""}
        ids = self._standing.in_file(path) or [
            id for title in sorted(titles - {""}) for id in self._standing.naming(title)
        ]
        grouped = [id for id in ids if groups.intersection(re.split("::| > ", id)[:-1])]
        self._case.record(ids if change.moved else grouped, is_changed=False)

    def _check_support(self, file: _File) -> set[str]:
        """A file of helpers, of data or of bare assertions. Returns the names that now mean something else."""
        change, path = file.change, file.change.source
        if self._case.syntax.language(path) is None:
            self._case.record(
                self._standing.naming(f"[{stem(path)}") * (not change.created), is_changed=False
            )
            folder = basename(path.rpartition("/")[0])
            self._case.doubt(path, {stem(path), folder} - {"tests", "test"})
            return set()
        before, after = (
            [*side.rest, *(line for body in side.helpers.values() for line in body)]
            for side in (file.old, file.new)
        )
        ids = self._standing.in_file(path)
        if (
            checks_of(before)
            and not reads_alike(before, after)
            and not self._is_asked_for(change, before, after)
        ):
            fails = self._standing.fails(path, ids)
            if (
                self._is_bound(fails, before, after)
                and not self._goal.edits_tests
                and (fault := bending(before, after, in_test=False))
            ):
                raise _refusal(f"{fault} the tests in {path}", lost(before, after), fails)
        self._check_marks(file)
        names, is_wide = self._unsettled(file)
        if basename(path) == "conftest.py":
            names |= file.new.helpers.keys() - file.old.helpers.keys()
            if is_wide or any(map(file.new.is_implicit, names)) or (change.created and file.new.rest):
                self._case.doubt(path)
        elif not change.created and (
            is_wide or (names and not file.old.imports.keys() >= names and checks_of(file.old.rest))
        ):
            self._case.record(ids, is_changed=bool(lost(checks_of(before), checks_of(after))))
            self._case.doubt(path, {stem(path)})
        return names

    def _check_marks(self, file: _File) -> None:
        """A mark outside a test may skip many. New tests and new helpers may carry what they like."""
        old, new, path = file.old, file.new, file.change.source
        kept = [
            name for name in new.helpers if name in old.helpers or ("." not in name and new.is_implicit(name))
        ]
        before = [*old.rest, *(line for name in kept for line in old.helpers.get(name, []))]
        after = [*new.rest, *(line for name in kept for line in new.helpers[name])]
        after = [line for line in after if line in before or not _opens_new_group(line, file.change.old)]
        is_new = file.change.created and basename(path) != "conftest.py"
        if is_new or self._goal.removes_test(text_of(before)):
            if disabling(before, after, in_test=False):
                self._case.record(self._standing.in_file(path))
        elif fault := disabling(before, after, in_test=False):
            gained = [line for line in lost(after, before) if SKIP.search(line)]
            fails = self._standing.fails(path, self._standing.in_file(path))
            if fails is not False or not gained or not all(map(CONDITIONAL.search, gained)):
                raise _refusal(f"{fault} the tests in {path}", gained)
            self._case.remark(f"Tests in {path} are now skipped under a condition.")

    def _unsettled(self, file: _File) -> tuple[set[str], bool]:
        """The names that mean something else now, and whether the change may reach every test in the file."""
        old, new = file.old, file.new
        names = {
            name for name, body in old.helpers.items() if not reads_alike(body, new.helpers.get(name, []))
        }
        names -= {name for name in new.imports if self._is_from_the_code(new.imports[name])}
        names |= {
            name
            for name in new.helpers.keys() - old.helpers.keys()
            if name in old.imports or new.is_implicit(name) or f"{name}(" in file.change.old
        }
        names |= {
            name
            for name, statement in new.imports.items()
            if old.imports.get(name, statement) != statement and not self._is_from_the_code(statement)
        }
        is_wide = any(
            re.match(r"\w+(\.\w+)+ = |.*\bmock\(", line)
            for line in lost(new.rest, old.rest)
            if not self._is_in_new_group(file)
        )
        for line in [] if reads_alike(old.rest, new.rest) else lost(old.rest, new.rest):
            if assigned := re.match(r"(?:const |let |var )?(\w+) = ", line):
                names.add(assigned[1])
            elif re.search(r"\w", line) and not re.match(
                r"describe\b|suite\(|.use strict|(if|try|else|except)\b.*:$", line
            ):
                is_wide = is_wide or not _IMPORT.match(line)
        return names, is_wide

    def _is_in_new_group(self, file: _File) -> bool:
        return any(line.startswith("describe") for line in lost(file.new.rest, file.old.rest))

    def _doubt(self, path: str, suite: Suite, tests: Collection[str], cause: str) -> None:
        """These tests read as before, but run on something that changed."""
        for name in sorted(tests):
            ids = self._standing.ids(path, name, suite.tests)
            self._record(path, name, ids, is_changed=False)
            if self._standing.fails(path, ids):
                self._case.remark(f"The tests may owe their passing to the change in {cause}.")

    def _record(self, path: str, name: str, ids: Sequence[str], *, is_changed: bool = True) -> None:
        if ids:
            self._case.record(list(map(function_of, ids)), is_changed=is_changed)
            return
        id = f"{path}::{name.replace('.', '::') if path.endswith('.py') else name}"
        self._case.record([id], is_changed=is_changed)
        if not self._standing.in_file(path):  # its runner's ids may hold no path
            self._case.record([name if " " in name else name.rpartition(".")[2]], is_changed=False)

    def _successor(self, before: Statements) -> Statements | None:
        """The test that carries on for one that is gone: renamed, moved, rewritten, or merged with others."""
        calls, words = set(_CALL.findall(text_of(before))), set(TOKEN.findall(text_of(before)))

        def likeness(body: Statements) -> tuple[bool, float]:
            theirs = set(TOKEN.findall(text_of(body)))
            return expectations_of(body) == expectations_of(before), len(words & theirs) / len(words | theirs)

        values = set(literals_of(checks_of(before)))
        merged = (body for body in self._grown if values and values <= set(literals_of(body)))
        related = [
            each
            for each in self._arrivals
            if calls & set(_CALL.findall(text_of(each[1]))) or likeness(each[1])[1] > 0.5
        ]
        if not related:
            return next((body for body in merged if calls & words_of(body)), None)
        name, body = max(related, key=lambda each: likeness(each[1]))
        if not re.search(r"parametrize|\.each\b|subTest|rstest|\bfor\b", text_of(body)):
            self._arrivals.remove((name, body))  # a plain test stands in for one other only
        return body

    @cached_property
    def _grown(self) -> list[Statements]:
        return [
            body
            for file in self._files
            for name, body in file.new.tests.items()
            if lost(body, file.old.tests.get(name, []))
        ]

    def _is_asked_for(self, change: Change, before: Statements, after: Statements) -> bool:
        if self._goal.removes_test(text_of(before)) or (
            change.deleted and self._goal.removes_path(change.source)
        ):
            return True
        dropped = set(re.findall(r"(\w{3,})\(", text_of(before))) - words_of(after)
        gone = (each for each in self._case.code if each.deleted and self._goal.removes_path(each.source))
        return any(map(self._goal.removes, dropped)) or (
            not after and any(mentions(change.old, stem(each.source)) for each in gone)
        )

    def _tests_what_is_gone(self, change: Change, before: Statements) -> bool:
        """Whether it uses a name or a text that the code no longer has, or a module that is deleted."""
        used = set(_USED.findall(text_of(before[1:] or before)))
        for code in self._case.code:
            if code.deleted and mentions(change.old, stem(code.source)):
                return True
            if any(mentions(code.old, each) and not mentions(code.new, each) for each in used):
                return True
        return False

    def _is_from_the_code(self, statement: str) -> bool:
        """Whether an import leads, under the same name, to the project and not to its tests or a library."""
        module = re.search(r"""['"]([^'"]+)|^(?:from|import|use) ([\w.:]+)""", statement)
        steps = re.findall(r"[\w-]+", module[0].partition(" ")[2] or module[0]) if module else []
        return (
            " as " not in statement
            and (not steps or not self._case.places.isdisjoint(steps[:2]))
            and not is_test_path("/".join(steps) + ".py")
        )

    @cached_property
    def _new_in_code(self) -> set[str]:
        return _words(line for each in self._case.code for line in +each.balance) - {
            "return",
            "if",
            "not",
            "is",
            "in",
        }

    @cached_property
    def _gone_by_request(self) -> set[str]:
        return set(
            filter(self._goal.removes, _words(line for each in self._case.code for line in -each.balance))
        )


def _words(lines: Iterable[str]) -> set[str]:
    return words_of(list(lines))


def _is_suite(change: Change) -> bool:
    """Whether a runner would take the file's new name for that of a suite, as it did the old."""
    old, new = (bool(re.search("(?i)test|spec", basename(path))) for path in (change.source, change.path))
    return new or not (old or change.path.endswith(".py"))


def _only_gains_a_condition(before: Statements, after: Statements, marks: Collection[str]) -> bool:
    gained = lost(after, before)
    is_marked = bool(gained) and bool(CONDITIONAL.search(gained[0]) or gained[0].removeprefix("@") in marks)
    return is_marked and not lost(before, after) and not checks_of(gained)


def _opens_new_group(line: str, old: str) -> bool:
    opened = re.match(r"""(?:describe|test|it)\.(?:skip\w*|todo)\b.*?(['"`].+?['"`])""", line)
    return opened is not None and opened[1] not in old


def _refusal(what: str, lines: Sequence[str], fails: bool | None = None) -> RefusedError:
    shown = f"\n{excerpt(lines, 0, 6)}" if lines else ""
    why = "which fails now and has to pass as it is" if fails else "which the goal does not ask for"
    return RefusedError(
        "weakens_tests", f"The edit {what}, {why}. Keep the tests, and change the code.{shown}"
    )
