"""Passages, their words and their vectors, in SQLite, so a vector store is rebuilt with nothing embedded."""

import hashlib
import sqlite3
import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import hypot
from pathlib import Path

from ruchat.code.words import search_terms, spelt_out
from ruchat.core.data import batched
from ruchat.core.retrieval import Passage, Vector, VectorStore
from ruchat.retrieval.where import EVERYTHING, FIELDS, Filter

FILE = "passages-1.db"  # a change to what is stored needs a new name
_PARAMETERS_AT_ONCE = 5_000
_VECTORS_AT_ONCE = 2_000
_COLUMNS = ", ".join(f'"{name}"' for name in FIELDS)
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS sources (collection, source, version, PRIMARY KEY (collection, source));
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, collection, source, hash, {_COLUMNS});
CREATE INDEX IF NOT EXISTS by_source ON passages (collection, source);
CREATE INDEX IF NOT EXISTS by_hash ON passages (collection, hash);
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(title, place, body, tokenize="unicode61 tokenchars '_'");
CREATE TABLE IF NOT EXISTS vectors (embedder, hash, vector, PRIMARY KEY (embedder, hash));
CREATE TABLE IF NOT EXISTS mirrored (space, hash, PRIMARY KEY (space, hash)) WITHOUT ROWID;
PRAGMA user_version = 1;
COMMIT;
"""

_OF_PASSAGES = "SELECT hash FROM passages WHERE collection = :collection"
_OF_EMBEDDER = "SELECT hash FROM vectors WHERE embedder = :embedder"
_OF_SPACE = "SELECT hash FROM mirrored WHERE space = :space"


@dataclass(frozen=True)
class StoredPassage:
    id: int
    collection: str
    hash: str
    passage: Passage


class PassageTable:
    """A source is a file, a commit or a memory. Its version changes whenever its passages would."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(folder / FILE, timeout=30)
        self.db.execute("PRAGMA synchronous = NORMAL")
        if not self.db.execute("PRAGMA user_version").fetchone()[0]:
            self.db.executescript(_SCHEMA)

    def fact(self, key: str) -> str:
        row = self.db.execute("SELECT value FROM facts WHERE key = ?", (key,)).fetchone()
        return str(row[0]) if row else ""

    def note(self, key: str, value: str) -> None:
        with self.db:
            self.db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (key, value))

    def size(self, collection: str) -> int:
        query = "SELECT count(*) FROM passages WHERE collection = ?"
        return int(self.db.execute(query, (collection,)).fetchone()[0])

    def revision(self, subject: str) -> int:
        """Counts the changes to a collection, or to an embedder's vectors."""
        return int(self.fact(f"revision {subject}") or 0)

    def keep_only(self, collection: str, versions: Mapping[str, str]) -> list[str]:
        """Drops every source that is not at its given version, and returns those that are now missing."""
        query = "SELECT source, version FROM sources WHERE collection = ?"
        held = dict(self.db.execute(query, (collection,)))
        self.remove(
            collection, [source for source, version in held.items() if versions.get(source) != version]
        )
        return [source for source, version in versions.items() if held.get(source) != version]

    def remove(self, collection: str, sources: Collection[str]) -> None:
        rows, chosen = [(collection, source) for source in sources], "WHERE collection = ? AND source = ?"
        with self.db as db:
            db.executemany(f"DELETE FROM terms WHERE rowid IN (SELECT id FROM passages {chosen})", rows)
            db.executemany(f"DELETE FROM passages {chosen}", rows)
            db.executemany(f"DELETE FROM sources {chosen}", rows)
            if rows:
                self.revise(collection)

    def add(self, collection: str, sources: Iterable[tuple[str, str, Sequence[Passage]]]) -> None:
        """Each source comes with its version and its passages."""
        insert = f"INSERT INTO passages VALUES (NULL, ?, ?, ?{', ?' * len(FIELDS)})"
        with self.db as db:
            for source, version, passages in sources:
                db.execute("INSERT INTO sources VALUES (?, ?, ?)", (collection, source, version))
                for passage in passages:
                    digest = hashlib.blake2b(_embedded_text(passage).encode(), digest_size=10)
                    values = (getattr(passage, name) for name in FIELDS)
                    id = db.execute(insert, (collection, source, digest.hexdigest(), *values)).lastrowid
                    terms = (
                        " ".join(search_terms(part)) for part in (passage.name, passage.file, passage.text)
                    )
                    db.execute(
                        "INSERT INTO terms (rowid, title, place, body) VALUES (?, ?, ?, ?)", (id, *terms)
                    )
            self.revise(collection)

    def files(self, collection: str) -> list[tuple[str, str]]:
        """Each source with each file that it speaks of."""
        query = "SELECT DISTINCT source, file FROM passages WHERE collection = ? AND file != ''"
        return self.db.execute(query, (collection,)).fetchall()

    def matching(self, terms: Collection[str], scope: Filter, count: int) -> dict[int, float]:
        """The best passages by BM25, with their scores."""
        query = (
            "SELECT id, -bm25(terms, 4, 1, 1) AS score FROM terms CROSS JOIN passages ON id = terms.rowid"
            f" WHERE terms MATCH ? AND {scope.sql} ORDER BY score DESC, id LIMIT ?"
        )
        quoted = " OR ".join(f'"{term}"' for term in terms)
        return dict(self.db.execute(query, (quoted, *scope.values, count))) if terms else {}

    def hashes(self, scope: Filter, limit: int) -> list[str]:
        query = f"SELECT DISTINCT hash FROM passages WHERE {scope.sql} LIMIT ?"
        return [hash for (hash,) in self.db.execute(query, (*scope.values, limit))]

    def select(
        self, column: str, values: Iterable[int | str], scope: Filter = EVERYTHING
    ) -> list[StoredPassage]:
        return [
            StoredPassage(id, collection, hash, Passage(**dict(zip(FIELDS, rest, strict=True))))
            for batch in batched(values, _PARAMETERS_AT_ONCE)
            for id, collection, hash, *rest in self.db.execute(
                f"SELECT id, collection, hash, {_COLUMNS} FROM passages"
                f" WHERE {column} IN ({', '.join('?' * len(batch))}) AND {scope.sql}",
                (*batch, *scope.values),
            )
        ]

    def revise(self, subject: str) -> None:
        row = f"revision {subject}", str(self.revision(subject) + 1)
        self.db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", row)


