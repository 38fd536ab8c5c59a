"""An embedding model served by Ollama."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

import httpx
from pydantic import ValidationError

from ruchat.core.chat import ModelFacts
from ruchat.core.data import Frozen
from ruchat.core.errors import BackendError, UsageError
from ruchat.core.retrieval import Vector
from ruchat.models.ollama.catalog import InstalledModels
from ruchat.models.ollama.connection import Connection
from ruchat.models.ollama.preferences import best_embedder, embedding_prefixes
from ruchat.models.ollama.wire import error_text

GET_ONE = "`ruchat model pull all-minilm` gets a small one."
_CHARACTERS_PER_TOKEN = 2.5  # of code, in a vocabulary made for prose
_LONGEST_PASSAGE = 1_500  # a longer one blurs its vector, and costs a prompt too much
_SHORTEST_SPLIT = 16
_BACKOFF = (0.5, 2, None)
_TIMEOUT = httpx.Timeout(300, connect=5)


class _Answer(Frozen):
    embeddings: list[list[float]]


@dataclass(frozen=True)
class Embedder:
    connection: Connection
    facts: ModelFacts

    @property
    def characters(self) -> int:
        """How long a passage may be."""
        return min(int((self.facts.trained_window or 512) * _CHARACTERS_PER_TOKEN), _LONGEST_PASSAGE)

    async def embed(self, texts: Sequence[str], *, is_query: bool = False) -> list[Vector]:
        """A text that overflows the window is halved, and gets the sum of its halves."""
        prefix = embedding_prefixes(self.facts.name)[is_query]
        response = await self._post([prefix + (text or " ") for text in texts])
        overflows = response.status_code == httpx.codes.BAD_REQUEST
        if overflows and len(texts) > 1:
            return [vector for text in texts for vector in await self.embed([text], is_query=is_query)]
        if overflows and (half := len(texts[0]) // 2) >= _SHORTEST_SPLIT:
            halves = [
                (await self.embed([part], is_query=is_query))[0]
                for part in (texts[0][:half], texts[0][half:])
            ]
            return [list(map(sum, zip(*halves, strict=True)))]
        try:
            vectors = _Answer.model_validate_json(response.content).embeddings
        except ValidationError:
            raise self._error(error_text(response.text)) from None
        if len(vectors) != len(texts) or not all(vector and isfinite(sum(vector)) for vector in vectors):
            raise self._error("its vectors are missing or broken")
        return list(vectors)

    async def _post(self, texts: list[str]) -> httpx.Response:
        body = {"model": self.facts.name, "input": texts, "truncate": False}
        for pause in _BACKOFF:
            try:
                response = await self.connection.client.post("/api/embed", json=body, timeout=_TIMEOUT)
                if not response.is_server_error or pause is None:
                    break
            except httpx.HTTPError as error:
                if pause is None or isinstance(error, httpx.ReadTimeout):
                    raise self._error(str(error) or type(error).__name__) from error
            await asyncio.sleep(pause)
        return response

    def _error(self, reason: str) -> BackendError:
        return BackendError(
            f"Ollama could not embed with {self.facts.name} ({reason}).",
            "Check that `ollama serve` is running, then run the command again.",
        )


async def find_embedder(connection: Connection, name: str | None, *, last: str = "") -> Embedder:
    """Without a name: the one used `last`, as another would embed everything again; else the best."""
    catalog = InstalledModels(connection)
    if name:
        facts = await catalog.facts(name)
        if "embedding" not in facts.capabilities:
            raise UsageError(f"{facts.name} is not an embedding model.", GET_ONE)
    elif not (found := best_embedder(await catalog.installed(), last)):
        raise UsageError("Ollama has no embedding model.", GET_ONE)
    else:
        facts = found
    return Embedder(connection, facts)
