"""How long a check may take."""

from ruchat.core.checks import CheckResult
from ruchat.workspace.checks.check import Check, Limits

FIRST = Limits(total=1800, test=15, silence=120)
LEAST_TOTAL, LEAST_TEST = 15, 4
SLOWDOWN = 5  # what a busy machine may cost
QUICK_SECONDS = 5  # choosing among the tests of a suite this quick saves less than a second start costs


def first_limits(timeout: float | None) -> Limits:
    # A test's limit comes first, so that the test is named.
    return Limits(timeout, timeout * 0.7, timeout) if timeout else FIRST


def candidate_limits(check: Check, before: CheckResult, timeout: float | None) -> Limits:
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
        return Limits(FIRST.total, max(test, FIRST.test), silence)
    if check.runner.compiles or any(failure.hides and failure.kind == "test" for failure in before.failures):
        return Limits(max(FIRST.total, silence), test, silence)
    known = 0 if before.status == "timeout" and not before.passed else before.seconds
    return Limits(LEAST_TOTAL + SLOWDOWN * known, test, silence)


def repeats(result: CheckResult) -> int:
    """How often to run again before believing a change. Hangs and build errors do not come by chance."""
    if result.status in ("timeout", "broken") or any(failure.kind == "hang" for failure in result.failures):
        return 0
    if result.failures and all(failure.kind not in ("test", "check") for failure in result.failures):
        return 0
    return 2 if result.seconds < QUICK_SECONDS else 1
