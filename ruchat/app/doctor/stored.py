"""state.db and the index, read without being created, migrated or mended."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ruchat.app.doctor.notes import Note, warning
from ruchat.app.library.stores import NO_CHROMA, OTHER_STORES, lacks_chroma
from ruchat.config.files import suggest
from ruchat.config.plugins import Extensions
from ruchat.config.settings import Settings
from ruchat.core.errors import RuchatError, UsageError
from ruchat.memory.shelf import FILE
from ruchat.store.database import ACTIVE_TEAM, MIGRATIONS, explained
from ruchat.workspace.git.repository import Repository


def _first(path: Path, query: str, *parameters: str) -> Any:
    # Even a read-only connection makes the files of a write-ahead log, so it is used only where they exist.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with explained(path), closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as database:
        return next((value for (value,) in database.execute(query, parameters)), None)


def active_team(repository: Repository | None) -> str | None:
    with suppress(RuchatError):
        if repository and (path := repository.state_dir / "state.db").exists():
            return _first(path, "SELECT value FROM choices WHERE key = ?", ACTIVE_TEAM) or None
    return None


def state(repository: Repository | None) -> Iterator[Note]:
    if repository is None:
        return
    path = repository.state_dir / "state.db"
    if not path.exists() or not (version := _first(path, "PRAGMA user_version")):
        yield Note(topic="state", detail="no runs yet")
        return
    if version > len(MIGRATIONS):
        raise UsageError(f"{path} was written by a newer ruchat (format {version}).", "Upgrade ruchat.")
    if (verdict := _first(path, "PRAGMA quick_check(1)")) != "ok":
        raise UsageError(f"{path} is damaged: {verdict}.", "Move it away to start a new history of runs.")
    runs = _first(path, "SELECT count(*) FROM runs")
    yield Note(topic="state", detail=f"{path}: format {version}, {runs:,} run{'s' * (runs != 1)}")


def index(repository: Repository | None, settings: Settings, extensions: Extensions) -> Iterator[Note]:
    store, known = settings.vector_store, ("chroma", "lancedb", *extensions.vector_stores)
    if store not in known:
        raise UsageError(f"There is no vector_store {store!r}.", suggest(store, known))
    if store == "lancedb" and find_spec("lancedb") is None:
        raise UsageError(
            "vector_store is lancedb, which is not installed.", "Install ruchat's `lancedb` extra."
        )
    if lacks_chroma(settings):
        yield warning("index", NO_CHROMA, OTHER_STORES)
    if repository is None:
        return
    path = repository.state_dir / "index" / FILE
    if not path.exists():
        yield Note(topic="index", detail="none; a run needs none, and `ruchat index` makes one")
        return
    try:
        passages, vectors = (_first(path, f"SELECT count(*) FROM {name}") for name in ("passages", "vectors"))
    except RuchatError as error:
        yield warning("index", error.cause, "`ruchat index` makes it again.")
        return
    yield Note(topic="index", detail=f"{passages:,} passages, {vectors:,} vectors, for {store}")
