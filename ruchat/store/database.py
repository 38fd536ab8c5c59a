"""Opening state.db and bringing its schema up to date."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from ruchat.core.errors import UsageError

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
    """,
)


@contextmanager
def open_database(path: Path) -> Iterator[sqlite3.Connection]:
    with explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(path, timeout=30)
    try:
        with explained(path):
            if _version(database) != len(MIGRATIONS):
                _migrate(database, path)
            database.execute("PRAGMA synchronous = NORMAL")
        yield database
    finally:
        database.close()


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        raise UsageError(
            f"Cannot use {path}: {error}.", "Check the free disk space and the permissions."
        ) from error
    except sqlite3.DatabaseError as error:
        raise UsageError(
            f"{path} is damaged: {error}.", "Move it away to start a new history of runs."
        ) from error


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    # Switching to WAL ignores the busy timeout, so simultaneous first runs take turns here.
    with FileLock(path.with_suffix(".lock")):
        version = _version(database)
        if version > len(MIGRATIONS):
            raise UsageError(f"{path} was written by a newer ruchat (format {version}).", "Upgrade ruchat.")
        database.execute("PRAGMA journal_mode = WAL")
        for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
            database.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {number}; COMMIT;")
