"""The append-only record of every run, with each run's latest result beside it for quick listing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from pydantic import TypeAdapter

from ruchat.core.errors import UsageError
from ruchat.core.events import Event
from ruchat.core.result import Result
from ruchat.database import Database, now


@dataclass(frozen=True)
class ListedRun:
    started: datetime
    result: Result


@cache
def _event_reader() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


@dataclass(frozen=True)
class Journal:
    database: Database

    def append(self, run: str, events: Sequence[Event], result: Result) -> int:
        """All of the events are recorded, or none. Returns the number of the one before them."""
        with self.database.transaction():
            self.database.rows(
                "INSERT INTO runs (id, started, result) VALUES (?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET result = excluded.result",
                run,
                now(),
                result.model_dump_json(),
            )
            [(last,)] = self.database.rows("SELECT coalesce(max(seq), 0) FROM events WHERE run = ?", run)
            for seq, event in enumerate(events, start=last + 1):
                self.database.rows("INSERT INTO events VALUES (?, ?, ?)", run, seq, event.model_dump_json())
        return int(last)

    def events(self, run: str, after: int = 0) -> Mapping[int, Event | None]:
        """By their numbers, which count from 1. None stands for one that is corrupt or missing."""
        query = "SELECT seq, CAST(body AS BLOB) FROM events WHERE run = ? AND seq > ? ORDER BY seq"
        events: dict[int, Event | None] = {}
        for seq, body in self.database.rows(query, run, after):
            if seq != after + 1:
                events[after + 1] = None
            try:
                events[after := seq] = _event_reader().validate_json(body)
            except ValueError:
                events[after := seq] = None
        return events

    def newest(self, count: int) -> dict[str, ListedRun | None]:
        """By id. None stands for a corrupt row."""
        rows = self.database.rows("SELECT id, started, result FROM runs ORDER BY number DESC LIMIT ?", count)
        return {run: _listed(started, body) for run, started, body in rows}

    def listed(self, run: str) -> ListedRun | None:
        return _listed(*self.database.rows("SELECT started, result FROM runs WHERE id = ?", run)[0])

    def resolve(self, reference: str) -> str:
        """The id meant by an id, a unique prefix or `last`."""
        if reference == "last":
            rows = self.database.rows("SELECT id FROM runs ORDER BY number DESC LIMIT 1")
        else:
            prefix = reference.lower()
            rows = self.database.rows(
                "SELECT id FROM runs WHERE id >= ? AND id < ? LIMIT 6", prefix, f"{prefix}~"
            )
        found = [run for (run,) in rows if reference]
        if not found:
            raise UsageError(
                f"This repository has no run {reference!r}.", "`ruchat runs list` shows its runs."
            )
        if len(found) > 1:
            raise UsageError(f"{reference!r} fits several runs: {', '.join(found)}.", "Give more of the id.")
        return str(found[0])


def _listed(started: str, body: str) -> ListedRun | None:
    try:
        return ListedRun(datetime.fromisoformat(started), Result.model_validate_json(body))
    except (ValueError, TypeError):
        return None
