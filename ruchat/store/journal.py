"""The append-only record of every run, with each run's latest result beside it for quick listing."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ruchat.core.errors import UsageError
from ruchat.core.events import Event
from ruchat.core.result import Result
from ruchat.store.database import explained, open_database


@dataclass(frozen=True)
class Listed:
    started: datetime
    result: Result


@cache
def _event_reader() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


class Journal:
    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database = database
        self.path = path

    @classmethod
    @contextmanager
    def open(cls, state_dir: Path) -> Iterator["Journal"]:
        path = state_dir / "state.db"
        with open_database(path) as database:
            yield cls(database, path)

    def append(self, run: str, events: Sequence[Event], result: Result) -> None:
        """All of the events are recorded, or none."""
        with explained(self.path), self._database as database:
            database.execute(
                "INSERT INTO runs (id, started, result) VALUES (?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET result = excluded.result",
                (run, datetime.now(UTC).isoformat(timespec="seconds"), result.model_dump_json()),
            )
            database.executemany(
                "INSERT INTO events (run, seq, body)"
                " VALUES (:run, (SELECT coalesce(max(seq), 0) + 1 FROM events WHERE run = :run), :body)",
                [{"run": run, "body": event.model_dump_json()} for event in events],
            )

    def events(self, run: str) -> list[Event]:
        events = []
        for seq, body in self._rows("SELECT seq, body FROM events WHERE run = ? ORDER BY seq", run):
            try:
                events.append(_event_reader().validate_json(body))
            except ValidationError as error:
                raise UsageError(
                    f"Event {seq} of run {run} in {self.path} is damaged.", "Start a new run."
                ) from error
        return events

    def newest(self, count: int) -> list[Listed]:
        rows = self._rows("SELECT started, result FROM runs ORDER BY number DESC LIMIT ?", count)
        return [
            Listed(datetime.fromisoformat(started), Result.model_validate_json(body))
            for started, body in rows
        ]

    def resolve(self, reference: str) -> str:
        """The id meant by an id, a unique prefix or `last`."""
        if reference == "last":
            rows = self._rows("SELECT id FROM runs ORDER BY number DESC LIMIT 1")
        else:
            rows = self._rows(
                "SELECT id FROM runs WHERE id >= ? AND id < ? LIMIT 6", reference, f"{reference}~"
            )
        found = [run for (run,) in rows if reference]
        if not found:
            raise UsageError(
                f"This repository has no run {reference!r}.", "`ruchat runs list` shows its runs."
            )
        if len(found) > 1:
            raise UsageError(f"{reference!r} fits several runs: {', '.join(found)}.", "Give more of the id.")
        return str(found[0])

    def _rows(self, query: str, *parameters: str | int) -> list[sqlite3.Row]:
        with explained(self.path):
            return self._database.execute(query, parameters).fetchall()
