"""Durable messages to a run. Each is queued, then claimed by one process, then handled or failed."""

from dataclasses import dataclass
from typing import Any

from ruchat.core.errors import UsageError
from ruchat.core.messages import MAX_TEXT_CHARACTERS, Letter, MessageKind
from ruchat.store.database import Database, now

BATCH = 16
MAX_QUEUED = 4 * BATCH
_FIELDS = ("id", "run", "kind", "text", "state", "sent", "claimed_by", "detail")
_COLUMNS = ", ".join(_FIELDS)


@dataclass(frozen=True)
class Mailbox:
    database: Database
    run: str

    def post(self, kind: MessageKind, text: str = "") -> Letter:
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
        return Letter(**dict(zip(_FIELDS, row, strict=True)))

    def claim(self, claimant: str) -> list[Letter]:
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
        letters = {row[0]: _letter(row) for row in sorted(rows)}
        for id in (id for id, letter in letters.items() if letter is None):
            self.settle(id, failure="It cannot be read.")
        return list(filter(None, letters.values()))

    def settle(self, id: int, failure: str | None = None) -> None:
        state = "failed" if failure else "handled"
        self.database.rows("UPDATE messages SET state = ?, detail = ? WHERE id = ?", state, failure, id)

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

    def all(self) -> dict[int, Letter | None]:
        """By id. None stands for a corrupt row."""
        rows = self.database.rows(f"SELECT {_COLUMNS} FROM messages WHERE run = ? ORDER BY id", self.run)
        return {row[0]: _letter(row) for row in rows}

    def _queued(self) -> int:
        query = "SELECT count(*) FROM messages WHERE run = ? AND state = 'queued'"
        return int(self.database.rows(query, self.run)[0][0])


def _letter(row: tuple[Any, ...]) -> Letter | None:
    try:
        return Letter(**dict(zip(_FIELDS, row, strict=True)))
    except ValueError:
        return None
