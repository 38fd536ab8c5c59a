"""One search: lexical and vector candidates, fused and reranked. The lexical side outlives any failure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import mul
from typing import TYPE_CHECKING

from ruchat.code.words import identifiers, search_terms, words
from ruchat.core.errors import BackendError
from ruchat.core.retrieval import Hit, Hits, Vector, VectorStoreError
from ruchat.retrieval.index import Index
from ruchat.retrieval.indexing import is_among
from ruchat.retrieval.stores import Mirror
from ruchat.retrieval.tables import PassageTable, StoredPassage, Vectors, unit
from ruchat.retrieval.where import EVERYTHING, Filter

if TYPE_CHECKING:
    from ruchat.models.embedding import Embedder

POOL = 50  # candidates from each side
EXACT_UP_TO = 2_000  # so few vectors can be compared one by one, with no store
MAX_TERMS = 64
UNRELATED = 0.25  # below this similarity, a passage has to share a word with the query
LEXICAL_WEIGHT, NAME_WEIGHT, DEFINITION_BONUS, TEST_PENALTY = 0.35, 0.15, 0.3, 0.15

EMBEDDED_IN_PASSING = 100  # more than this is work for `ruchat index`


@dataclass(frozen=True)
class Meaning:
    """The vector side of a search."""

    query: Vector  # of unit length
    vectors: Vectors
    nearest: Callable[[int], Sequence[str]] | None  # so many hashes, from a vector store

    def candidates(self, scope: Filter, count: int) -> list[StoredPassage]:
        passage_table = self.vectors.passage_table
        few = passage_table.hashes(scope, EXACT_UP_TO + 1)
        found: list[StoredPassage] = []
        # A filter may turn down most of what the store finds.
        for asked in (count, 8 * count, 64 * count) if self.nearest else ():
            found = passage_table.select("hash", self.nearest(asked) if self.nearest else (), scope)
            if len(found) >= min(count, len(few)):
                return found
        if len(few) > EXACT_UP_TO:
            return found
        similarity = self.similarities(few)
        return passage_table.select("hash", sorted(similarity, key=similarity.__getitem__)[-count:], scope)

    def similarities(self, hashes: Sequence[str]) -> dict[str, float]:
        return {hash: sum(map(mul, self.query, vector)) for hash, vector in self.vectors.of(hashes).items()}


def best_hits(
    passage_table: PassageTable,
    query: str,
    scope: Filter,
    count: int,
    meaning: Meaning | None,
    *,
    lexical: bool = True,
    embeddings: bool = False,
) -> list[Hit]:
    pool = max(POOL, 2 * count)
    terms = list(dict.fromkeys(search_terms(query, with_filler=False) or search_terms(query)))[:MAX_TERMS]
    matches = passage_table.matching(terms, scope, 4 * pool) if lexical else {}
    found = passage_table.select("id", list(matches)[:pool]) + (
        meaning.candidates(scope, pool) if meaning else []
    )
    similarity = meaning.similarities([each.hash for each in found]) if meaning else {}
    top_match = max(matches.values(), default=1)
    least, most = min(similarity.values(), default=0), max(similarity.values(), default=0)

    def score(each: StoredPassage) -> float:
        by_words = matches.get(each.id, 0) / top_match
        if each.hash not in similarity:
            return by_words
        by_meaning = (similarity[each.hash] - least) / (most - least) if most > least else 1
        return LEXICAL_WEIGHT * by_words + (1 - LEXICAL_WEIGHT) * by_meaning

    shown = meaning.vectors.of(similarity) if meaning and embeddings else {}
    hits = [
        Hit(
            **each.passage.model_dump(),
            collection=each.collection,
            score=round(score(each) + (_fit(query, each) if lexical else 0), 4),
            distance=round(1 - similarity[each.hash], 4) if each.hash in similarity else None,
            embedding=shown.get(each.hash),
        )
        for each in {each.id: each for each in found}.values()
        if each.id in matches or similarity.get(each.hash, 0) >= UNRELATED
    ]
    return _one_of_each(sorted(hits, key=lambda hit: (-hit.score, hit.place)))[:count]


def _fit(query: str, each: StoredPassage) -> float:
    """A definition is wanted more than its users and its tests."""
    name = each.passage.name.rpartition(".")[2]
    own = words(name)
    is_spelt = name == query.strip("`() ") or (name in identifiers(query) and len(own) > 1)
    return (
        NAME_WEIGHT * len(own & words(query)) / max(len(own), 1)
        + DEFINITION_BONUS * is_spelt
        - TEST_PENALTY * (each.passage.is_test and "test" not in query.lower())
    )


def _one_of_each(hits: Sequence[Hit]) -> list[Hit]:
    """A long definition has several passages, and a file may be in several collections."""
    best: dict[tuple[str | int, ...], Hit] = {}
    for hit in hits:
        best.setdefault((hit.commit, hit.file, hit.kind, hit.name or hit.start), hit)
    return list(best.values())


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
        passage_table, query = self.index.passage_table, self.query
        scope = Filter("collection = ?", (self.collection,)).joined("AND", query.where)
        if query.paths:
            passage_table.db.create_function("is_included", 1, lambda file: is_among(file, query.paths))
            scope = scope.joined("AND", Filter("is_included(file)"))
        if not passage_table.hashes(scope, 1):
            return Hits(by_meaning=embedder is not None)
        meaning = None
        try:
            meaning = await self._meaning(embedder) if embedder and query.by_meaning else None
        except BackendError as error:
            self.index.warn(f"Search is lexical only. {error}")
        hits = best_hits(
            passage_table,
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
        vectors = Vectors(index.passage_table, embedder.facts.digest)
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
        is_worth_it = self.mirror.is_served or index.passage_table.size(name) > EXACT_UP_TO
        return Meaning(point, vectors, nearest if is_worth_it else None)
