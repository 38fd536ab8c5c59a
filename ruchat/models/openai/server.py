"""A /v1 host as a model server."""

import asyncio
import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import httpx
from pydantic import RootModel, ValidationError

from ruchat.core.chat import ChatRequest, ModelFacts
from ruchat.core.data import Frozen
from ruchat.core.errors import BackendError, PromptTooLargeError, UsageError
from ruchat.core.retrieval import Vector
from ruchat.models.connection import OverlongLineError, lines_of, reason_of
from ruchat.models.openai.api import Api
from ruchat.models.openai.body import chat_body
from ruchat.models.openai.catalog import Catalog, Entry
from ruchat.models.openai.events import EventReader, RefusalError
from ruchat.models.openai.failures import OVERFLOW, failure
from ruchat.models.request import prompt_text
from ruchat.models.server import (
    MissingModelError,
    ModelServer,
    Piece,
    Placement,
    TransientError,
    cloud_error,
    overflow_error,
    refuse_cloud,
)
from ruchat.models.tokens import Vocabulary, estimate_tokens, vocabulary_of

_CHAT_TIMEOUT = httpx.Timeout(None, connect=5)
_EMBED_TIMEOUT = httpx.Timeout(300, connect=5)
_JSON = {"Content-Type": "application/json"}


class _Embedding(Frozen):
    index: int = 0
    embedding: list[float]


class _Embeddings(Frozen):
    data: list[_Embedding]


class OpenAIServer(ModelServer):
    def __init__(self, host: str, *, allow_public: bool = False) -> None:
        self.api = Api(host, allow_public=allow_public)
        self.url = self.api.url
        self._catalog = Catalog(self.api)
        self._described: dict[str, Entry] = {}
        self._take_on_dialect()

    async def installed(self) -> list[ModelFacts]:
        entries = sorted(await self._entries(), key=lambda entry: entry.name)
        return [entry.facts(self._catalog.dialect) for entry in entries]

    async def describe(self, name: str) -> ModelFacts:
        """Only a listed model is ever asked for: one server would download any other, and one stand in."""
        refuse_cloud(name)
        entries = await self._entries(load=name)
        known = {each.lower(): entry for entry in entries for each in entry.aliases}
        known |= {entry.name.lower(): entry for entry in entries}
        if not (entry := known.get(name.lower())):
            nearest = get_close_matches(name, [each.name for each in entries], n=3, cutoff=0)
            instead = f" Or use {' or '.join(nearest)}." * bool(nearest)
            raise MissingModelError(
                f"{self.name} at {self.url} has no model {name}.", self.install_hint + instead
            )
        facts = entry.facts(self._catalog.dialect)
        if facts.cloud:
            raise cloud_error(name)
        self._described[facts.name] = entry
        return facts

    async def stream(self, request: ChatRequest, model: ModelFacts) -> AsyncGenerator[Piece]:
        dialect = self._catalog.dialect
        body = chat_body(request, model, dialect)
        while True:
            try:
                async with aclosing(self._pieces(body, request, model)) as pieces:
                    async for piece in pieces:
                        yield replace(piece, is_whole=dialect.prefill == "never")
                return
            except RefusalError as refusal:
                status, complaint = refusal.status, self.api.complaint(refusal.body)
            is_overflow = status == httpx.codes.BAD_REQUEST and OVERFLOW.search(complaint)
            # Left without a limit, it takes what the window has room for, which is less.
            if not (is_overflow and dialect.counts_reply_limit and body.pop("max_tokens", None)):
                yield failure(request, dialect, status, complaint)
                return

    async def embed(self, model: str, texts: Sequence[str]) -> list[Vector]:
        body = json.dumps({"model": model, "input": texts})
        try:
            response = await self.api.client.post(
                "embeddings", content=body, headers=_JSON, timeout=_EMBED_TIMEOUT
            )
            found = _Embeddings.model_validate_json(response.content).data
        except httpx.HTTPError as error:
            kind = BackendError if isinstance(error, httpx.ReadTimeout) else TransientError
            raise kind(reason_of(error)) from error
        except ValidationError:
            if OVERFLOW.search(complaint := self.api.complaint(response.text)):
                raise PromptTooLargeError(complaint) from None
            raise (TransientError if response.is_server_error else BackendError)(complaint) from None
        return [each.embedding for each in sorted(found, key=lambda each: each.index)]

    async def vocabulary(self, model: ModelFacts) -> Vocabulary:
        """No endpoint gives it, but llama-server names its file."""
        from ruchat.models.install.gguf import read_header

        path = Path(self._described[model.name].props.model_path)
        try:
            if not (self.api.is_loopback and path.is_absolute() and path.is_file()):
                return Vocabulary()
            header = await asyncio.to_thread(read_header, path)
            return vocabulary_of(header.tokenizer(), header.text("general.architecture") or "")
        except (OSError, UsageError):
            return Vocabulary()

    async def placement(self, model: str) -> Placement:
        """A model that was loaded for the first request has a window only now."""
        if not self._described[model].window and self.may_cut_prompts:
            try:
                await self.describe(model)
            except UsageError:
                return Placement()
        return Placement(window=self._described[model].window)

    async def version(self) -> tuple[str, str]:
        path, key = self._catalog.dialect.version_at or ("", "")
        found = await self.api.extra(path, RootModel[dict[str, Any]]) if path else None
        return str(found.root.get(key, "unknown")) if found else "unknown", ""

    async def aclose(self) -> None:
        await self.api.client.aclose()

    async def _entries(self, load: str = "") -> list[Entry]:
        entries = await self._catalog.entries(load)
        self._take_on_dialect()
        return entries

    def _take_on_dialect(self) -> None:
        dialect = self._catalog.dialect
        self.name, self.may_cut_prompts = dialect.name, dialect.may_cut_prompts
        self.install_hint = self.coder_hint = dialect.install_hint
        self.embedding_hint = dialect.embedding_hint

    async def _pieces(
        self, body: dict[str, Any], request: ChatRequest, model: ModelFacts
    ) -> AsyncGenerator[Piece]:
        reader = EventReader(request, self._described[model.name].window)
        content = json.dumps(body)
        try:
            async with self.api.client.stream(
                "POST", "chat/completions", content=content, headers=_JSON, timeout=_CHAT_TIMEOUT
            ) as response:
                if not response.is_success:
                    await response.aread()
                    raise RefusalError(response.status_code, response.text)
                async for piece in reader.pieces(lines_of(response)):
                    yield piece
        except OverlongLineError:
            yield Piece(ending="oversized")
            return
        except httpx.HTTPError as error:
            raise TransientError(f"the connection failed: {reason_of(error)}") from error
        # An empty stream is all that some say about an overflow.
        is_suspect = self.may_cut_prompts and reader.is_empty
        if is_suspect and estimate_tokens(prompt_text(request)) > request.window // 2:
            raise overflow_error(request, model.window_hint)
        if last := reader.last():
            yield last
