"""What is known about each blob, on disk. Rows never change, so processes can share the file."""

import json
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

_FILE = "symbols-1.db"  # a change to what is extracted needs a new name
_BATCH = 200
_SCHEMA = """
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS blobs (id INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS symbols (id INTEGER PRIMARY KEY, rows TEXT NOT NULL);
CREATE VIRTUAL TABLE IF NOT EXISTS terms
    USING fts5(defines, uses, words, content='', tokenize="unicode61 tokenchars '_'");
"""
_UNAVAILABLE = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_FULL")

Column = Literal["defines", "uses", "words"]
T = TypeVar("T")


@dataclass(frozen=True)
class Entry:
    rows: list[list[Any]]
    defines: Iterable[str] = ()
    uses: Iterable[str] = ()
    words: Iterable[str] = ()


class SymbolCache:
    """Fills itself on demand. A damaged file is replaced; one that cannot be written gives way to memory."""

    def __init__(self, folder: Path, blobs: Mapping[int, object], describe: Callable[[int], Entry]) -> None:
        self._path = folder / _FILE
        self._blobs = blobs
        self._describe = describe
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._complete = False

    def rows(self, blob: int) -> list[list[Any]]:
        def read(db: sqlite3.Connection) -> list[list[Any]]:
            query = "SELECT rows FROM symbols WHERE id = ?"
            if (found := db.execute(query, (blob,)).fetchone()) is None:
                return self._add(db, [blob])[blob].rows
            return list(json.loads(found[0]))

        return self._healing(read)

    def search(self, column: Column, terms: Iterable[str], *, ranked: bool = False) -> list[int]:
        """The blobs that hold any of the terms; if ranked, those with rare terms come first."""
        quoted = " OR ".join('"' + term.replace('"', '""') + '"' for term in sorted(terms))
        query = "SELECT rowid FROM terms WHERE terms MATCH ?" + (" ORDER BY rank, rowid" if ranked else "")

        def read(db: sqlite3.Connection) -> list[int]:
            self._fill(db)
            return [blob for (blob,) in db.execute(query, (f"{column}: ({quoted})",)) if blob in self._blobs]

        return self._healing(read) if quoted else []

    def _fill(self, db: sqlite3.Connection) -> None:
        if not self._complete:
            missing = sorted(self._blobs.keys() - {blob for (blob,) in db.execute("SELECT id FROM blobs")})
            for at in range(0, len(missing), _BATCH):
                self._add(db, missing[at : at + _BATCH])
            self._complete = True

    def _add(self, db: sqlite3.Connection, blobs: list[int]) -> dict[int, Entry]:
        entries = {blob: self._describe(blob) for blob in blobs}  # parse first, to hold the lock briefly
        with db:
            for blob, entry in entries.items():
                if db.execute("INSERT OR IGNORE INTO blobs VALUES (?)", (blob,)).rowcount:
                    db.execute("INSERT INTO symbols VALUES (?, ?)", (blob, json.dumps(entry.rows)))
                    db.execute(
                        "INSERT INTO terms (rowid, defines, uses, words) VALUES (?, ?, ?, ?)",
                        (blob, " ".join(entry.defines), " ".join(entry.uses), " ".join(entry.words)),
                    )
        return entries

    def _healing(self, action: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            for _ in range(2):
                try:
                    return action(self._db or self._open(self._path))
                except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
                    if self._db:
                        self._db.close()
                    self._db = None
                    if getattr(error, "sqlite_errorname", "").startswith(_UNAVAILABLE) or not self._discard():
                        break
            return action(self._open(None))

    def _open(self, path: Path | None) -> sqlite3.Connection:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError:
            path = None
        self._complete = False
        self._db = sqlite3.connect(
            path or ":memory:", timeout=30, check_same_thread=False, isolation_level="IMMEDIATE"
        )
        weakref.finalize(self, self._db.close)
        self._db.executescript(_SCHEMA)
        return self._db

    def _discard(self) -> bool:
        try:
            for suffix in ("", "-journal"):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        except OSError:
            return False
        return True
