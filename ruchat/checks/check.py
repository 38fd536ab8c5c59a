"""One command to run, how long it may take, and what is known about each kind of runner."""

import posixpath
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ruchat.core.checks import CheckResult

Role = Literal["tests", "required", "compare", "example"]

PYTHON = (".py", ".pyi")
SCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")

LEAST_TOTAL, LEAST_TEST = 15, 4
SLOWDOWN = 5  # what a busy machine may cost
QUICK_SECONDS = 5  # choosing among the tests of a suite this quick saves less than a second start costs


@dataclass(frozen=True)
class Runner:
    suffixes: tuple[str, ...] = ()  # of the files that it tests
    selects: Literal["files", "folders", "names", "nothing"] = "nothing"
    compiles: bool = False  # so its time says little about the next run's


RUNNERS = {
    "pytest": Runner(PYTHON, "files"),
    "unittest": Runner(PYTHON, "files"),
    "cargo": Runner((".rs",), "names", compiles=True),
    "go": Runner((".go",), "folders", compiles=True),
    "node": Runner(SCRIPT, "files"),
    "npm": Runner(SCRIPT),
    "shell": Runner(),
}


@dataclass(frozen=True)
class Check:
    name: str
    line: str  # for the shell
    role: Role = "tests"
    runner: Runner = RUNNERS["shell"]
    folder: str = ""
    everything: tuple[str, ...] = ()  # the arguments that ask for the whole suite
    problem: str = ""  # why it cannot start, with the remedy

    @property
    def is_required(self) -> bool:
        return self.role in ("required", "example")

    def command(self, selection: Sequence[str] = ()) -> str:
        return f"{self.line} {shlex.join(selection or self.everything)}".strip()

    def holds(self, path: str) -> bool:
        inside = not self.folder or path.startswith(self.folder + "/")
        return inside and path.endswith(self.runner.suffixes)

    def relative(self, path: str) -> str:
        return posixpath.relpath(path, self.folder or ".")


@dataclass(frozen=True)
class Timeouts:
    total: float
    test: float  # for one test
    silence: float  # for a command that prints nothing


FIRST = Timeouts(total=1800, test=15, silence=120)


def first_limits(timeout: float | None) -> Timeouts:
    # A test's limit comes first, so that the test is named.
    return Timeouts(timeout, timeout * 0.7, timeout) if timeout else FIRST


def candidate_limits(check: Check, before: CheckResult, timeout: float | None) -> Timeouts:
    if timeout:
        return first_limits(timeout)
    test = max(LEAST_TEST, SLOWDOWN * before.slowest)
    if any(failure.kind == "hang" for failure in before.failures):
        test = min(test, FIRST.test)  # given longer, a test that is only slow would count as fixed
    silence = max(FIRST.silence, SLOWDOWN * before.seconds)
    # Tests that have not run yet may take any time, and a build cache may have gone cold.
    if before.status == "broken" or any(
        failure.kind in ("load", "dependency") for failure in before.failures
    ):
        return Timeouts(FIRST.total, max(test, FIRST.test), silence)
    if check.runner.compiles or any(failure.hides and failure.kind == "test" for failure in before.failures):
        return Timeouts(max(FIRST.total, silence), test, silence)
    known = 0 if before.status == "timeout" and not before.passed else before.seconds
    return Timeouts(LEAST_TOTAL + SLOWDOWN * known, test, silence)


def repeats(result: CheckResult) -> int:
    """How often to run again before believing a change. Hangs and build errors do not come by chance."""
    if result.status in ("timeout", "broken") or any(failure.kind == "hang" for failure in result.failures):
        return 0
    if result.failures and all(failure.kind not in ("test", "check") for failure in result.failures):
        return 0
    return 2 if result.seconds < QUICK_SECONDS else 1
