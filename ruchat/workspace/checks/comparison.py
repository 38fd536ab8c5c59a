"""Compares one check's result on a candidate with its result on the base tree."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from ruchat.core.checks import CheckResult, Failure
from ruchat.workspace.checks.resolve import names_test


@dataclass
class Comparison:
    fixed: list[str] = field(default_factory=list)
    remaining: list[Failure] = field(default_factory=list)
    regressed: list[Failure] = field(default_factory=list)
    proves: bool = False  # something really ran and passed


def compare(
    before: CheckResult,
    after: CheckResult,
    targets: Collection[str],
    altered: Collection[str] = (),
    *,
    whole: bool = True,
) -> Comparison:
    """`whole` is False when only some of the tests were asked to run."""
    old = {failure.id: failure for failure in before.failures}
    now = {failure.id: failure for failure in after.failures}
    result = Comparison(proves=after.status == "passed" or (bool(after.passed) and after.status != "broken"))
    for failure in now.values():
        if after.required or failure.id in targets or _uncovered(failure, before, now, targets):
            result.remaining.append(failure)
        if _is_regression(failure, before, old):
            result.regressed.append(failure)
    for failure in old.values():
        if failure.id in now or (
            _is_altered(failure.id, altered, failure) and not _blockers(failure.id, after, old)
        ):
            continue
        if _is_fixed(failure, after, old):
            if not altered or _stands_without(failure, after, altered):
                result.fixed.append(failure.id)
        elif failure.id in targets and not (failure.kind != "test" and result.remaining):
            result.remaining.append(_as_it_fails_now(failure, after))
    if whole:
        result.regressed += _vanished(before, after, altered)
    return result


def _covers(blocker: Failure, id: str) -> bool:
    return blocker.hides is not None and id.startswith(blocker.hides)


def _blockers(id: str, after: CheckResult, known: Collection[str] = ()) -> list[Failure]:
    return [failure for failure in after.failures if _covers(failure, id) and failure.id not in known]


def _is_altered(id: str, altered: Collection[str], failure: Failure | None = None) -> bool:
    if failure and failure.kind not in ("test", "hang"):
        return False
    path, name = (failure.test_path, failure.test_name) if failure else (None, None)
    return any(given in (id, name) or names_test(given, id, path) for given in altered)


def _uncovered(failure: Failure, before: CheckResult, now: Collection[str], targets: Collection[str]) -> bool:
    """Whether a target used to hide this failure."""
    if failure.id in before.passed or failure.id in before.excused:
        return False
    if any(old.id == failure.id for old in before.failures):
        return False
    return any(old.id in targets and _covers(old, failure.id) for old in before.failures)


def _is_regression(failure: Failure, before: CheckResult, old: dict[str, Failure]) -> bool:
    if failure.id in old or failure.id in before.excused or before.status == "broken":
        return False
    if failure.id in before.passed:
        return True
    if failure.hides is not None and any(id.startswith(failure.hides) for id in before.passed):
        return True
    # A test that could not run before was not passing either. A user's command may stop at a failure.
    if before.required and before.failures and before.lists_passes and failure.hides is None:
        return False
    return not _blockers(failure.id, before) and not (before.required and before.status == "empty")


def _is_fixed(failure: Failure, after: CheckResult, old: dict[str, Failure]) -> bool:
    """Being absent is not enough: it takes a sign that the failing thing ran again."""
    if after.status == "broken":
        return False
    if failure.id in after.passed:
        return True
    ran = [*after.passed, *(f.id for f in after.failures if f.kind in ("test", "hang"))]
    under = any(_covers(failure, id) and id not in old for id in ran)
    blocked = [
        new for new in _blockers(failure.id, after, old) if new.kind != "test" and new.hides != failure.id
    ]
    match failure.kind:
        case "check":
            return after.status == "passed" or (bool(after.passed) and not after.failures)
        case "diagnostic":
            return not blocked
        case "load" | "dependency":
            # One compiler error of several can go while nothing runs yet.
            builds = after.status in ("passed", "empty") or any(f.kind == "load" for f in after.failures)
            return under or (failure.hides == "" and builds and not blocked)
        case "test" | "hang":
            whole_file = failure.hides == failure.id and under
            unnamed = not after.lists_passes and after.status != "empty" and not _blockers(failure.id, after)
            return whole_file or (unnamed and failure.id not in after.skipped)


def _stands_without(failure: Failure, after: CheckResult, altered: Collection[str]) -> bool:
    """Whether a fix would still show if the altered tests were not there."""
    if failure.kind in ("test", "hang", "diagnostic"):
        return True
    if failure.test_path and any(names_test(given, failure.test_path) for given in altered):
        return False
    return any(_covers(failure, id) and not _is_altered(id, altered) for id in after.passed)


def _as_it_fails_now(target: Failure, after: CheckResult) -> Failure:
    for blocker in _blockers(target.id, after):
        fields = {"summary": blocker.summary, "detail": blocker.detail, "locations": blocker.locations}
        return target.model_copy(update=fields)
    return target.model_copy(update={"summary": _absence(target.id, after), "detail": "", "locations": ()})


def _absence(id: str, after: CheckResult) -> str:
    return "the test is now skipped" if id in after.skipped else "the test no longer runs"


def _function(id: str) -> str:
    return id.partition("[")[0]


def _vanished(before: CheckResult, after: CheckResult, altered: Collection[str]) -> list[Failure]:
    seen = {*after.passed, *(failure.id for failure in after.failures), *before.excused}
    # Parameters may be random, or come from the code that changed.
    lost = Counter(map(_function, before.passed)) - Counter(map(_function, after.passed))
    known = {failure.id for failure in before.failures}
    gone = [
        id for id in before.passed if id not in seen and lost[_function(id)] and not _is_altered(id, altered)
    ]
    return [
        Failure(
            id=id,
            check=after.name,
            summary=_absence(id, after),
            test_path=id.partition("::")[0]
            if "." in id.partition("::")[0].rpartition("/")[2] and "::" in id
            else None,
            test_name=_function(id).rpartition("::")[2] if "::" in id else None,
        )
        for id in gone
        if not _blockers(id, after, known)  # a new error that hides it is reported once, by itself
    ]
