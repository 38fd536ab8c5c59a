"""Judging a candidate, and delivering exactly what was judged."""

from dataclasses import replace
from typing import ClassVar, Self

from ruchat.agent.proof.weighing import Weighing, doubted
from ruchat.agent.tools.tool import Tool, Workbench
from ruchat.checks.environment import LEAST_TOTAL, SLOWDOWN
from ruchat.checks.generated import Generated
from ruchat.checks.hook_environment import hooks_for
from ruchat.checks.obstacles import missing_packages
from ruchat.core.checks import Judgement
from ruchat.core.intent import Intent, Reproduction
from ruchat.core.repository import Delivery, HookChange, HookRejection, Rewritten, is_test_path
from ruchat.core.work import Candidate
from ruchat.git import trees
from ruchat.git.deliver import deliver, recent_subjects
from ruchat.git.hooks import HookSources
from ruchat.git.worktree import tree_with

HOOK_SECONDS = 120


class Judge(Tool[Judgement]):
    name: ClassVar = "judge"
    effect: ClassVar = "execute"
    targets: tuple[str, ...]
    files: tuple[str, ...]
    altered_tests: tuple[str, ...] = ()
    intent: Intent | None = None  # with none, only the checks have a say
    reproductions: tuple[Reproduction, ...] = ()
    is_strict: bool = False

    def of(self, candidate: Candidate) -> Self:
        return self.model_copy(update={"files": candidate.files, "altered_tests": candidate.altered_tests})

    async def run(self, bench: Workbench) -> Judgement:
        key = bench.worktree.tree, self
        if key not in bench.judgements:
            judgement = await self._judge(bench)
            if judgement.passed and self.intent:
                judgement = await self._weighed(Weighing(bench, self.intent, self.is_strict), judgement)
            bench.judgements[key] = judgement
        return bench.judgements[key]

    async def _weighed(self, weighing: Weighing, judgement: Judgement) -> Judgement:
        judgement = weighing.by_names(judgement)
        if not weighing.bench.spec.checks.enabled:
            return judgement
        if judgement.passed:
            judgement = await weighing.by_calls(judgement, self.reproductions)
        if judgement.passed and judgement.evidence != "fixed":
            judgement = await weighing.by_added_tests(judgement)
        test = next((each for each in self.reproductions if each.tree), None)
        if test and judgement.convinces and (judgement.evidence != "fixed" or judgement.proof == "written"):
            judgement = await self._with_test(weighing.bench, test, judgement)
        if judgement.passed and judgement.evidence != "fixed" and weighing.intent.changes_behaviour:
            judgement = await weighing.by_behaviour(judgement)
        return weighing.by_cause(judgement) if judgement.passed else judgement

    async def _with_test(self, bench: Workbench, test: Reproduction, judgement: Judgement) -> Judgement:
        """A test that the candidate passes joins it, and is its proof, unless it has one of its own."""
        tree, repository = bench.worktree.tree, bench.repository
        merged = trees.merge(repository.git, base=bench.base_tree, ours=tree, theirs=test.tree)
        written = trees.changes(repository.git, bench.base_tree, test.tree)
        if isinstance(merged, trees.Clash) and not all(map(is_test_path, written)):
            return judgement
        joined = merged if isinstance(merged, str) else tree_with(bench.worktree, tree, written)
        files = repository.changed_files(bench.spec.snapshot.tree, joined)
        bench.worktree.restore(joined)
        found = await self.model_copy(update={"files": files})._judge(bench)
        bench.worktree.restore(tree)
        if not found.passed:
            failures = (*found.regressed, *found.remaining)
            failure = next((each for each in failures if each.id == test.failure.id), failures[0])
            is_as_before = failure.summary == test.failure.summary
            if judgement.proof and not is_as_before:
                return judgement
            # Two that fail it in the same new way agree. Two that leave it as it was may both do nothing.
            seen = {"behaviour": "" if is_as_before else failure.summary, "misses_the_report": is_as_before}
            judgement = judgement.model_copy(update=seen)
            return doubted(judgement, f"A test written from the report, maybe wrongly, fails: {failure.line}")
        is_fenced_out = bench.spec.files and not set(files) <= set(bench.spec.files)
        if judgement.proof or joined != merged or is_fenced_out:
            return judgement
        return found.proven("written", [test.failure.id]).model_copy(update={"with_test": joined})

    async def _judge(self, bench: Workbench) -> Judgement:
        start, tree = bench.base_tree, bench.worktree.tree
        affected, baseline = bench.index.affected_tests(self.files), await bench.baseline()
        bench.checker.require_a_suite_for(start, baseline, self.files)
        judgement = await bench.checker.judge(
            start,
            baseline,
            tree,
            self.targets,
            affected=affected,
            altered_tests=self.altered_tests,
        )
        ids = {id for each in baseline.results for id in (*each.passed, *(f.id for f in each.failures))}
        shared = [path for path in self.files if path in self.altered_tests and path not in ids]
        shared = [path for path in shared if not any(each.is_test for each in bench.index.symbols(path))]
        if shared and judgement.evidence == "fixed":
            warnings = (*judgement.warnings, f"The tests may owe their passing to the change in {shared[0]}.")
            judgement = judgement.model_copy(update={"evidence": "unbroken", "warnings": warnings})
        missing = missing_packages(judgement.regressed + judgement.remaining, bench.worktree.view.entries)
        if judgement.passed or missing:
            bench.repository.keep(bench.spec.id, tree)
        return judgement.model_copy(update={"missing": missing})


