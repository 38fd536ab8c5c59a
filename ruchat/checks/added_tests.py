"""Running the tests that a change adds on the code as it was."""

from collections.abc import Sequence
from dataclasses import dataclass

from ruchat.checks.environment import Environment, candidate_limits, first_limits
from ruchat.checks.runner import Check
from ruchat.checks.selection import QUICK_SECONDS, select_named, with_present_files
from ruchat.checks.verdict import compare
from ruchat.core.checks import Baseline, CheckResult, Failure


@dataclass(frozen=True)
class AddedTests:
    environment: Environment
    baseline: Baseline
    paths: Sequence[str]  # of the tests and their data

    async def failures_on(self, tree: str) -> list[Failure]:
        """Those that the baseline does not have."""
        results = [await self._run(check, tree) for check in self._suites(tree)]
        return [each for result in results for each in self._news(result)]

    async def mended(self, old_code: str, new_code: str) -> list[str]:
        """The ids of those that fail on the old code, twice, and pass on the new."""
        found: list[str] = []
        for check in self._suites(new_code):
            if not self._news(before := await self._run(check, old_code)):
                continue
            after = await self._run(check, new_code)
            known = {id for result in self.baseline.results for id in result.passed}
            if self._news(after) or not (fixed := set(compare(before, after, (), whole=False).fixed)):
                continue
            for failure in self._news(await self._run(check, old_code)):
                hidden = [
                    id for id in after.passed if failure.hides is not None and id.startswith(failure.hides)
                ]
                if failure.id in fixed:  # a file that does not load stands for its new tests
                    found += [id for id in hidden if id not in known] or hidden or [failure.id]
        return list(dict.fromkeys(found))

    def _suites(self, tree: str) -> list[Check]:
        environment = self.environment
        environment.worktree.restore(tree)
        suites = [each for each in environment.checks if each.role in ("tests", "required")]
        own = [each for each in suites if any(map(each.holds, self.paths))] or suites
        runners = environment.toolchain.runners
        return [with_present_files(each, environment.worktree, self.paths, runners) for each in own]

    def _news(self, result: CheckResult) -> list[Failure]:
        old = {each.id for each in self.baseline.failures}
        old |= {id for each in self.baseline.results for id in each.excused}
        return [each for each in result.failures if each.id not in old and result.status != "broken"]

    async def _run(self, check: Check, tree: str) -> CheckResult:
        known = next((each for each in self.baseline.results if each.name == check.name), None)
        timeout = self.environment.settings.timeout
        is_slow = known is not None and known.seconds >= QUICK_SECONDS
        selection = select_named(check, self.paths) if is_slow and all(map(check.holds, self.paths)) else []
        limits = candidate_limits(check, known, timeout) if known else first_limits(timeout)
        result = await self.environment.run(tree, check, limits, selection)
        if selection and result.status in ("empty", "broken"):
            return await self.environment.run(tree, check, limits)
        return result
