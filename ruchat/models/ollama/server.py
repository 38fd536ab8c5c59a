"""Ollama's API, and what its failures mean."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, Sequence

import httpx
from pydantic import ValidationError

from ruchat.core.chat import ChatRequest, ModelFacts
from ruchat.core.errors import (
    BackendError,
    OutOfMemoryError,
    PromptTooLargeError,
    ServerDownError,
    UsageError,
)
from ruchat.core.retrieval import Vector
from ruchat.core.text import regex
from ruchat.models.answers import error_text
from ruchat.models.connection import Connection, OverlongLineError, lines_of, reason_of
from ruchat.models.ollama.facts import PER_LAYER_KEYS, gpu_memory, is_cloud, read_facts
from ruchat.models.ollama.wire import Chunk, Embedded, ListedModel, Listing, Shown, chat_body
from ruchat.models.preferences import machine_memory
from ruchat.models.recovery import unspilled_window
from ruchat.models.server import (
    ModelServer,
    Piece,
    Placement,
    TransientError,
    cloud_error,
    missing_error,
    refuse_cloud,
)
from ruchat.models.tokens import Vocabulary, vocabulary_of

_OLDEST = (0, 12, 6)  # the first that can be told not to cut a prompt
_LISTING_SECONDS = 10
_ADVICE_SECONDS = 2
_CHAT_TIMEOUT = httpx.Timeout(None, connect=5)
_EMBED_TIMEOUT = httpx.Timeout(300, connect=5)

_OVERFLOW = regex(r"(exceeds?|longer than).{0,40}context|prompt.{0,20}too long", re.IGNORECASE)
_NO_MEMORY = regex(
    r"requires more (system|gpu) memory|out.?of.?(device.?)?memory|(not enough|insufficient) memory"
    r"|(malloc|allocation) failed|(failed|unable) to allocate|memory layout cannot be allocated",
    re.IGNORECASE,
)
# Each family of models has its own parser, and some pass on the bare error of Go's JSON or XML reader.
_MALFORMED_CALL = regex(
    r"tool.?call|function (call|name)|\btool ['\"]|failed to parse (JSON|XML|input)|XML syntax error"
    r"|expected element type|invalid character .* (looking for|after|in) |unexpected end of JSON"
    r"|cannot unmarshal|arg_key|\bATEM\b|Glimmer (call|recipient)",
    re.IGNORECASE,
)
_BAD_OPTION = regex(r"option .* must be", re.IGNORECASE)
_TRY_LATER = (408, 429)
_OTHER_SERVERS = (
    "For another server, set RUCHAT_HOST to an address that ends in /v1: "
    "localhost:8080/v1 for llama-server or mlx_lm.server, localhost:1234/v1 for LM Studio, "
    "localhost:8000/v1 for vLLM."
)


class OllamaServer(ModelServer):
    name = "Ollama"
    failure_hint = "Check that `ollama serve` is running, and read its log."
    install_hint = "Pull it there, with OLLAMA_HOST set to that host."
    embedding_hint = "`ruchat model pull all-minilm` gets a small one."

    def __init__(self, host: str, memory_bytes: int | None = None) -> None:
        self.connection = connection = Connection(host)
        self.url, self._client = connection.url, connection.client
        self._memory = memory_bytes or (machine_memory() if connection.is_loopback else None)
        self._gpu = gpu_memory() if connection.is_loopback and not memory_bytes else 0
        self._showing = asyncio.Semaphore(4)

    async def installed(self) -> list[ModelFacts]:
        listed = sorted(await self._listed(), key=lambda model: model.name)
        return list(await asyncio.gather(*map(self._describe, listed)))

    async def describe(self, name: str) -> ModelFacts:
        refuse_cloud(name)
        listed = await self._listed()
        found = next((model for model in listed if _canonical(model.name) == _canonical(name)), None)
        if found is None:
            raise missing_error(name, [model.name for model in listed if not is_cloud(model)])
        facts = await self._describe(found, closely=True)
        if facts.cloud:
            raise cloud_error(name)
        return _as_loaded(facts, await self.placement(facts.name))

    async def stream(self, request: ChatRequest, model: ModelFacts) -> AsyncGenerator[Piece]:
        content = json.dumps(chat_body(request, model))  # in ASCII, which even a lone surrogate survives
        headers = {"Content-Type": "application/json"}
        try:
            async with self._client.stream(
                "POST", "/api/chat", content=content, headers=headers, timeout=_CHAT_TIMEOUT
            ) as response:
                if response.is_success:
                    async for line in lines_of(response):
                        yield _piece(line, request)
                else:
                    await response.aread()
                    yield _failure(request, response.status_code, error_text(response.text))
        except OverlongLineError:
            yield Piece(ending="oversized")
        except httpx.HTTPError as error:
            raise TransientError(f"the connection failed: {reason_of(error)}") from error

    async def embed(self, model: str, texts: Sequence[str]) -> list[Vector]:
        body = {"model": model, "input": texts, "truncate": False}
        try:
            response = await self._client.post("/api/embed", json=body, timeout=_EMBED_TIMEOUT)
            return list(Embedded.model_validate_json(response.content).embeddings)
        except httpx.HTTPError as error:
            kind = BackendError if isinstance(error, httpx.ReadTimeout) else TransientError
            raise kind(reason_of(error)) from error
        except ValidationError:
            if response.status_code == httpx.codes.BAD_REQUEST:
                raise PromptTooLargeError(error_text(response.text)) from None
            kind = TransientError if response.is_server_error else BackendError
            raise kind(error_text(response.text)) from None

    async def vocabulary(self, model: ModelFacts) -> Vocabulary:
        try:
            return vocabulary_of((await self._show(model.name, verbose=True)).info, model.family)
        except ValidationError:
            return Vocabulary()

    async def placement(self, model: str) -> Placement:
        try:
            response = await self._client.get("/api/ps", timeout=_ADVICE_SECONDS)
            running = Listing.model_validate_json(response.content).models
        except (httpx.HTTPError, ValidationError):
            return Placement()
        found = (Placement(m.context_length, m.size, m.size_vram) for m in running if m.name == model)
        return next(found, Placement())

    async def version(self) -> tuple[str, str]:
        try:
            version = str((await self._client.get("/api/version")).json()["version"])
        except (httpx.HTTPError, ValueError, LookupError, TypeError):
            return "unknown", ""
        numbers = tuple(int(part) for part in version.partition("-")[0].split(".") if part.isdigit())
        return version, "It cuts long prompts in silence." if any(numbers) and numbers < _OLDEST else ""

    async def aclose(self) -> None:
        await self.connection.aclose()

    async def _show(self, name: str, *, verbose: bool = False) -> Shown:
        """Empty where the server will not say. `verbose` adds the vocabulary."""
        refuse_cloud(name)
        try:
            async with self._showing:
                body = {"model": name, "verbose": verbose}
                response = await self._client.post("/api/show", json=body)
            return Shown.model_validate_json(response.content) if response.is_success else Shown()
        except (httpx.HTTPError, ValidationError):
            return Shown()

    async def _describe(self, listed: ListedModel, closely: bool = False) -> ModelFacts:
        shown = Shown() if is_cloud(listed) else await self._show(listed.name)
        # Lists come only with the whole vocabulary, which is too much to fetch for every model.
        if closely and any(key.endswith(PER_LAYER_KEYS) and not value for key, value in shown.info.items()):
            shown = shown.model_copy(
                update={"info": shown.info | (await self._show(listed.name, verbose=True)).info}
            )
        return read_facts(listed, shown, self._memory, self._gpu)

    async def _listed(self) -> tuple[ListedModel, ...]:
        try:
            response = await self._client.get("/api/tags", timeout=_LISTING_SECONDS)
        except httpx.HTTPError as error:
            raise ServerDownError(
                f"Cannot reach Ollama at {self.url} ({reason_of(error)}).",
                f"Start it with `ollama serve`, or set OLLAMA_HOST to where it runs. {_OTHER_SERVERS}",
            ) from error
        if not response.is_success:
            raise ServerDownError(
                f"The server at {self.url} answered {response.status_code} ({error_text(response.text)}).",
                "Check the address and any credentials in OLLAMA_HOST, and the server's log. "
                + _OTHER_SERVERS,
            )
        try:
            return Listing.model_validate_json(response.content).models
        except ValidationError:
            raise ServerDownError(
                f"The server at {self.url} does not answer like Ollama.",
                f"Set OLLAMA_HOST to where Ollama runs. {_OTHER_SERVERS}",
            ) from None


def _as_loaded(facts: ModelFacts, loaded: Placement) -> ModelFacts:
    """A window that the server holds at this moment outweighs the estimate."""
    if not loaded.window:
        return facts
    smaller = unspilled_window(loaded, loaded.window, facts.size_bytes)
    window = smaller or max(facts.affordable_window, loaded.window)
    return facts.model_copy(update={"affordable_window": min(window, facts.trained_window or window)})


def _canonical(name: str) -> str:
    name = name.strip().lower().removeprefix("registry.ollama.ai/").removeprefix("library/")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def _piece(line: bytes, request: ChatRequest) -> Piece:
    try:
        chunk = Chunk.model_validate_json(line)
    except ValidationError:
        raise TransientError("the reply held an unreadable line") from None
    if chunk.error is not None:
        return _failure(request, 500, error_text(str(chunk.error)))
    if chunk.remote_host:
        raise cloud_error(request.model)
    if chunk.done_reason in ("load", "unload"):
        raise TransientError("the model gave no reply")
    return chunk.piece()


def _failure(request: ChatRequest, status: int, complaint: str) -> Piece:
    """Raises unless the fault is the model's."""
    model, window = request.model, request.window
    if status == 500 and _MALFORMED_CALL.search(complaint):  # first, since it may quote anything
        return Piece(ending="malformed", complaint=complaint)
    if _OVERFLOW.search(complaint):
        raise PromptTooLargeError(
            f"The prompt does not fit the {window}-token window of {model}.",
            "Narrow the goal, or use a larger window.",
        )
    if _NO_MEMORY.search(complaint):
        raise OutOfMemoryError(
            f"Ollama cannot load {model} with a window of {window:,} tokens: {complaint}.",
            "Free some memory, or use a smaller model or options.num_ctx.",
        )
    if status == 404:
        raise missing_error(model)
    if _BAD_OPTION.search(complaint) or (status < 500 and status not in _TRY_LATER):
        raise UsageError(
            f"Ollama refused the request for {model} ({status}: {complaint}).",
            "Check the model's options in your settings, and OLLAMA_HOST.",
        )
    raise TransientError(complaint or f"status {status}")
