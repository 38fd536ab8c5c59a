"""What a stage is, and one visit to it: its work, any gate, and the events that close it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import reduce

from ruchat.core.context import Context
from ruchat.core.edge_patterns import occurs
from ruchat.core.events import Continued, Delegated, Denied, Event, StageFinished
from ruchat.core.fold import advance
from ruchat.core.outputs import output_of
from ruchat.core.team import JUDGING_A_CHANGE, SPEAKERS, Signal
from ruchat.engine.halts import DeniedError
from ruchat.engine.step import Step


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
        if any(isinstance(each, Delegated | Continued) for each in outcome.events):
            return outcome.events
        if node.kind in SPEAKERS and not step.has_asked and not step.may_go_on(SPEAKERS[node.kind], None):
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
