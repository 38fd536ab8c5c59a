"""An embedding model, on any server."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isfinite

from ruchat.core.chat import ModelFacts
from ruchat.core.errors import BackendError, PromptTooLargeError, UsageError
from ruchat.core.retrieval import Vector
from ruchat.models.client import RetryPolicy
from ruchat.models.preferences import best_embedder, embedding_prefixes
from ruchat.models.server import ModelServer

_CHARACTERS_PER_TOKEN = 2.5  # of code, in a vocabulary made for prose
_LONGEST_PASSAGE = 1_500  # a longer one blurs its vector, and costs a prompt too much
_SHORTEST_SPLIT = 16
_RETRIES = RetryPolicy(backoff=(0.5, 2), deadline=inf)


@dataclass(frozen=True)
class Embedder:
    server: ModelServer
    facts: ModelFacts

    @property
    def characters(self) -> int:
        """How long a passage may be."""
        return min(int((self.facts.trained_window or 512) * _CHARACTERS_PER_TOKEN), _LONGEST_PASSAGE)

    async def embed(self, texts: Sequence[str], *, is_query: bool = False) -> list[Vector]:
        """A text that overflows the window is halved, and gets the sum of its halves."""
        prefix = embedding_prefixes(self.facts.name)[is_query]
        marked = [prefix + (text or " ") for text in texts]
        try:
            vectors = await _RETRIES.run(lambda: self.server.embed(self.facts.name, marked))
        except PromptTooLargeError as error:
            if len(texts) == 1 and (half := len(texts[0]) // 2) < _SHORTEST_SPLIT:
                raise self._error(error.cause) from error
            parts = texts if len(texts) > 1 else (texts[0][:half], texts[0][half:])
            vectors = [vector for part in parts for vector in await self.embed([part], is_query=is_query)]
            return vectors if len(texts) > 1 else [list(map(sum, zip(*vectors, strict=True)))]
        except BackendError as error:
            raise self._error(error.cause) from error
        if len(vectors) != len(texts) or not all(vector and isfinite(sum(vector)) for vector in vectors):
            raise self._error("its vectors are missing or broken")
        return vectors

    def _error(self, reason: str) -> BackendError:
        cause = f"{self.server.name} could not embed with {self.facts.name} ({reason})."
        return BackendError(cause, f"{self.server.failure_hint} Then run the command again.")


async def find_embedder(server: ModelServer, name: str | None, *, last: str = "") -> Embedder:
    """Without a name: the one used `last`, as another would embed everything again; else the best."""
    if name:
        facts = await server.describe(name)
        if "embedding" not in facts.capabilities:
            raise UsageError(f"{facts.name} is not an embedding model.", server.embedding_hint)
    elif not (found := best_embedder(await server.installed(), last)):
        raise UsageError(f"{server.name} has no embedding model.", server.embedding_hint)
    else:
        facts = await server.describe(found.name)  # a listing may know less, and give another digest
    return Embedder(server, facts)
