"""Chooses the part of a suite to run first."""

import posixpath
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import assert_never

from ruchat.core.checks import CheckResult, Failure
from ruchat.core.files import Files
from ruchat.workspace.checks.check import Check
from ruchat.workspace.checks.detection import Project, detect
from ruchat.workspace.checks.limits import QUICK_SECONDS

MOST = 100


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
