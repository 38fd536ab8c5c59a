"""Read-only branches on one frozen Context. What they give is merged in their declared order."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from ruchat.core.context import Context
from ruchat.core.events import Answered, Event, Inspected
from ruchat.core.team import Signal
from ruchat.core.work import Answer
from ruchat.engine.stage import Outcome, Stage
from ruchat.engine.step import Step


async def parallel(stages: Mapping[str, Stage], context: Context, step: Step) -> Outcome:
    async def branch(name: str, lane: Step) -> Outcome:
        view = replace(context, branch=name)
        return await stages[view.node.kind](view, lane)

    outcomes = await step.side_by_side({f"{name}:": partial(branch, name) for name in context.node.branches})
    signals = {outcome.signal for outcome in outcomes}
    signal: Signal = "objected" if "objected" in signals else "done"
    events = [event for outcome in outcomes for event in outcome.events]
    return Outcome("stuck" if signals & {"stuck", "failed"} else signal, _merged(events, context.name))


def _merged(events: list[Event], name: str) -> tuple[Event, ...]:
    merged: list[Event] = [each for each in events if not isinstance(each, Answered | Inspected)]
    if review := Inspected.together([each for each in events if isinstance(each, Inspected)]):
        merged.append(review)
    if answers := [each for each in events if isinstance(each, Answered)]:
        answer = Answer(
            text="\n\n".join(f"{each.by}: {each.answer.text}" for each in answers),
            citations=tuple(dict.fromkeys(place for each in answers for place in each.answer.citations)),
        )
        merged.append(Answered(answer=answer, by=name))
    return tuple(merged)
