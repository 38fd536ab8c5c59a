"""Who is on the board: members and their leases, and workers, whose locks tell at once of a dead one."""

import re
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ruchat.backlog.posts import ROOM, Posts
from ruchat.backlog.records import DenialError, Member, Worker
from ruchat.backlog.tasks import Tasks
from ruchat.core.errors import UsageError
from ruchat.core.text import regex
from ruchat.database import Database, now
from ruchat.runs.claims import is_claimed, lock_path

SUPERVISOR = "supervisor"
_NAME = regex(r"\w[\w.@ -]{0,63}")

MAX_LOSSES = 5  # a task that ends worker after worker must not be tried for ever


@dataclass(frozen=True)
class Crew:
    database: Database
    lease_seconds: float

    def present(self) -> list[Member]:
        return self._where("1")

    def named(self, name: str) -> Member | None:
        return next(iter(self._where("folded = ?", name.strip().casefold())), None)

    def by_id(self, id: int) -> Member | None:
        return next(iter(self._where("id = ?", id)), None)

    def of_account(self, account: str) -> Member | None:
        return next(iter(self._where("account = ?", account)), None)

    def supervisor(self) -> Member | None:
        return next(iter(self._where("supervises")), None)

    def oversees(self, member: Member) -> bool:
        """While nobody supervises, the system's user does, so a lone user need not know of the crew."""
        supervisor = self.supervisor()
        return supervisor.id == member.id if supervisor else member.account is not None

    def require_oversight(self, member: Member, action: str) -> None:
        if self.oversees(member):
            return
        supervisor = self.supervisor()
        hint = (
            f"Ask {supervisor.name}."
            if supervisor
            else "Become it: ruchat crew register NAME --role supervisor"
        )
        raise DenialError(f"Only the supervisor may {action}.", hint, supervisor.name if supervisor else None)

    def renew(self, id: int) -> None:
        self.database.rows("UPDATE members SET seen = ? WHERE id = ? AND gone IS NULL", time.time(), id)

    def admit(self, name: str, *, is_account: bool = False) -> Member:
        account = name if is_account else None
        if is_account:
            stem = re.sub(r"[^\w.@-]", "_", name).lstrip(".@-")[:50] or "user"
            names = (stem + f"-{number}" * (number > 1) for number in count(1))
            name = next(each for each in names if not self.named(each))
        insert = "INSERT INTO members (name, folded, account, seen) VALUES (?, ?, ?, ?) RETURNING id"
        name = self._free(name)
        [(id,)] = self.database.rows(insert, name, name.casefold(), account, time.time())
        return self._reread(id)

    def register(self, name: str, role: str) -> Member:
        """The first with the supervisor's role takes the free slot."""
        with self.database.transaction():
            known = self.named(name)
            member = known if known and not known.registered else self.admit(name)
            takes_over = role == SUPERVISOR and self.supervisor() is None
            update = "UPDATE members SET role = ?, supervises = ?, registered = 1 WHERE id = ?"
            self.database.rows(update, role, takes_over, member.id)
            self.renew(member.id)
            self._announce(f"{member.name} joins{', and supervises' * takes_over}.")
            return self._reread(member.id)

    def rename(self, member: Member, name: str) -> Member:
        with self.database.transaction():
            name = self._free(name, but=member)
            self.database.rows(
                "UPDATE members SET name = ?, folded = ? WHERE id = ?", name, name.casefold(), member.id
            )
            self._announce(f"{member.name} is now {name}.")
            return self._reread(member.id)

    def hand_off(self, member: Member, name: str) -> Member:
        with self.database.transaction():
            supervisor, successor = self.supervisor(), self.named(name)
            if supervisor and supervisor.id != member.id and not supervisor.stale:
                hint = f"Ask {supervisor.name}, or wait until that lease has expired."
                raise DenialError("Only the supervisor may hand off.", hint, supervisor.name)
            if successor is None or successor.role != SUPERVISOR:
                raise DenialError(
                    f"{name} is not a member with the supervisor's role.",
                    "A successor joins with: ruchat crew register NAME --role supervisor",
                    supervisor.name if supervisor else None,
                )
            self.database.rows("UPDATE members SET supervises = 0 WHERE supervises")
            self.database.rows("UPDATE members SET supervises = 1 WHERE id = ?", successor.id)
            self._announce(f"{successor.name} now supervises.")
            return self._reread(successor.id)

    def remove(self, member: Member, how: str) -> list[str]:
        """For good. Returns the slugs of the tasks that are open again."""
        with self.database.transaction():
            reopened = Tasks(self.database, self.lease_seconds).reopen_those_of(member, how)
            self.database.rows("UPDATE members SET gone = ?, supervises = 0 WHERE id = ?", how, member.id)
            vacancy = " Nobody supervises now." * member.supervises
            again = f" Open again: {', '.join(reopened[:20])}{', and more' * (len(reopened) > 20)}."
            self._announce(f"{member.name} {how}.{again * bool(reopened)}{vacancy}")
            return reopened

    def evict_the_silent(self) -> None:
        for member in self._where("seen < ?", time.time() - 2 * self.lease_seconds):
            self.remove(member, "was evicted, after twice the lease")

    def _free(self, name: str, but: Member | None = None) -> str:
        if not _NAME.fullmatch(name := name.strip()):
            raise UsageError(f"{name[:80]!r} is no name.", "Use up to 64 letters, digits, dots and dashes.")
        if (holder := self.named(name)) and holder.id != (but.id if but else None):
            hint = f"Choose another, or act as that member with --as {holder.name}."
            raise DenialError(f"The name {holder.name} is taken.", hint, holder.name)
        return name

    def _announce(self, text: str) -> None:
        Posts(self.database).add(ROOM, text)

    def _reread(self, id: int) -> Member:
        if (member := self.by_id(id)) is None:
            raise DenialError("That member has left the crew.", "Register again.")
        return member

    def _where(self, clause: str, *parameters: object) -> list[Member]:
        columns = "id, name, role, supervises, registered, account, seen"
        query = f"SELECT {columns} FROM members WHERE gone IS NULL AND {clause} ORDER BY folded"
        return [
            Member(
                id,
                name,
                role,
                bool(supervises),
                bool(registered),
                account,
                round(idle, 1),
                idle > self.lease_seconds,
            )
            for id, name, role, supervises, registered, account, seen in self.database.rows(
                query, *parameters
            )
            for idle in [time.time() - seen]
        ]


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
