"""Where a chat's messages come from: a prompt with history and completion, or a pipe."""

import asyncio
import re
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.styles import Style

from ruchat.cli.common import out, plain
from ruchat.config.files import users_text
from ruchat.core.errors import RuchatError
from ruchat.core.text import regex, some_of, well_formed
from ruchat.runs.mentions import NAME, Names
from ruchat.runs.slash import COMMANDS, installed_models
from ruchat.runs.thread import Thread
from ruchat.teams.files import Folders

_STYLE = Style.from_dict({"prompt": "bold ansicyan", "bottom-toolbar": "noreverse ansibrightblack"})
_MENTION = regex(r"(?<![^\s(])@([\w./+-]*)\Z")
_ARGUMENT = regex(r"/(file|model|team) (?:.* )?@?(\S*)")


class Script:
    """One message a line."""

    is_script = True
    window_share = 0.0

    async def read(self) -> str | None:
        before = signal.signal(signal.SIGINT, signal.default_int_handler)  # any other lets the read go on
        try:
            line = sys.stdin.buffer.readline() if sys.stdin else b""
        finally:
            signal.signal(signal.SIGINT, before)
        if not line:
            return None
        text = users_text(line, "Standard input").rstrip("\n")
        out.print(plain(f"> {text}"), style="bold")
        return text


class Keyboard:
    is_script = False

    def __init__(self, thread: Thread) -> None:
        self.window_share = 0.0  # at the last reply
        self._thread = thread
        self._session = PromptSession[str](
            history=_History(thread.repository.state_dir / "chat-history"),
            key_bindings=_keys(),
            style=_STYLE,
            bottom_toolbar=self._toolbar,
            prompt_continuation="  ",
            enable_open_in_editor=True,
            enable_suspend=True,
            reserve_space_for_menu=6,
        )

    async def read(self) -> str | None:
        """None on Ctrl-D. Ctrl-C clears the line, and drops the question of a waiting run."""
        while True:
            completer = ThreadedCompleter(_Completer(self._thread))
            try:
                return await self._session.prompt_async(self._lead(), completer=completer)
            except KeyboardInterrupt:
                await self._thread.drop_question()
            except EOFError:
                return None

    def _lead(self) -> str:
        if not (pending := self._thread.pending):
            return "> "
        if pending.is_question:
            return "Your answer (Enter leaves it to the Worker)> "
        return plain(f"Approve {pending.stage}? (yes, or what should be different)> ")

    def _toolbar(self) -> str:
        state, result = self._thread.state, self._thread.result
        parts = (
            state.settings.get("model") or (result and result.model),
            "team" in state.settings and f"team {state.settings['team']}",
            state.files and f"only {some_of(state.files)}",
            self.window_share and f"window {self.window_share:.0%} full",
            "/help",
        )
        return plain("  |  ".join(str(each) for each in parts if each))


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def _(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return keys


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        with suppress(OSError):  # the message matters more
            Path(str(self.filename)).parent.mkdir(exist_ok=True)
            super().store_string(well_formed(string))


class _Completer(Completer):
    """For one message, since the files may have changed by the next."""

    def __init__(self, thread: Thread) -> None:
        self._thread = thread

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor
        with suppress(RuchatError, OSError):  # sending the message will say it
            if re.fullmatch(r"/\w*", text):
                for name, command in COMMANDS.items():
                    if f"/{name}".startswith(text):
                        yield Completion(f"/{name}", -len(text), display_meta=command.purpose)
            elif found := _ARGUMENT.fullmatch(text):
                for name in _fitting(found[2], self._arguments(found[1])):
                    yield Completion(f'"{name}"' if " " in name else name, -len(found[2]), name)
            elif found := _MENTION.search(text):
                yield from self._mentions(found[1])

    def _mentions(self, typed: str) -> Iterator[Completion]:
        def completion(name: str, place: str) -> Completion:
            return Completion(
                f"@{name}" if re.fullmatch(NAME, name) else f"`{name}`", -len(typed) - 1, name, place
            )

        yield from (completion(path, "") for path in _fitting(typed, self._names.files))
        for path in self._names.files if typed else ():
            yield from (completion(name, path) for name in _fitting(typed, self._names.symbols_in(path)))

    def _arguments(self, command: str) -> list[str]:
        if command == "model":
            return self._models
        if command == "team":
            return Folders(self._thread.repository.root).names()
        here, root = Path(self._thread.order.repo).resolve(), self._thread.repository.root
        paths = (root / path for path in self._names.files)
        return [str(path.relative_to(here)) for path in paths if path.is_relative_to(here)]

    @cached_property
    def _names(self) -> Names:
        return self._thread.names()

    @cached_property
    def _models(self) -> list[str]:
        return asyncio.run(installed_models(self._thread))


def _fitting(typed: str, names: Iterable[str]) -> list[str]:
    """Those that hold the text. The earlier in their last part, the better."""
    typed = typed.lower()
    holding = (name for name in names if typed in name.lower() and name.isprintable())
    return sorted(
        holding, key=lambda name: (not name.lower().rpartition("/")[2].startswith(typed), len(name))
    )
