"""The shared backlog: tasks, members and posts. Plain dataclasses, since a list may hold thousands."""

from dataclasses import dataclass
from typing import Literal, get_args

from ruchat.core.errors import RuchatError

TaskStatus = Literal["open", "assigned", "in-progress", "ready", "blocked", "merged"]
STATUSES: tuple[TaskStatus, ...] = get_args(TaskStatus)
IN_HAND = ("assigned", "in-progress")


class DenialError(RuchatError):
    """The board's rules forbid it."""

    def __init__(self, reason: str, hint: str, owner: str | None = None) -> None:
        super().__init__(reason, hint)
        self.owner = owner


@dataclass(frozen=True)
class NewTask:
    """A task before it is on the board."""

    goal: str
    slug: str | None = None
    files: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    team: str | None = None
    after: tuple[str, ...] = ()


@dataclass  # not frozen, which is slow to make
class Task:
    id: int
    slug: str
    goal: str
    status: TaskStatus
    owner: str | None
    owner_id: int | None
    claim: int  # counts the claims, so that a holder who lost one cannot write
    stale: bool  # its owner's lease has expired
    worker: str | None
    run: str | None
    resumes: bool  # its run is unfinished, and the next worker goes on with it
    branch: str | None
    commit: str | None
    reason: str | None
    updated: str
    after: list[str]
    waits_for: list[str]  # those of `after` that are not merged
    files: list[str]
    checks: list[str]
    tests: list[str]
    team: str | None


@dataclass(frozen=True)
class Member:
    id: int
    name: str
    role: str
    supervises: bool
    registered: bool  # else a command has brought it in
    account: str | None  # set for the member who stands for the system's user
    idle_seconds: float
    stale: bool


@dataclass(frozen=True)
class Post:
    id: int
    channel: Literal["room", "task", "direct"]
    task: str | None
    sender: str | None  # None for the board itself
    worker: str | None
    text: str
    sent: str


@dataclass(frozen=True)
class Worker:
    id: str
    member: str
    member_id: int
    only: str | None  # the one task that it was started for
    tasks: list[str]  # a dispatcher has several
    stopping: bool
    started: str
