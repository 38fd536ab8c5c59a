"""The ask that a small model can answer: one definition at a time, with the reply already begun."""

from collections.abc import Sequence

from ruchat.core.patches import Refusal, Scope
from ruchat.core.profile import Rung
from ruchat.core.work import Attempt, Candidate, Plan
from ruchat.stages import views
from ruchat.stages.dialogue import ask
from ruchat.stages.openings import opening_for
from ruchat.stages.prompting import Prompt, Speaker
from ruchat.tools.briefings import BriefDefinition
from ruchat.tools.patching import ApplyPatch

SPARE_REPLY_TOKENS = 200


async def write_definitions(
    speaker: Speaker, plan: Plan, scope: Scope, sample: int, rung: Rung, earlier: Sequence[Attempt]
) -> Candidate | Refusal | None:
    """Each step builds on the one before. The checks judge only the end."""
    context = speaker.context
    tree, failures, remark = context.tree, context.open_failures, ""
    if turned_down := [attempt for attempt in earlier if attempt.passed]:
        remark = turned_down[-1].complaint
    if rung == "repair":
        last, candidate = [(each, each.candidate) for each in earlier if each.candidate][-1]
        tree, failures = candidate.tree, last.failures or failures

    result: Candidate | Refusal | None = None
    for number, step in enumerate(plan.steps):
        assert step.symbol is not None
        brief = await speaker.step.call(BriefDefinition(symbol=step.symbol, failures=failures), tree)
        opening = opening_for(brief, changes_signature=step.changes_signature)
        required = {
            "brief": brief,
            "code": opening.header if rung == "afresh" and opening.header else opening.source,
            "hidden": rung == "afresh" and bool(opening.header),
            "action": step.action,
            "done": [each.symbol.name for each in plan.steps[:number] if each.symbol],
            "remaining": [each.symbol.name for each in plan.steps[number + 1 :] if each.symbol],
        }
        tests = views.failing_tests(brief.tests, brief.language, detailed=False)
        optional = {
            "first_test": tests[:1],
            "remark": remark,
            "rules": context.rules,
            "needs": brief.needs,
            "background": views.background(context),
            "tests": tests[1:2],
        }
        prefill = opening.prefill if speaker.technique.prefill else ""
        reply = await ask(
            speaker,
            Prompt("worker_definition", required, optional),
            SPARE_REPLY_TOKENS + 2 * speaker.count(opening.source),
            prefill=prefill,
            sample=sample,
            **({"end_of_answer": opening.end_of_answer} if prefill else {}),
        )
        if reply is None:
            return None
        patch = ApplyPatch(
            diff=opening.restore(reply.text) if prefill else reply.text,
            scope=scope.model_copy(update={"focus": brief.symbol}),
            cut_off=reply.cut_off,
            complete=speaker.technique.mechanical,
        )
        outcome = await speaker.step.call(patch, tree)
        if isinstance(outcome, Candidate):
            before = result if isinstance(result, Candidate) else Candidate(tree=tree, diff="", files=())
            joined = {
                key: getattr(before, key) + getattr(outcome, key) for key in ("symbols", "altered_tests")
            }
            result, tree = outcome.model_copy(update=joined), outcome.tree
        elif outcome.kind not in ("unchanged", "cosmetic"):
            return outcome
        elif not isinstance(result, Candidate):
            result = outcome  # a step may need no change, so long as another makes one
    return result
