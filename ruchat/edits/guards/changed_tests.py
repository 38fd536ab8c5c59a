"""Which existing tests a change alters, examples in documentation included, and whether it may."""

import re
from collections import defaultdict
from collections.abc import Collection

from ruchat.core.repository import basename, stem
from ruchat.core.symbols import Syntax
from ruchat.core.text import regex
from ruchat.edits.changes import Change
from ruchat.edits.document import RefusedError, excerpt, text_of
from ruchat.edits.guards.assessment import Assessment, weakens
from ruchat.edits.guards.suites import (
    CONDITIONAL,
    SKIP,
    TOKEN,
    Revision,
    Statements,
    bending,
    checks_of,
    disabling,
    expectations_of,
    literals_of,
    lost,
    only_adds,
    reads_alike,
    statements_of,
    words_of,
)
from ruchat.goal.permissions import mentions

_USED = regex(r"(?<=\.)\w{3,}|\w{3,}(?=\(|=[^=]|: )|\b[A-Z]\w{2,}|(?<=['\"])[^'\"\s][^'\"\n]{2,}(?=['\"])")
_CALL = regex(
    r"(?<!def )(?<!fn )(?<!func )\b(?!assert|expect|to[A-Z]|(?:test|it|raises|parametrize)\b)(\w+)\("
)
_HOLDS_CASES = regex(r"parametrize|\.each\b|subTest|rstest|\bfor\b")

_EXAMPLE = regex(r"""(?m)^[ \t]*(//[/!].*\bassert.*|>>> .*(?:\n[ \t]*(?!>>>|"{3}|'{3}|`{3})\S.*)*)""")


def check_tests(whole: Assessment) -> None:
    successors = _Successors(whole.revisions)
    for file in whole.revisions:
        for name in file.old.tests:
            _check_test(whole, file, name, successors)
    if whole.goal.removes_something:  # cases that the code itself lists
        dropped = words_of([each.old for each in whole.code]) - words_of([each.new for each in whole.code])
        gone = set(filter(whole.goal.removes, dropped))
        whole.record([id for id in whole.baseline.naming("[") if gone & words_of([id.partition("[")[2]])])


def _check_test(whole: Assessment, file: Revision, name: str, successors: "_Successors") -> None:
    change, path, before = file.change, file.change.source, file.old.tests[name]
    own = file.new.tests.get(name) if _stays_a_suite(change) else None
    if (
        own
        and not change.moved
        and (reads_alike(before, own) or only_adds(before, own))
        and not disabling(before, own)
    ):
        return
    ids = whole.baseline.ids(path, name, file.old.tests)
    fails = whole.baseline.fails(path, ids)
    marks = {each for each in file.new.variables if SKIP.search(text_of(file.new.helpers.get(each, [])))}
    if own and fails is False and not change.moved and _only_gains_a_condition(before, own, marks):
        # Left unrecorded, so that the checks object if it is skipped here and now.
        whole.remark(f"`{name}` in {path} is now skipped under a condition.")
        return
    if not own and fails is False and " " in name and any(name in line for line in file.new.rest):
        return  # it is declared in a way of the project's own, and the checks tell whether it still runs
    after = own or successors.of(before) or []
    is_marked = marks & (words_of(after) - words_of(before))
    is_idle = not fails and whole.baseline.never_ran(path, ids)
    fault = "skips" if is_marked else _fault(whole, change, before, after, fails)
    if fault and not is_idle and not whole.goal.removes_test(text_of(before)):
        raise weakens(f"{fault} `{name}` in {path}", before, fails)
    is_changed = not own or change.moved or bool(lost(before, after) or disabling(before, after))
    whole.record_test(path, name, ids, is_changed=is_changed)


def _fault(
    whole: Assessment, change: Change, before: Statements, after: Statements, fails: bool | None
) -> str | None:
    if after and (fault := disabling(before, after)):
        return fault
    if whole.loses_its_subject(change, before, after):
        return None
    is_bound = whole.is_bound(fails, before, after)
    if not after:
        is_outdated = (whole.goal.reverts and whole.code) or _uses_what_is_gone(whole, change, before)
        return None if is_outdated and not is_bound else "deletes"
    if checks_of(before) and not checks_of(after) and not _CALL.search(text_of(lost(after, before))):
        return None if not is_bound and _CALL.search(text_of(after)) and len(after) > 2 else "empties"
    if not is_bound or whole.goal.edits_tests:
        return None
    if (
        whole.goal.is_repair
        and not whole.code
        and lost(before, after)
        and literals_of(after) - literals_of(before)
    ):
        return bending(before, after) or "changes the input of"  # no new signature asks for a further value
    return bending(before, after) or (
        "changes what is called by" if _calls_other_code(whole, change, before, after) else None
    )


