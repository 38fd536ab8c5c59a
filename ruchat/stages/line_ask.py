"""The narrowest ask: one statement. A model that never sees the old one cannot copy its mistake."""

from ruchat.core.patches import Refusal, Scope
from ruchat.core.work import Candidate, Plan
from ruchat.stages.checks import judge_for
from ruchat.stages.gaps import statement_gaps
from ruchat.stages.narrow_ask import Answer, Writer
from ruchat.stages.prompting import Speaker

MAX_STATEMENTS = 8


async def write_lines(speaker: Speaker, plan: Plan, scope: Scope, sample: int) -> Answer:
    """The first statement whose rewriting passes the checks; failing that, one that mends some of them."""
    context = speaker.context
    writer = Writer(speaker, plan, scope, plan.steps[0], context.open_failures, sample)
    brief = await writer.brief(context.tree)
    blamed = {
        place.line
        for failure in context.open_failures
        for place in failure.locations
        if place.path == brief.symbol.path
    }
    # Otherwise from the top down, so that each reply begins like the last and the server's cache serves it.
    gaps = sorted(statement_gaps(brief), key=lambda numbered: numbered[0] not in blamed)
    partial = None
    for _, gap in gaps[:MAX_STATEMENTS]:
        outcome = await writer.write(context.tree, brief, gap, shown="")
        if outcome is None:
            return partial
        if isinstance(outcome, Candidate):
            judgement = await speaker.step.call(judge_for(context, outcome), outcome.tree)
            if judgement.passed:
                return outcome
            partial = partial or (outcome if judgement.mends_some_of(context.open_failures) else None)
    return partial or Refusal(kind="exhausted", message="No one rewritten statement makes the checks pass.")
