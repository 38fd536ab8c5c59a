"""Opening state.db and bringing its schema up to date."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ruchat.core.errors import StorageError, UsageError
from ruchat.core.text import well_formed

ACTIVE_TEAM = "team"  # a key of `choices`

# `user_version` counts how many of these have run. Append only.
MIGRATIONS = (
    """
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        started TEXT NOT NULL,
        result TEXT NOT NULL
    );
    CREATE TABLE events (
        run TEXT NOT NULL REFERENCES runs (id),
        seq INTEGER NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (run, seq)
    );
    CREATE TABLE memories (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        text TEXT NOT NULL,
        added TEXT NOT NULL,
        run TEXT
    );
    CREATE TABLE messages (
        id INTEGER PRIMARY KEY,
        run TEXT NOT NULL REFERENCES runs (id),
        kind TEXT NOT NULL,
        text TEXT NOT NULL,
        state TEXT NOT NULL,
        sent TEXT NOT NULL,
        claimed_by TEXT,
        detail TEXT
    );
    CREATE INDEX messages_of_run ON messages (run, state);
    CREATE TABLE choices (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    """,
    """
    CREATE TABLE members (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL,
        folded TEXT NOT NULL,
        role TEXT NOT NULL DEFAULT 'member',
        supervises INTEGER NOT NULL DEFAULT 0,
        registered INTEGER NOT NULL DEFAULT 0,
        account TEXT,
        seen REAL NOT NULL,
        gone TEXT
    );
    CREATE UNIQUE INDEX present_members ON members (folded) WHERE gone IS NULL;
    CREATE UNIQUE INDEX one_supervisor ON members (supervises) WHERE supervises;
    CREATE TABLE tasks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        slug TEXT NOT NULL UNIQUE,
        goal TEXT NOT NULL,
        terms TEXT NOT NULL,
        status TEXT NOT NULL DEFAULT 'open',
        owner INTEGER REFERENCES members (id),
        claim INTEGER NOT NULL DEFAULT 0,
        worker TEXT,
        losses INTEGER NOT NULL DEFAULT 0,
        run TEXT,
        resumes INTEGER NOT NULL DEFAULT 0,
        branch TEXT,
        "commit" TEXT,
        reason TEXT,
        updated TEXT NOT NULL
    );
    CREATE INDEX tasks_by_status ON tasks (status, id);
    CREATE INDEX tasks_by_branch ON tasks (branch);
    CREATE TABLE dependencies (task INTEGER NOT NULL, after INTEGER NOT NULL, PRIMARY KEY (task, after));
    CREATE TABLE imported (key TEXT PRIMARY KEY);
    CREATE TABLE posts (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        channel TEXT NOT NULL,
        sender INTEGER REFERENCES members (id),
        worker TEXT,
        text TEXT NOT NULL,
        sent TEXT NOT NULL
    );
    CREATE INDEX posts_by_channel ON posts (channel, id);
    CREATE TABLE cursors (member INTEGER, channel TEXT, post INTEGER NOT NULL, PRIMARY KEY (member, channel));
    CREATE TABLE workers (
        id TEXT PRIMARY KEY,
        member INTEGER NOT NULL REFERENCES members (id),
        only TEXT,
        stopping INTEGER NOT NULL DEFAULT 0,
        started TEXT NOT NULL
    );
    """,
)


class Database:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        self.path = path

    @classmethod
    @contextmanager
    def open(cls, state_dir: Path) -> Iterator["Database"]:
        path = state_dir / "state.db"
        with explained(path):
            connection = _connect(path) if _is_writable(path) else _connect_to_read(path)
        with closing(connection):
            connection.text_factory = lambda data: data.decode(
                errors="replace"
            )  # one bad row spoils no query
            yield cls(connection, path)

    def rows(self, statement: str, *parameters: object) -> list[Any]:
        texts = (well_formed(each) if isinstance(each, str) else each for each in parameters)
        with explained(self.path):
            return self._connection.execute(statement, tuple(texts)).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of its writes, or none. No other writer comes between its reads and its writes."""
        if self._connection.in_transaction:
            yield
            return
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self.rows("COMMIT")
        finally:
            self._connection.rollback()

    def choice(self, key: str) -> str | None:
        """Something that the user chose with a command, for this repository."""
        return next((value for (value,) in self.rows("SELECT value FROM choices WHERE key = ?", key)), None)

    def choose(self, key: str, value: str) -> None:
        self.rows("INSERT OR REPLACE INTO choices VALUES (?, ?)", key, value)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        raise StorageError(
            f"Cannot use {path}: {error}.", "Check the free disk space and the permissions."
        ) from error
    except sqlite3.DatabaseError as error:
        raise UsageError(
            f"{path} is damaged: {error}.", "Move it away to start a new history of runs."
        ) from error


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _is_writable(path: Path) -> bool:
    nearest = [each for each in (path, *path.parents) if each.exists()][: 1 + path.exists()]
    return all(os.access(each, os.W_OK) for each in nearest)


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, timeout=30, isolation_level=None)
    with ExitStack() as on_failure:
        on_failure.callback(connection.close)
        if _version(connection) != len(MIGRATIONS):
            # Switching to WAL ignores the busy timeout, so simultaneous first runs take turns here.
            with path.with_suffix(".lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                _migrate(connection, path)
        connection.execute("PRAGMA synchronous = NORMAL")
        on_failure.pop_all()
    return connection


def _connect_to_read(path: Path) -> sqlite3.Connection:
    """Without a log SQLite would have to make one, unless it is told that the file cannot change."""
    how = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    connection = sqlite3.connect(f"{path.as_uri()}?{how}" if path.exists() else ":memory:", uri=True)
    if _version(connection) != len(MIGRATIONS):
        with closing(connection) as stored:
            stored.backup(connection := sqlite3.connect(":memory:"))
        _migrate(connection, path)
    connection.execute("PRAGMA query_only = ON")
    return connection


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    version = _version(database)
    if version > len(MIGRATIONS):
        raise UsageError(f"{path} was written by a newer ruchat (format {version}).", "Upgrade ruchat.")
    database.execute("PRAGMA journal_mode = WAL")
    for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
        database.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {number}; COMMIT;")
