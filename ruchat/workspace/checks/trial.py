"""Judges one candidate: the tests that matter first, the rest only if it passes those."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ruchat.core.checks import CheckResult, Evidence, Judgement, log_of
from ruchat.workspace.checks.check import Check
from ruchat.workspace.checks.comparison import Comparison, compare
from ruchat.workspace.checks.limits import QUICK_SECONDS, candidate_limits, repeats
from ruchat.workspace.checks.rig import Rig
from ruchat.workspace.checks.selection import select


@dataclass
class Entry:
    """One check, and what is known so far of the candidate under it."""

    check: Check
    before: CheckResult
    after: CheckResult | None = None
    selection: Sequence[str] = ()
    verdict: Comparison = field(default_factory=Comparison)


@dataclass
class Trial:
    rig: Rig
    tree: str
    entries: list[Entry]
    targets: Collection[str]
    altered: Collection[str]
    warnings: list[str] = field(default_factory=list)

    async def judge(self, affected: Collection[str], changed: Collection[str]) -> Judgement:
        for entry in self.entries:
            aimed = [failure for failure in entry.before.failures if failure.id in self.targets]
            selection = select(entry.check, entry.before, aimed, affected)
            if aimed or selection or entry.before.required or entry.before.seconds < QUICK_SECONDS:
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

    async def _run(self, entry: Entry, selection: Sequence[str]) -> tuple[CheckResult, Comparison]:
        limits = candidate_limits(entry.check, entry.before, self.rig.settings.timeout)
        after = await self.rig.run(self.tree, entry.check, limits, selection)
        if selection and after.passed:  # such as a demand for coverage, which part of a suite cannot meet
            kept = [f for f in after.failures if f.kind != "check" or after.status == "timeout"]
            after = after.model_copy(update={"failures": tuple(kept)})
        altered = () if entry.check.role == "example" else self.altered  # an example depends on no test
        return after, compare(entry.before, after, self.targets, altered, whole=not selection)

    async def _try(self, entry: Entry, selection: Sequence[str]) -> None:
        entry.selection = selection
        entry.after, entry.verdict = await self._run(entry, selection)
        if selection and (
            entry.after.status in ("empty", "broken") or any(f.kind == "check" for f in entry.after.failures)
        ):
            return await self._try(entry, ())  # the runner may not have understood the selection
        for _ in range(repeats(entry.after)):
            verdict = entry.verdict
            hopeless = not verdict.fixed and any(failure.id in self.targets for failure in verdict.remaining)
            failing = {f.id for f in entry.after.failures if f.kind in ("test", "check")}
            suspects = {f.id for f in verdict.regressed} | set(
                entry.before.excused if entry.before.required else ()
            )
            if hopeless or not suspects & failing:
                break
            # The same tests in the same order: one that fails only after others is not flaky.
            again, _ = await self._run(entry, selection)
            flaky = {id for id in suspects & failing if id in again.passed or again.status == "passed"}
            verdict.regressed = [failure for failure in verdict.regressed if failure.id not in flaky]
            verdict.remaining = [failure for failure in verdict.remaining if failure.id not in flaky]
            verdict.proves |= again.status == "passed"
            entry.after = entry.after.model_copy(
                update={"failures": tuple(f for f in entry.after.failures if f.id not in flaky)}
            )
            self.warnings += [f"{id} failed and then passed, so it counts as flaky." for id in sorted(flaky)]
        return None

    async def _confirm_fixes(self, entry: Entry) -> None:
        """A test that passes by luck is not fixed."""
        for _ in range(repeats(entry.after) if entry.after else 0):
            fixed = [
                f
                for f in entry.before.failures
                if f.id in entry.verdict.fixed and f.kind in ("test", "check")
            ]
            if not fixed:
                break
            _, again = await self._run(entry, select(entry.check, entry.before, fixed))
            lucky = {failure.id for failure in fixed if failure.id not in again.fixed}
            entry.verdict.fixed = [id for id in entry.verdict.fixed if id not in lucky]
            entry.verdict.remaining += [failure for failure in again.remaining if failure.id in lucky]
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
        idle = [
            entry.check
            for entry in self.entries
            if not entry.verdict.proves and entry.check.role != "compare"
        ]
        if idle and all(check.role == "compare" for check in working):
            return False
        missed = (
            p for p in changed if any(c.holds(p) for c in idle) and not any(c.holds(p) for c in working)
        )
        return bool(working) and not any(missed)
