"""Runs a team: pick the stage that the Context points at, visit it, record its outcome."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce

from ruchat.agent.recorder import Recorder
from ruchat.agent.step import BudgetSpentError, DeniedError, HaltError, Step, World
from ruchat.core.context import Context
from ruchat.core.errors import BackendError, PromptTooLargeError, RuchatError, StorageError, storage_error
from ruchat.core.events import (
    BudgetSpent,
    Continued,
    Delegated,
    Denied,
    Event,
    RunEnded,
    StageFinished,
    StageStarted,
    Status,
)
from ruchat.core.fold import advance
from ruchat.core.result import INTERRUPTED, conclude, output_of
from ruchat.core.team import END, JUDGING_A_CHANGE, ROLE_OF_KIND, Signal, occurs


@dataclass(frozen=True)
class Outcome:
    """A stage gives a signal and never names its successor."""

    signal: Signal = "done"
    events: tuple[Event, ...] = ()


Stage = Callable[[Context, Step], Awaitable[Outcome]]


async def perform(stages: Mapping[str, Stage], context: Context, step: Step) -> tuple[Event, ...]:
    name, team = context.position.stage, context.spec.team
    node, outcome = team.stages[name], Outcome()
    try:
        outcome = await stages[node.kind](context, step)
        outcome = Outcome(outcome.signal, (*step.consultations, *outcome.events))
        if any(isinstance(each, Delegated | Continued) for each in outcome.events):
            return outcome.events
        if (
            node.kind in ROLE_OF_KIND
            and not step.has_asked
            and not step.may_go_on(ROLE_OF_KIND[node.kind], None)
        ):
            outcome = Outcome()
        if name in team.gates and node.kind != "commit" and outcome.signal in ("done", "passed"):
            _gate(reduce(advance, outcome.events, context), step, outcome)  # a commit asks before it acts
    except DeniedError as denial:
        return (*outcome.events, Denied(reason=str(denial)))
    output = output_of(outcome.events) if node.when else ""
    matched = next((number for number, edge in enumerate(node.when) if occurs(edge.pattern, output)), None)
    return (*outcome.events, StageFinished(stage=name, signal=outcome.signal, matched=matched))


def _gate(after: Context, step: Step, outcome: Outcome) -> None:
    if after.spec.team.stages[after.position.stage].kind not in JUDGING_A_CHANGE:
        step.ask(after.tree, output_of(outcome.events), is_diff=False)
    elif after.latest and (candidate := after.latest.candidate):
        step.ask(candidate.tree, candidate.diff, is_diff=True)


async def drive(
    recorder: Recorder, stages: Mapping[str, Stage], world: World, read_messages: Callable[[Recorder], None]
) -> None:
    try:
        while recorder.context.position.stage != END:
            if not recorder.context.is_mid_stage:  # a stage that is half done must find the Context as it was
                read_messages(recorder)
            recorder.record(*await _visit(recorder, stages, Step(recorder, world)))
        recorder.record(conclude(recorder.context))
    except asyncio.CancelledError:
        _end(recorder, "interrupted", INTERRUPTED)
        raise
    except HaltError as halt:
        _end(recorder, halt.status, str(halt))
    except RuchatError as error:
        is_passing = isinstance(error, BackendError | StorageError)
        _end(recorder, "interrupted" if is_passing else "error", str(error), error.hints)
    except OSError as error:
        _end(recorder, "interrupted", str(storage_error(error)))


def _end(recorder: Recorder, status: Status, reason: str, hints: tuple[str, ...] = ()) -> None:
    ended = RunEnded(status=status, reason=reason, hints=hints)
    recorder.context = advance(recorder.context, ended)
    with suppress(StorageError):  # then the run shows as interrupted, since its process is gone
        recorder.record(ended)


async def _visit(recorder: Recorder, stages: Mapping[str, Stage], step: Step) -> tuple[Event, ...]:
    context, limits = recorder.context, recorder.context.spec.limits
    name = context.position.stage
    # These only collect what is done.
    is_last = name == context.spec.team.last or bool(context.returned) or context.is_checking_a_draft
    if context.budget_spent and not is_last:
        return (BudgetSpent(reason=context.reason or ""),)
    if context.repeats >= limits.max_repeats and not is_last:
        reason = f"There is no progress: the last {context.repeats} attempts ended just as earlier ones did."
        return (BudgetSpent(reason=reason),)
    recorder.record(StageStarted(stage=name))
    work = asyncio.ensure_future(perform(stages, context, step))
    try:
        while not work.done():  # the watchdog; the clock stands still while a person is asked
            left = None if limits.max_seconds is None or is_last else limits.max_seconds - recorder.elapsed
            if left is not None and left <= 0:
                raise BudgetSpentError(f"The time budget of {limits.max_seconds:g} seconds is spent.")
            await asyncio.wait([work], timeout=left)
        return work.result()
    except (BudgetSpentError, PromptTooLargeError) as spent:
        return (BudgetSpent(reason=str(spent)),)
    finally:
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)
