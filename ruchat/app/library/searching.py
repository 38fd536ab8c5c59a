"""One search of one collection. Whatever fails on the vector side leaves the lexical side standing."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ruchat.app.library.index import Index
from ruchat.app.library.shelving import is_among
from ruchat.app.library.stores import Mirror
from ruchat.core.errors import BackendError
from ruchat.core.retrieval import Hits, VectorStoreError
from ruchat.memory.ranking import EXACT_UP_TO, Meaning, best_hits
from ruchat.memory.vectors import Vectors, unit
from ruchat.memory.where import EVERYTHING, Filter

if TYPE_CHECKING:
    from ruchat.models.embedding import Embedder

EMBEDDED_IN_PASSING = 100  # more than this is work for `ruchat index`


@dataclass(frozen=True)
class Query:
    text: str
    count: int
    where: Filter = EVERYTHING
    paths: tuple[str, ...] = ()  # patterns
    lexical: bool = True
    by_meaning: bool = True
    with_embeddings: bool = False


@dataclass(frozen=True)
class Searcher:
    index: Index
    mirror: Mirror
    collection: str
    query: Query

    async def search(self, embedder: "Embedder | None") -> Hits:
        shelf, query = self.index.shelf, self.query
        scope = Filter("collection = ?", (self.collection,)).joined("AND", query.where)
        if query.paths:
            shelf.db.create_function("is_included", 1, lambda file: is_among(file, query.paths))
            scope = scope.joined("AND", Filter("is_included(file)"))
        if not shelf.hashes(scope, 1):
            return Hits(by_meaning=embedder is not None)
        meaning = None
        try:
            meaning = await self._meaning(embedder) if embedder and query.by_meaning else None
        except BackendError as error:
            self.index.warn(f"Search is lexical only. {error}")
        hits = best_hits(
            shelf,
            query.text,
            scope,
            query.count,
            meaning,
            lexical=query.lexical,
            embeddings=query.with_embeddings,
        )
        return Hits(hits=tuple(hits), by_meaning=meaning is not None)

    async def _meaning(self, embedder: "Embedder") -> Meaning:
        index, name = self.index, self.collection
        vectors = Vectors(index.shelf, embedder.facts.digest)
        if len(missing := vectors.missing(name)) <= EMBEDDED_IN_PASSING:
            await index.embed(name, embedder, missing)
        else:
            index.warn(
                f"{len(missing):,} passages of {name} are found only by their words. Run `ruchat index`."
            )
        (point,) = map(unit, await embedder.embed([self.query.text[: embedder.characters]], is_query=True))
        failures: list[VectorStoreError] = []

        def nearest(count: int) -> list[str]:
            try:
                return [] if failures else self.mirror.nearest(name, vectors, point, count)
            except VectorStoreError as error:
                failures.append(error)
                index.warn(f"Search goes on without the vector store. {error}")
                return []

        # Loading an embedded store takes seconds, and comparing a few vectors takes far less.
        is_worth_it = self.mirror.is_served or index.shelf.size(name) > EXACT_UP_TO
        return Meaning(point, vectors, nearest if is_worth_it else None)
