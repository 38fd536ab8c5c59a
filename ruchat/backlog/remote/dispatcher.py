"""The dispatcher: it claims tasks for the workers, and believes no result before it has run the checks."""

import re
import secrets
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from ruchat.backlog.merging import fault_in, judge
from ruchat.backlog.records import IN_HAND, DenialError, Task
from ruchat.backlog.remote.broker import SHARED_SETTINGS, Broker, Job, Notice, Ticket, TransferError
from ruchat.backlog.work_loop import WorkLoop, unstarted
from ruchat.config.layers import load_settings
from ruchat.core import events as e
from ruchat.core.context import Context
from ruchat.core.errors import RuchatError, UsageError
from ruchat.core.fold import fold
from ruchat.core.repository import Delivery
from ruchat.core.result import Result, result_of
from ruchat.core.team import Limits
from ruchat.database import ACTIVE_TEAM
from ruchat.git import bundles
from ruchat.git.apply import commit_like
from ruchat.git.command import GitError
from ruchat.git.deliver import publish, receipt_of
from ruchat.git.repository import commit_snapshot
from ruchat.runs.journal import Journal
from ruchat.teams.manager import Teams

MOST_AT_ONCE = 200
LISTEN_SECONDS = 0.5


async def bring_home(loop: WorkLoop, task: Task, job: Job, journal: bytes) -> None:
    board, (events, context) = loop.board, _read(journal)
    repository, run, fault = board.repository, context.spec.id, ""
    if board.database.rows("SELECT 1 FROM runs WHERE id = ?", run):
        raise TransferError(f"This repository has a run {run} already.")
    spec = context.root.spec.model_copy(
        update={"snapshot": commit_snapshot(repository, job.head), "apply": False}
    )
    events[0] = e.RunStarted(spec=spec)
    if sent := context.delivery:
        if (commit := repository.git.resolve(sent.commit)) is None:
            raise TransferError("Its commit did not arrive.")
        tree = repository.git.tree_of(commit)
        files = repository.changed_files(job.tree, tree)
        fault = await _fault(loop, task, job, tree, files, result_of(context).targets)
        if loop.rules.permitted(task.slug, task.claim).status not in IN_HAND:
            return
        here = Delivery(
            branch="", commit=commit_like(repository.git, commit, job.head, tree), files=files, tree=tree
        )
        here = publish(repository, here, task.slug, receipt_of(run))
        events = [
            each.model_copy(update={"delivery": here}) if isinstance(each, e.Committed) else each
            for each in events
        ]
    result = result_of(fold(spec, events))
    with board.database.transaction():
        Journal(board.database).append(run, events, result)
        if fault:
            landed: dict[str, Any] = {"run": run, "branch": result.branch, "commit": result.commit}
            loop.rules.set_status(task.slug, "blocked", claim=task.claim, reason=fault, **landed)
        else:
            loop.settle(task, result)


def _read(journal: bytes) -> tuple[list[e.Event], Context]:
    try:
        events = TypeAdapter(list[e.Event]).validate_json(journal)
        if not (isinstance(first := events[0], e.RunStarted) and re.fullmatch("[0-9a-z]{6}", first.spec.id)):
            raise ValueError
        context = fold(first.spec, events)
        if (context.status == "committed") != bool(context.delivery):
            raise ValueError
        result_of(context)
    except (ValueError, LookupError, AssertionError) as error:
        raise TransferError(
            "Its record cannot be read.", "Run the same version of ruchat on both sides."
        ) from error
    return events, context


async def _fault(
    loop: WorkLoop, task: Task, job: Job, tree: str, files: Sequence[str], targets: Sequence[str]
) -> str:
    if not files:
        return "Its commit changes nothing."
    if stray := [path for path in files if task.files and path not in task.files]:
        return f"It changes {stray[0]}, which is not among the task's files."
    judgement = await judge(loop.board.repository, loop.board.settings, task, job.tree, tree, targets)
    return f"On the dispatcher it has {fault}" if (fault := fault_in(judgement)) else ""


