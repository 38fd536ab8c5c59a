"""Keeps a run's Context in step with its journal."""

import time
from functools import reduce
from typing import Protocol

from ruchat.core.context import Context, advance
from ruchat.core.events import Event
from ruchat.core.result import result_of
from ruchat.store.journal import Journal


class Observer(Protocol):
    """Follows a run as it happens."""

    def on_event(self, event: Event, context: Context) -> None:
        """The context is the one that follows the event."""

    def on_text(self, role: str, text: str) -> None: ...

    def on_notice(self, notice: str) -> None: ...


class Recorder:
    def __init__(self, journal: Journal, context: Context, observer: Observer | None = None) -> None:
        self.context = context
        self.observer = observer
        self._journal = journal
        self._origin = time.monotonic() - context.usage.seconds

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._origin

    def record(self, *events: Event) -> None:
        stamped = [event.model_copy(update={"elapsed": self.elapsed}) for event in events]
        before, after = self.context, reduce(advance, stamped, self.context)
        self._journal.append(after.spec.id, stamped, result_of(after))
        self.context = after
        if self.observer:
            for event in stamped:
                before = advance(before, event)
                self.observer.on_event(event, before)
