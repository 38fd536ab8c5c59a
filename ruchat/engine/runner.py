"""Runs a team: pick the stage that the Context points at, run it, record its outcome."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from ruchat.core.chat import ChatModel
from ruchat.core.context import Context
from ruchat.core.errors import BackendError, PromptTooLargeError, RuchatError
from ruchat.core.events import BudgetSpent, Event, RunEnded, StageFinished, StageStarted
from ruchat.core.result import conclude
from ruchat.core.team import END, Signal, StageKind
from ruchat.engine.recorder import Recorder
from ruchat.engine.step import BudgetSpentError, Step
from ruchat.tools.workbench import Workbench


@dataclass(frozen=True)
class Outcome:
    """A stage gives a signal and never names its successor."""

    signal: Signal = "done"
    events: tuple[Event, ...] = ()


Stage = Callable[[Context, Step], Awaitable[Outcome]]


async def drive(
    recorder: Recorder, stages: Mapping[StageKind, Stage], model: ChatModel, bench: Workbench
) -> None:
    try:
        while (name := recorder.context.position.stage) != END:
            stage = stages[recorder.context.spec.team.stages[name].kind]
            recorder.record(*await _visit(recorder, stage, Step(recorder, model, bench)))
    except asyncio.CancelledError:
        recorder.record(RunEnded(status="interrupted", reason="The run was interrupted."))
        raise
    except RuchatError as error:
        status = "interrupted" if isinstance(error, BackendError) else "error"
        recorder.record(RunEnded(status=status, reason=str(error)))
    else:
        recorder.record(conclude(recorder.context))


async def _visit(recorder: Recorder, stage: Stage, step: Step) -> tuple[Event, ...]:
    context = recorder.context
    name, seconds = context.position.stage, context.spec.limits.max_seconds
    is_last = name == context.spec.team.last
    if context.budget_spent and not is_last:
        return (BudgetSpent(reason=context.reason or ""),)
    remaining = None if seconds is None or is_last else seconds - recorder.elapsed
    try:
        if remaining is not None and remaining <= 0:
            raise TimeoutError
        recorder.record(StageStarted(stage=name))
        async with asyncio.timeout(remaining):
            outcome = await stage(context, step)
    except TimeoutError:
        return (BudgetSpent(reason=f"The time budget of {seconds:g} seconds is spent."),)
    except (BudgetSpentError, PromptTooLargeError) as spent:
        return (BudgetSpent(reason=str(spent)),)
    return (*outcome.events, StageFinished(stage=name, signal=outcome.signal))
