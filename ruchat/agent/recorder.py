"""Keeps a run's Context in step with its journal."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, Literal, Protocol

from ruchat.core.chat import ChatRequest
from ruchat.core.context import Context
from ruchat.core.errors import StorageError, warn
from ruchat.core.events import Event, Noted, as_json
from ruchat.core.extension import PluginError
from ruchat.core.fold import advance
from ruchat.core.result import Result, result_of

Choice = Literal["continue", "skip", "quit", "pause"]


class EventSink(Protocol):
    def append(self, run: str, events: Sequence[Event], result: Result) -> int:
        """All of the events are recorded, or none. Returns the number of the one before them."""


class Observer:
    """Follows a run as it happens. This one does nothing."""

    def on_start(self, context: Context) -> None:
        """Before anything is recorded. An error refuses the run."""

    def on_event(self, seq: int, event: Event, context: Context) -> None:
        """The context is the one that follows the event."""

    def on_text(self, role: str, text: str, *, is_thinking: bool, window_share: float) -> None:
        """Each new piece of any reply."""

    def on_answer(self, text: str) -> None:
        """All of a reply so far, where it is meant for the user."""

    def on_notice(self, notice: str) -> None: ...

    def before_role(self, role: str, context: Context, request: ChatRequest | None) -> Choice:
        """There is no request for a role that asks no model."""
        return "continue"


class Recorder:
    def __init__(self, journal: EventSink, context: Context, observer: Observer | None = None) -> None:
        self.context = context
        self.observer = observer or Observer()
        self.journal = journal
        self.in_flight: set[str] = set()  # the keys of model calls that are not yet answered
        self.hooks: list[tuple[str, Callable[[dict[str, Any]], object]]] = []  # with their plugins
        self._origin = time.monotonic() - context.usage.seconds

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._origin

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        elapsed = self.elapsed
        try:
            yield
        finally:
            self._origin = time.monotonic() - elapsed

    def record(self, *events: Event) -> None:
        stamped = [event.model_copy(update={"elapsed": self.elapsed}) for event in events]
        contexts = list(accumulate(stamped, advance, initial=self.context))
        before = self.journal.append(self.context.spec.id, stamped, result_of(contexts[-1]))
        self.context = contexts[-1]
        for number, event in enumerate(stamped, start=1):
            self.observer.on_event(before + number, event, contexts[number])
        for seq, event in enumerate(stamped if self.hooks else (), start=before + 1):
            self._call_hooks(seq, event)

    def record_if_possible(self, event: Event) -> None:
        """For what has happened already, which a full disk does not undo."""
        try:
            self.record(event)
        except StorageError as error:
            warn(text := f"The run's record could not be updated. {error}")
            self.context = advance(self.context, event)
            if text not in self.context.warnings:
                self.context = advance(self.context, Noted(key=text, level="warning", text=text))

    def _call_hooks(self, seq: int, event: Event) -> None:
        """One that fails is dropped, and the run goes on."""
        for plugin, hook in list(self.hooks):
            try:
                hook(as_json(self.context.spec.id, seq, event))
            except (Exception, SystemExit) as error:  # noqa: BLE001
                self.hooks.remove((plugin, hook))
                text = PluginError(plugin, "failed in a hook, which is not called again", error).cause
                self.record(Noted(key=text, level="warning", text=text))
