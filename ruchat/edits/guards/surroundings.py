"""What tests run on: their fixtures, helpers, imports and data. A change there takes their proof away."""

import re
from collections.abc import Collection

from ruchat.core.repository import basename, is_test_path, stem
from ruchat.core.text import regex
from ruchat.edits.document import text_of
from ruchat.edits.guards.assessment import Assessment, weakens
from ruchat.edits.guards.suites import (
    CONDITIONAL,
    SKIP,
    Revision,
    Suite,
    bending,
    cases_of,
    checks_of,
    disabling,
    literals_of,
    lost,
    reads_alike,
    words_of,
)

_ASSIGNS = regex(r"(?:const |let |var )?(\w+) = ")
_PATCHES = regex(r"\w+(\.\w+)+ = |.*\bmock\(")
_INERT = regex(r"\W*$|describe\b|suite\(|.use strict|(if|try|else|except)\b.*:$|(from \S+ )?import |use ")
_IDLE_GROUP = regex(r"""(?:describe|test|it)\.(?:skip\w*|todo)\b.*?(['"`].+?['"`])""")


def check_surroundings(whole: Assessment) -> None:
    for file in whole.revisions:
        path = file.change.source
        if file.old.tests and file.change.deleted:
            whole.record(whole.baseline.in_file(path))
        elif file.old.tests:
            _check_suite(whole, file)
        elif not is_test_path(path) or file.new.tests:
            continue
        elif whole.syntax.language(path):
            _check_support(whole, file)
        else:
            if not file.change.created:  # a case may be named after its data
                whole.record(whole.baseline.naming(f"[{stem(path)}"), is_changed=False)
            whole.doubt(path, {stem(path), basename(path.rpartition("/")[0])} - {"tests", "test"})


def _check_suite(whole: Assessment, file: Revision) -> None:
    path, old, new, standing = file.change.source, file.old, file.new, whole.baseline
    _check_marks(whole, file)
    names, is_wide = _unsettled(whole, file)
    own = {name for name, statement in old.imports.items() if _leads_to_the_code(whole, statement)}
    for name in sorted(old.users(own & new.helpers.keys() - old.helpers.keys())):
        fails = standing.fails(path, standing.ids(path, name, old.tests))
        if whole.is_bound(fails, [], []) and not whole.goal.edits_tests:
            raise weakens(f"puts a stand-in for the real code under `{name}` in {path}", [], fails)
    for table in sorted(names & old.variables):
        before, after = old.helpers.get(table, []), new.helpers.get(table, [])
        for name in sorted(old.users([table]) if literals_of(before) - literals_of(after) else ()):
            ids = standing.ids(path, name, old.tests)
            fails, lists_cases = standing.fails(path, ids), table in words_of(cases_of(old.tests[name]))
            if lists_cases and whole.is_bound(fails, before, after) and not whole.goal.edits_tests:
                raise weakens(f"changes the cases of `{name}` in {path}", before, fails)
            whole.record_test(path, name, ids)
    _doubt(whole, path, old, old.tests if is_wide else old.users(names), path)
    # A group or class that is renamed, or loses a base, takes its tests' ids with it.
    dropped = literals_of(lost(old.rest, new.rest)) - literals_of(lost(new.rest, old.rest))
    titles = sorted(token[1:-1] for token in dropped if token[0] == '"' and token[1:-1])
    groups = names.intersection(old.helpers).union(titles)
    grouped = [id for id in standing.in_file(path) if groups.intersection(re.split("::| > ", id)[:-1])]
    grouped = grouped or [id for title in titles for id in standing.naming(title) if "::" not in id]
    whole.record(standing.in_file(path) if file.change.moved else grouped, is_changed=False)


