"""The door to a project's checks."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from ruchat.checks.baseline import baseline_of
from ruchat.checks.check import Check, Timeouts, first_limits
from ruchat.checks.detection import Project, linters
from ruchat.checks.environment import Environment
from ruchat.checks.generated import Generated, failed_for, generated_for
from ruchat.checks.rehearsal import rehearse
from ruchat.checks.results import check_for, is_unmet
from ruchat.checks.runners.records import records
from ruchat.checks.selection import with_present_files
from ruchat.checks.verdict import CheckState, Evaluation
from ruchat.core.checks import Baseline, CheckSettings, Coverage, Example, Judgement, SandboxSettings
from ruchat.core.text import clip, plain_text, regex
from ruchat.git.worktree import Worktree
from ruchat.sandbox.sandbox import Finished

LIMITS = Timeouts(total=45, test=2, silence=45)

NO_CHECKS = "No tests were found, so the change cannot be verified. Give a command with --check."
NO_LINTER = "This project has no linter configured."
LINT_LENGTH = 4000

_RUNS_TESTS = regex(r"\b(pytest|unittest|jest|vitest|mocha|tests?)\b(?![/.])")


async def measure(environment: Environment, tree: str, failing_ids: Collection[str]) -> Coverage | None:
    files = {id: id.partition("::")[0] for id in failing_ids if ".py::" in id}
    root = environment.toolchain.sandbox.root
    tests: Counter[bool] = Counter()
    hits: Counter[tuple[str, int, bool]] = Counter()
    for check in environment.checks:
        own = [id for id, file in files.items() if not check.folder or check.holds(file)]
        if not own or "pytest" not in check.line or check.problem or await environment.prepare(tree):
            continue
        with environment.reports() as folder:
            request = folder / "failing.json"
            request.write_text(json.dumps([f"{root}/{id}" for id in own]))
            run, _ = await environment.execute(check, (), LIMITS, folder, {"RUCHAT_COVER": str(request)})
            for record in records(folder):
                tests[record.failing] += record.outcome == "covered"
                for file, numbers in record.lines.items():
                    path = run.path(file)
                    hits.update((path, line, record.failing) for line in numbers if path and line)
    lines: dict[str, dict[int, tuple[int, int]]] = {}
    for path, line, _ in sorted(hits):
        lines.setdefault(path, {})[line] = (hits[path, line, True], hits[path, line, False])
    return Coverage(failing=tests[True], passing=tests[False], lines=lines) if tests[True] else None


class Checker:
    """Every method leaves the worktree at the tree that it was given. Call one at a time."""

    def __init__(
        self,
        worktree: Worktree,
        checkout: Path,
        settings: CheckSettings,
        sandbox: SandboxSettings,
        cache_dir: Path,
    ) -> None:
        self._worktree = worktree
        self._checkout = checkout.resolve()
        self._settings = settings
        self._sandbox = sandbox
        self._cache = cache_dir / "baselines"
        self._rigs: dict[str, Environment] = {}

    async def baseline(self, tree: str, examples: Sequence[Example] = ()) -> Baseline:
        """The examples that fail join the checks from here on."""
        if not self._settings.enabled:
            return Baseline()
        environment = await self._environment(tree)
        with environment.holding(tree):
            for example in examples:
                if is_unmet(example, await baseline_of(environment, tree, check_for(example), self._cache)):
                    environment.checks.append(check_for(example))
            results = [
                await baseline_of(environment, tree, check, self._cache) for check in environment.checks
            ]
        if not results:
            return Baseline(warnings=(NO_CHECKS,))
        warnings = [
            environment.toolchain.sandbox.warning,
            *(text for result in results for text in result.warnings),
        ]
        return Baseline(results=tuple(results), warnings=tuple(filter(None, warnings)))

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
        known = {result.name: result for result in baseline.results}
        with environment.holding(tree):
            # A run may resume in an environment that has gained a suite since its baseline.
            entries = [
                CheckState(
                    check,
                    known.get(check.name) or await baseline_of(environment, base_tree, check, self._cache),
                )
                for check in environment.checks
            ]
            altered = self._with_names(base_tree, altered_tests)
            changed = self._worktree.repository.changed_files(base_tree, tree)
            self._worktree.restore(tree)
            for entry in entries:
                entry.check = with_present_files(entry.check, self._worktree, changed)
            present = [path for path in affected if path in self._worktree.blobs()]
            judgement = await Evaluation(environment, tree, entries, set(targets), altered).judge(
                present, changed
            )
        names = {check.name for check in environment.checks}
        unrun = [f for f in baseline.failures if f.id in targets and f.check not in names]
        missed = tuple(failure for failure in unrun if failure.id not in judgement.fixed)
        return judgement.model_copy(update={"remaining": judgement.remaining + missed})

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
        if not self._settings.enabled:
            return "Checks are turned off."
        environment = await self._environment(base_tree)
        with environment.holding(tree):
            return await rehearse(environment, tree, baseline, tests, targets)

    async def coverage(self, tree: str, failing_ids: Sequence[str]) -> Coverage | None:
        if not self._settings.enabled or not failing_ids:
            return None
        environment = await self._environment(tree)
        with environment.holding(tree):
            return await measure(environment, tree, failing_ids)

    async def lint(self, tree: str, paths: Sequence[str]) -> str:
        if not self._settings.enabled:
            return "Checks are turned off."
        environment = next(iter(self._rigs.values()), None) or await self._environment(tree)
        with environment.holding(tree):
            self._worktree.restore(tree)
            given = [c for c in environment.checks if c.role == "compare" and not _RUNS_TESTS.search(c.name)]
            checks = [check for check in given if not _RUNS_TESTS.search(check.line.partition(" -")[0])]
            checks = checks or linters(Project(self._worktree), paths)
            results = [
                await environment.run(tree, check, first_limits(self._settings.timeout)) for check in checks
            ]
        reports = [
            " ".join(result.warnings) or f"{result.name}: {result.output.strip() or result.status}"
            for result in results
        ]
        return clip("\n".join(reports), LINT_LENGTH) or NO_LINTER

    async def run(self, tree: str, argv: Sequence[str], timeout: float) -> Finished:
        """Any program, contained like the checks and with their environment."""
        environment = next(iter(self._rigs.values()), None) or await self._environment(tree)
        with environment.holding(tree):
            self._worktree.restore(tree)
            variables = environment.toolchain.variables(Check(argv[0], argv[0]))
            return await environment.toolchain.sandbox.run(argv, env=variables, timeout=timeout)

    async def _environment(self, tree: str) -> Environment:
        if tree not in self._rigs:
            environment = await Environment.open(
                self._worktree, tree, self._checkout, self._settings, self._sandbox
            )
            self._rigs[tree] = environment
        return self._rigs[tree]

    def _with_names(self, base_tree: str, altered: Sequence[str]) -> list[str]:
        """Only some runners' ids hold a path, so an altered file also stands for the tests in it."""
        names = list(altered)
        if files := [path for path in altered if path.endswith((".go", ".rs"))]:
            self._worktree.restore(base_tree)
            for path in filter(self._worktree.blobs().__contains__, files):
                text = plain_text(self._worktree.read(path) or b"") or ""
                names += re.findall(
                    r"(?:^func (?=Test|Example|Fuzz)|test\b.*\]\s*(?:#.*\s*)*(?:async )?fn )(\w+)", text, re.M
                )
        return names + [Path(path).stem for path in altered if path.endswith(".py")]
