"""What the project's checks said, and how much that proves."""

from typing import Literal

from ruchat.core.data import Frozen

Evidence = Literal["fixed", "unbroken", "unchecked"]


class Location(Frozen):
    path: str  # relative to the repository's root
    line: int


class Failure(Frozen):
    """A failing test, a compiler error, or a whole check that reports no single tests."""

    id: str  # unique across checks, and stable when lines move; a test's id is the one its runner takes
    check: str
    test_path: str | None = None
    test_name: str | None = None  # as the source spells it: no module, class or parameters
    summary: str  # the one line that says what went wrong
    detail: str = ""  # the few lines that explain it; no absolute paths, durations or addresses
    locations: tuple[Location, ...] = ()  # inside the repository, innermost last


class CheckResult(Frozen):
    name: str
    command: str
    required: bool = False  # given by the user, so it must exit 0
    status: Literal["passed", "failed", "timeout", "broken", "empty"]  # broken: could not start
    passed: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    output: str = ""
    seconds: float = 0.0


class Baseline(Frozen):
    """The checks before any change."""

    results: tuple[CheckResult, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def failures(self) -> tuple[Failure, ...]:
        return tuple(failure for result in self.results for failure in result.failures)


class Judgement(Frozen):
    """A candidate's checks, compared with the baseline."""

    evidence: Evidence
    fixed: tuple[str, ...] = ()  # failed before, pass now
    remaining: tuple[Failure, ...] = ()  # had to go and are still there, as they fail now
    regressed: tuple[Failure, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return not self.remaining and not self.regressed


class Coverage(Frozen):
    """How often each line ran: path, then line, then (failing tests, passing tests)."""

    failing: int
    passing: int
    lines: dict[str, dict[int, tuple[int, int]]]
