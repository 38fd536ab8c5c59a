"""Finding what fails and where to look, with no model."""

from functools import partial
from pathlib import PurePosixPath
from typing import ClassVar

from ruchat.agent.tools.healing import resolve_path
from ruchat.agent.tools.tool import Tool, Workbench
from ruchat.checks.results import cannot_check
from ruchat.checks.selection import resolve_test
from ruchat.core.chat import ToolCall
from ruchat.core.checks import Baseline, Failure, log_of
from ruchat.core.data import Frozen
from ruchat.core.errors import UsageError
from ruchat.core.intent import Intent, Reproduction
from ruchat.core.repository import basename
from ruchat.core.symbols import Suspect, Symbol
from ruchat.core.text import regex
from ruchat.core.work import Places, PlanStep
from ruchat.edits.refactor.mechanical import mechanical_change
from ruchat.goal.files import files_named_in
from ruchat.goal.intent import Readings, read_goal, readings_of
from ruchat.goal.missing import missing_definitions
from ruchat.goal.ranking import rank
from ruchat.goal.reports import reported_calls, reproductions_of
from ruchat.goal.targets import choose_targets

CLEAR_LEAD = 1.5  # a suspect that scores this many times the next one leaves no real choice
_UNWRITTEN = regex(r"(?i)implement|\b(?:fill|finish|stub|todo)")


def is_obvious(suspects: tuple[Suspect, ...]) -> bool:
    if named := [suspect for suspect in suspects if suspect.named]:
        return named == [suspects[0]]
    return len(suspects) == 1 or (len(suspects) > 1 and suspects[0].score >= CLEAR_LEAD * suspects[1].score)


class Reading(Readings):
    failures: tuple[str, ...]  # a line for each of the first few
    has_targets: bool  # under the likeliest reading


class ReadGoal(Tool[Reading]):
    name: ClassVar = "read_goal"
    text: str

    async def run(self, bench: Workbench) -> Reading:
        failures = (await bench.baseline()).failures
        found = readings_of(bench.index, self.text, bench.spec.files, has_failures=bool(failures))
        given = bench.spec.tests or any(
            each.required and each.failures for each in (await bench.baseline()).results
        )
        return Reading(
            **dict(found),
            failures=tuple(each.line[:200] for each in failures[:3]),
            has_targets=bool(given or choose_targets(bench.index, self.text, failures, found.likeliest)),
        )


class RunReportedCalls(Tool[tuple[Reproduction, ...]]):
    name: ClassVar = "run_reported_calls"
    effect: ClassVar = "execute"
    text: str
    intent: Intent

    async def run(self, bench: Workbench) -> tuple[Reproduction, ...]:
        intent, found = self.intent, list[Reproduction]()
        for reported in reported_calls(bench.index, self.text, bench.spec.files, intent):
            (old,) = await bench.observe([reported.snippet])
            found += reproductions_of(reported, old, self.text, intent)
        return tuple(dict.fromkeys(found)) if bench.may_observe else ()


class Findings(Frozen):
    targets: tuple[Failure, ...]
    other_failures: tuple[str, ...] = ()  # a line for each of the first few
    checks: tuple[str, ...]
    passing: int
    failing: int
    warnings: tuple[str, ...]
    hints: tuple[str, ...] = ()
    broken: tuple[str, ...]
    log: str
    already_met: bool  # the goal asks only for passing tests, and they pass


class FindTargets(Tool[Findings]):
    name: ClassVar = "find_targets"
    intent: Intent | None = None
    referent: str = ""  # of a follow-up

    async def run(self, bench: Workbench) -> Findings:
        baseline = await bench.baseline()
        _require_startable(baseline, (*bench.spec.files, *files_named_in(bench.spec.goal, ())))
        text = f"{bench.spec.goal} {self.referent}" if self.referent else bench.spec.goal
        goal = read_goal(bench.index, text, self.intent)
        for paths in ((), bench.spec.files or goal.files):
            bench.checker.require_a_suite_for(bench.base_tree, baseline, paths)
        blocked = {id for result in baseline.results for id in result.blocked}
        if bench.spec.tests:
            chosen = {id for test in bench.spec.tests for id in _given_test(baseline, test)}
        else:
            chosen = {
                failure.id for failure in choose_targets(bench.index, text, baseline.failures, goal.intent)
            } - blocked
        chosen |= {
            failure.id for result in baseline.results if result.required for failure in result.failures
        }
        all_pass = {result.status for result in baseline.results} == {"passed"}
        wants_only_green = goal.intent.about_checks and not goal.words and not _UNWRITTEN.search(goal.text)
        must_pass = chosen or (blocked if wants_only_green else set())
        if stopped := [each for each in baseline.results if must_pass.intersection(each.blocked)]:
            raise cannot_check(stopped[0])
        none_ran = all(each.status == "broken" for each in baseline.results) and not chosen
        if wants_only_green and none_ran and bench.spec.checks.enabled and not bench.spec.files:
            raise UsageError("The goal is about tests, and none can run.", " ".join(baseline.warnings))
        return Findings(
            already_met=all_pass and wants_only_green,
            targets=tuple(failure for failure in baseline.failures if failure.id in chosen),
            other_failures=tuple(each.line[:300] for each in baseline.failures if each.id not in chosen)[:5],
            checks=tuple(result.name for result in baseline.results),
            passing=sum(len(result.passed) for result in baseline.results),
            failing=len(baseline.failures),
            warnings=baseline.warnings,
            hints=baseline.hints,
            broken=(
                *(text for each in baseline.results if each.status == "broken" for text in each.warnings),
                *(each.line for each in baseline.failures if each.kind == "dependency"),
            ),
            log=log_of(baseline.results),
        )


