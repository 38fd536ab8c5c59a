"""Writes one candidate. Attempts climb a ladder whose rungs differ in kind."""

from ruchat.core.context import Context
from ruchat.core.errors import PromptTooLargeError
from ruchat.core.events import GaveUp, Proposed, ScopeRequested
from ruchat.core.patches import Refusal, Scope
from ruchat.core.work import MECHANICAL, Candidate, Plan
from ruchat.engine.stage import Outcome
from ruchat.engine.step import Step
from ruchat.stages.architect import NOWHERE
from ruchat.stages.drafting import draft_plan
from ruchat.stages.ladder import WIDE, next_rung
from ruchat.stages.line_ask import write_lines
from ruchat.stages.narrow_ask import write_definitions
from ruchat.stages.prompting import Speaker
from ruchat.stages.scoper import locate
from ruchat.stages.wide_ask import write_files
from ruchat.tools.nudging import TryNudges
from ruchat.tools.patching import ApplyMechanically, GiveUp, RequestScope

NO_ANSWER = "The Worker has no further answer."
NUDGED_SUSPECTS = 4


async def worker(context: Context, step: Step) -> Outcome:
    speaker = Speaker(context, step, "Worker")
    plan = context.plan or draft_plan(context, context.places or await locate(context, step))
    if plan is None and not speaker.asks(when=False):
        return Outcome("stuck", (GaveUp(reason=NOWHERE),))
    plan = plan or Plan(steps=(), files=())
    scope = Scope(files=plan.files, goal=context.mandate, limits=context.spec.patch_limits)
    if _is_mechanical(context) and not speaker.asks(when=False):
        outcome = await step.call(ApplyMechanically(scope=scope, failures=context.open_failures))
        return _proposal(context, "a change that needs no model", MECHANICAL, outcome)

    earlier = [attempt for attempt in context.since_progress if attempt.subject == plan.label]
    rung, sample = next_rung(speaker, plan, earlier)
    try:
        if rung in WIDE:
            answer = await write_files(speaker, plan, scope, sample, with_tools=rung == "explore")
        elif rung == "nudge":
            answer = await _nudge(context, step, scope)
        elif rung == "lines":
            answer = await write_lines(speaker, plan, scope, sample)
        else:
            answer = await write_definitions(speaker, plan, scope, sample, rung, earlier)
    except PromptTooLargeError as error:
        answer = Refusal(kind="too_large", message=str(error))
    match answer:
        case None:
            return Outcome("stuck", (GaveUp(reason=NO_ANSWER),))
        case GiveUp():
            return Outcome(
                "stuck", (GaveUp(reason=f"The Worker says that the goal cannot be met: {answer.reason}"),)
            )
        case RequestScope():
            return Outcome("needs_scope", (ScopeRequested(path=answer.path, reason=answer.reason),))
        case Candidate() | Refusal():
            return _proposal(context, plan.label, rung, answer)


def _is_mechanical(context: Context) -> bool:
    tried = any(
        attempt.method == MECHANICAL for attempt in (*context.since_progress, context.progress) if attempt
    )
    return bool(context.places and context.places.mechanical_files) and not tried


async def _nudge(context: Context, step: Step, scope: Scope) -> Candidate | Refusal:
    suspects = context.places.suspects if context.places else ()
    functions = [
        each
        for each in suspects
        if each.symbol.kind in ("function", "method") and each.symbol.path in scope.files
    ]
    return await step.call(
        TryNudges(
            suspects=tuple(functions[:NUDGED_SUSPECTS]),
            failures=context.open_failures,
            targets=tuple(failure.id for failure in context.targets or ()),
            scope=scope,
        )
    )


def _proposal(context: Context, subject: str, method: str, outcome: Candidate | Refusal) -> Outcome:
    if isinstance(outcome, Candidate):
        twin = next((a for a in context.attempts if a.candidate and a.candidate.tree == outcome.tree), None)
        if twin:
            outcome = Refusal(kind="repeated", message=f"That change was already tried. {twin.complaint}")
        elif context.progress and (kept := context.progress.candidate):
            outcome = outcome.built_on(kept.model_copy(update={"symbols": ()}))
    return Outcome("done", (Proposed(subject=subject, method=method, outcome=outcome),))
