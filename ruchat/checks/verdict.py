"""Judges one candidate against the baseline: the tests that matter first, the rest if it passes those."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ruchat.checks.environment import Environment, candidate_limits
from ruchat.checks.runner import Check
from ruchat.checks.selection import QUICK_SECONDS, names_test, repeats, select, unsteady
from ruchat.core.checks import CheckResult, Evidence, Failure, Judgement, log_of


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
        is_excused = _is_altered(failure.id, altered, failure) and not _blockers(failure.id, after, old)
        if failure.id in now or is_excused:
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
    is_known = any(old.id == failure.id for old in before.failures)
    if is_known or failure.id in before.passed or failure.id in before.excused:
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
    blocked = [f for f in _blockers(failure.id, after, old) if f.kind != "test" and f.hides != failure.id]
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
    cause = next(iter(_blockers(target.id, after)), None) or _absent(target.id, after)
    return target.model_copy(update={key: getattr(cause, key) for key in ("summary", "detail", "locations")})


def _absent(id: str, after: CheckResult) -> Failure:
    summary = "the test is now skipped" if id in after.skipped else "the test no longer runs"
    head, has_parts, _ = id.partition("::")
    path = head if has_parts and "." in head.rpartition("/")[2] else None
    name = _function(id).rpartition("::")[2] if has_parts else None
    return Failure(id=id, check=after.name, summary=summary, test_path=path, test_name=name)


def _function(id: str) -> str:
    return id.partition("[")[0]


def _vanished(before: CheckResult, after: CheckResult, altered: Collection[str]) -> list[Failure]:
    seen = {*after.passed, *(failure.id for failure in after.failures), *before.excused}
    # Parameters may be random, or come from the code that changed.
    lost = Counter(map(_function, before.passed)) - Counter(map(_function, after.passed))
    known = {failure.id for failure in before.failures}
    gone = [id for id in before.passed if id not in seen and lost[_function(id)]]
    # A new error that hides a test is reported once, by itself.
    gone = [id for id in gone if not _is_altered(id, altered) and not _blockers(id, after, known)]
    return [_absent(id, after) for id in gone]


@dataclass
class CheckState:
    """One check, and what is known so far of the candidate under it."""

    check: Check
    before: CheckResult
    after: CheckResult | None = None
    selection: Sequence[str] = ()
    verdict: Comparison = field(default_factory=Comparison)


@dataclass
class Evaluation:
    environment: Environment
    tree: str
    entries: list[CheckState]
    targets: Collection[str]
    altered: Collection[str]
    warnings: list[str] = field(default_factory=list)

    async def judge(self, affected: Collection[str], changed: Collection[str]) -> Judgement:
        for entry in self.entries:
            aimed = [failure for failure in entry.before.failures if failure.id in self.targets]
            is_quick = entry.before.seconds < QUICK_SECONDS
            selection = [] if is_quick else select(entry.check, entry.before, aimed, affected)
            if aimed or selection or entry.before.required or is_quick:
                await self._try(entry, selection)
        for entry in self.entries:
            if self._passing() and (entry.after is None or entry.selection):
                await self._try(entry, ())
        if self._passing() or not any(entry.verdict.regressed for entry in self.entries):
            for entry in self.entries:
                await self._confirm_fixes(entry)
        return self._judgement(changed)

    def _passing(self) -> bool:
        return not any(entry.verdict.remaining or entry.verdict.regressed for entry in self.entries)

    async def _run(self, entry: CheckState, selection: Sequence[str]) -> tuple[CheckResult, Comparison]:
        limits = candidate_limits(entry.check, entry.before, self.environment.settings.timeout)
        after = await self.environment.run(self.tree, entry.check, limits, selection)
        if selection and after.passed:  # such as a demand for coverage, which part of a suite cannot meet
            kept = [f for f in after.failures if f.kind != "check" or after.status == "timeout"]
            after = after.model_copy(update={"failures": tuple(kept)})
        altered = () if entry.check.role == "example" else self.altered  # an example depends on no test
        return after, compare(entry.before, after, self.targets, altered, whole=not selection)

    async def _try(self, entry: CheckState, selection: Sequence[str]) -> None:
        entry.selection = selection
        entry.after, entry.verdict = await self._run(entry, selection)
        is_vague = any(failure.kind == "check" for failure in entry.after.failures)
        if selection and (is_vague or entry.after.status in ("empty", "broken")):
            return await self._try(entry, ())  # the runner may not have understood the selection
        for _ in range(repeats(entry.after, self.environment.settings)):
            verdict = entry.verdict
            hopeless = not verdict.fixed and any(failure.id in self.targets for failure in verdict.remaining)
            failing = {f.id for f in entry.after.failures if f.kind in ("test", "check")}
            suspects = {*(f.id for f in verdict.regressed), *entry.before.excused * entry.before.required}
            if hopeless or not suspects & failing:
                break
            # The same tests in the same order: one that fails only after others is not flaky.
            again, _ = await self._run(entry, selection)
            flaky = {id for id in suspects & failing if id in again.passed or again.status == "passed"}
            verdict.regressed = [failure for failure in verdict.regressed if failure.id not in flaky]
            verdict.remaining = [failure for failure in verdict.remaining if failure.id not in flaky]
            verdict.proves |= again.status == "passed"
            steady = tuple(failure for failure in entry.after.failures if failure.id not in flaky)
            entry.after = entry.after.model_copy(update={"failures": steady})
            self.warnings += [f"{id} failed and then passed, so it counts as flaky." for id in sorted(flaky)]
        return None

    async def _confirm_fixes(self, entry: CheckState) -> None:
        """A test that passes by luck is not fixed."""
        fixed = [
            f for f in entry.before.failures if f.id in entry.verdict.fixed and f.kind in ("test", "check")
        ]
        failures: dict[str, Failure] = {}

        async def failing(selection: Sequence[str]) -> set[str]:
            _, again = await self._run(entry, selection)
            failures.update((failure.id, failure) for failure in again.remaining)
            return {failure.id for failure in fixed if failure.id not in again.fixed}

        settings = self.environment.settings
        lucky = await unsteady(entry.check, entry.after, fixed, failing, settings) if entry.after else set()
        entry.verdict.fixed = [id for id in entry.verdict.fixed if id not in lucky]
        entry.verdict.remaining += [failure for id, failure in failures.items() if id in lucky]
        self.warnings += [f"{id} passed and then failed, so it is not fixed." for id in sorted(lucky)]

    def _judgement(self, changed: Collection[str]) -> Judgement:
        verdicts = [entry.verdict for entry in self.entries]
        remaining = {failure.id: failure for verdict in verdicts for failure in verdict.remaining}
        regressed = {failure.id: failure for verdict in verdicts for failure in verdict.regressed}
        fixed = dict.fromkeys(id for verdict in verdicts for id in verdict.fixed if id not in remaining)
        evidence: Evidence = "unchecked"
        counts = self._covered(changed) or any(id in self.targets for id in fixed)
        if fixed and counts and not remaining and not regressed:
            evidence = "fixed"
        elif not regressed and self._covered(changed):
            evidence = "unbroken"
        problems = [warning for entry in self.entries if entry.after for warning in entry.after.warnings]
        return Judgement(
            evidence=evidence,
            fixed=tuple(fixed),
            remaining=tuple(remaining.values()),
            regressed=tuple(regressed.values()),
            warnings=tuple(dict.fromkeys(problems + self.warnings)),
            log=log_of(entry.after for entry in self.entries if entry.after),
        )

    def _covered(self, changed: Collection[str]) -> bool:
        """Whether something ran, and no changed file belongs only to a suite that did not."""
        working = [entry.check for entry in self.entries if entry.verdict.proves]
        idle = [e.check for e in self.entries if not e.verdict.proves and e.check.role != "compare"]
        if idle and all(check.role == "compare" for check in working):
            return False
        unseen = (path for path in changed if not any(check.holds(path) for check in working))
        missed = (path for path in unseen if any(check.holds(path) for check in idle))
        return bool(working) and not any(missed)
