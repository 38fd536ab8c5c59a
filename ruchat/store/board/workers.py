"""The processes that work the backlog. Each holds a lock, so a dead one is known at once."""

from dataclasses import dataclass
from pathlib import Path

from ruchat.core.board import Member, Worker
from ruchat.store.board.tasks import Tasks
from ruchat.store.claims import is_claimed, lock_path
from ruchat.store.database import Database, now

MAX_LOSSES = 5  # a task that ends worker after worker must not be tried for ever


def lock_name(worker: str) -> str:
    return f"worker-{worker}"


@dataclass(frozen=True)
class Workers:
    database: Database
    tasks: Tasks

    @property
    def _state_dir(self) -> Path:
        return self.database.path.parent

    def enrol(self, id: str, member: Member, only: str | None) -> None:
        """Its lock must be held by now."""
        self.database.rows("INSERT INTO workers VALUES (?, ?, ?, 0, ?)", id, member.id, only, now())

    def all(self) -> list[Worker]:
        in_hand = self.tasks.in_hand()
        query = (
            "SELECT workers.id, name, member, only, stopping, started"
            " FROM workers JOIN members ON members.id = member ORDER BY workers.rowid"
        )
        return [
            Worker(
                id,
                name,
                member,
                only,
                [task.slug for task in in_hand if task.worker == id],
                bool(stopping),
                started,
            )
            for id, name, member, only, stopping, started in self.database.rows(query)
        ]

    def ask_to_stop(self, id: str) -> None:
        self.database.rows("UPDATE workers SET stopping = 1 WHERE id = ?", id)

    def is_stopping(self, id: str) -> bool:
        return self.database.rows("SELECT stopping FROM workers WHERE id = ?", id) != [(0,)]

    def bury_the_dead(self) -> None:
        for (id,) in self.database.rows("SELECT id FROM workers"):
            if not is_claimed(self._state_dir, lock_name(id)):
                self.dismiss(id, "Its worker is gone.", is_a_loss=True)
                lock_path(self._state_dir, lock_name(id)).unlink(missing_ok=True)

    def dismiss(self, id: str, why: str, *, is_a_loss: bool = False) -> None:
        with self.database.transaction():
            for task in (task for task in self.tasks.in_hand() if task.worker == id):
                count = "UPDATE tasks SET losses = losses + ? WHERE id = ? RETURNING losses"
                if self.database.rows(count, is_a_loss, task.id)[0][0] < MAX_LOSSES:
                    self.tasks.reopen(task, why, id)
                else:
                    reason = f"{MAX_LOSSES} workers have died on it."
                    blocked = {"status": "blocked", "worker": None, "losses": 0, "reason": reason}
                    self.tasks.update(task, f"Now blocked. {reason}", None, id, **blocked)
            self.database.rows("DELETE FROM workers WHERE id = ?", id)
