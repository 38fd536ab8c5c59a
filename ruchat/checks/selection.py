"""Chooses the part of a suite to run first, and matches a person's name for a test to a runner's id."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import assert_never

from ruchat.checks.check import QUICK_SECONDS, Check
from ruchat.checks.detection import Project, detect
from ruchat.core.checks import Baseline, CheckResult, Failure
from ruchat.core.repository import Files
from ruchat.core.text import regex

MOST = 100

_SEPARATOR = regex(r"::| > |[./]")


def select(
    check: Check, known: CheckResult, failures: Sequence[Failure], files: Collection[str] = ()
) -> list[str]:
    """The runner's arguments for these failures and test files. None at all stand for the whole suite."""
    if known.seconds < QUICK_SECONDS or any(f.test_path is None or f.hides == "" for f in failures):
        return []
    paths = [*(failure.test_path or "" for failure in failures), *_collected(check, known, files)]
    match check.runner.selects:
        case "files":
            chosen = [f"./{check.relative(path)}" for path in paths]
        case "folders":
            chosen = [f"./{posixpath.dirname(check.relative(path))}" for path in paths]
        case "names":
            chosen = [failure.test_name or "" for failure in failures]
        case "nothing":
            chosen = []
        case unknown:
            assert_never(unknown)
    return sorted(set(chosen)) if len(set(chosen)) <= MOST else []


def with_present_files(check: Check, files: Files, changed: Collection[str]) -> Check:
    """Some runners are given their files by name, and a change may add, move or delete one."""
    if not check.everything or check.runner.selects != "files" or not any(map(check.holds, changed)):
        return check
    new = [check.relative(path) for path in changed if check.holds(path)]
    kept = [
        name
        for name in check.everything
        if posixpath.normpath(posixpath.join(check.folder, name)) in files.blobs()
    ]
    project = Project(files)
    found = (
        name
        for each in detect(project, dict.fromkeys(project.python_folders(), False))
        if each.name == check.name
        for name in each.everything
        if posixpath.normpath(name) in new
    )
    return replace(check, everything=tuple(dict.fromkeys([*kept, *found])) or check.everything)


def _collected(check: Check, known: CheckResult, files: Collection[str]) -> list[str]:
    """A runner takes any file that it is given by name. New files wait for the run of the whole suite."""
    ids = (*known.passed, *known.skipped, *(failure.id for failure in known.failures))
    heads = {id.removeprefix(f"{check.folder}::").partition("::")[0] for id in ids}
    listed = set(map(posixpath.normpath, check.everything))

    def is_collected(path: str) -> bool:
        if check.runner.selects == "folders":
            folder = posixpath.dirname(check.relative(path))
            return not folder or any(head.endswith(f"/{folder}") for head in heads)
        return path in heads or check.relative(path) in listed

    return [path for path in files if check.holds(path) and is_collected(path)]


def resolve_test(baseline: Baseline, given: str) -> tuple[str, ...]:
    """The ids of the failures that `given` names: a full id, a file or folder, or a name."""
    failures = baseline.failures
    given = given.strip()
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
