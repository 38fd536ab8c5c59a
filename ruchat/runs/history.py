"""Reading a repository's runs. What is corrupt is skipped and reported, never repaired."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ruchat.core.context import Context
from ruchat.core.errors import UsageError
from ruchat.core.events import Event, RunStarted, as_json
from ruchat.core.fold import advance
from ruchat.core.result import Result, artifacts_of, result_of
from ruchat.database import Database
from ruchat.git.repository import Repository
from ruchat.retrieval.memories import Memories
from ruchat.runs.claims import is_claimed
from ruchat.runs.journal import Journal, ListedRun
from ruchat.runs.mailbox import Mailbox

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class JournalEntry:
    """One event of a run."""

    seq: int  # its number, from 1
    event: Event  # not public
    context: Context = field(repr=False)  # not public; the one that follows the event

    @property
    def run(self) -> str:
        return self.context.spec.id

    @property
    def kind(self) -> str:
        return self.event.kind

    def as_json(self) -> dict[str, Any]:
        """As `ruchat runs trace --jsonl` prints it."""
        return as_json(self.run, self.seq, self.event)


@dataclass(frozen=True)
class RunRecord:
    run: str
    entries: tuple[JournalEntry, ...] = ()
    damage: tuple[str, ...] = ()
    read_up_to: int = 0

    @property
    def context(self) -> Context:
        if not self.entries:
            raise UsageError(f"The record of run {self.run} has lost its first event.", "Start a new run.")
        return self.entries[-1].context

    @property
    def events(self) -> list[Event]:
        return [entry.event for entry in self.entries]

    def extended(self, events: Mapping[int, Event | None], where: Path) -> "RunRecord":
        entries, damage = list(self.entries), list(self.damage)
        for seq, event in events.items():
            context = _following(entries[-1].context if entries else None, event)
            if event and context:
                entries.append(JournalEntry(seq, event, context))
            elif entries or not damage:  # without the first event, no other can be read
                damage.append(f"event {seq} of run {self.run} in {where}")
        return RunRecord(self.run, tuple(entries), tuple(damage), max(events, default=self.read_up_to))


def _following(context: Context | None, event: Event | None) -> Context | None:
    if context is None:
        return Context.start(event.spec) if isinstance(event, RunStarted) else None
    try:
        return advance(context, event) if event else None
    except (LookupError, ValueError):  # it builds on an event that was skipped
        return None


@dataclass(frozen=True)
class History:
    repository: Repository
    database: Database

    @classmethod
    @contextmanager
    def open(cls, repo: Path) -> Iterator["History"]:
        repository = Repository.discover(repo)
        with Database.open(repository.state_dir) as database:
            yield cls(repository, database)

    @property
    def journal(self) -> Journal:
        return Journal(self.database)

    @property
    def memories(self) -> Memories:
        return Memories(self.database)

    def started(self, run: str) -> datetime:
        return listed.started if (listed := self.journal.listed(run)) else datetime.now(UTC)

    def is_live(self, run: str) -> bool:
        return is_claimed(self.repository.state_dir, run)

    def newest(self, count: int) -> tuple[list[ListedRun], list[str]]:
        """The runs, and where the corrupt ones are."""
        rows = self.journal.newest(count)
        return (
            [replace(entry, result=self._as_it_stands(entry.result)) for entry in rows.values() if entry],
            [f"the row of run {run} in {self.database.path}" for run, entry in rows.items() if not entry],
        )

    def record(self, reference: str) -> RunRecord:
        return self.caught_up(RunRecord(self.journal.resolve(reference)))

    def caught_up(self, record: RunRecord) -> RunRecord:
        return record.extended(self.journal.events(record.run, record.read_up_to), self.database.path)

    def follow(self, record: RunRecord, on_entry: Callable[[JournalEntry], None]) -> RunRecord:
        """Until no process drives the run."""
        while True:
            was_live, told = self.is_live(record.run), len(record.entries)
            record = self.caught_up(record)
            for entry in record.entries[told:]:
                on_entry(entry)
            if not was_live:
                return record
            time.sleep(POLL_SECONDS)

    def recorded(self, reference: str) -> Context:
        """Only of a record that is whole, since something is to be built on it."""
        record = self.record(reference)
        if record.damage:
            raise UsageError(
                f"Run {record.run} is damaged: {record.damage[0]} is corrupt.",
                f"`ruchat runs show {record.run}` shows the rest. To go on, start a new run.",
            )
        return record.context

    def result(self, record: RunRecord) -> Result:
        # The row of results knows how a run ended even where that event is lost.
        listed = self.journal.listed(record.run) if record.damage or not record.entries else None
        result = self._as_it_stands(listed.result if listed else result_of(record.context))
        posted, is_live = Mailbox(self.database, record.run).all(), self.is_live(record.run)
        messages = tuple(
            message.model_copy(update={"stale": message.state == "claimed" and not is_live})
            for message in posted.values()
            if message
        )
        unreadable = (
            f"message {id} in {self.database.path}" for id, message in posted.items() if not message
        )
        return result.model_copy(update={"messages": messages, "damage": (*record.damage, *unreadable)})

    def artifacts(self, record: RunRecord) -> dict[str, str]:
        """`diff` is what was committed; else the best candidate that passed; else the last that was tried."""
        if not record.entries:
            return {}
        named, delivery = artifacts_of(record.context), record.context.delivery
        if delivery and self.repository.git.resolve(delivery.commit):
            named["diff"] = self.repository.diff(f"{delivery.commit}^", delivery.commit)
        return named

    def _as_it_stands(self, result: Result) -> Result:
        if result.status != "running" or not result.run or self.is_live(result.run):
            return result
        latest = self.journal.listed(result.run)  # it may have ended since it was read
        if latest and latest.result.status != "running":
            return latest.result
        return result.model_copy(update={"status": "interrupted", "reason": "Its process is gone."})
