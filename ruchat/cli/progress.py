"""A run as it happens: a live panel on a terminal, and plain lines elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from ruchat.cli.common import err, plain
from ruchat.cli.narration import narrate, print_rest, transcript
from ruchat.core.context import Context
from ruchat.core.events import (
    ApprovalAsked,
    Event,
    ModelAnswered,
    Noted,
    RunResumed,
    RunStarted,
    StageStarted,
)
from ruchat.core.spec import DEBUG_SEQUENCE
from ruchat.runs.history import JournalEntry
from ruchat.runs.logs import EventLog
from ruchat.runs.updates import LiveText

TAIL_LINES = 8


class Display:
    def __init__(self, log: EventLog | None, *, shows_answer: bool, said: set[str] | None = None) -> None:
        """A chat gives the warnings that it has `said`, which are left out, like the line on the run."""
        self.window_share = 0.0  # at the latest reply
        self.has_asked = False  # a resumed run waits without asking again
        self._said = said
        self.context: Context | None = None
        self.streamed = ""  # what standard output has had of the answer
        self._shows_answer = shows_answer
        self._log = log
        self._narrates = not (log and log.as_json)  # JSON logs keep standard error machine-readable
        self._stage = "Starting" if said is None else "Working"
        self._since = time.monotonic()
        self._held: list[Text] = []
        self._reply = _Stream()
        self._spinner = Spinner("dots" if err.encoding.startswith("utf") else "line")
        self._live = Live(console=err, get_renderable=self._panel, transient=True, refresh_per_second=4)

    def __enter__(self) -> Self:
        if err.is_terminal and self._narrates:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live.is_started:
            self._live.stop()

    @contextmanager
    def aside(self) -> Iterator[None]:
        self.__exit__()
        yield
        self.__enter__()

    def show(self, update: JournalEntry | LiveText) -> None:
        if isinstance(update, JournalEntry):
            self._show_event(update.event, update.context)
        elif update.kind == "reply":
            self._reply.add(update)
            self.window_share = update.window_share
        elif update.kind == "notice":
            self._show_notice(update.text)
        elif self._shows_answer:
            self.__exit__()
            print_rest(update.text, self.streamed)
            self.streamed = update.text

    def _show_event(self, event: Event, context: Context) -> None:
        self.context = context
        self.has_asked |= isinstance(event, ApprovalAsked)
        if self._log:
            self._log.event(event, context)
        if isinstance(event, StageStarted):
            position = context.position
            counted = context.spec.team.stages[event.stage].kind in ("worker", "checks")
            self._stage = (
                f"{event.stage}, round {position.round}, attempt {position.attempt}"
                if counted
                else event.stage
            )
            self._since = time.monotonic()
        if isinstance(event, ModelAnswered):
            self._reply = _Stream()
        if self._narrates and self._is_news(event):
            tell = transcript if context.spec.team_name == DEBUG_SEQUENCE else narrate
            self._held += tell(event, context)
        if not self.streamed:  # a line now would land in the middle of the answer
            self.flush()

    def _is_news(self, event: Event) -> bool:
        if self._said is not None and isinstance(event, Noted) and event.level in ("warning", "hint"):
            is_new = event.text not in self._said
            self._said.add(event.text)
            return is_new
        if isinstance(event, RunStarted | RunResumed):
            return self._said is None
        return not (self.streamed and isinstance(event, ModelAnswered))

    def flush(self) -> None:
        while self._held:
            err.print(self._held.pop(0))

    def _show_notice(self, notice: str) -> None:
        if self._log:
            self._log.notice(notice)
        if self._narrates:
            err.print(plain("\n" * bool(self.streamed) + notice), style="dim")

    def _panel(self) -> RenderableType:
        reply = self._reply
        status = f"{self._stage}  {time.monotonic() - self._since:.0f} s"
        if reply.pieces > 1:
            status += f"  {(reply.pieces - 1) / max(reply.last - reply.first, 0.001):.1f} tokens/s"
        if self.window_share:
            status += f"  window {self.window_share:.0%} full"
        self._spinner.update(text=Text(plain(status), style="bold"))
        tail = plain(reply.text).strip("\n").split("\n")[-TAIL_LINES:] if reply.text else []
        tail = [f"(thinking: {reply.thoughts} tokens)"] * bool(reply.thoughts) + tail
        return Group(
            self._spinner, *(Text(f"  {line}", "dim", no_wrap=True, overflow="crop") for line in tail)
        )


class _Stream:
    """The reply that is being written. Of several at once, the first to speak is shown."""

    def __init__(self) -> None:
        self.role = self.text = ""
        self.pieces = self.thoughts = 0
        self.first = self.last = 0.0

    def add(self, piece: LiveText) -> None:
        if self.role in ("", piece.role):
            self.last = time.monotonic()
            self.role, self.first = piece.role, self.first or self.last
            self.text = self.text if piece.is_thinking else (self.text + piece.text)[-2000:]
            self.pieces += 1
            self.thoughts += piece.is_thinking
