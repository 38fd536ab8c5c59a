"""The chat models of one server, with time limits, retries, recovery and token counts."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import TypeVar

from ruchat.core.chat import ChatRequest, Listener, ModelFacts, Reply
from ruchat.core.errors import (
    BackendError,
    OutOfMemoryError,
    PromptTooLargeError,
    ServerDownError,
    UsageError,
)
from ruchat.models.preferences import can_chat
from ruchat.models.recovery import Quirks, Recovery, Window, power_below, unspilled_window
from ruchat.models.reply import Completion, ReplyBuffer
from ruchat.models.request import adapted, prompt_text
from ruchat.models.server import ModelServer, TransientError, overflow_error
from ruchat.models.tokens import Tokenizer, Vocabulary, cache_vocabulary, cached_vocabulary, estimate_tokens

_MOST_AT_ONCE = 8
_LEAST_READ = 0.6  # of a prompt's estimated tokens; no vocabulary needs fewer
_LEAST_KEPT = 1000  # tokens, by a server that cuts; a lower count is made up, or leaves out the cache

Value = TypeVar("Value")


@dataclass(frozen=True)
class Timeouts:
    """All in seconds."""

    first_token: float = 1200  # loading, then reading a long prompt on a CPU
    stall: float = 60  # silence in the middle of a reply
    notice: float = 20  # silence before it is first mentioned


@dataclass(frozen=True)
class RetryPolicy:
    """All in seconds."""

    backoff: tuple[float, ...] = (0.5, 1, 2, 4, 8)
    deadline: float = 25  # no try starts later than this after the first failure
    cooldowns: tuple[float, ...] = (1, 2, 4, 8, 16, 30)  # of a pool's host, after each failure in a row

    async def run(
        self, attempt: Callable[[], Awaitable[Value]], on_retry: Callable[[str], None] = lambda why: None
    ) -> Value:
        """The last `TransientError` is passed on."""
        deadline = None
        for pause in self.backoff:
            try:
                return await attempt()
            except TransientError as error:
                deadline = deadline or monotonic() + self.deadline
                if monotonic() + pause > deadline:
                    raise
                on_retry(f"({error.cause}); trying again in {pause:g} s")
            await asyncio.sleep(pause)
        return await attempt()


@dataclass(frozen=True)
class _Prepared:
    facts: ModelFacts
    tokenizer: Tokenizer
    quirks: Quirks = field(default_factory=Quirks)
    window: Window = field(default_factory=Window)
    windows_seen: set[int] = field(default_factory=set)  # those whose placement was looked at


@dataclass
class ModelClient:
    server: ModelServer
    cache_dir: Path
    timeouts: Timeouts = field(default_factory=Timeouts)
    retries: RetryPolicy = field(default_factory=RetryPolicy)

    def __post_init__(self) -> None:
        self._prepared: dict[str, _Prepared] = {}
        self._preparing = asyncio.Lock()
        self._slots = asyncio.Semaphore(_MOST_AT_ONCE)
        self._last_heard = 0.0  # on any stream

    async def installed(self) -> list[ModelFacts]:
        return await self.server.installed()

    async def facts(self, name: str) -> ModelFacts:
        facts = await self.server.describe(name)
        if not can_chat(facts):
            raise UsageError(
                f"The model {facts.name} cannot chat; it is for {', '.join(facts.capabilities)}.",
                "Choose a coding model; `ruchat model list` shows what is installed.",
            )
        return facts

    async def prepare(self, name: str) -> ModelFacts:
        """Makes `count_tokens` exact. It does not load the model."""
        async with self._preparing:
            if name not in self._prepared:
                facts = await self.facts(name)
                if (vocabulary := cached_vocabulary(facts.digest, self.cache_dir)) == Vocabulary():
                    vocabulary = await self.server.vocabulary(facts)
                    cache_vocabulary(facts.digest, self.cache_dir, vocabulary)
                tokenizer = Tokenizer(vocabulary)
                self._prepared[name] = self._prepared.setdefault(facts.name, _Prepared(facts, tokenizer))
        return self._prepared[name].facts

    def count_tokens(self, model: str, text: str) -> int:
        prepared = self._prepared.get(model)
        return prepared.tokenizer.count(text) if prepared else estimate_tokens(text)

    async def chat(self, request: ChatRequest, listener: Listener) -> Reply:
        async with self._slots:
            model = await self._retried(lambda: self._reach(request.model), listener)
            model.window.is_users |= "num_ctx" in request.users_options
            return await Recovery(request, model.facts, model.quirks, model.window, listener).reply(
                send=lambda varied, facts: self._send(varied, facts, listener),
                measure=lambda varied, facts: model.tokenizer.count(
                    prompt_text(adapted(varied, facts, model.tokenizer.control))
                ),
            )

    async def _reach(self, name: str) -> _Prepared:
        try:
            await self.prepare(name)
        except ServerDownError as error:
            raise TransientError(error.cause.rstrip(".")) from error
        return self._prepared[name]

    async def _send(self, request: ChatRequest, facts: ModelFacts, listener: Listener) -> Completion:
        """In the largest window that the server can give."""
        window = self._prepared[facts.name].window
        sized = request.model_copy(update={"window": window.size(request)})
        try:
            return await self._retried(lambda: self._attempt(sized, facts, listener), listener)
        except PromptTooLargeError as error:
            await self._check_placement(sized, facts, listener)
            if error.window:
                window.hold_to(error.window)
            error.window = window.shortfall(request)
            raise
        except OutOfMemoryError:
            if not window.step_below(sized.window):
                window.limit = None  # the window was not the trouble
                raise
        listener.on_notice(
            f"{self.server.name} has too little memory for {facts.name} "
            f"with a window of {sized.window:,} tokens; trying {window.size(request):,}."
        )
        return await self._send(request, facts, listener)

    async def _retried(self, attempt: Callable[[], Awaitable[Value]], listener: Listener) -> Value:
        server = self.server
        try:
            return await self.retries.run(
                attempt, lambda why: listener.on_notice(f"{server.name} failed {why}.")
            )
        except TransientError as error:
            who = " at ".join(filter(None, [server.name, server.url]))
            raise BackendError(f"{who} keeps failing ({error.cause}).", server.failure_hint) from error

    async def _attempt(self, request: ChatRequest, facts: ModelFacts, listener: Listener) -> Completion:
        tokenizer = self._prepared[facts.name].tokenizer
        request = adapted(request, facts, tokenizer.control)
        counted = tokenizer.count(prompt_text(request)) if self.server.may_cut_prompts else 0
        self._require_uncut(request, facts, counted)
        buffer = ReplyBuffer(request, tokenizer, listener)
        # The server holds a tool call back until it is whole, which looks like a stall.
        stall = self.timeouts.first_token if request.tools else self.timeouts.stall
        watchdog = _Watchdog(facts.name, self.timeouts, stall, listener)

        async def read() -> Completion:
            async with aclosing(self.server.stream(request, facts)) as pieces:
                async for piece in pieces:
                    await self._check_placement(request, facts, listener)
                    self._last_heard = watchdog.heard = monotonic()
                    self._require_uncut(request, facts, counted, piece.prompt_tokens)
                    if ending := buffer.add(piece):
                        return buffer.end(ending)
            if not buffer.is_stuttering:
                raise TransientError("the reply ended unfinished")
            return buffer.end("looping")

        reading = asyncio.create_task(read())
        try:
            while not (await asyncio.wait([reading], timeout=watchdog.interval))[0]:
                watchdog.check(self._last_heard)
            return reading.result()
        finally:
            reading.cancel()
            await asyncio.wait([reading])

    def _require_uncut(self, request: ChatRequest, facts: ModelFacts, counted: int, read: int = 0) -> None:
        """Compares ruchat's count of a prompt with the window, and with what the server says that it read."""
        if counted > (window := self._prepared[facts.name].window.size(request)):
            raise overflow_error(request, facts.window_hint, window)
        if _LEAST_KEPT <= read < counted * _LEAST_READ:
            raise overflow_error(request, facts.window_hint, facts.fixed_window or 2 * power_below(read))

    async def _check_placement(self, request: ChatRequest, facts: ModelFacts, listener: Listener) -> None:
        """Once for each model and window, when an answer shows that it is loaded."""
        model, name = self._prepared[facts.name], facts.name
        if request.window in model.windows_seen:
            return
        model.windows_seen.add(request.window)
        loaded = await self.server.placement(name)
        given = min(loaded.window or request.window, request.window)
        if given < request.window:
            model.window.hold_to(given)
            model.windows_seen.add(given)
            listener.on_notice(
                f"{self.server.name} gives {name} a window of {given:,} tokens, not {request.window:,}."
            )
        if not 0 < loaded.gpu_bytes < loaded.size_bytes:
            return
        remedy = "A smaller model or window would be faster."
        if not model.window.is_users and (smaller := unspilled_window(loaded, given, facts.size_bytes)):
            model.window.hold_to(smaller)
            remedy = f"From the next question on, its window is {smaller:,} tokens."
        share = 100 * loaded.gpu_bytes // loaded.size_bytes
        listener.on_notice(f"Only {share}% of {name} fits on the GPU, which makes it slow. {remedy}")


class _Watchdog:
    """Watches one attempt for a server that has gone quiet."""

    def __init__(self, model: str, timeouts: Timeouts, stall: float, listener: Listener) -> None:
        self.heard: float | None = None
        self.interval = min(timeouts.notice, timeouts.first_token, stall, 4) / 4
        self._model = model
        self._first_token = timeouts.first_token
        self._stall = stall
        self._listener = listener
        self._started = monotonic()
        self._next_notice = timeouts.notice

    def check(self, last_heard_by_anyone: float) -> None:
        now = monotonic()
        if self.heard is not None:
            if now - self.heard > self._stall:
                raise TransientError(f"the reply stalled for {self._stall:g} s")
        # While another request is being answered, this one is only waiting for its turn.
        elif now - max(self._started, last_heard_by_anyone) > self._first_token:
            raise TransientError(f"no reply began within {self._first_token:g} s")
        elif now - self._started >= self._next_notice:
            queued = last_heard_by_anyone > self._started
            doing = "answering another request first" if queued else "loading, or reading the prompt"
            self._listener.on_notice(
                f"Waiting for {self._model} ({now - self._started:.0f} s): it is {doing}."
            )
            self._next_notice *= 2
