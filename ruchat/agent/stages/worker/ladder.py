"""The Worker: a turn of the loop, or one candidate from the next rung of the ladder that can help."""

from collections.abc import Sequence
from functools import partial

from ruchat.agent.prompting import Prompter
from ruchat.agent.runner import Outcome
from ruchat.agent.stages.architect import NOWHERE, draft_plan
from ruchat.agent.stages.checks import judge_for
from ruchat.agent.stages.scoper import locate
from ruchat.agent.stages.worker.loop import Stop, Turn
from ruchat.agent.stages.worker.narrow import write_definitions, write_lines
from ruchat.agent.stages.worker.wide import write_files
from ruchat.agent.step import Step
from ruchat.agent.tools.patching import ApplyMechanically, GiveUp, RequestScope, TryNudges
from ruchat.core.checks import EXAMPLE, Failure
from ruchat.core.context import Context
from ruchat.core.errors import PromptTooLargeError
from ruchat.core.events import Continued, GaveUp, Proposed, Reserved, ScopeRequested
from ruchat.core.spec import Rung
from ruchat.core.symbols import Symbol
from ruchat.core.work import (
    ALREADY_TRIED,
    DRAFTED,
    MECHANICAL,
    Attempt,
    Candidate,
    Dialogue,
    Plan,
    Refusal,
    Scope,
)
from ruchat.goal.values import shape_of

WIDE: tuple[Rung, ...] = ("files", "explore")
SHORT_BODY_LINES = 8
NUDGED_SUSPECTS = 4
TOOLS_WINDOW = 4096  # in less, the tools leave no room for the code

MOST_FURTHER_ATTEMPTS = 6

NO_ANSWER = "The Worker has no further answer."


async def worker(context: Context, step: Step) -> Outcome:
    prompter = Prompter(context, step, "Worker")
    plan = context.plan or draft_plan(context, context.places or await locate(context, step))
    if plan is None and not prompter.asks(when=prompter.technique.loops):
        return Outcome("stuck", (GaveUp(reason=NOWHERE),))
    plan = plan or Plan(steps=(), files=())
    intent = None if context.spec.mandate else context.intent  # only the user's own words can permit
    scope = Scope(
        files=plan.files,
        goal=context.mandate,
        intent=intent,
        start=context.spec.checks.start,
        limits=context.spec.patch_limits,
    )
    if _has_sought_enough(context):
        return Outcome("stuck")
    if dialogue := _living_dialogue(context):
        return await _take_turn(context, step, plan, scope, dialogue, 0)
    if _is_mechanical(context) and not prompter.asks(when=False):
        outcome = await step.call(ApplyMechanically(scope=scope, failures=context.open_failures))
        return _proposal(context, "a change that needs no model", MECHANICAL, outcome)

    if context.reserve:
        return _proposal(context, plan.label, context.reserve[0].method, context.reserve[0].outcome)

    earlier = [attempt for attempt in context.since_progress if attempt.subject == plan.label]
    # The first attempt mostly succeeds, so only later ones are worth writing ahead.
    left = context.spec.limits.attempts - context.position.attempt + 1
    rungs = _next_rungs(prompter, plan, earlier, max(min(context.spec.candidates, left), 1) if earlier else 1)
    if (
        prompter.technique.loops
        and rungs[0][0] == "explore"
        and not (earlier and context.spec.candidates > 1)
    ):
        dialogue = Dialogue(draft=context.tree, round=context.position.round)
        return await _take_turn(context, step, plan, scope, dialogue, rungs[0][1])
    if prompter.technique.loops and not context.spec.files:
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


def _has_sought_enough(context: Context) -> bool:
    """For a better candidate than one that passed, but is in doubt or has no proof."""
    best = context.best
    if best is None or best.objections or best.hook_output is not None or context.blockers(best):
        return False
    since = context.attempts[context.attempts.index(best) + 1 :]
    is_confirmed = any(each.candidate is None and each.complaint == ALREADY_TRIED for each in since)
    return is_confirmed or len(since) >= MOST_FURTHER_ATTEMPTS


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
    prompter = Prompter(context, step, "Worker")
    try:
        if rung in WIDE:
            return await write_files(prompter, plan, scope, sample, with_tools=rung == "explore")
        if rung == "nudge":
            return await _nudge(context, step, scope)
        if rung == "lines":
            return await write_lines(prompter, plan, scope, sample)
        return await write_definitions(prompter, plan, scope, sample, rung, earlier)
    except PromptTooLargeError as error:
        return Refusal(kind="too_large", message=str(error))


def _is_mechanical(context: Context) -> bool:
    tried = any(
        attempt.method == MECHANICAL for attempt in (*context.since_progress, context.progress) if attempt
    )
    return bool(context.places and context.places.mechanical_files) and not tried