@dataclass(frozen=True)
class Vectors:
    passage_table: PassageTable
    embedder: str  # its digest

    def missing(self, collection: str) -> list[int]:
        """One passage for each text that has no vector."""
        whole_at, revision = (
            f"embedded {collection} {self.embedder}",
            str(self.passage_table.revision(collection)),
        )
        if self.passage_table.fact(whole_at) == revision:
            return []
        query = (
            "SELECT min(id) FROM passages WHERE collection = ? AND NOT EXISTS"
            " (SELECT 1 FROM vectors WHERE embedder = ? AND vectors.hash = passages.hash) GROUP BY hash"
        )
        ids = sorted(id for (id,) in self.passage_table.db.execute(query, (collection, self.embedder)))
        if not ids:
            self.passage_table.note(whole_at, revision)
        return ids

    def texts(self, ids: Iterable[int]) -> dict[str, str]:
        """What to embed, by hash."""
        return {each.hash: _embedded_text(each.passage) for each in self.passage_table.select("id", ids)}

    def keep(self, hashes: Iterable[str], vectors: Iterable[Vector]) -> None:
        rows = [
            (self.embedder, hash, struct.pack(f"<{len(vector)}e", *unit(vector)))
            for hash, vector in zip(hashes, vectors, strict=True)
        ]
        with self.passage_table.db as db:
            db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            self.passage_table.revise(self.embedder)

    def of(self, hashes: Iterable[str]) -> dict[str, tuple[float, ...]]:
        return {
            hash: struct.unpack(f"<{len(data) // 2}e", data)
            for batch in batched(hashes, _VECTORS_AT_ONCE)
            for hash, data in self.passage_table.db.execute(
                "SELECT hash, vector FROM vectors WHERE embedder = ?"
                f" AND hash IN ({', '.join('?' * len(batch))})",
                (self.embedder, *batch),
            )
        }

    def prune(self) -> None:
        """Unused vectors are kept until they outnumber the used ones, so that changing branches is cheap."""
        with self.passage_table.db as db:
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
            with self.passage_table.db as db:
                db.execute("DELETE FROM mirrored WHERE space = ?", (space,))
        gone = self._hashes(f"{_OF_SPACE} EXCEPT {_OF_PASSAGES}", keys)
        store.delete(space, gone)
        self._record("DELETE FROM mirrored WHERE space = ? AND hash = ?", space, gone)
        new = self._hashes(f"{_OF_PASSAGES} INTERSECT {_OF_EMBEDDER} EXCEPT {_OF_SPACE}", keys)
        for batch in batched(new, _VECTORS_AT_ONCE):
            vectors = self.of(batch)
            store.upsert(space, list(vectors), list(vectors.values()))
            self._record("INSERT INTO mirrored VALUES (?, ?)", space, batch)

    def _hashes(self, query: str, keys: dict[str, str]) -> list[str]:
        return [hash for (hash,) in self.passage_table.db.execute(query, keys)]

    def _record(self, statement: str, space: str, hashes: Sequence[str]) -> None:
        with self.passage_table.db as db:
            db.executemany(statement, [(space, hash) for hash in hashes])


def _embedded_text(passage: Passage) -> str:
    """It holds no path or line number, so code that moves keeps its vector."""
    title = spelt_out(passage.name) if passage.start else ""
    return " ".join(f"{title} {passage.text}".split())


def unit(vector: Vector) -> tuple[float, ...]:
    length = hypot(*vector) or 1.0
    return tuple(value / length for value in vector)
