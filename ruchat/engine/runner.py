"""Runs a team: pick the stage that the Context points at, run it, record its outcome."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from ruchat.core.errors import BackendError, PromptTooLargeError, RuchatError, StorageError
from ruchat.core.events import BudgetSpent, Event, RunEnded, StageStarted, Status
from ruchat.core.fold import advance
from ruchat.core.result import conclude
from ruchat.core.team import END
from ruchat.engine.halts import BudgetSpentError, HaltError
from ruchat.engine.mail import read_mail
from ruchat.engine.recorder import Recorder
from ruchat.engine.stage import Stage, perform
from ruchat.engine.step import Step, World


async def drive(recorder: Recorder, stages: Mapping[str, Stage], world: World) -> None:
    try:
        while recorder.context.position.stage != END:
            if not recorder.context.is_mid_stage:  # a stage that is half done must find the Context as it was
                read_mail(recorder)
            recorder.record(*await _visit(recorder, stages, Step(recorder, world)))
        recorder.record(conclude(recorder.context))
    except asyncio.CancelledError:
        _end(recorder, "interrupted", "The run was interrupted.")
        raise
    except HaltError as halt:
        _end(recorder, halt.status, str(halt))
    except RuchatError as error:
        _end(
            recorder, "interrupted" if isinstance(error, BackendError | StorageError) else "error", str(error)
        )
    except OSError as error:
        _end(recorder, "interrupted", f"{error}. Check the free disk space and the permissions.")


def _end(recorder: Recorder, status: Status, reason: str) -> None:
    ended = RunEnded(status=status, reason=reason)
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
