"""Who may claim a task and change its status."""

from dataclasses import dataclass
from typing import Any

from ruchat.core.board import IN_HAND, DenialError, Member, Task, TaskStatus
from ruchat.store.board.crew import Crew
from ruchat.store.board.tasks import Tasks

_BY_COMMAND = {"assigned": "claim", "merged": "merge"}


@dataclass(frozen=True)
class Rules:
    tasks: Tasks
    crew: Crew
    me: Member
    worker: str | None = None

    def claim(self, slug: str) -> Task:
        with self.tasks.database.transaction():
            task = self.tasks.get(slug)
            if task.status != "open":
                stale = ", whose lease has expired" * task.stale
                raise DenialError(
                    f"{task.slug} is {task.status}{f', with {task.owner}{stale}' * bool(task.owner)}.",
                    "Only an open task can be claimed: ruchat task claim --next",
                    task.owner,
                )
            if task.waits_for:
                hint = f"First: ruchat task merge {task.waits_for[0]}"
                raise DenialError(f"{task.slug} comes after {', '.join(task.waits_for)}.", hint)
            self._require_presence()
            claim = task.claim + 1
            taken = {"status": "assigned", "owner": self.me.id, "claim": claim, "worker": self.worker}
            return self._update(task, f"Claimed, as claim {claim}.", reason=None, **taken)

    def claim_next(self, only: str | None = None) -> Task | None:
        """The oldest that can start, and shares no file with a task in someone's hands."""
        with self.tasks.database.transaction():
            busy = {path for task in self.tasks.in_hand() for path in task.files}
            fitting = (
                t for t in self.tasks.startable() if busy.isdisjoint(t.files) and only in (None, t.slug)
            )
            return self.claim(task.slug) if (task := next(fitting, None)) else None

    def set_status(
        self, slug: str, status: TaskStatus, *, claim: int | None = None, told: str = "", **columns: Any
    ) -> Task:
        with self.tasks.database.transaction():
            task = self.permitted(slug, claim)
            if status in _BY_COMMAND:
                hint = f"Use: ruchat task {_BY_COMMAND[status]} {task.slug}"
                raise DenialError(f"No task is set to {status} directly.", hint, task.owner)
            columns = {"reason": None, **columns, "status": status, "worker": self.worker}
            columns["owner"] = None if status == "open" else task.owner_id or self.me.id
            if status not in IN_HAND:
                columns["worker"] = None
            if task.worker and task.worker != self.worker:  # so that the worker's result no longer counts
                columns["claim"] = task.claim + 1
            said = " ".join(filter(None, [f"Now {status}.", told, columns["reason"]]))
            return self._update(task, said, **columns)

    def mark_merged(self, task: Task, told: str) -> Task:
        """The change is in the checkout by now, whatever has happened to the claim."""
        return self._update(task, f"Now merged. {told}", status="merged", worker=None, reason=None)

    def permitted(self, slug: str, claim: int | None = None) -> Task:
        """The task, if this member may change it."""
        task = self.tasks.get(slug)
        self._require_presence()
        if task.status == "merged":
            raise DenialError(f"{task.slug} is merged, which is final.", "Add a new task.", task.owner)
        if claim is not None and (claim != task.claim or task.status == "open"):
            reason = f"Claim {claim} of {task.slug} has lapsed."
            raise DenialError(reason, f"`ruchat task show {task.slug}` tells why.", task.owner)
        if task.owner_id != self.me.id and not self.crew.oversees(self.me):
            if task.owner is None:
                raise DenialError(f"{task.slug} has no owner.", f"First: ruchat task claim {task.slug}")
            owner = "an earlier member named " * (task.owner == self.me.name) + task.owner
            raise DenialError(
                f"{task.slug} belongs to {owner}, and only its owner or the supervisor may change it.",
                f'Ask in its thread: ruchat crew post --task {task.slug} "..."'
                if self.crew.by_id(task.owner_id or 0)
                else "That owner has left, so ask the supervisor.",
                task.owner,
            )
        return task

    def _require_presence(self) -> None:
        if self.crew.by_id(self.me.id) is None:
            raise DenialError(f"{self.me.name} has left the crew.", "Start again, as a new member.")

    def _update(self, task: Task, told: str, **columns: Any) -> Task:
        return self.tasks.update(task, told, self.me.id, self.worker, **columns)
