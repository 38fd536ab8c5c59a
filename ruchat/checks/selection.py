"""Chooses what to run first and what again, and matches a person's name for a test to a runner's id."""

import posixpath
import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace

from ruchat.checks.runner import Check, Project, Runner
from ruchat.checks.runners import detect
from ruchat.core.checks import Baseline, CheckResult, CheckSettings, Failure
from ruchat.core.repository import Files
from ruchat.core.text import regex

MOST = 100
QUICK_SECONDS = 5  # choosing among the tests of a suite this quick saves less than a second start costs

_SEPARATOR = regex(r"::| > |[./]")


def select(
    check: Check, known: CheckResult, failures: Sequence[Failure], files: Collection[str] = ()
) -> list[str]:
    """The runner's arguments for these failures and test files. None at all stand for the whole suite."""
    if any(f.test_path is None or f.hides == "" for f in failures):
        return []
    ids = (*known.passed, *known.skipped, *(failure.id for failure in known.failures))
    groups = {id.removeprefix(f"{check.folder}::").partition("::")[0] for id in ids}
    # A runner takes any file that it is given by name. New files wait for the run of the whole suite.
    paths = [path for path in files if check.holds(path) and check.runner.collects(check, path, groups)]
    paths = sorted({*paths, *(failure.test_path or "" for failure in failures)})
    names = sorted({failure.test_name or "" for failure in failures})
    chosen = check.runner.select(check, paths, names) if paths else []
    return chosen if len(chosen) <= MOST else []


async def unsteady(
    check: Check,
    known: CheckResult,
    failures: Sequence[Failure],
    turned_in: Callable[[Sequence[str]], Awaitable[set[str]]],
    settings: CheckSettings,
) -> set[str]:
    """Runs these tests again. `turned_in` runs a selection, and gives those that had the other result."""
    selection = select(check, known, failures)
    ids = sorted({failure.id.partition("[")[0] for failure in failures})
    if selection and check.runner.takes_ids and len(ids) <= MOST and all("::" in id for id in ids):
        selection = select_named(check, ids)
    if check.is_given and known.lists_passes and len(ids) <= MOST and all(map(_is_python_test, failures)):
        selection = sorted({failure.test_name or "" for failure in failures})
    runs = [await turned_in(selection) for _ in range(repeats(known, settings) if failures else 0)]
    if selection and len(runs) == 1 and runs[0]:
        runs.append(await turned_in(selection))
    turned = set[str]().union(*runs)
    if selection and runs and (always := turned.intersection(*runs)):
        turned -= always - await turned_in(())  # their result depends on other tests, and not on luck
    return turned


def _is_python_test(failure: Failure) -> bool:
    is_named = (failure.test_name or "").isidentifier()
    return failure.kind == "test" and is_named and (failure.test_path or "").endswith(".py")


def select_named(check: Check, tests: Sequence[str]) -> list[str]:
    """Each of `tests` is a file or a folder, with or without `::` and a test's name."""
    paths, names = [], []
    for test in tests:
        path, _, name = test.partition("::")
        is_folder = not posixpath.splitext(path)[1]
        if check.holds(f"{path}/x{''.join(check.runner.suffixes[:1])}" if is_folder else path):
            paths.append(test if check.runner.takes_ids else path)
            names += [name] * name.isidentifier()
    return check.runner.select(check, paths, names) if paths else []


def repeats(result: CheckResult, settings: CheckSettings) -> int:
    """How often to run again before believing a change. Hangs and build errors do not come by chance."""
    if result.status in ("timeout", "broken") or any(failure.kind == "hang" for failure in result.failures):
        return 0
    if result.failures and all(failure.kind not in ("test", "check") for failure in result.failures):
        return 0
    if settings.repeats is not None:
        return settings.repeats
    return 2 if result.seconds < QUICK_SECONDS else 1


def with_present_files(
    check: Check, files: Files, changed: Collection[str], runners: Sequence[Runner]
) -> Check:
    """Some runners are given their files by name, and a change may add, move or delete one."""
    if not check.everything or not check.runner.takes_files or not any(map(check.holds, changed)):
        return check
    new = [check.relative(path) for path in changed if check.holds(path)]
    present = files.blobs()
    kept = [name for name in check.everything if posixpath.normpath(f"./{check.folder}/{name}") in present]
    suites = [each for each in detect(Project(files, start=check.folder), runners) if each.name == check.name]
    found = [name for each in suites for name in each.everything if posixpath.normpath(name) in new]
    return replace(check, everything=tuple(dict.fromkeys([*kept, *found])) or check.everything)


def resolve_test(baseline: Baseline, given: str) -> tuple[str, ...]:
    """The ids of the failures that `given` names: a full id, a file or folder, or a name."""
    failures, given = baseline.failures, given.strip()
    if any(failure.id == given for failure in failures):
        return (given,)
    named = tuple(f.id for f in failures if given == f.test_name or names_test(given, f.id, f.test_path))
    if named or "::" not in given:
        return named
    # The test's file does not load, so the test itself has no result.
    return tuple(f.id for f in failures if f.hides and given.removeprefix("./").startswith(f.hides))


def names_test(given: str, id: str, path: str | None = None) -> bool:
    if not given:
        return False
    as_path = posixpath.normpath(given)
    if f"/{as_path}/" in f"/{path or id.partition('::')[0]}/":
        return True
    wanted, parts = _parts(given.removeprefix("./")), _parts(id)
    if "[" in given and given.partition("[")[2] != id.partition("[")[2]:
        return False
    # In order but with gaps, so that "test_a.py::test_b" finds "tests/test_a.py::Class::test_b".
    rest = iter(parts)
    return all(part in rest for part in wanted)


def _parts(name: str) -> list[str]:
    return _SEPARATOR.split(re.sub(r"\[.*| #\d+$", "", name))
