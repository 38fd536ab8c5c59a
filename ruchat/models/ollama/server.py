"""A chat model served by Ollama."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import TypeVar

from ruchat.core.chat import ChatRequest, Listener, ModelFacts, Reply
from ruchat.core.errors import BackendError, OutOfMemoryError, PromptTooLargeError, UsageError
from ruchat.models.ollama.catalog import InstalledModels, ServerDownError
from ruchat.models.ollama.connection import Connection
from ruchat.models.ollama.preferences import can_chat
from ruchat.models.ollama.request import chat_body, prompt_text, usable_prefill
from ruchat.models.ollama.stream import Setback, read_reply
from ruchat.models.ollama.vocabulary import load_vocabulary
from ruchat.models.ollama.windows import Window, unspilled_window
from ruchat.models.recovery import Habits, Recovery
from ruchat.models.reply import Completion, ReplyBuffer
from ruchat.models.tokens import Tokenizer, estimate_tokens

_MOST_AT_ONCE = 8

Value = TypeVar("Value")


@dataclass(frozen=True)
class Patience:
    """All in seconds."""

    first_token: float = 1200  # loading, then reading a long prompt on a CPU
    stall: float = 60  # silence in the middle of a reply
    notice: float = 20  # silence before it is first mentioned
    backoff: tuple[float, ...] = (0.5, 1, 2, 4, 8)
    retrying: float = 25  # no attempt starts later than this after the first failure
    rests: tuple[float, ...] = (1, 2, 4, 8, 16, 30)  # of a pool's host, after each failure in a row


@dataclass(frozen=True)
class _Prepared:
    facts: ModelFacts
    tokenizer: Tokenizer
    habits: Habits = field(default_factory=Habits)
    window: Window = field(default_factory=Window)
    windows_seen: set[int] = field(default_factory=set)  # those whose placement was looked at


class OllamaModel:
    def __init__(
        self,
        connection: Connection,
        catalog: InstalledModels,
        cache_dir: Path,
        patience: Patience = Patience(),
    ) -> None:
        self._connection = connection
        self._catalog = catalog
        self._cache_dir = cache_dir
        self._patience = patience
        self._prepared: dict[str, _Prepared] = {}
        self._preparing = asyncio.Lock()
        self._slots = asyncio.Semaphore(_MOST_AT_ONCE)
        self._last_heard = 0.0  # on any stream

    async def installed(self) -> list[ModelFacts]:
        return await self._catalog.installed()

    async def facts(self, name: str) -> ModelFacts:
        facts = await self._catalog.facts(name)
        if not can_chat(facts):
            raise UsageError(
                f"The model {facts.name} cannot chat; it is for {', '.join(facts.capabilities)}.",
                "Choose a coding model; `ruchat model list` shows what is installed.",
            )
        return facts

    async def prepare(self, name: str) -> ModelFacts:
        async with self._preparing:
            if name not in self._prepared:
                facts = await self.facts(name)
                tokenizer = Tokenizer(await load_vocabulary(self._catalog, facts, self._cache_dir))
                self._prepared[name] = self._prepared.setdefault(facts.name, _Prepared(facts, tokenizer))
        return self._prepared[name].facts

    def count_tokens(self, model: str, text: str) -> int:
        prepared = self._prepared.get(model)
        return prepared.tokenizer.count(text) if prepared else estimate_tokens(text)

    async def chat(self, request: ChatRequest, listener: Listener) -> Reply:
        async with self._slots:
            model = await self._persist(lambda: self._reach(request.model), listener)
            model.window.is_users |= "num_ctx" in request.users_options
            return await Recovery(request, model.facts, model.habits, model.window, listener).reply(
                send=lambda varied, facts: self._send(varied, facts, listener),
                measure=lambda varied, facts: model.tokenizer.count(
                    prompt_text(chat_body(varied, facts, model.tokenizer.control))
                ),
            )

    async def _reach(self, name: str) -> _Prepared | Setback:
        try:
            await self.prepare(name)
        except ServerDownError as error:
            return Setback(error.cause.rstrip("."))
        return self._prepared[name]

    async def _send(self, request: ChatRequest, facts: ModelFacts, listener: Listener) -> Completion:
        """In the largest window that the server can give."""
        window = self._prepared[facts.name].window
        sized = request.model_copy(update={"window": window.size(request)})
        try:
            return await self._persist(lambda: self._attempt(sized, facts, listener), listener)
        except PromptTooLargeError as error:
            await self._check_placement(sized, facts, listener)
            error.window = window.shortfall(request)
            raise
        except OutOfMemoryError:
            if not window.step_below(sized.window):
                window.limit = None  # the window was not the trouble
                raise
        listener.on_notice(
            f"Ollama has too little memory for {facts.name} with a window of {sized.window:,} tokens; "
            f"trying {window.size(request):,}."
        )
        return await self._send(request, facts, listener)

    async def _persist(self, attempt: Callable[[], Awaitable[Value | Setback]], listener: Listener) -> Value:
        outcome = await attempt()
        deadline = monotonic() + self._patience.retrying
        for pause in self._patience.backoff:
            if not isinstance(outcome, Setback) or monotonic() + pause > deadline:
                break
            listener.on_notice(f"Ollama failed ({outcome.reason}); trying again in {pause:g} s.")
            await asyncio.sleep(pause)
            outcome = await attempt()
        if isinstance(outcome, Setback):
            raise BackendError(
                f"Ollama at {self._connection.url} keeps failing ({outcome.reason}).",
                "Check that `ollama serve` is running, and read its log.",
            )
        return outcome

    async def _attempt(
        self, request: ChatRequest, facts: ModelFacts, listener: Listener
    ) -> Completion | Setback:
        tokenizer = self._prepared[facts.name].tokenizer
        body = chat_body(request, facts, tokenizer.control)
        draft = ReplyBuffer(body, usable_prefill(request), tokenizer, listener, request.thinking_tokens)
        # The server holds a tool call back until it is whole, which looks like a stall.
        stall = self._patience.first_token if "tools" in draft.body else self._patience.stall
        silence = _Silence(facts.name, self._patience, stall, listener)

        async def on_line() -> None:
            await self._check_placement(request, facts, listener)
            self._last_heard = silence.heard = monotonic()

        reading = asyncio.create_task(read_reply(self._connection.client, draft, on_line))
        try:
            while not (await asyncio.wait([reading], timeout=silence.interval))[0]:
                if setback := silence.check(self._last_heard):
                    return setback
            return reading.result()
        finally:
            reading.cancel()
            await asyncio.wait([reading])

    async def _check_placement(self, request: ChatRequest, facts: ModelFacts, listener: Listener) -> None:
        """Once for each model and window, when an answer shows that it is loaded."""
        model, name = self._prepared[facts.name], facts.name
        if request.window in model.windows_seen:
            return
        model.windows_seen.add(request.window)
        if (loaded := await self._catalog.loaded(name)) is None:
            return
        given = min(loaded.context_length or request.window, request.window)
        if given < request.window:
            model.window.hold_to(given)
            model.windows_seen.add(given)
            listener.on_notice(f"Ollama gives {name} a window of {given:,} tokens, not {request.window:,}.")
        if not 0 < loaded.size_vram < loaded.size:
            return
        remedy = "A smaller model or window would be faster."
        if not model.window.is_users and (smaller := unspilled_window(loaded, given, facts.size_bytes)):
            model.window.hold_to(smaller)
            remedy = f"From the next question on, its window is {smaller:,} tokens."
        share = 100 * loaded.size_vram // loaded.size
        listener.on_notice(f"Only {share}% of {name} fits on the GPU, which makes it slow. {remedy}")


class _Silence:
    """Watches one attempt for a server that has gone quiet."""

    def __init__(self, model: str, patience: Patience, stall: float, listener: Listener) -> None:
        self.heard: float | None = None
        self.interval = min(patience.notice, patience.first_token, stall, 4) / 4
        self._model = model
        self._first_token = patience.first_token
        self._stall = stall
        self._listener = listener
        self._started = monotonic()
        self._next_notice = patience.notice

    def check(self, last_heard_by_anyone: float) -> Setback | None:
        now = monotonic()
        if self.heard is not None:
            return (
                Setback(f"the reply stalled for {self._stall:g} s")
                if now - self.heard > self._stall
                else None
            )
        # While another request is being answered, this one is only waiting for its turn.
        if now - max(self._started, last_heard_by_anyone) > self._first_token:
            return Setback(f"no reply began within {self._first_token:g} s")
        if now - self._started >= self._next_notice:
            queued = last_heard_by_anyone > self._started
            doing = "answering another request first" if queued else "loading, or reading the prompt"
            self._listener.on_notice(
                f"Waiting for {self._model} ({now - self._started:.0f} s): it is {doing}."
            )
            self._next_notice *= 2
        return None