def _calls_other_code(whole: Assessment, change: Change, before: Statements, after: Statements) -> bool:
    """A test may follow a function to its new name, but may not wrap it, or call a stand-in of its own."""
    old, new = (set(_CALL.findall(text_of(side))) for side in (lost(before, after), lost(after, before)))

    def defined_in(each: Change) -> set[str]:
        return {symbol.short_name for symbol in whole.syntax.definitions(each.path, each.new)}

    strangers = (new - old).difference(*map(defined_in, whole.code))
    if old - new:
        return bool(strangers & defined_in(change))
    return bool(strangers and lost(checks_of(before), checks_of(after)))


def _uses_what_is_gone(whole: Assessment, change: Change, test: Statements) -> bool:
    """Whether the code loses a module, a definition, a name or a text that the test uses."""
    used, words = set(_USED.findall(text_of(test[1:] or test))), words_of(test)
    for code in whole.code:
        if code.deleted and mentions(change.old, stem(code.source)):
            return True
        removed, added = (text_of(statements_of(list(lines))) for lines in (-code.balance, +code.balance))
        defined = words.intersection(re.findall(r"(?:def|class|function|fn|func) (\w+)", removed))
        if any(mentions(removed, each) and not mentions(added, each) for each in used | defined):
            return True
    return False


class _Successors:
    """The tests that may carry on for one that is gone: renamed, moved, rewritten, or merged with others."""

    def __init__(self, files: Collection[Revision]) -> None:
        tests = [
            (file.old.tests.get(name), body)
            for file in files
            if _stays_a_suite(file.change)
            for name, body in file.new.tests.items()
        ]
        self._new = [body for old, body in tests if not old]
        self._grown = [(body, gained) for old, body in tests if old and (gained := lost(body, old))]

    def of(self, before: Statements) -> Statements | None:
        calls, tokens = set(_CALL.findall(text_of(before))), set(TOKEN.findall(text_of(before)))

        def likeness(body: Statements) -> float:
            theirs = set(TOKEN.findall(text_of(body)))
            return len(tokens & theirs) / len(tokens | theirs)

        related = [body for body in self._new if calls & words_of(body) or likeness(body) > 0.5]
        if related:
            expected = expectations_of(before)
            body = max(related, key=lambda each: (expectations_of(each) == expected, likeness(each)))
            if not _HOLDS_CASES.search(text_of(body)):
                self._new.remove(body)  # a plain test stands in for one other only
            return body
        values = set(literals_of(checks_of(before)))
        for body, gained in self._grown:
            has_its_values = values and values <= set(literals_of(body))
            has_its_calls = len(checks_of(gained)) >= len(checks_of(before)) and calls & words_of(gained)
            if calls & words_of(body) and (has_its_values or has_its_calls):
                return body
        return None


def _stays_a_suite(change: Change) -> bool:
    """Whether a runner would take a Python file's new name for that of a suite."""
    old, new = ("test" in basename(path) for path in (change.source, change.path))
    return new or not (change.path.endswith(".py") and (old or change.created))


def _only_gains_a_condition(before: Statements, after: Statements, marks: Collection[str]) -> bool:
    gained = lost(after, before)
    is_marked = CONDITIONAL.search("".join(gained)) or "".join(gained[:1]).removeprefix("@") in marks
    is_guarded = re.match(r"if .*(skip|xfail)", "".join(gained), re.I)
    return bool(is_marked or is_guarded) and not lost(before, after) and not checks_of(gained)


def check_doctests(whole: Assessment) -> None:
    for change in whole.changes:
        path = change.source
        if not _EXAMPLE.search(change.old) or not (known := whole.baseline.naming(path)):
            continue
        old, new = _examples(path, change.old, whole.syntax), _examples(change.path, change.new, whole.syntax)
        for holder, examples in old.items():
            ending = "[.: ]" + holder.replace(".", "(.|::)") + r"( #\d+)?$" if holder else ""
            ids = [id for id in known if re.search(ending, id) and (holder or not _is_of(id, old))]
            gone = lost(examples, new.get(holder, []))
            if not ids or not (gone or change.moved):
                continue
            fails, goal = whole.baseline.fails(path, ids), whole.goal
            is_asked_for = goal.edits_tests or goal.is_cosmetic or goal.removes_something
            if gone and (fails or whole.only_wants_green) and not is_asked_for:
                message = f"The edit changes an example in {path} that the checks run. Change the code."
                raise RefusedError("weakens_tests", f"{message}\n{excerpt(gone, 0, 3)}")
            whole.record(ids)


def _examples(path: str, text: str, syntax: Syntax) -> dict[str, list[str]]:
    """By the definition that holds them, or else under no name."""
    symbols, found = syntax.definitions(path, text), defaultdict(list)
    for example in _EXAMPLE.finditer(text):
        line = text.count("\n", 0, example.start(1)) + 1
        holder = next((each.name for each in reversed(symbols) if each.start <= line <= each.end), "")
        found[holder].append("\n".join(map(str.strip, example[1].split("\n"))))
    return found


def _is_of(id: str, holders: dict[str, list[str]]) -> bool:
    return any(holder and id.endswith(holder.rpartition(".")[2]) for holder in holders)
