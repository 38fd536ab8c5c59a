"""A chat model served by Ollama."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from ruchat.core.chat import ChatRequest, Listener, ModelFacts, Reply
from ruchat.core.errors import BackendError, UsageError
from ruchat.models.catalog import Catalog, ServerDownError
from ruchat.models.connection import Connection
from ruchat.models.draft import Draft
from ruchat.models.preferences import can_chat
from ruchat.models.request import chat_body, usable_prefill
from ruchat.models.stream import Setback, read_reply
from ruchat.models.tokens import estimate_tokens
from ruchat.models.vocabulary import Tokenizer, load_vocabulary

_MOST_AT_ONCE = 8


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


class OllamaModel:
    def __init__(
        self,
        connection: Connection,
        catalog: Catalog,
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
        self._placement_checked: set[str] = set()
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
                self._prepared[name] = self._prepared[facts.name] = _Prepared(facts, tokenizer)
        return self._prepared[name].facts

    def count_tokens(self, model: str, text: str) -> int:
        prepared = self._prepared.get(model)
        return prepared.tokenizer.count(text) if prepared else estimate_tokens(text)

    async def chat(self, request: ChatRequest, listener: Listener) -> Reply:
        async with self._slots:
            outcome = await self._attempt(request, listener)
            deadline = monotonic() + self._patience.retrying
            for pause in self._patience.backoff:
                if isinstance(outcome, Reply) or monotonic() + pause > deadline:
                    break
                listener.on_notice(f"Ollama failed ({outcome.reason}); trying again in {pause:g} s.")
                await asyncio.sleep(pause)
                outcome = await self._attempt(request, listener)
        if isinstance(outcome, Setback):
            raise BackendError(
                f"Ollama at {self._connection.url} keeps failing ({outcome.reason}).",
                "Check that `ollama serve` is running, and read its log.",
            )
        return outcome

    async def _attempt(self, request: ChatRequest, listener: Listener) -> Reply | Setback:
        try:
            facts = await self.prepare(request.model)
        except ServerDownError as error:
            return Setback(error.cause.rstrip("."))
        tokenizer = self._prepared[request.model].tokenizer
        draft = Draft(
            chat_body(request, facts, tokenizer.control), usable_prefill(request), tokenizer, listener
        )
        # The server holds a tool call back until it is whole, which looks like a stall.
        stall = self._patience.first_token if "tools" in draft.body else self._patience.stall
        silence = _Silence(facts.name, self._patience, stall, listener)

        async def on_line() -> None:
            await self._check_placement(facts.name, listener)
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

    async def _check_placement(self, name: str, listener: Listener) -> None:
        """Once for each model, when its first line shows that it is loaded."""
        if name in self._placement_checked:
            return
        self._placement_checked.add(name)
        share = await self._catalog.gpu_share(name)
        if share and share < 1:
            listener.on_notice(
                f"Only {int(share * 100)}% of {name} fits on the GPU, which makes it slow. "
                "A smaller model or window would be faster."
            )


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
