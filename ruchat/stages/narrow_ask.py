"""The ask that a small model can answer: one definition at a time, with the reply already begun."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ruchat.code.signatures import keeps_calls_valid, parameters_of
from ruchat.code.wording import without_clauses_on
from ruchat.core.checks import Failure
from ruchat.core.patches import Refusal, Scope
from ruchat.core.profile import Rung
from ruchat.core.work import Attempt, Candidate, Plan, PlanStep
from ruchat.stages import views
from ruchat.stages.dialogue import ask
from ruchat.stages.gaps import Gap, call_gaps
from ruchat.stages.openings import Opening, opening_for
from ruchat.stages.prompting import Prompt, Speaker
from ruchat.tools.briefings import BriefDefinition, Briefing
from ruchat.tools.patching import ApplyPatch

SPARE_REPLY_TOKENS = 200
GAP_TOKENS = 80
LEFT_ALONE = Refusal(kind="unchanged", message="No step of the plan changed anything.")

Answer = Candidate | Refusal | None  # None: the model has no further answer


@dataclass(frozen=True)
class Writer:
    """Asks about one step of a plan."""

    speaker: Speaker
    plan: Plan
    scope: Scope
    step: PlanStep
    failures: tuple[Failure, ...]
    sample: int = 0
    remark: str = ""

    async def brief(self, tree: str) -> Briefing:
        assert self.step.symbol is not None
        tool = BriefDefinition(symbol=self.step.symbol, failures=self.failures)
        return await self.speaker.step.call(tool, tree)

    async def write(self, tree: str, brief: Briefing, start: Opening | Gap, shown: str) -> Answer:
        """`shown` is the definition as the prompt has it; empty to hide it."""
        speaker = self.speaker
        prefill = start.prefill if speaker.technique.prefill else ""
        reply = await ask(
            speaker,
            self._prompt(brief, shown, is_gap=isinstance(start, Gap)),
            GAP_TOKENS if isinstance(start, Gap) else SPARE_REPLY_TOKENS + 2 * speaker.count(start.source),
            prefill=prefill,
            sample=self.sample,
            **({"end_of_answer": start.end_of_answer} if prefill else {}),
        )
        if reply is None:
            return None
        patch = ApplyPatch(
            diff=start.restore(reply.text) if prefill else reply.text,
            scope=self.scope.model_copy(update={"focus": brief.symbol}),
            cut_off=reply.cut_off,
            complete=speaker.technique.mechanical,
        )
        return await speaker.step.call(patch, tree)

    def _prompt(self, brief: Briefing, shown: str, *, is_gap: bool) -> Prompt:
        context, steps = self.speaker.context, self.plan.steps
        names = [each.symbol.name if each.symbol else each.file for each in steps]
        number = steps.index(self.step)
        recites = not (is_gap and self.step.follows)
        callers = {each.symbol.short_name for each in steps if each.follows and each.symbol}
        own = brief.symbol.short_name
        required = {
            "brief": brief,
            "code": shown,
            "header": "" if shown or self.speaker.technique.prefill else brief.header,
            "task": without_clauses_on(context.goal, callers - {own}, own) if callers else context.goal,
            "action": self.step.action,
            "done": names[:number] if recites else [],
            "remaining": names[number + 1 :] if recites else [],
        }
        tests = views.failing_tests(brief.tests, brief.language, detailed=False)
        optional = {
            "first_test": tests[:1],
            "remark": self.remark,
            "rules": context.rules,
            "needs": [each for each in brief.needs if recites or f"{self.step.follows}(" in each],
            "background": views.background(context),
            "tests": tests[1:2],
        }
        return Prompt("worker_definition", required, optional)


async def write_definitions(
    speaker: Speaker, plan: Plan, scope: Scope, sample: int, rung: Rung, earlier: Sequence[Attempt]
) -> Answer:
    """Each step builds on the one before. The checks judge only the end."""
    context = speaker.context
    turned_down = [attempt.complaint for attempt in earlier if attempt.passed]
    writer = Writer(
        speaker, plan, scope, plan.steps[0], context.open_failures, sample, "".join(turned_down[-1:])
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


async def _write_step(writer: Writer, tree: str, rung: Rung) -> Answer:
    speaker, step, brief = writer.speaker, writer.step, await writer.brief(tree)
    if rung == "repair" and len(writer.plan.steps) > 1 and not brief.is_blamed:
        return LEFT_ALONE
    if step.follows:
        subject, goal = replace(writer, step=writer.plan.steps[0]), speaker.context.goal
        before, after = [(await subject.brief(each)).source for each in (speaker.context.tree, tree)]
        is_meant = not brief.symbol.is_test and (brief.symbol.short_name in goal or "call" in goal.lower())
        if keeps_calls_valid(before, after, step.follows) and not is_meant:
            return LEFT_ALONE
        is_reshaped = parameters_of(before, step.follows) != parameters_of(after, step.follows)
        # Handed a whole test that fails, a model makes it expect the wrong result.
        if speaker.technique.prefill and (brief.symbol.is_test or (is_reshaped and rung != "repair")):
            return await _write_calls(writer, tree, brief) if is_reshaped else LEFT_ALONE
    hidden = rung == "afresh" or brief.is_blank
    opening = opening_for(
        brief, changes_signature=step.changes_signature, hidden=hidden, is_prefilled=speaker.technique.prefill
    )
    return await writer.write(tree, brief, opening, "" if hidden and opening.header else opening.source)


async def _write_calls(writer: Writer, tree: str, brief: Briefing) -> Answer:
    """Only the arguments are asked for, one call after the other."""
    result: Answer = LEFT_ALONE
    number = 0
    while gaps := list(call_gaps(brief, writer.step.follows))[number:]:
        outcome = await writer.write(tree, brief, gaps[0], opening_for(brief).source)
        result = _joined(result, outcome)
        if outcome is None or _ends_the_attempt(outcome):
            return outcome
        if len(gaps) == 1:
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
