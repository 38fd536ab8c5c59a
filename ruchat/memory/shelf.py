"""The passages, their words and their vectors, in SQLite. All of it can be made again."""

import hashlib
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ruchat.core.batches import batched
from ruchat.core.retrieval import Passage
from ruchat.core.words import search_terms, spelt_out
from ruchat.memory.where import EVERYTHING, FIELDS, Filter

FILE = "passages-1.db"  # a change to what is stored needs a new name
_PARAMETERS_AT_ONCE = 5_000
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


@dataclass(frozen=True)
class Shelved:
    id: int
    collection: str
    hash: str
    passage: Passage


def embedded_text(passage: Passage) -> str:
    """It holds no path or line number, so code that moves keeps its vector."""
    title = spelt_out(passage.name) if passage.start else ""
    return " ".join(f"{title} {passage.text}".split())


class Shelf:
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
                    digest = hashlib.blake2b(embedded_text(passage).encode(), digest_size=10)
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

    def select(self, column: str, values: Iterable[int | str], scope: Filter = EVERYTHING) -> list[Shelved]:
        return [
            Shelved(id, collection, hash, Passage(**dict(zip(FIELDS, rest, strict=True))))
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
