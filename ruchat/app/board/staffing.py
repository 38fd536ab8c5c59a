"""Starting, stopping and killing workers."""

import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ruchat.app.background import hand_over
from ruchat.app.board.board import Board
from ruchat.app.board.shift import Shift
from ruchat.core.board import DenialError, Worker
from ruchat.core.errors import UsageError
from ruchat.store.board.workers import lock_name
from ruchat.store.claims import Claim

PATIENCE_SECONDS = 20


@dataclass(frozen=True)
class Hired:
    id: str
    process: "subprocess.Popen[bytes]"

    def let_go(self) -> None:
        """A tied worker ends when its pipe closes."""
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()


async def require_ready(board: Board, shift: Shift, *, needs_a_model: bool) -> None:
    """So that one fault of the set-up does not block every task."""
    from ruchat.app.teams import Teams
    from ruchat.config.casting import roles_of
    from ruchat.config.layers import load_settings
    from ruchat.store.database import ACTIVE_TEAM

    root, chosen = board.repository.root, board.database.choice(ACTIVE_TEAM)
    board.repository.require_ready()
    settings = load_settings(root, shift.profile, shift.settings, active_team=chosen)
    if not (team := Teams.at(root).load(settings.team)).commits:
        raise UsageError(f"The team {settings.team} commits nothing.", "Choose another with --team.")
    if shift.merge and board.branch is None:
        raise UsageError(
            "Your checkout is on no branch to merge into.", "Switch to one, or leave --merge out."
        )
    if shift.replies and not shift.replies.exists():
        raise UsageError(f"{shift.replies} does not exist.", "Check the path.")
    if shift.replies is None and needs_a_model:
        from ruchat.app.backend import connect

        async with connect(settings) as backend:
            await backend.profiles(roles_of(team, settings), settings)


@contextmanager
def enrolled(board: Board, only: str | None = None) -> Iterator[tuple[str, Claim]]:
    id = f"w{secrets.token_hex(3)}"
    with Claim(board.repository.state_dir, lock_name(id)) as claim:
        board.workers.enrol(id, board.me, only)
        yield id, claim


def hire(board: Board, shift: Shift, *, is_tied: bool) -> Hired:
    """A tied worker ends with this process."""
    with enrolled(board, shift.only) as (id, claim):
        arguments, line = (
            [id, str(board.me.id), "tied" if is_tied else "free"],
            shift.at(board.branch).model_dump_json(),
        )
        process = hand_over(
            board.repository, claim, "ruchat.app.board.worker_process", arguments, line, "workers"
        )
    return Hired(id, process)


@contextmanager
def staff(board: Board, shift: Shift, count: int) -> Iterator[list[Hired]]:
    hired: list[Hired] = []
    try:
        hired.extend(hire(board, shift, is_tied=True) for _ in range(count))
        yield hired
    finally:
        for each in hired:
            each.let_go()
        for each in hired:
            with suppress(subprocess.TimeoutExpired):
                each.process.wait(PATIENCE_SECONDS)
        board.tidy()


def start(board: Board, shift: Shift, count: int) -> list[str]:
    board.crew.require_oversight(board.me, "start workers in the background")
    if shift.only and (task := board.tasks.get(shift.only)).status != "open":
        hint = f"First: ruchat task set-status {task.slug} open"
        raise DenialError(f"{task.slug} is {task.status}, so no worker would take it.", hint, task.owner)
    hired = [hire(board, shift, is_tied=False) for _ in range(1 if shift.only else count)]
    for each in hired:
        each.let_go()
    return [each.id for each in hired]


def stop(board: Board, target: str | None) -> list[Worker]:
    """Each finishes the task in hand."""
    for worker in (chosen := _chosen(board, target, "stop")):
        board.workers.ask_to_stop(worker.id)
    return chosen


def kill(board: Board, target: str | None) -> list[Worker]:
    """A task that is named is blocked, or the next worker would take it up at once. Others reopen."""
    from ruchat.app.control import end_holder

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
