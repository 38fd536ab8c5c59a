"""Chooses the part of a suite to run first."""

import posixpath
from collections.abc import Collection, Sequence
from typing import assert_never

from ruchat.core.checks import CheckResult, Failure
from ruchat.workspace.checks.check import Check
from ruchat.workspace.checks.limits import QUICK_SECONDS

MOST = 100


def select(
    check: Check, known: CheckResult, failures: Sequence[Failure], files: Collection[str] = ()
) -> list[str]:
    """The runner's arguments for these failures and test files. None at all stand for the whole suite."""
    if known.seconds < QUICK_SECONDS or any(f.test_path is None or f.hides == "" for f in failures):
        return []
    paths = [*(failure.test_path or "" for failure in failures), *filter(check.holds, files)]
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
