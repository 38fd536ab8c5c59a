"""The door to a project's checks."""

import json
import re
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ruchat.checks.added_tests import AddedTests
from ruchat.checks.baseline import baseline_of
from ruchat.checks.environment import Environment, Timeouts, candidate_limits, first_limits
from ruchat.checks.fitting import MOST_FITTINGS, fitted
from ruchat.checks.formats import records
from ruchat.checks.generated import Generated, failed_for, generated_for
from ruchat.checks.programs import linters
from ruchat.checks.results import cannot_check, check_for, is_unmet, report
from ruchat.checks.runner import Check, Project, Runner, within
from ruchat.checks.selection import select_named, with_present_files
from ruchat.checks.snippets import observe
from ruchat.checks.verdict import CheckState, Evaluation
from ruchat.core.checks import (
    Baseline,
    CheckSettings,
    Coverage,
    Example,
    Judgement,
    Observation,
    SandboxSettings,
    Snippet,
)
from ruchat.core.text import clip, plain_text, some_of
from ruchat.git.worktree import Worktree
from ruchat.sandbox.sandbox import Finished

COVERAGE_LIMITS = Timeouts(total=45, test=2, silence=45)

NO_CHECKS = "No tests were found, so the change cannot be verified. Give a command with --check."
NO_LINTER = "This project has no linter configured."
LINT_LENGTH = 4000


async def measure(environment: Environment, tree: str, failing_ids: Collection[str]) -> Coverage | None:
    root, runners = environment.toolchain.sandbox.root, environment.toolchain.runners
    tests: Counter[bool] = Counter()
    hits: Counter[tuple[str, int, bool]] = Counter()
    for check in environment.checks:
        tracers = [runner for runner in runners if runner.traces and runner.name in check.line]
        own = [id for id in failing_ids if any(re.search(runner.traces, id) for runner in tracers)]
        own = [id for id in own if not check.folder or check.holds(id.partition("::")[0])]
        if not own or check.problem or await environment.prepare(tree):
            continue
        with environment.reports() as folder:
            request = folder / "failing.json"
            request.write_text(json.dumps([f"{root}/{id}" for id in own]))
            run = await environment.execute(check, (), COVERAGE_LIMITS, folder, RUCHAT_COVER=str(request))
            for record in records(folder):
                tests[record.failing] += record.outcome == "covered"
                for file, numbers in record.lines.items():
                    path = run.path(file)
                    hits.update((path, line, record.failing) for line in numbers if path and line)
    lines: dict[str, dict[int, tuple[int, int]]] = {}
    for path, line, _ in sorted(hits):
        lines.setdefault(path, {})[line] = (hits[path, line, True], hits[path, line, False])
    return Coverage(failing=tests[True], passing=tests[False], lines=lines) if tests[True] else None


