"""Reading and writing tasks. Who may change one is decided in `board`."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import count
from typing import Any

from ruchat.backlog.posts import Posts, thread
from ruchat.backlog.records import IN_HAND, DenialError, Member, NewTask, Task
from ruchat.core.errors import UsageError
from ruchat.core.text import clip, regex, slug_of
from ruchat.database import Database, now

MAX_REASON_CHARACTERS = 2_000
_SLUG = regex(r"(?!.*\.\.)\w[\w.-]{0,79}")
_PAGE = 50
_BEFORE = "FROM dependencies JOIN tasks AS earlier ON earlier.id = after WHERE task = tasks.id"
_UNMET = f"{_BEFORE} AND earlier.status != 'merged'"
_SELECT = f"""
    SELECT tasks.id, slug, goal, status, name, owner, claim, seen < ? AND status IN {IN_HAND}, worker, run,
        resumes, branch, "commit", reason, updated, (SELECT group_concat(earlier.slug, ' ') {_BEFORE}),
        (SELECT group_concat(earlier.slug, ' ') {_UNMET}), terms
    FROM tasks LEFT JOIN members ON members.id = owner
"""
_FIELDS = [each.name for each in fields(Task)]  # in the order of the columns; the last come from `terms`
_CONVERSIONS: dict[str, Any] = {"stale": bool, "resumes": bool, "after": str.split, "waits_for": str.split}
_CONVERTED = [(_FIELDS.index(name), convert) for name, convert in _CONVERSIONS.items()]


@dataclass(frozen=True)
class Tasks:
    database: Database
    lease_seconds: float

    def add(self, new_task: NewTask) -> Task:
        with self.database.transaction():
            earlier = [self.get(slug).id for slug in new_task.after]
            terms = {
                "files": new_task.files,
                "checks": new_task.checks,
                "tests": new_task.tests,
                "team": new_task.team,
            }
            insert = "INSERT INTO tasks (slug, goal, terms, updated) VALUES (?, ?, ?, ?) RETURNING id, slug"
            [(id, slug)] = self.database.rows(
                insert, self._slug_for(new_task), new_task.goal, json.dumps(terms), now()
            )
            for each in set(earlier):
                self.database.rows("INSERT INTO dependencies VALUES (?, ?)", id, each)
            return self.get(slug)

    def find(self, slug: str) -> Task | None:
        return next(iter(self.where("slug = ?", slug.strip().lower())), None)

    def get(self, slug: str) -> Task:
        if task := self.find(slug):
            return task
        from difflib import get_close_matches

        near = get_close_matches(
            slug, [each for (each,) in self.database.rows("SELECT slug FROM tasks")], n=1
        )
        hint = f"Did you mean {near[0]}?" if near else "`ruchat task list` shows them."
        raise UsageError(f"There is no task {slug[:100]!r}.", hint)

    def of_branch(self, branch: str | None) -> Task | None:
        """The task that has this branch, or after which it is named."""
        if branch is None:
            return None
        own = self.where("branch = ? ORDER BY tasks.id DESC", branch)
        return own[0] if own else self.find(branch.rpartition("/")[2])

    def listed(self, status: str | None, count: int) -> list[Task]:
        """Oldest first, and the merged ones last. A negative count means all."""
        if status:
            return self.where("status = ? ORDER BY tasks.id LIMIT ?", status, count)
        live = self.where("status != 'merged' ORDER BY tasks.id LIMIT ?", count)
        return live + self.listed("merged", count - len(live))

    def in_hand(self) -> list[Task]:
        return self.where("status IN (?, ?) ORDER BY tasks.id", *IN_HAND)

    def startable(self) -> Iterator[Task]:
        """The open ones whose dependencies are merged, oldest first."""
        clause = (
            f"status = 'open' AND tasks.id > ? AND NOT EXISTS (SELECT 1 {_UNMET}) ORDER BY tasks.id LIMIT ?"
        )
        last = 0
        while page := self.where(clause, last, _PAGE):
            yield from page
            last = page[-1].id

    def counts(self) -> dict[str, int]:
        return dict(self.database.rows("SELECT status, count(*) FROM tasks GROUP BY status"))

    def where(self, clause: str, *parameters: object) -> list[Task]:
        expired = time.time() - self.lease_seconds
        return [_task(row) for row in self.database.rows(f"{_SELECT} WHERE {clause}", expired, *parameters)]

    def update(
        self, task: Task, told: str, sender: int | None = None, by: str | None = None, **columns: Any
    ) -> Task:
        """Also tells the task's thread; `by` is a worker."""
        if columns.get("reason"):
            columns["reason"] = clip(columns["reason"], MAX_REASON_CHARACTERS)
        assignments = "".join(f', "{name}" = ?' for name in columns)
        with self.database.transaction():
            statement = f"UPDATE tasks SET updated = ?{assignments} WHERE id = ?"
            self.database.rows(statement, now(), *columns.values(), task.id)
            Posts(self.database).add(thread(task.id), clip(told, 2 * MAX_REASON_CHARACTERS), sender, by)
            return self.get(task.slug)

    def reopen(self, task: Task, why: str, by: str | None = None, **columns: Any) -> Task:
        """Its branch stays."""
        opened = {"status": "open", "owner": None, "worker": None, "reason": why}
        return self.update(task, f"Open again. {why}", None, by, **opened | columns)

    def reopen_those_of(self, member: Member, how: str) -> list[str]:
        """A task that a run has ended as blocked would only fail again, so it stays."""
        unfinished = "(status IN (?, ?) OR (status = 'blocked' AND run IS NULL))"
        tasks = self.where(f"{unfinished} AND owner = ?", *IN_HAND, member.id)
        return [self.reopen(task, f"{member.name} {how}.").slug for task in tasks]

    def remove_merged(self) -> list[Task]:
        with self.database.transaction():
            merged = self.where("status = 'merged' ORDER BY tasks.id")
            ids = "SELECT id FROM tasks WHERE status = 'merged'"
            self.database.rows(f"DELETE FROM dependencies WHERE task IN ({ids}) OR after IN ({ids})")
            for table in ("posts", "cursors"):
                self.database.rows(
                    f"DELETE FROM {table} WHERE channel IN (SELECT 'task:' || id FROM ({ids}))"
                )
            self.database.rows("DELETE FROM tasks WHERE status = 'merged'")
            return merged

    def is_new_import(self, key: str) -> bool:
        """True only once for a key, even after its task is removed."""
        return bool(self.database.rows("INSERT OR IGNORE INTO imported VALUES (?) RETURNING key", key))

    def _slug_for(self, new_task: NewTask) -> str:
        if new_task.slug is None:
            stem = slug_of(new_task.goal.partition("\n")[0], "task", width=28)
            taken = {
                s
                for (s,) in self.database.rows(
                    "SELECT slug FROM tasks WHERE slug BETWEEN ? AND ?", stem, f"{stem}."
                )
            }
            return next(slug for n in count(1) if (slug := stem + f"-{n}" * (n > 1)) not in taken)
        if not _SLUG.fullmatch(slug := new_task.slug.strip().lower()):
            raise UsageError(
                f"{new_task.slug[:100]!r} is no slug.", "Use up to 80 letters, digits and dashes."
            )
        if other := self.find(slug):
            raise DenialError(f"There is a task {slug} already.", "Choose another --slug.", other.owner)
        return slug


def _task(row: tuple[Any, ...]) -> Task:
    values = list(row[:-1])
    for place, convert in _CONVERTED:
        values[place] = convert(values[place] or "")
    return Task(*values, **json.loads(row[-1]))
