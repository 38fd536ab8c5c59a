"""The dispatcher: it claims tasks for the workers, and believes no result before it has run the checks."""

import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from ruchat.app.board.loop import Loop
from ruchat.app.board.running import unstarted
from ruchat.app.remote.broker import Broker, ParcelError
from ruchat.app.remote.homecoming import bring_home
from ruchat.app.remote.parcels import SHARED_SETTINGS, Job, Notice, Ticket
from ruchat.app.teams import Teams
from ruchat.config.layers import load_settings
from ruchat.core.board import IN_HAND, DenialError, Task
from ruchat.core.errors import RuchatError, UsageError
from ruchat.core.limits import Limits
from ruchat.core.result import Result
from ruchat.store.database import ACTIVE_TEAM
from ruchat.workspace.git import bundles
from ruchat.workspace.git.command import GitError

MOST_AT_ONCE = 200
LISTEN_SECONDS = 0.5


@dataclass
class Dispatcher:
    loop: Loop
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
        board, shift = self.loop.board, self.loop.shift
        root, chosen = board.repository.root, board.database.choice(ACTIVE_TEAM)
        try:
            settings = load_settings(
                root, shift.profile, shift.order_for(task, root).settings, active_team=chosen
            )
            team = Teams.at(root).load(settings.team)
        except UsageError as error:
            raise _UnfitError(error.cause, error.remedy) from error
        if any(each.gates for each in team.family()):
            raise _UnfitError(
                f"The team {team.name} has gates, and nobody could approve there.", "Run it here."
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
        except ParcelError as error:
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
                raise ParcelError(notice.problem or "It sent nothing.")
            await self.broker.get(notice.journal, folder / "journal")
            if notice.bundle:
                await self.broker.get(notice.bundle, folder / "bundle")
                bundles.stand_in(loop.board.repository, job.tree)  # the bundle may build on it
                bundles.unpack(loop.board.repository, folder / "bundle")
            await bring_home(loop, task, job, (folder / "journal").read_bytes())
        except (ParcelError, GitError) as error:
            loop.settle(task, Result(run=None, status="error", reason=f"On {notice.worker}: {error}"))
        await loop.merge_if_asked(task)


class _UnfitError(RuchatError):
    """This task cannot be dispatched."""
