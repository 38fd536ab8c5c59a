"""The questions that a small model can answer: one definition or one statement, with the reply begun."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ruchat.agent import prompting
from ruchat.agent.asking import ask
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.stages.checks import judge_for
from ruchat.agent.stages.worker.prefill import (
    Infill,
    Prefill,
    call_infills,
    end_of_definition,
    prefill_for,
    statement_infills,
)
from ruchat.agent.tools.briefings import BriefDefinition, Briefing
from ruchat.agent.tools.patching import ApplyPatch
from ruchat.core.checks import Failure
from ruchat.core.spec import Rung
from ruchat.core.work import Attempt, Candidate, Plan, PlanStep, Refusal, Scope
from ruchat.goal.facts import without_frames
from ruchat.goal.signatures import keeps_calls_valid, parameters_of, without_clauses_on

SPARE_REPLY_TOKENS = 200
INFILL_TOKENS = 80
MAX_STATEMENTS = 8
LEFT_ALONE = Refusal(kind="unchanged", message="No step of the plan changed anything.")

Answer = Candidate | Refusal | None  # None: the model has no further answer


@dataclass(frozen=True)
class Writer:
    """Asks about one step of a plan."""

    prompter: Prompter
    plan: Plan
    scope: Scope
    step: PlanStep
    failures: tuple[Failure, ...]
    sample: int = 0
    remark: str = ""

    async def brief(self, tree: str) -> Briefing:
        assert self.step.symbol is not None
        tool = BriefDefinition(symbol=self.step.symbol, failures=self.failures)
        return await self.prompter.step.call(tool, tree)

    async def write(self, tree: str, brief: Briefing, start: Prefill | Infill, shown: str) -> Answer:
        """`shown` is the definition as the prompt has it; empty to hide it."""
        prompter = self.prompter
        prefill = start.prefill if prompter.technique.prefill else ""
        reply = await ask(
            prompter,
            self._prompt(brief, shown, is_infill=isinstance(start, Infill)),
            INFILL_TOKENS
            if isinstance(start, Infill)
            else SPARE_REPLY_TOKENS + 2 * prompter.count(start.source),
            prefill=prefill,
            sample=self.sample,
            end_of_answer=start.end_of_answer if prefill else partial(end_of_definition, brief),
        )
        if reply is None:
            return None
        patch = ApplyPatch(
            diff=start.restore(reply.text) if prefill else reply.text,
            scope=self.scope.model_copy(update={"focus": brief.symbol}),
            cut_off=reply.cut_off,
            complete=prompter.technique.mechanical,
        )
        return await prompter.step.call(patch, tree)

    def _prompt(self, brief: Briefing, shown: str, *, is_infill: bool) -> Prompt:
        context, steps = self.prompter.context, self.plan.steps
        names = [each.symbol.name if each.symbol else each.file for each in steps]
        number = steps.index(self.step)
        recites = not (is_infill and self.step.follows)
        callers = {each.symbol.short_name for each in steps if each.follows and each.symbol}
        own, goal = brief.symbol.short_name, context.goal_in_english
        goal = without_frames(goal) if self.failures else goal
        required = {
            "brief": brief,
            "code": shown,
            "header": "" if shown or self.prompter.technique.prefill else brief.header,
            "task": without_clauses_on(goal, callers - {own}, own) if callers else goal,
            "action": self.step.action,
            "done": names[:number] if recites else [],
            "remaining": names[number + 1 :] if recites else [],
        }
        tests = prompting.failing_tests(brief.tests, brief.language, detailed=False)
        optional = {
            "first_test": tests[:1],
            "remark": self.remark,
            "rules": context.rules,
            "needs": [each for each in brief.needs if recites or f"{self.step.follows}(" in each],
            "background": prompting.background(context),
            "tests": tests[1:2],
        }
        return Prompt("worker_definition", required, optional)


async def write_definitions(
    prompter: Prompter, plan: Plan, scope: Scope, sample: int, rung: Rung, earlier: Sequence[Attempt]
) -> Answer:
    """Each step builds on the one before. The checks judge only the end."""
    context = prompter.context
    turned_down = [attempt.complaint for attempt in earlier if attempt.passed and not attempt.doubt]
    writer = Writer(
        prompter, plan, scope, plan.steps[0], context.open_failures, sample, "".join(turned_down[-1:])
    )
    tree, last = context.tree, earlier[-1].candidate if rung == "repair" else None
    if last:
        tree, writer = last.tree, replace(writer, failures=earlier[-1].failures)

    result: Answer = None
    for step in plan.steps:
        outcome = await _write_step(replace(writer, step=step), tree, rung)
        if outcome is None or _ends_the_attempt(outcome):
            return outcome
        result = _joined(result, outcome)
        tree = outcome.tree if isinstance(outcome, Candidate) else tree
    return result.built_on(last) if last and isinstance(result, Candidate) else result


async def write_lines(prompter: Prompter, plan: Plan, scope: Scope, sample: int) -> Answer:
    """The first statement whose rewriting passes the checks; failing that, one that mends some of them."""
    context = prompter.context
    writer = Writer(prompter, plan, scope, plan.steps[0], context.open_failures, sample)
    brief = await writer.brief(context.tree)
    blamed = {
        place.line
        for failure in context.open_failures
        for place in failure.locations
        if place.path == brief.symbol.path
    }
    # Otherwise from the top down, so that each reply begins like the last and the server's cache serves it.
    infills = sorted(statement_infills(brief), key=lambda numbered: numbered[0] not in blamed)
    mending = None
    for _, infill in infills[:MAX_STATEMENTS]:
        outcome = await writer.write(context.tree, brief, infill, shown="")
        if outcome is None:
            return mending
        if isinstance(outcome, Candidate):
            judgement = await prompter.step.call(judge_for(context, outcome), outcome.tree)
            if judgement.convinces:
                return outcome
            mending = mending or (outcome if judgement.mends_some_of(context.open_failures) else None)
    return mending or Refusal(kind="exhausted", message="No one rewritten statement makes the checks pass.")


async def _write_step(writer: Writer, tree: str, rung: Rung) -> Answer:
    prompter, step, brief = writer.prompter, writer.step, await writer.brief(tree)
    if rung == "repair" and len(writer.plan.steps) > 1 and not brief.is_blamed:
        return LEFT_ALONE
    if step.follows:
        subject, goal = replace(writer, step=writer.plan.steps[0]), prompter.context.goal_in_english
        before, after = [(await subject.brief(each)).source for each in (prompter.context.tree, tree)]
        is_meant = not brief.symbol.is_test and (brief.symbol.short_name in goal or "call" in goal.lower())
        if keeps_calls_valid(before, after, step.follows) and not is_meant:
            return LEFT_ALONE
        is_reshaped = parameters_of(before, step.follows) != parameters_of(after, step.follows)
        # Handed a whole test that fails, a model makes it expect the wrong result.
        if prompter.technique.prefill and (brief.symbol.is_test or (is_reshaped and rung != "repair")):
            return await _write_calls(writer, tree, brief) if is_reshaped else LEFT_ALONE
    hidden = rung == "afresh" or brief.is_blank
    start = prefill_for(
        brief,
        changes_signature=step.changes_signature,
        hidden=hidden,
        is_prefilled=prompter.technique.prefill,
    )
    return await writer.write(tree, brief, start, "" if hidden and start.header else start.source)


async def _write_calls(writer: Writer, tree: str, brief: Briefing) -> Answer:
    """Only the arguments are asked for, one call after the other."""
    result: Answer = LEFT_ALONE
    number = 0
    while infills := list(call_infills(brief, writer.step.follows))[number:]:
        outcome = await writer.write(tree, brief, infills[0], prefill_for(brief).source)
        result = _joined(result, outcome)
        if outcome is None or _ends_the_attempt(outcome):
            return outcome
        if len(infills) == 1:
            break
        tree, number = outcome.tree if isinstance(outcome, Candidate) else tree, number + 1
        brief = await writer.brief(tree)
    return result


def _ends_the_attempt(outcome: Candidate | Refusal) -> bool:
    """A step may need no change, so long as another makes one."""
    return isinstance(outcome, Refusal) and outcome.kind not in ("unchanged", "cosmetic")


def _joined(so_far: Answer, outcome: Answer) -> Answer:
    if not isinstance(so_far, Candidate):
        return outcome
    if not isinstance(outcome, Candidate):
        return so_far
    return outcome.built_on(so_far)
