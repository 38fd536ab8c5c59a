"""Durable messages to a run. Each is queued, then claimed by one process, then handled or failed."""

import os
from dataclasses import dataclass
from typing import Any

from ruchat.agent.recorder import Recorder
from ruchat.agent.step import HaltError
from ruchat.core.errors import UsageError
from ruchat.core.events import Told
from ruchat.core.result import MAX_TEXT_CHARACTERS, MessageKind, RunMessage
from ruchat.database import Database, now
from ruchat.runs.claims import Holder

BATCH = 16
MAX_QUEUED = 4 * BATCH
_FIELDS = ("id", "run", "kind", "text", "state", "sent", "claimed_by", "detail")
_COLUMNS = ", ".join(_FIELDS)


@dataclass(frozen=True)
class Mailbox:
    database: Database
    run: str

    def post(self, kind: MessageKind, text: str = "") -> RunMessage:
        if len(text) > MAX_TEXT_CHARACTERS:
            raise UsageError(f"A message may have {MAX_TEXT_CHARACTERS:,} characters.", "Shorten it.")
        with self.database.transaction():
            if kind == "tell" and self._queued() >= MAX_QUEUED:
                raise UsageError(
                    f"Run {self.run} has {MAX_QUEUED} unread messages.", "Wait until it reads them."
                )
            [row] = self.database.rows(
                "INSERT INTO messages (run, kind, text, state, sent) VALUES (?,"
                f" ?, ?, 'queued', ?) RETURNING {_COLUMNS}",
                self.run,
                kind,
                text,
                now(),
            )
        return RunMessage(**dict(zip(_FIELDS, row, strict=True)))

    def claim(self, claimant: str) -> list[RunMessage]:
        """The oldest batch. One that cannot be read fails, and stays where it is."""
        if not self._queued():
            return []
        rows = self.database.rows(
            "UPDATE messages SET state = 'claimed', claimed_by = ? WHERE id IN"
            " (SELECT id FROM messages WHERE run = ? AND state = 'queued'"
            f" ORDER BY id LIMIT ?) RETURNING {_COLUMNS}",
            claimant,
            self.run,
            BATCH,
        )
        posted = {row[0]: _message(row) for row in sorted(rows)}
        for id in (id for id, message in posted.items() if message is None):
            self.settle(id, failure="It cannot be read.")
        return list(filter(None, posted.values()))

    def settle(self, id: int, failure: str | None = None) -> None:
        state = "failed" if failure else "handled"
        self.database.rows("UPDATE messages SET state = ?, detail = ? WHERE id = ?", state, failure, id)

    def deliver(self, recorder: Recorder) -> None:
        """Between stages. Of a pause and a stop, the stop wins."""
        kinds = set()
        while batch := self.claim(str(Holder.of(os.getpid()))):
            with self.database.transaction():  # so that no message is lost, or acted on twice
                for message in batch:
                    self.settle(message.id)
                    kinds.add(message.kind)
                if told := [Told(text=message.text) for message in batch if message.kind == "tell"]:
                    recorder.record(*told)
        if "stop" in kinds:
            raise HaltError("stopped", "It was asked to stop.")
        if "pause" in kinds:
            raise HaltError("paused", "It was asked to pause.")

    def take_over(self) -> None:
        """For the run's new holder. What was to halt an earlier holder is out of date."""
        with self.database.transaction():
            self.database.rows(
                "UPDATE messages SET state = 'queued' WHERE run = ? AND state = 'claimed'", self.run
            )
            self.fail_unread("The run had already halted.", but="tell")

    def fail_unread(self, why: str, but: str = "") -> None:
        self.database.rows(
            "UPDATE messages SET state = 'failed', detail = ?"
            " WHERE run = ? AND state IN ('queued', 'claimed') AND kind != ?",
            why,
            self.run,
            but,
        )

    def all(self) -> dict[int, RunMessage | None]:
        """By id. None stands for a corrupt row."""
        rows = self.database.rows(f"SELECT {_COLUMNS} FROM messages WHERE run = ? ORDER BY id", self.run)
        return {row[0]: _message(row) for row in rows}

    def _queued(self) -> int:
        query = "SELECT count(*) FROM messages WHERE run = ? AND state = 'queued'"
        return int(self.database.rows(query, self.run)[0][0])


def _message(row: tuple[Any, ...]) -> RunMessage | None:
    try:
        return RunMessage(**dict(zip(_FIELDS, row, strict=True)))
    except ValueError:
        return None