@dataclass
class Checker:
    """Every method leaves the worktree at the tree that it was given. Call one at a time."""

    _worktree: Worktree
    _checkout: Path
    _settings: CheckSettings
    _sandbox: SandboxSettings
    _cache: Path
    _runners: Sequence[Runner] = ()  # from plugins
    _environments: dict[str, Environment] = field(default_factory=dict)  # by base tree

    async def baseline(self, tree: str) -> Baseline:
        if not self._settings.enabled:
            return Baseline()
        given = self._settings
        for tries_left in reversed(range(MOST_FITTINGS)):
            environment = await self._environment(tree)
            with environment.holding(tree):
                results = [await baseline_of(environment, tree, c, self._cache) for c in environment.checks]
                settings = await fitted(environment, tree, results, self._cache)
            if settings == self._settings or not tries_left:
                break
            self._settings, self._environments = settings, {}
        if not results:
            return Baseline(warnings=(NO_CHECKS,))
        warnings = [environment.toolchain.sandbox.warning, *(text for r in results for text in r.warnings)]
        if linked := self._settings.link[len(given.link) :]:
            warnings.append(
                f"The checks get {some_of(linked)} from your checkout, as it is now. git ignores it."
            )
        return Baseline(results=tuple(results), warnings=tuple(filter(None, warnings)))

    async def with_examples(self, tree: str, baseline: Baseline, examples: Sequence[Example]) -> Baseline:
        """The examples that fail join the checks from here on."""
        if not (self._settings.enabled and examples):
            return baseline
        environment, results = await self._environment(tree), list(baseline.results)
        for example, check in ((each, check_for(each)) for each in examples):
            if all(result.name != check.name for result in results):
                with environment.holding(tree):
                    result = await baseline_of(environment, tree, check, self._cache)
                if is_unmet(example, result):
                    environment.checks += [check] * (check not in environment.checks)
                    results.append(result)
        warnings = baseline.warnings
        if results and not baseline.results:
            warnings = tuple(filter(None, [environment.toolchain.sandbox.warning]))
        return Baseline(results=tuple(results), warnings=warnings)

    async def observe(
        self, base_tree: str, tree: str, snippets: Sequence[Snippet]
    ) -> list[Observation | None]:
        environment = await self._environment(base_tree)
        with environment.holding(tree):
            return await observe(environment, tree, snippets)

    @asynccontextmanager
    async def added_tests(
        self, base_tree: str, baseline: Baseline, tree: str, paths: Sequence[str]
    ) -> AsyncIterator[AddedTests]:
        """A project's first tests bring their own suite."""
        has_suite = any(each.role != "example" for each in (await self._environment(base_tree)).checks)
        environment = await self._environment(base_tree if has_suite else tree)
        with environment.holding(tree):
            yield AddedTests(environment, baseline, paths)

    def require_a_suite_for(self, tree: str, baseline: Baseline, paths: Sequence[str] = ()) -> None:
        """Raises where the environment stops all the suites of a path or, with none, of the start folder."""
        checks = self._environments[tree].checks if tree in self._environments else []
        results = {result.name: result for result in baseline.results}
        suites = [check for check in checks if check.role == "tests" and check.name in results]
        near = [each for each in suites if within(f"{self._settings.start}/", each.folder)]
        near = [each for each in near if each.folder == max((other.folder for other in near), key=len)]
        groups = [[each for each in suites if each.holds(path)] for path in paths]
        for group in groups if paths else [(self._settings.start and near) or suites]:
            found = [results[check.name] for check in group if results[check.name].status != "empty"]
            if found and all(each.status == "broken" and not each.may_be_the_bug for each in found):
                raise cannot_check(found[0])

    async def judge(
        self,
        base_tree: str,
        baseline: Baseline,
        tree: str,
        targets: Sequence[str],
        *,
        affected: Sequence[str] = (),
        altered_tests: Sequence[str] = (),
    ) -> Judgement:
        if not self._settings.enabled:
            return Judgement(evidence="unchecked")
        environment = await self._environment(base_tree)
        known, runners = {result.name: result for result in baseline.results}, environment.toolchain.runners
        with environment.holding(tree):
            # A run may resume in an environment that has gained a suite since its baseline.
            entries = [
                CheckState(c, known.get(c.name) or await baseline_of(environment, base_tree, c, self._cache))
                for c in environment.checks
            ]
            altered = self._with_names(base_tree, altered_tests, runners)
            changed = self._worktree.repository.changed_files(base_tree, tree)
            self._worktree.restore(tree)
            for entry in entries:
                entry.check = with_present_files(entry.check, self._worktree, changed, runners)
            present = [path for path in affected if path in self._worktree.blobs()]
            evaluation = Evaluation(environment, tree, entries, set(targets), altered)
            judgement = await evaluation.judge(present, changed)
            found = (environment.obstacles(each.check, each.after) for each in entries if each.after)
            hints = tuple(dict.fromkeys(each.hint for some in found for each in some.values() if each.hint))
        names = {check.name for check in environment.checks}
        unrun = [f for f in baseline.failures if f.id in targets and f.check not in names]
        missed = tuple(failure for failure in unrun if failure.id not in judgement.fixed)
        return judgement.model_copy(update={"remaining": judgement.remaining + missed, "hints": hints})

    async def generated(self, base_tree: str, tree: str, fence: Collection[str] | None) -> Generated:
        if not (self._settings.enabled and self._settings.setup):
            return Generated(tree=tree)
        environment = await self._environment(base_tree)
        with environment.holding(tree):
            return await generated_for(environment, base_tree, tree, fence)

    async def as_it_is(self, base_tree: str, tree: str, judgement: Judgement) -> Judgement:
        """Fails a tree that passed only with a file from `setup` that it should hold itself."""
        lacking = (await self.generated(base_tree, tree, ())).fenced_out if judgement.passed else ()
        return failed_for(judgement, lacking, "which the commit would lack")

    async def rehearse(
        self, base_tree: str, baseline: Baseline, tree: str, tests: Sequence[str], targets: Sequence[str]
    ) -> str:
        """A run that a model asks for. It informs, and judges nothing."""
        if not self._settings.enabled:
            return "Checks are turned off."
        environment = await self._environment(base_tree)
        before, checks = {result.name: result for result in baseline.results}, environment.checks
        chosen = [(check, selection) for check in checks if (selection := select_named(check, tests))]
        reports = ["The runner cannot pick out those tests, so all ran."] if tests and not chosen else []
        with environment.holding(tree):
            for check, selection in chosen or [(check, []) for check in checks]:
                old, timeout = before.get(check.name), environment.settings.timeout
                limits = candidate_limits(check, old, timeout) if old else first_limits(timeout)
                result = await environment.run(tree, check, limits, selection)
                reports.append(report(result, old or result, targets, is_chosen=bool(selection)))
        return "\n\n".join(reports) if checks else "There are no checks."

    async def coverage(self, tree: str, failing_ids: Sequence[str]) -> Coverage | None:
        if not self._settings.enabled or not failing_ids:
            return None
        environment = await self._environment(tree)
        with environment.holding(tree):
            return await measure(environment, tree, failing_ids)

    async def lint(self, tree: str, paths: Sequence[str]) -> str:
        if not self._settings.enabled:
            return "Checks are turned off."
        environment = next(iter(self._environments.values()), None) or await self._environment(tree)
        with environment.holding(tree):
            self._worktree.restore(tree)
            words = ["tests?", *(word for each in environment.toolchain.runners for word in each.test_words)]
            runs_tests = re.compile(rf"\b({'|'.join(words)})\b(?![/.])").search
            given = [c for c in environment.checks if c.role == "compare" and not runs_tests(c.name)]
            checks = [check for check in given if not runs_tests(check.line.partition(" -")[0])]
            checks = checks or linters(Project(self._worktree), paths)
            limits = first_limits(self._settings.timeout)
            results = [await environment.run(tree, check, limits) for check in checks]
        reports = [" ".join(r.warnings) or f"{r.name}: {r.output.strip() or r.status}" for r in results]
        return clip("\n".join(reports), LINT_LENGTH) or NO_LINTER

    async def run(self, tree: str, argv: Sequence[str], timeout: float) -> Finished:
        """Any program, contained like the checks and with their environment."""
        environment = next(iter(self._environments.values()), None) or await self._environment(tree)
        with environment.holding(tree):
            self._worktree.restore(tree)
            variables = environment.toolchain.variables(Check(argv[0], argv[0]))
            return await environment.toolchain.sandbox.run(argv, env=variables, timeout=timeout)

    async def _environment(self, tree: str) -> Environment:
        if tree not in self._environments:
            self._environments[tree] = await Environment.open(
                self._worktree, tree, self._checkout.resolve(), self._settings, self._sandbox, self._runners
            )
        return self._environments[tree]

    def _with_names(self, base_tree: str, altered: Sequence[str], runners: Sequence[Runner]) -> list[str]:
        """Only some runners' ids hold a path, so an altered file also stands for the tests in it."""
        names = list(altered)
        if files := [(path, each) for path in altered for each in runners if path.endswith(each.suffixes)]:
            self._worktree.restore(base_tree)
            for path, runner in files:
                data = self._worktree.read(path) if path in self._worktree.blobs() else None
                names += runner.names_in(path, plain_text(data or b"") or "")
        return names
