"""The protocol's methods. A session is a thread, and a prompt is a message to it."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError
from acp import schema as s

from ruchat import __version__
from ruchat.core.errors import ForbiddenPathError, RuchatError, UsageError, storage_error
from ruchat.core.result import gist_of
from ruchat.editor.attachments import Block, message_of
from ruchat.editor.reply import Reply
from ruchat.editor.updates import text_block
from ruchat.runs.order import Order
from ruchat.runs.slash import COMMANDS
from ruchat.runs.thread import Thread

_INVALID_PARAMS, _INTERNAL_ERROR = RequestError.invalid_params().code, RequestError.internal_error().code


class EditorAgent:
    _client: Client

    def __init__(self, order: Order) -> None:
        self._order = order
        self._threads: dict[str, Thread] = {}
        self._turns: dict[str, asyncio.Task[None]] = {}
        self._notices: set[asyncio.Task[None]] = set()

    def on_connect(self, conn: Client) -> None:
        self._client = conn

    async def initialize(self, protocol_version: int, **ignored: Any) -> s.InitializeResponse:
        prompts = s.PromptCapabilities(embedded_context=True)
        return s.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=s.AgentCapabilities(load_session=True, prompt_capabilities=prompts),
            agent_info=s.Implementation(name="ruchat", title="ruchat", version=__version__),
            auth_methods=[],
        )

    async def new_session(self, cwd: str, **ignored: Any) -> s.NewSessionResponse:
        with _as_protocol_errors():
            thread = Thread(self._order_in(cwd))
            thread.change()
        self._open(thread)
        return s.NewSessionResponse(session_id=thread.id)

    async def load_session(self, cwd: str, session_id: str, **ignored: Any) -> s.LoadSessionResponse:
        self._require_idle(session_id)
        with _as_protocol_errors():
            thread = self._threads.get(session_id) or Thread.stored(self._order_in(cwd), session_id)
            transcript = await asyncio.to_thread(thread.transcript)
        for result in transcript:
            await self._client.session_update(session_id, s.UserMessageChunk(content=text_block(result.goal)))
            await Reply(self._client, thread).say(gist_of(result))
        self._open(thread)
        return s.LoadSessionResponse()

    async def prompt(self, session_id: str, prompt: Sequence[Block], **ignored: Any) -> s.PromptResponse:
        if (thread := self._threads.get(session_id)) is None:
            raise RequestError.session_not_found(session_id)
        self._require_idle(session_id)
        with _as_protocol_errors():
            message = message_of(prompt, thread.repository)
            turn = self._turns[session_id] = asyncio.create_task(Reply(self._client, thread).to(message))
            try:
                await asyncio.wait([turn])
            finally:
                turn.cancel()  # where the request itself is withdrawn
            if turn.cancelled() or (turn.exception() is None and turn.cancelling()):
                return s.PromptResponse(stop_reason="cancelled")
            turn.result()
        return s.PromptResponse(stop_reason="end_turn")

    async def cancel(self, session_id: str, **ignored: Any) -> None:
        if turn := self._turns.get(session_id):
            turn.cancel()

    async def close(self) -> None:
        await asyncio.gather(*self._turns.values(), return_exceptions=True)
        for thread in self._threads.values():
            await thread.rest()

    def _order_in(self, cwd: str) -> Order:
        if not Path(cwd).is_absolute():
            raise UsageError(f"cwd must be an absolute path, not {cwd!r}.")
        return replace(self._order, repo=Path(cwd))

    def _require_idle(self, session_id: str) -> None:
        if (turn := self._turns.get(session_id)) and not turn.done():
            raise RequestError(_INVALID_PARAMS, "This session is still at work. Wait for it, or cancel it.")

    def _open(self, thread: Thread) -> None:
        self._threads[thread.id] = thread
        self._notices.add(notice := asyncio.create_task(self._offer_commands(thread.id)))
        notice.add_done_callback(self._notices.discard)

    async def _offer_commands(self, session_id: str) -> None:
        await asyncio.sleep(0.05)  # an editor drops the updates of a session whose id it has not had yet
        commands = [
            s.AvailableCommand(
                name=name,
                description=each.purpose,
                input=s.AvailableCommandInput(s.UnstructuredCommandInput(hint=each.takes))
                if each.takes
                else None,
            )
            for name, each in COMMANDS.items()
        ]
        with suppress(ConnectionError):
            await self._client.session_update(
                session_id, s.AvailableCommandsUpdate(available_commands=commands)
            )


@contextmanager
def _as_protocol_errors() -> Iterator[None]:
    try:
        yield
    except ConnectionError:
        raise RequestError.request_cancelled() from None
    except OSError as error:
        raise RequestError(_INTERNAL_ERROR, str(storage_error(error))) from error
    except (UsageError, ForbiddenPathError) as error:
        raise RequestError(_INVALID_PARAMS, str(error)) from error
    except RuchatError as error:
        raise RequestError(_INTERNAL_ERROR, str(error)) from error
