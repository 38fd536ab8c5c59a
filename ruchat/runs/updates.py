"""What a Session streams, besides the journal's entries and a run's pending question."""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from ruchat.agent.recorder import Choice, Observer
from ruchat.config.roles import role_name, spelling_of
from ruchat.core.chat import ChatRequest
from ruchat.core.context import Context
from ruchat.core.errors import UsageError
from ruchat.core.events import Event
from ruchat.core.result import Pending
from ruchat.core.team import role_family
from ruchat.core.text import regex
from ruchat.git.repository import Repository
from ruchat.runs.history import JournalEntry

_TOOL_CALL = regex(r"\s*(\{|<tool_call|```(json|tool_call|\s*\{|\s*$))")


@dataclass(frozen=True)
class LiveText:
    """Text that is not journalled: the next piece of a `reply`, all of an `answer` so far, or a `notice`."""

    kind: Literal["reply", "answer", "notice"]
    text: str
    role: str = ""  # whose reply it is
    is_thinking: bool = False  # of a piece of a reply
    window_share: float = 0.0  # about how much of the model's window that reply and its prompt fill


@dataclass(frozen=True)
class Breakpoint:
    """The run stands before a role. With no choice made before the next update is read, it is paused."""

    role: str
    request: ChatRequest | None  # None for a role that asks no model
    context: Context = field(repr=False)  # not public
    _choice: Future[Choice] = field(default_factory=Future, repr=False)

    def choose(self, choice: Choice) -> None:
        """`continue`, `skip`, `pause` or `quit`. The first choice holds."""
        with suppress(InvalidStateError):
            self._choice.set_result(choice)


Update = JournalEntry | LiveText | Breakpoint | Pending


class Relay(Observer):
    """Turns what happens on a run's thread into updates."""

    def __init__(self, send: Callable[[Update], None], repo: Path, breaks: frozenset[str] | None) -> None:
        self.context: Context | None = None
        self._send = send
        self._repo = repo
        self._breaks = None if breaks is None else set(map(spelling_of, breaks))
        self._breakpoint: Breakpoint | None = None
        self._is_released = False

    def on_start(self, context: Context) -> None:
        try:
            for role in self._breaks or ():
                role_name(role, context.root.spec.team.roles_within)
        except ValueError as error:
            raise UsageError(f"--break: {error}") from error

    def on_event(self, seq: int, event: Event, context: Context) -> None:
        self.context = context
        self._send(JournalEntry(seq, event, context))

    def on_text(self, role: str, text: str, *, is_thinking: bool, window_share: float) -> None:
        self._send(LiveText("reply", text, role, is_thinking, window_share))

    def on_answer(self, text: str) -> None:
        """Only the part that the words to come cannot change, with no citation that leads nowhere."""
        whole_words = text[: max(text.rfind(" "), text.rfind("\n"), 0)].strip()
        if not _TOOL_CALL.match(whole_words) and (settled := self._cited(whole_words)):
            self._send(LiveText("answer", settled))

    def on_notice(self, notice: str) -> None:
        self._send(LiveText("notice", notice))

    def before_role(self, role: str, context: Context, request: ChatRequest | None) -> Choice:
        if self._breaks is None or (self._breaks and self._breaks.isdisjoint((role, role_family(role)))):
            return "continue"
        self._breakpoint = Breakpoint(role, request, context)
        self._send(self._breakpoint)
        return "pause" if self._is_released else self._breakpoint._choice.result()

    def release(self) -> None:
        """From any thread: nobody will choose at a breakpoint any more."""
        self._is_released = True
        if self._breakpoint:
            self._breakpoint.choose("pause")

    @cached_property
    def _cited(self) -> Callable[[str], str]:
        from ruchat.agent.tools.citations import Citations
        from ruchat.git.view import TreeReader

        assert self.context
        spec = self.context.spec
        reader = TreeReader(Repository.discover(self._repo), spec.snapshot.tree)
        read = cache(lambda path: next(reader.contents([path]))[1])
        citations = Citations(reader.blobs, read, spec.users_words)
        return lambda text: citations.checked(text)[0]
