"""Fusing the lexical and the vector candidates, and reranking them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import mul

from ruchat.core.retrieval import Hit, Vector
from ruchat.core.words import identifiers, search_terms, words
from ruchat.memory.shelf import Shelf, Shelved
from ruchat.memory.vectors import Vectors
from ruchat.memory.where import Filter

POOL = 50  # candidates from each side
EXACT_UP_TO = 2_000  # so few vectors can be compared one by one, with no store
MAX_TERMS = 64
UNRELATED = 0.25  # below this similarity, a passage has to share a word with the query
LEXICAL_WEIGHT, NAME_WEIGHT, DEFINITION_BONUS, TEST_PENALTY = 0.35, 0.15, 0.3, 0.15


@dataclass(frozen=True)
class Meaning:
    """The vector side of a search."""

    query: Vector  # of unit length
    vectors: Vectors
    nearest: Callable[[int], Sequence[str]] | None  # so many hashes, from a vector store

    def candidates(self, scope: Filter, count: int) -> list[Shelved]:
        shelf = self.vectors.shelf
        few = shelf.hashes(scope, EXACT_UP_TO + 1)
        found: list[Shelved] = []
        # A filter may turn down most of what the store finds.
        for asked in (count, 8 * count, 64 * count) if self.nearest else ():
            found = shelf.select("hash", self.nearest(asked) if self.nearest else (), scope)
            if len(found) >= min(count, len(few)):
                return found
        if len(few) > EXACT_UP_TO:
            return found
        similarity = self.similarities(few)
        return shelf.select("hash", sorted(similarity, key=similarity.__getitem__)[-count:], scope)

    def similarities(self, hashes: Sequence[str]) -> dict[str, float]:
        return {hash: sum(map(mul, self.query, vector)) for hash, vector in self.vectors.of(hashes).items()}


def best_hits(
    shelf: Shelf,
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
    matches = shelf.matching(terms, scope, 4 * pool) if lexical else {}
    found = shelf.select("id", list(matches)[:pool]) + (meaning.candidates(scope, pool) if meaning else [])
    similarity = meaning.similarities([each.hash for each in found]) if meaning else {}
    top_match = max(matches.values(), default=1)
    least, most = min(similarity.values(), default=0), max(similarity.values(), default=0)

    def score(each: Shelved) -> float:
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


def _fit(query: str, each: Shelved) -> float:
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
