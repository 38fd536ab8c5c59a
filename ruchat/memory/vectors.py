"""One embedder's vectors. The shelf keeps them, so a vector store is rebuilt with nothing embedded again."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import hypot

from ruchat.core.batches import batched
from ruchat.core.retrieval import Vector, VectorStore
from ruchat.memory.shelf import Shelf, embedded_text

_AT_ONCE = 2_000
_OF_PASSAGES = "SELECT hash FROM passages WHERE collection = :collection"
_OF_EMBEDDER = "SELECT hash FROM vectors WHERE embedder = :embedder"
_OF_SPACE = "SELECT hash FROM mirrored WHERE space = :space"


def unit(vector: Vector) -> tuple[float, ...]:
    length = hypot(*vector) or 1.0
    return tuple(value / length for value in vector)


@dataclass(frozen=True)
class Vectors:
    shelf: Shelf
    embedder: str  # its digest

    def missing(self, collection: str) -> list[int]:
        """One passage for each text that has no vector."""
        whole_at, revision = f"embedded {collection} {self.embedder}", str(self.shelf.revision(collection))
        if self.shelf.fact(whole_at) == revision:
            return []
        query = (
            "SELECT min(id) FROM passages WHERE collection = ? AND NOT EXISTS"
            " (SELECT 1 FROM vectors WHERE embedder = ? AND vectors.hash = passages.hash) GROUP BY hash"
        )
        ids = sorted(id for (id,) in self.shelf.db.execute(query, (collection, self.embedder)))
        if not ids:
            self.shelf.note(whole_at, revision)
        return ids

    def texts(self, ids: Iterable[int]) -> dict[str, str]:
        """What to embed, by hash."""
        return {each.hash: embedded_text(each.passage) for each in self.shelf.select("id", ids)}

    def keep(self, hashes: Iterable[str], vectors: Iterable[Vector]) -> None:
        rows = [
            (self.embedder, hash, struct.pack(f"<{len(vector)}e", *unit(vector)))
            for hash, vector in zip(hashes, vectors, strict=True)
        ]
        with self.shelf.db as db:
            db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            self.shelf.revise(self.embedder)

    def of(self, hashes: Iterable[str]) -> dict[str, tuple[float, ...]]:
        return {
            hash: struct.unpack(f"<{len(data) // 2}e", data)
            for batch in batched(hashes, _AT_ONCE)
            for hash, data in self.shelf.db.execute(
                "SELECT hash, vector FROM vectors WHERE embedder = ?"
                f" AND hash IN ({', '.join('?' * len(batch))})",
                (self.embedder, *batch),
            )
        }

    def prune(self) -> None:
        """Unused vectors are kept until they outnumber the used ones, so that changing branches is cheap."""
        with self.shelf.db as db:
            query = "SELECT count(*) > 2 * (SELECT count(*) FROM passages) FROM vectors WHERE embedder = ?"
            if db.execute(query, (self.embedder,)).fetchone()[0]:
                db.execute("DELETE FROM vectors WHERE hash NOT IN (SELECT hash FROM passages)")

    def mirror(self, collection: str, store: VectorStore, space: str) -> None:
        """Makes the store's collection `space` hold exactly the vectors of our `collection`."""
        keys = {"collection": collection, "embedder": self.embedder, "space": space}
        store.create(space)
        if store.count(space) != len(self._hashes(_OF_SPACE, keys)):
            store.drop(space)
            store.create(space)
            with self.shelf.db as db:
                db.execute("DELETE FROM mirrored WHERE space = ?", (space,))
        gone = self._hashes(f"{_OF_SPACE} EXCEPT {_OF_PASSAGES}", keys)
        store.delete(space, gone)
        self._record("DELETE FROM mirrored WHERE space = ? AND hash = ?", space, gone)
        new = self._hashes(f"{_OF_PASSAGES} INTERSECT {_OF_EMBEDDER} EXCEPT {_OF_SPACE}", keys)
        for batch in batched(new, _AT_ONCE):
            vectors = self.of(batch)
            store.upsert(space, list(vectors), list(vectors.values()))
            self._record("INSERT INTO mirrored VALUES (?, ?)", space, batch)

    def _hashes(self, query: str, keys: dict[str, str]) -> list[str]:
        return [hash for (hash,) in self.shelf.db.execute(query, keys)]

    def _record(self, statement: str, space: str, hashes: Sequence[str]) -> None:
        with self.shelf.db as db:
            db.executemany(statement, [(space, hash) for hash in hashes])