@dataclass
class Dispatcher:
    loop: WorkLoop
    broker: Broker
    on_tick: Callable[[], None]
    _out: dict[Ticket, tuple[Task, Job]] = field(default_factory=dict)

    async def run(self) -> None:
        board = self.loop.board
        try:
            lock = FileLock(board.repository.state_dir / "dispatch.lock").acquire(timeout=0)
        except Timeout:
            raise UsageError(
                "This repository has a dispatcher already.", "`ruchat work list` shows it."
            ) from None
        with lock, tempfile.TemporaryDirectory() as folder:
            name = self._board_name()
            notices = await self.broker.notices(name)
            try:
                while await self._offer_more(name, Path(folder)):
                    self.on_tick()
                    while message := await self.broker.next(notices, LISTEN_SECONDS):
                        await board.while_present(self._hear(message.data, Path(folder)))
                        await message.ack()
                        self.on_tick()
            finally:
                await self.broker.withdraw(name)

    def _board_name(self) -> str:
        database = self.loop.board.database
        database.choose("board", name := database.choice("board") or secrets.token_hex(6))
        return name

    async def _offer_more(self, name: str, folder: Path) -> bool:
        """False when there is nothing left to wait for."""
        loop = self.loop
        loop.board.tidy()
        has_lost_all, self.broker.has_lost_all = self.broker.has_lost_all, False
        for own in (task for task in loop.board.tasks.in_hand() if task.worker == loop.id):
            if has_lost_all or (loop.is_stopping and own.status == "assigned"):
                why = "The NATS server has lost its job." if has_lost_all else "Its dispatcher stops."
                loop.board.tasks.reopen(own, why, loop.id)
        held = {(task.id, task.claim) for task in loop.board.tasks.in_hand()}
        self._out = {
            ticket: sent for ticket, sent in self._out.items() if (ticket.task, ticket.claim) in held
        }
        while not loop.is_stopping and len(self._out) < MOST_AT_ONCE and (task := loop.rules.claim_next()):
            try:
                job = self._job(name, task)
                await self._send(job, folder)
                self._out[job.ticket] = task, job
            except _UnfitError as error:
                loop.settle(task, unstarted(error))
        return bool(self._out) or (not loop.is_stopping and loop.expects_more())

    def _job(self, name: str, task: Task) -> Job:
        board, options = self.loop.board, self.loop.options
        root, chosen = board.repository.root, board.database.choice(ACTIVE_TEAM)
        try:
            settings = load_settings(
                root, options.profile, options.order_for(task, root).settings, active_team=chosen
            )
            team = Teams.at(root).load(settings.team)
        except UsageError as error:
            raise _UnfitError(error.cause, error.remedy) from error
        if any(each.gates for each in team.family()):
            raise _UnfitError(
                f"The team {team.name} asks for approval, and nobody could give it there.", "Run it here."
            )
        head = board.repository.git.value("rev-parse", "HEAD")
        # A limit that is not set leaves the team's in force.
        unset = Limits.model_fields.keys() - settings.model_fields_set | (
            set() if settings.check and not settings.no_check else {"check"}
        )
        return Job(
            ticket=Ticket(board=name, task=task.id, claim=task.claim),
            slug=task.slug,
            goal=task.goal,
            files=tuple(task.files),
            tests=tuple(task.tests),
            team=team.model_dump(mode="json", exclude_unset=True),
            settings=settings.model_dump(mode="json", include=set(SHARED_SETTINGS - unset)),
            head=head,
            tree=board.repository.git.tree_of(head),
        )

    async def _send(self, job: Job, folder: Path) -> None:
        repository = self.loop.board.repository
        if not await self.broker.has(job.tree):
            bundles.pack(repository, bundles.stand_in(repository, job.tree), folder / "bundle")
            await self.broker.put(job.tree, folder / "bundle")
        try:
            await self.broker.offer(job)
        except TransferError as error:
            raise _UnfitError(error.cause) from error

    async def _hear(self, data: bytes, folder: Path) -> None:
        """A notice that is unreadable, late or repeated changes nothing."""
        try:
            notice = Notice.model_validate_json(data)
        except ValidationError:
            return
        if sent := self._out.get(notice.ticket):
            with suppress(DenialError):
                await self._heed(notice, *sent, folder)
        for name in filter(None, (notice.journal, notice.bundle)):
            await self.broker.delete(name)

    async def _heed(self, notice: Notice, task: Task, job: Job, folder: Path) -> None:
        loop = self.loop
        if loop.rules.permitted(task.slug, task.claim).status not in IN_HAND:
            return
        if not notice.has_ended:
            loop.rules.set_status(
                task.slug, "in-progress", claim=task.claim, told=f"{notice.worker} runs it."
            )
            return
        try:
            if notice.journal is None:
                raise TransferError(notice.problem or "It sent nothing.")
            await self.broker.get(notice.journal, folder / "journal")
            if notice.bundle:
                await self.broker.get(notice.bundle, folder / "bundle")
                bundles.stand_in(loop.board.repository, job.tree)  # the bundle may build on it
                bundles.unpack(loop.board.repository, folder / "bundle")
            await bring_home(loop, task, job, (folder / "journal").read_bytes())
        except (TransferError, GitError) as error:
            loop.settle(task, Result(run=None, status="error", reason=f"On {notice.worker}: {error}"))
        await loop.merge_if_asked(task)


class _UnfitError(RuchatError):
    """This task cannot be dispatched."""