def _require_startable(baseline: Baseline, to_be_written: tuple[str, ...]) -> None:
    """No patch can satisfy a check whose program is missing, unless writing that program is the goal."""
    for result in baseline.results:
        modules = (PurePosixPath(path).stem for path in to_be_written)
        if result.required and result.status == "broken" and not any(m in result.command for m in modules):
            error = UsageError(
                result.warnings[0], "Correct the check, or name the file to write with --file."
            )
            raise cannot_check(result) if result.hints else error


def _given_test(baseline: Baseline, test: str) -> tuple[str, ...]:
    if ids := resolve_test(baseline, test):
        return ids
    failing = ", ".join(failure.id for failure in baseline.failures[:5]) or "none"
    raise UsageError(f"--test {test} matches no failing test.", f"Failing now: {failing}.")


class Locate(Tool[Places]):
    name: ClassVar = "locate"
    text: str
    failures: tuple[Failure, ...] = ()
    coverage: bool = False
    mechanical: bool = False
    intent: Intent | None = None  # of the text

    async def run(self, bench: Workbench) -> Places:
        within, tree = bench.spec.files, bench.worktree.tree
        results = (await bench.baseline()).results if self.failures else ()
        passed = [id for result in results for id in result.passed]
        intent = self.intent or read_goal(bench.index, self.text).intent
        ranked = partial(
            rank, bench.index, self.text, self.failures, passed=passed, within=within, intent=intent
        )
        suspects = tuple(ranked())
        if self.coverage and self.failures and not is_obvious(suspects):
            lines = await bench.checker.coverage(tree, [failure.id for failure in self.failures])
            bench.worktree.restore(tree)
            suspects = tuple(ranked(coverage=lines))
        known = bench.worktree.blobs()
        named = [
            path
            for path in within or files_named_in(self.text, known, bench.index.start)
            if bench.worktree.may_read(path)
        ]
        if self.intent and self.intent.kind == "fix" and not within:
            named = [path for path in named if path in known]  # any other is the reporter's own script
        missing = missing_definitions(bench.index, self.text, self.failures, within, intent)
        change = mechanical_change(bench.index, self.text, self.failures, intent) if self.mechanical else {}
        return Places(
            suspects=suspects,
            missing=tuple(missing),
            named_files=tuple(path for path in named if path in known),
            new_files=tuple(path for path in named if path not in known),
            reshaped=self._reshaped(bench, suspects, intent) if intent.kind == "signature" else (),
            mechanical_files=tuple(change) if not within or set(change) <= set(within) else (),
        )

    def _reshaped(
        self, bench: Workbench, suspects: tuple[Suspect, ...], intent: Intent
    ) -> tuple[Symbol, ...]:
        subject = next((each.symbol for each in suspects if each.symbol.name in intent.subjects), None)
        if subject is None:
            return ()
        # A test that fails already calls it in the new way.
        ahead = {subject, *(bench.index.test_of(failure) for failure in self.failures)}
        callers = [caller for caller in bench.index.callers(subject) if caller not in ahead]
        callers.sort(key=lambda caller: caller.is_test)
        return (subject, *(each for each in callers if not bench.spec.files or each.path in bench.spec.files))


class WrittenStep(Frozen):
    file: str
    symbol: str = ""
    action: str = ""


class ResolveSteps(Tool[tuple[PlanStep, ...]]):
    """Ties a model's plan to real files and definitions, and drops what is off limits."""

    name: ClassVar = "resolve_steps"
    steps: tuple[WrittenStep, ...]

    async def run(self, bench: Workbench) -> tuple[PlanStep, ...]:
        known, resolved = bench.worktree.blobs(), []
        for step in self.steps:
            path = resolve_path(step.file, known)
            if bench.worktree.may_read(path) and (not bench.spec.files or path in bench.spec.files):
                found = (
                    [each for each in bench.index.find(step.symbol) if each.path == path]
                    if step.symbol
                    else []
                )
                resolved.append(PlanStep(file=path, symbol=found[0] if found else None, action=step.action))
        return tuple(resolved)


class FilesLike(Tool[tuple[str, ...]]):
    """The files whose names occur in a call: all that healing needs to know of the tree."""

    name: ClassVar = "files_like"
    written: ToolCall

    async def run(self, bench: Workbench) -> tuple[str, ...]:
        text = " ".join(str(value)[:300] for value in self.written.arguments.values())
        return tuple(path for path in bench.worktree.blobs() if basename(path) in text)
