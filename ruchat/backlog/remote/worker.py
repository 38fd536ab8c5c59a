"""A worker on another machine: it runs a job in its own clone, and sends back commit and journal."""

import asyncio
import json
import secrets
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from pydantic import ValidationError

from ruchat.backlog.records import NewTask
from ruchat.backlog.remote.broker import Broker, Job, Notice, Ticket, TransferError
from ruchat.backlog.work_loop import RETRY_SECONDS, WorkLoop, unstarted
from ruchat.core.data import Frozen
from ruchat.core.errors import RuchatError
from ruchat.core.result import Result
from ruchat.git import bundles
from ruchat.git.command import GitError
from ruchat.runs.journal import Journal
from ruchat.runs.session import run

MAX_DELIVERIES = 10
LISTEN_SECONDS = 1


class _Addressed(Frozen):
    ticket: Ticket


@dataclass
class RemoteWorker:
    loop: WorkLoop
    broker: Broker
    on_notice: Callable[[str], None]
    finished: int = 0

    @property
    def name(self) -> str:
        return f"{socket.gethostname()[:100]}/{self.loop.id}"

    async def run(self) -> None:
        jobs = await self.broker.jobs()
        deadline = (await jobs.consumer_info()).config.ack_wait or self.broker.settings.ack_seconds
        while not self.loop.is_stopping:
            self.loop.board.tidy()
            if message := await self.broker.next(jobs, LISTEN_SECONDS):
                await self._answer(message, deadline)

    async def _answer(self, message: Msg, deadline: float) -> None:
        is_done, delay = False, 0
        try:
            is_done = await _kept_alive(message, asyncio.ensure_future(self._take(message)), deadline / 4)
            delay = RETRY_SECONDS // 2  # so another worker gets it first, and other jobs can pass
        finally:
            with suppress(NatsError):  # then the deadline brings it to someone else
                await (message.ack() if is_done else message.nak(delay))
        await asyncio.sleep(0 if is_done else RETRY_SECONDS)

    async def _take(self, message: Msg) -> bool:
        """False where this machine cannot run it now, so that another should."""
        try:
            notice = Notice(ticket=_Addressed.model_validate_json(message.data).ticket, worker=self.name)
        except ValidationError:
            self.on_notice("A job cannot be read. Run the same version of ruchat on both sides.")
            return False
        try:
            job = Job.model_validate_json(message.data)
            if message.metadata.num_delivered > MAX_DELIVERIES:
                raise TransferError(f"{MAX_DELIVERIES} workers have taken it, and none has finished it.")
            await self.broker.notify(notice.model_copy(update={"has_ended": False}))
            with tempfile.TemporaryDirectory() as folder:
                base = await self._base(job, Path(folder))
                result = await self._run(job, base, Path(folder))
                self.on_notice(f"{job.slug}: {result.status}. {result.reason or ''}".strip())
                if result.status == "interrupted":
                    return False
                sent = await self._send(result, base, Path(folder))
        except ValidationError as error:
            sent = {"problem": f"The job was refused: {error.errors()[0]['msg']}."}
        except (TransferError, GitError) as error:
            sent = {"problem": str(error)}
        await self.broker.notify(notice.model_copy(update=sent))
        self.finished += 1
        return True

    async def _base(self, job: Job, folder: Path) -> str:
        """The dispatcher's head where this clone has it, else the same files with no history."""
        repository = self.loop.board.repository
        if repository.git.resolve(job.head):
            return job.head
        if repository.git.resolve(job.tree, "tree") is None:
            await self.broker.get(job.tree, folder / "base")
            bundles.unpack(repository, folder / "base")
        return bundles.stand_in(repository, job.tree)

    async def _run(self, job: Job, base: str, folder: Path) -> Result:
        (team := folder / "team.json").write_text(json.dumps(job.team))
        new_task = NewTask(job.goal, job.slug, job.files, tests=job.tests, team=str(team))
        order = self.loop.options.order_for(new_task, self.loop.board.repository.root)
        try:
            return await run(replace(order, settings={**job.settings, **order.settings}, base=base))
        except RuchatError as error:
            return unstarted(error)

    async def _send(self, result: Result, base: str, folder: Path) -> dict[str, str]:
        if result.run is None:
            return {"problem": result.reason or "It did not start."}
        board, name = self.loop.board, f"{result.run}-{secrets.token_hex(4)}"
        events = (
            event.model_dump_json() for event in Journal(board.database).events(result.run).values() if event
        )
        (folder / "journal").write_text(f"[{','.join(events)}]", "utf-8")
        if result.commit:
            bundles.pack(board.repository, result.commit, folder / "bundle", without=base)
            board.repository.update_refs(f"delete refs/heads/{result.branch}\0")  # it lives at the dispatcher
        sent = {kind: f"{kind}-{name}" for kind in ("journal", "bundle") if (folder / kind).exists()}
        for kind, key in sent.items():
            await self.broker.put(key, folder / kind)
        return sent


async def _kept_alive(message: Msg, work: asyncio.Future[bool], seconds: float) -> bool:
    try:
        while not (await asyncio.wait([work], timeout=seconds))[0]:
            with suppress(NatsError):
                await message.in_progress()
        return work.result()
    finally:
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)
