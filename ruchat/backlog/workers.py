"""`ruchat work`: its options, and starting, stopping and killing workers."""

import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruchat.backlog.board import Board
from ruchat.backlog.crew import lock_name
from ruchat.backlog.records import DenialError, NewTask, Task, Worker
from ruchat.core.data import Frozen
from ruchat.core.errors import UsageError
from ruchat.runs.claims import Claim
from ruchat.runs.control import hand_over
from ruchat.runs.order import Order

PATIENCE_SECONDS = 20


class WorkOptions(Frozen):
    watch: bool = False
    merge: bool = False
    onto: str | None = None  # the branch that was checked out at the start
    only: str | None = None
    profile: str | None = None
    settings: dict[str, Any] = {}
    replies: Path | None = None  # one script for every task, or a folder of SLUG.json

    def at(self, branch: str | None) -> "WorkOptions":
        return self.model_copy(update={"onto": branch})

    def order_for(self, task: Task | NewTask, repo: Path) -> Order:
        own: dict[str, Any] = {"check": task.checks, "no_check": False} if task.checks else {}
        is_folder = self.replies is not None and self.replies.is_dir()
        return Order(
            goal=task.goal,
            repo=repo,
            files=task.files,
            tests=task.tests,
            settings=self.settings | own | ({"team": task.team} if task.team else {}),
            profile=self.profile,
            replies=self.replies / f"{task.slug}.json" if self.replies and is_folder else self.replies,
        )


@dataclass(frozen=True)
class StartedWorker:
    id: str
    process: "subprocess.Popen[bytes]"

    def let_go(self) -> None:
        """A tied worker ends when its pipe closes."""
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()


async def require_ready(board: Board, options: WorkOptions, *, needs_a_model: bool) -> None:
    """So that one fault of the set-up does not block every task."""
    from ruchat.config.layers import load_settings
    from ruchat.database import ACTIVE_TEAM
    from ruchat.teams.manager import Teams
    from ruchat.teams.roles import roles_of

    root, chosen = board.repository.root, board.database.choice(ACTIVE_TEAM)
    board.repository.require_ready()
    settings = load_settings(root, options.profile, options.settings, active_team=chosen)
    if not (team := Teams.at(root).load(settings.team)).commits:
        raise UsageError(f"The team {settings.team} commits nothing.", "Choose another with --team.")
    if options.merge and board.branch is None:
        raise UsageError(
            "Your checkout is on no branch to merge into.", "Switch to one, or leave --merge out."
        )
    if options.replies and not options.replies.exists():
        raise UsageError(f"{options.replies} does not exist.", "Check the path.")
    if options.replies is None and needs_a_model:
        from ruchat.models.connect import connect

        async with connect(settings) as backend:
            await backend.profiles(roles_of(team, settings), settings)


@contextmanager
def enrolled(board: Board, only: str | None = None) -> Iterator[tuple[str, Claim]]:
    id = f"w{secrets.token_hex(3)}"
    with Claim(board.repository.state_dir, lock_name(id)) as claim:
        board.workers.enrol(id, board.me, only)
        yield id, claim


def start_worker(board: Board, options: WorkOptions, *, is_tied: bool) -> StartedWorker:
    """A tied worker ends with this process."""
    with enrolled(board, options.only) as (id, claim):
        arguments, line = (
            [id, str(board.me.id), "tied" if is_tied else "free"],
            options.at(board.branch).model_dump_json(),
        )
        process = hand_over(board.repository, claim, "ruchat.backlog.work_loop", arguments, line, "workers")
    return StartedWorker(id, process)


@contextmanager
def tied_workers(board: Board, options: WorkOptions, count: int) -> Iterator[list[StartedWorker]]:
    started: list[StartedWorker] = []
    try:
        started.extend(start_worker(board, options, is_tied=True) for _ in range(count))
        yield started
    finally:
        for each in started:
            each.let_go()
        for each in started:
            with suppress(subprocess.TimeoutExpired):
                each.process.wait(PATIENCE_SECONDS)
        board.tidy()


def start(board: Board, options: WorkOptions, count: int) -> list[str]:
    board.crew.require_oversight(board.me, "start workers in the background")
    if options.only and (task := board.tasks.get(options.only)).status != "open":
        hint = f"First: ruchat task set-status {task.slug} open"
        raise DenialError(f"{task.slug} is {task.status}, so no worker would take it.", hint, task.owner)
    started = [start_worker(board, options, is_tied=False) for _ in range(1 if options.only else count)]
    for each in started:
        each.let_go()
    return [each.id for each in started]


def stop(board: Board, target: str | None) -> list[Worker]:
    """Each finishes the task in hand."""
    for worker in (chosen := _chosen(board, target, "stop")):
        board.workers.ask_to_stop(worker.id)
    return chosen


def kill(board: Board, target: str | None) -> list[Worker]:
    """A task that is named is blocked, or the next worker would take it up at once. Others reopen."""
    from ruchat.runs.control import end_holder

    for worker in (chosen := _chosen(board, target, "kill")):
        if target and target in worker.tasks:
            board.rules().set_status(target, "blocked", reason=f"{board.me.name} killed its worker.")
            if len(worker.tasks) > 1:  # a dispatcher goes on with the others
                continue
        board.workers.ask_to_stop(worker.id)
        try:
            end_holder(board.repository.state_dir, lock_name(worker.id))
        except UsageError:
            board.tidy()
            if any(each.id == worker.id for each in board.workers.all()):  # else it has ended by itself
                raise
    board.tidy()
    return chosen


def _chosen(board: Board, target: str | None, action: str) -> list[Worker]:
    chosen = [
        each for each in board.workers.all() if target is None or target in (each.id, *each.tasks, each.only)
    ]
    if target and not chosen:
        raise UsageError(
            f"No worker is called {target[:80]!r}, or has that task.", "`ruchat work list` shows them."
        )
    if any(each.member_id != board.me.id for each in chosen):
        board.crew.require_oversight(board.me, f"{action} another member's workers")
    return chosen