class Deliver(Tool[Delivery | HookRejection | Rewritten | HookChange]):
    name: ClassVar = "deliver"
    effect: ClassVar = "execute"
    is_repeatable: ClassVar = False
    slug: str
    message: str
    recheck: Judge  # for a tree that a hook has rewritten
    exact: bool = False  # as a person has approved it

    async def run(self, bench: Workbench) -> Delivery | HookRejection | Rewritten | HookChange:
        spec, tree = bench.spec, bench.worktree.tree
        sources = HookSources() if spec.no_verify else HookSources.of(bench.repository)
        if not self.exact and (files := sources.changed(bench.repository, spec.snapshot.tree, tree)):
            return HookChange(hook_files=tuple(files))
        seconds = spec.hook_timeout or spec.checks.timeout or HOOK_SECONDS
        if sources.scripts and seconds == HOOK_SECONDS:  # a hook may run the tests
            seconds += SLOWDOWN * sum(each.seconds for each in (await bench.baseline()).results)
        seconds = min(seconds, max(spec.limits.max_seconds or seconds, LEAST_TOTAL))
        hooks = replace(hooks_for(bench.worktree, sources, spec.checks, seconds), skipped=spec.no_verify)

        async def fault_in(rewritten: str) -> str:
            bench.prepare(rewritten, read_only=False)
            judgement = await self.recheck.run(bench)
            return "; ".join(each.line for each in (judgement.regressed + judgement.remaining)[:3])

        return await deliver(
            bench.repository,
            bench.worktree,
            bench.spec.snapshot,
            bench.worktree.tree,
            slug=self.slug,
            message=self.message,
            run_id=bench.spec.id,
            fault_in=fault_in,
            exact=self.exact,
            onto=bench.spec.predecessor.branch if bench.spec.predecessor else None,
            hooks=hooks,
        )


class RecentSubjects(Tool[tuple[str, ...]]):
    name: ClassVar = "recent_subjects"

    async def run(self, bench: Workbench) -> tuple[str, ...]:
        return recent_subjects(bench.repository.git, bench.spec.snapshot.head)


class WholeChange(Tool[Candidate]):
    """The present tree, as one change to the tree that the team started on."""

    name: ClassVar = "whole_change"

    async def run(self, bench: Workbench) -> Candidate:
        start, tree, repository = bench.spec.snapshot.tree, bench.worktree.tree, bench.repository
        return Candidate(
            tree=tree, diff=repository.diff(start, tree), files=repository.changed_files(start, tree)
        )


class AddGenerated(Tool[Generated]):
    name: ClassVar = "add_generated"
    effect: ClassVar = "execute"
    is_repeatable: ClassVar = False  # a generator may write the date

    async def run(self, bench: Workbench) -> Generated:
        found = await bench.checker.generated(bench.base_tree, bench.worktree.tree, bench.spec.files or None)
        bench.repository.keep(bench.spec.id, found.tree)
        return found


class JudgeAsItIs(Judge):
    """For a tree to which nothing can be added any more."""

    async def run(self, bench: Workbench) -> Judgement:
        tree = bench.worktree.tree
        return await bench.checker.as_it_is(bench.base_tree, tree, await super().run(bench))
