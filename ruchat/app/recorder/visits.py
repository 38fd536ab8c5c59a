"""A run's record, cut into its visits to stages."""

from dataclasses import dataclass, field

from ruchat.app.history import Record
from ruchat.core import events as e
from ruchat.core.context import Context
from ruchat.core.outputs import output_of

_CLOSING = (e.StageFinished, e.Continued, e.Delegated, e.Denied, e.BudgetSpent)
_FROM_OUTSIDE = (e.StageStarted, e.RunEnded, e.RunResumed, e.Told, e.WindowShrank)


@dataclass
class Visit:
    """One that was interrupted and resumed is still one."""

    context: Context  # at its start
    began: float  # in active seconds of the run
    ended: float
    seq: int
    events: list[e.Event] = field(default_factory=list)

    @property
    def stage(self) -> str:
        return self.context.position.stage

    @property
    def calls(self) -> list[e.ModelAnswered]:
        return [event for event in self.events if isinstance(event, e.ModelAnswered)]

    @property
    def tokens(self) -> int:
        return sum(call.reply.prompt_tokens + call.reply.output_tokens for call in self.calls if call.reply)

    @property
    def ending(self) -> str:
        match self.events[-1:]:
            case [e.StageFinished(signal=signal)]:
                return signal
            case [e.Continued() | e.Delegated() | e.Denied() | e.BudgetSpent() as last]:
                return last.kind.replace("_", " ")
        return "unfinished"

    @property
    def output(self) -> str:
        return output_of(self.events)


def visits_of(record: Record) -> list[Visit]:
    visits: list[Visit] = []
    is_open = False
    for moment in record.moments:
        event = moment.event
        if isinstance(event, e.StageStarted) and not is_open:
            visits.append(Visit(moment.context, event.elapsed, event.elapsed, moment.seq))
            is_open = True
        elif isinstance(event, e.StageStarted) and not moment.context.is_mid_stage:
            visits[-1].context = moment.context  # it may have been told something since
        elif is_open and not isinstance(event, _FROM_OUTSIDE):
            visits[-1].events.append(event)
            visits[-1].ended = event.elapsed
            is_open = not isinstance(event, _CLOSING)
    return visits