async def _nudge(context: Context, step: Step, scope: Scope) -> Candidate | Refusal:
    suspects, fence = context.places.suspects if context.places else (), context.spec.files
    functions = [
        each
        for each in suspects
        if each.symbol.kind in ("function", "method") and each.symbol.path in (fence or [each.symbol.path])
    ][:NUDGED_SUSPECTS]
    files = tuple(dict.fromkeys((*scope.files, *(each.symbol.path for each in functions))))
    return await step.call(
        TryNudges(
            suspects=tuple(functions),
            failures=context.open_failures,
            judge=judge_for(context),
            scope=scope.model_copy(update={"files": files}),
            must_be_unique=all(map(_is_met_by_chance, context.open_failures)),
        )
    )


def _proposal(context: Context, subject: str, method: str, outcome: Candidate | Refusal) -> Outcome:
    if isinstance(outcome, Candidate):
        twin = next((a for a in context.attempts if a.candidate and a.candidate.tree == outcome.tree), None)
        if twin:
            outcome = Refusal(kind="repeated", message=f"{ALREADY_TRIED}{twin.complaint}")
        elif context.progress and (kept := context.progress.candidate):
            outcome = outcome.built_on(kept.model_copy(update={"symbols": ()}))
    return Outcome("done", (Proposed(subject=subject, method=method, outcome=outcome),))


def _next_rungs(
    prompter: Prompter, plan: Plan, earlier: Sequence[Attempt], count: int
) -> list[tuple[Rung, int]]:
    """As if each were to bring nothing."""
    rungs: list[tuple[Rung, int]] = []
    for _ in range(count):
        rungs.append(_next_rung(prompter, plan, earlier))
        nothing = Refusal(kind="exhausted", message="")
        earlier = [*earlier, Attempt(round=0, subject=plan.label, method=rungs[-1][0], outcome=nothing)]
    return list(dict.fromkeys(rungs))


def _next_rung(prompter: Prompter, plan: Plan, earlier: Sequence[Attempt]) -> tuple[Rung, int]:
    """The rung, and a sample number where its likeliest answer is already known."""
    ladder = prompter.technique.ladder
    if not (plan.steps and all(step.symbol for step in plan.steps)):
        ladder = tuple(rung if rung in WIDE else "files" for rung in ladder)
    for attempt in earlier:  # the ladder is a ring
        passed = next((n + 1 for n, rung in enumerate(ladder) if rung == attempt.method), 0)
        ladder = ladder[passed:] + ladder[:passed]
    rung: Rung = next((rung for rung in ladder if _applies(rung, prompter, plan, earlier)), "sample")
    is_copied = any(isinstance(a.outcome, Refusal) and a.outcome.kind == "unchanged" for a in earlier[:1])
    if rung == "sample" and is_copied and _applies("afresh", prompter, plan, earlier):
        return "afresh", len(earlier)  # a model that has copied the body back mostly does so again
    # These see the last failure, so only a refusal leaves their question as it was.
    same_question = earlier if rung not in (*WIDE, "repair") else [a for a in earlier[-1:] if not a.candidate]
    is_known = rung == "sample" or any(attempt.method == rung for attempt in same_question)
    return rung, len(earlier) if is_known else 0


def _applies(rung: Rung, prompter: Prompter, plan: Plan, earlier: Sequence[Attempt]) -> bool:
    context, technique = prompter.context, prompter.technique
    written = _written_subject(context, plan)
    match rung:
        case "nudge":
            tests = [each for each in context.open_failures if not _is_easily_met(each)]
            runs = tests and all(each.kind != "load" for each in tests)
            return bool(written and runs) and all(
                each.method != rung for each in (*context.since_progress, *earlier)
            )
        case "lines":
            return bool(written and context.open_failures) and technique.prefill
        case "afresh":
            # What a hidden body did is lost unless a test insists on it.
            return bool(written and (context.open_failures or written.end - written.body < SHORT_BODY_LINES))
        case "repair":
            failures = earlier[-1].failures if earlier else ()
            return any(technique.learns_from_tests or each.kind == "load" for each in failures)
        case "explore":
            return technique.window >= TOOLS_WINDOW or "files" not in technique.ladder
        case "rewrite" | "sample" | "files":
            return True


def _is_easily_met(failure: Failure) -> bool:
    """An example that asks only for no error, or for a truth value."""
    return failure.id.startswith(EXAMPLE) and shape_of(_wish_of(failure)) not in ("list", "text", "number")


def _is_met_by_chance(failure: Failure) -> bool:
    return _is_easily_met(failure) or (failure.id.startswith(EXAMPLE) and len(_wish_of(failure)) < 2)


def _wish_of(example: Failure) -> str:
    return example.id.rpartition(" gives ")[2]


def _written_subject(context: Context, plan: Plan) -> Symbol | None:
    """The plan's one function, if it has a body already."""
    symbol = plan.steps[0].symbol if len(plan.steps) == 1 and not plan.steps[0].changes_signature else None
    stubs = [each.symbol for each in (context.places.suspects if context.places else ()) if each.is_stub]
    is_function = symbol and symbol.kind in ("function", "method") and symbol.start <= symbol.end
    return symbol if is_function and symbol not in stubs else None
