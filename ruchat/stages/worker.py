"""Writes one candidate. A capable model works in a loop; other attempts climb a ladder of questions."""

from functools import partial

from ruchat.core.context import Context
from ruchat.core.dialogue import Dialogue
from ruchat.core.errors import PromptTooLargeError
from ruchat.core.events import Continued, GaveUp, Proposed, Reserved, ScopeRequested
from ruchat.core.patches import Refusal, Scope
from ruchat.core.profile import Rung
from ruchat.core.work import DRAFTED, MECHANICAL, Attempt, Candidate, Plan
from ruchat.engine.stage import Outcome
from ruchat.engine.step import Step
from ruchat.stages.architect import NOWHERE
from ruchat.stages.drafting import draft_plan
from ruchat.stages.ladder import WIDE, next_rungs
from ruchat.stages.line_ask import write_lines
from ruchat.stages.loop.turn import Stop, Turn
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
    if plan is None and not speaker.asks(when=speaker.technique.loops):
        return Outcome("stuck", (GaveUp(reason=NOWHERE),))
    plan = plan or Plan(steps=(), files=())
    scope = Scope(files=plan.files, goal=context.mandate, limits=context.spec.patch_limits)
    if dialogue := _living_dialogue(context):
        return await _take_turn(context, step, plan, scope, dialogue, 0)
    if _is_mechanical(context) and not speaker.asks(when=False):
        outcome = await step.call(ApplyMechanically(scope=scope, failures=context.open_failures))
        return _proposal(context, "a change that needs no model", MECHANICAL, outcome)

    if context.reserve:
        return _proposal(context, plan.label, context.reserve[0].method, context.reserve[0].outcome)

    earlier = [attempt for attempt in context.since_progress if attempt.subject == plan.label]
    # The first attempt mostly succeeds, so only later ones are worth writing ahead.
    left = context.spec.limits.attempts - context.position.attempt + 1
    rungs = next_rungs(speaker, plan, earlier, max(min(context.spec.candidates, left), 1) if earlier else 1)
    if speaker.technique.loops and rungs[0][0] == "explore" and not (earlier and context.spec.candidates > 1):
        dialogue = Dialogue(draft=context.tree, round=context.position.round)
        return await _take_turn(context, step, plan, scope, dialogue, rungs[0][1])
    if speaker.technique.loops and not context.spec.files:
        scope = scope.model_copy(update={"is_open": True})
    writers = [partial(_write, context, plan, scope, earlier, *each) for each in rungs]
    lanes = {f"{number}:": writer for number, writer in enumerate(writers)}
    answer, *others = await step.side_by_side(lanes) if len(lanes) > 1 else [await writers[0](step)]
    reserve = tuple(
        Proposed(subject=plan.label, method=method, outcome=other)
        for (method, _), other in zip(rungs[1:], others, strict=True)
        if isinstance(other, Candidate | Refusal)
    )
    match answer:
        case None:
            return Outcome("stuck", (GaveUp(reason=NO_ANSWER),))
        case GiveUp():
            return Outcome("stuck", (_gave_up(answer),))
        case RequestScope():
            return Outcome("needs_scope", (ScopeRequested(path=answer.path, reason=answer.reason),))
        case Candidate() | Refusal():
            events = _proposal(context, plan.label, rungs[0][0], answer).events
            return Outcome("done", (*events, *(Reserved(proposals=reserve),) * bool(reserve)))


def _living_dialogue(context: Context) -> Dialogue | None:
    """One that has used no tool holds nothing worth keeping, so it gives way to the ladder when it fails."""
    dialogue, latest = context.dialogue, context.latest
    if (
        dialogue is None
        or dialogue.has_calls
        or dialogue.has_edits
        or len(context.attempts) == dialogue.heard
    ):
        return dialogue
    is_repeat = latest and isinstance(latest.outcome, Refusal) and latest.outcome.kind == "repeated"
    is_moot = dialogue.round != context.position.round or context.since_progress == ()
    return None if is_repeat or is_moot or context.spec.candidates > 1 else dialogue


async def _take_turn(
    context: Context, step: Step, plan: Plan, scope: Scope, dialogue: Dialogue, sample: int
) -> Outcome:
    fence = context.spec.files
    scope = scope.model_copy(
        update={"files": tuple(dict.fromkeys((*plan.files, *fence))), "is_open": not fence}
    )
    turn = Turn(context, step, plan, scope, dialogue)
    try:
        result = await turn.take(sample)
    except PromptTooLargeError as error:
        if context.has_unchecked_draft:
            raise  # like a spent budget, which sends the draft to the checks
        result, turn.is_last = Refusal(kind="too_large", message=str(error)), True
    match result:
        case None:
            return Outcome("done", (turn.event, Continued()))
        case Stop():
            reason = result.reason or (NO_ANSWER if plan.files or context.attempts else NOWHERE)
            return Outcome("stuck", (turn.event, GaveUp(reason=reason)))
        case GiveUp():
            return Outcome("stuck", (turn.event, _gave_up(result)))
        case Candidate() | Refusal():
            method = DRAFTED if turn.is_of_draft else "explore"
            return Outcome("done", (turn.event, *_proposal(context, plan.label, method, result).events))


def _gave_up(answer: GiveUp) -> GaveUp:
    return GaveUp(reason=f"The Worker says that the goal cannot be met: {answer.reason}")


async def _write(
    context: Context, plan: Plan, scope: Scope, earlier: list[Attempt], rung: Rung, sample: int, step: Step
) -> Candidate | Refusal | RequestScope | GiveUp | None:
    speaker = Speaker(context, step, "Worker")
    try:
        if rung in WIDE:
            return await write_files(speaker, plan, scope, sample, with_tools=rung == "explore")
        if rung == "nudge":
            return await _nudge(context, step, scope)
        if rung == "lines":
            return await write_lines(speaker, plan, scope, sample)
        return await write_definitions(speaker, plan, scope, sample, rung, earlier)
    except PromptTooLargeError as error:
        return Refusal(kind="too_large", message=str(error))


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