def _check_support(whole: Assessment, file: Revision) -> None:
    """A file of helpers, or a script of bare assertions."""
    change, path = file.change, file.change.source
    before, after = (
        [*side.rest, *(line for body in side.helpers.values() for line in body)]
        for side in (file.old, file.new)
    )
    ids = whole.baseline.in_file(path)
    fails = whole.baseline.fails(path, ids)
    is_free = whole.goal.edits_tests or whole.goal.removes_test(text_of(before))
    if checks_of(before) and not is_free and not whole.loses_its_subject(change, before, after):
        fault = "deletes" if change.deleted and ids else None
        if (
            fault := fault
            or (whole.is_bound(fails, before, after) and bending(before, after, in_test=False))
            or None
        ):
            raise weakens(f"{fault} the tests in {path}", lost(before, after), fails)
    _check_marks(whole, file)
    names, is_wide = _unsettled(whole, file)
    if basename(path) == "conftest.py":
        names |= file.new.helpers.keys() - file.old.helpers.keys()
        if is_wide or any(map(file.new.is_implicit, names)) or (change.created and file.new.rest):
            whole.doubt(path)
    elif not change.created and (is_wide or change.moved or (names and checks_of(file.old.rest))):
        whole.record(ids, is_changed=bool(lost(checks_of(before), checks_of(after))))
        whole.doubt(path, {stem(path)})
    for user, suite in whole.suites_with(names):
        _doubt(whole, user, suite, suite.users(names), path)


def _check_marks(whole: Assessment, file: Revision) -> None:
    """A mark outside a test may skip many. New tests and new helpers may carry what they like."""
    old, new, path = file.old, file.new, file.change.source
    kept = [
        name for name in new.helpers if name in old.helpers or ("." not in name and new.is_implicit(name))
    ]
    before = [*old.rest, *(line for name in kept for line in old.helpers.get(name, []))]
    after = [*new.rest, *(line for name in kept for line in new.helpers[name])]
    after = [
        line for line in after if not ((group := _IDLE_GROUP.match(line)) and group[1] not in file.change.old)
    ]
    fault, ids = disabling(before, after, in_test=False), whole.baseline.in_file(path)
    if not fault or file.change.deleted or (file.change.created and basename(path) != "conftest.py"):
        return
    gained = lost(after, before)
    skips = [at for at, line in enumerate(gained) if SKIP.search(line)]
    is_conditional = skips and all(CONDITIONAL.search("".join(gained[at : at + 2])) for at in skips)
    if whole.goal.removes_test(text_of(before)):
        whole.record(ids)
    elif is_conditional and (whole.baseline.fails(path, ids) is False or whole.baseline.never_ran(path, ids)):
        whole.remark(f"Tests in {path} are now skipped under a condition.")
    else:
        raise weakens(f"{fault} the tests in {path}", [gained[at] for at in skips])


def _unsettled(whole: Assessment, file: Revision) -> tuple[set[str], bool]:
    """The names that mean something else now, and whether the change may reach every test in the file."""
    old, new = file.old, file.new
    sound = {name for name, statement in new.imports.items() if _leads_to_the_code(whole, statement)}
    names = {name for name, body in old.helpers.items() if not reads_alike(body, new.helpers.get(name, []))}
    names |= {name for name in old.imports if new.imports.get(name, old.imports[name]) != old.imports[name]}
    shadows = {
        name
        for name in new.helpers.keys() - old.helpers.keys()
        if name in old.imports or new.is_implicit(name) or f"{name}(" in file.change.old
    }
    gained, dropped = (
        ([], []) if reads_alike(old.rest, new.rest) else (lost(new.rest, old.rest), lost(old.rest, new.rest))
    )
    names |= {found[1] for line in dropped if (found := _ASSIGNS.match(line))}
    is_patched = any(map(_PATCHES.match, gained)) and not any(line.startswith("describe") for line in gained)
    return names - sound | shadows, is_patched or not all(
        _ASSIGNS.match(line) or _INERT.match(line) for line in dropped
    )


def _leads_to_the_code(whole: Assessment, statement: str) -> bool:
    """Whether an import brings the project's own name, and not one from its tests or a library."""
    module = re.search(r"""['"](.+)['"]""", statement) or re.match(
        r"(?:from|import|use) ([\w.:]+)", statement
    )
    steps = re.findall(r"[\w-]+", module[1]) if module else []
    is_own = not steps or not whole.places.isdisjoint(steps[:2])
    return is_own and " as " not in statement and not is_test_path("/".join(steps) + ".py")


def _doubt(whole: Assessment, path: str, suite: Suite, tests: Collection[str], cause: str) -> None:
    """These tests read as before, but run on something that changed."""
    for name in sorted(tests):
        ids = whole.baseline.ids(path, name, suite.tests)
        whole.record_test(path, name, ids, is_changed=False)
        if whole.baseline.fails(path, ids):
            whole.remark(f"The tests may owe their passing to the change in {cause}.")
