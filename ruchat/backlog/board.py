"""A repository's board as one member sees it. Each change checks its rule and writes in one transaction."""

import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from ruchat.backlog.crew import Crew, Workers
from ruchat.backlog.posts import ROOM, Posts, inbox, thread
from ruchat.backlog.records import IN_HAND, DenialError, Member, Post, Task, TaskStatus
from ruchat.backlog.tasks import Tasks
from ruchat.config.layers import load_settings
from ruchat.config.settings import Settings
from ruchat.core.errors import UsageError
from ruchat.database import Database
from ruchat.git.repository import Repository
from ruchat.runs.claims import account_name

_BY_COMMAND = {"assigned": "claim", "merged": "merge"}

POLL_SECONDS = 0.25
HEARTBEAT_SECONDS = 2

Value = TypeVar("Value")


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


@dataclass
class Board:
    repository: Repository
    database: Database
    settings: Settings
    name: str | None  # None stands for the system's user
    _id: int | None = None  # once it is known, a new name changes nothing

    @classmethod
    @contextmanager
    def open(
        cls, repo: Path, name: str | None = None, profile: str | None = None, member: int | None = None
    ) -> Iterator["Board"]:
        repository = Repository.discover(repo)
        with Database.open(repository.state_dir) as database:
            board = cls(repository, database, load_settings(repository.root, profile), name, member)
            board.tidy()
            yield board

    def __post_init__(self) -> None:
        lease = self.settings.lease_minutes * 60
        self.tasks, self.crew = Tasks(self.database, lease), Crew(self.database, lease)
        self.posts, self.workers = Posts(self.database), Workers(self.database, self.tasks)

    def tidy(self) -> None:
        """Renews this member's lease, and frees what the dead and the silent hold."""
        with self.database.transaction():
            if self.name is not None:  # a lone user who comes back in the morning loses nothing
                self.crew.evict_the_silent()
            if known := self.known:
                self.crew.renew(known.id)
            self.crew.evict_the_silent()
            self.workers.bury_the_dead()

    @property
    def known(self) -> Member | None:
        if self._id is not None:
            return self.crew.by_id(self._id)
        return self.crew.of_account(account_name()) if self.name is None else self.crew.named(self.name)

    @cached_property
    def me(self) -> Member:
        """Whoever acts is a member from then on."""
        with self.database.transaction():
            is_account = self.name is None
            me = self.known or self.crew.admit(
                account_name() if is_account else self.name or "", is_account=is_account
            )
        self._id = me.id
        return me

    def rules(self, worker: str | None = None) -> Rules:
        return Rules(self.tasks, self.crew, self.me, worker)

    @property
    def branch(self) -> str | None:
        return self.repository.git.lookup("symbolic-ref", "--quiet", "--short", "HEAD")

    def task(self, slug: str | None) -> Task:
        """Without a slug, that of the current branch."""
        if slug is not None:
            return self.tasks.get(slug)
        if task := self.tasks.of_branch(self.branch):
            return task
        raise UsageError(
            f"No task belongs to the branch {self.branch or 'HEAD'}.",
            "Name a task; `ruchat task list` shows them.",
        )

    def set_status(
        self, slug: str, status: TaskStatus, reason: str | None, branch: str | None, claim: int | None
    ) -> Task:
        """Without a `branch`, one that is named after the task wins over that of an earlier run."""
        task = self.tasks.get(slug)
        if branch and not self.repository.git.resolve(f"refs/heads/{branch}"):
            raise UsageError(f"There is no branch {branch[:100]!r}.", "Name a local branch.")
        if not branch and status != "open":
            others = [each for each in self.branches_named_after(task) if each != task.branch]
            is_plain = len(others) == 1 and (task.run or not task.branch) and status == "ready"
            branch = self.branch if self.branch in others else others[0] if is_plain else None
        branch = branch or task.branch
        moved: dict[str, Any] = (
            {} if branch == task.branch else {"branch": branch, "commit": None, "run": None, "resumes": False}
        )
        return self.rules().set_status(slug, status, claim=claim, reason=reason, **moved)

    def branches_named_after(self, task: Task) -> list[str]:
        """A run's branch is known by the task itself."""
        names = self.repository.git.value(
            "for-each-ref", "--format=%(refname:strip=2)", "refs/heads/"
        ).split()
        return [n for n in names if n.rpartition("/")[2].lower() == task.slug and not n.startswith("ruchat/")]

    async def while_present(
        self, work: Awaitable[Value], watch: Callable[[], object] = lambda: None
    ) -> Value:
        """Renews the lease for as long as the work takes. An error from `watch` cancels the work."""
        import asyncio

        doing, seconds = asyncio.ensure_future(work), min(HEARTBEAT_SECONDS, self.crew.lease_seconds / 4)
        try:
            while not (await asyncio.wait([doing], timeout=seconds))[0]:
                self.tidy()
                watch()
            return doing.result()
        finally:
            doing.cancel()
            await asyncio.gather(doing, return_exceptions=True)

    def post(self, text: str, task: str | None, to: str | None) -> Post:
        if not text.strip():
            raise UsageError("There is nothing to post.", 'Say it: ruchat crew post "I take the parser"')
        if task and to:
            raise UsageError("A post goes to a task's thread or to a member.", "Leave out --task or --to.")
        channel = thread(self.tasks.get(task).id) if task else inbox(self.member(to).id) if to else ROOM
        return self.posts.add(channel, text.strip(), self.me.id)

    def read(self, task: str | None, *, again: bool, patience: float) -> list[Post]:
        """A task's thread; else the room, this member's messages, and the threads of its tasks."""
        deadline, me = time.monotonic() + patience, self.me
        while True:
            own = (
                [self.tasks.get(task)]
                if task
                else self.tasks.where("owner = ? AND status != 'merged'", me.id)
            )
            channels = [*([] if task else [ROOM, inbox(me.id)]), *(thread(each.id) for each in own)]
            if again:
                return self.posts.all_in(channels)
            unread = self.posts.unread(me.id, channels)
            news = [each for each in unread if each.sender != me.name or each.worker or not patience]
            if news or time.monotonic() >= deadline:
                return news
            time.sleep(POLL_SECONDS)
            self.tidy()

    def member(self, name: str) -> Member:
        if member := self.crew.named(name):
            return member
        raise UsageError(f"There is no member {name[:80]!r}.", "`ruchat crew list` shows them.")
