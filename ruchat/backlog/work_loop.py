"""A worker's process: claim a task, run it, post the result, repeat."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ruchat.backlog.board import POLL_SECONDS, Board, Rules
from ruchat.backlog.crew import lock_name
from ruchat.backlog.posts import ROOM, thread
from ruchat.backlog.records import DenialError, Task
from ruchat.backlog.workers import WorkOptions
from ruchat.core import events as e
from ruchat.core.errors import BackendError, RuchatError, ServerDownError, StorageError
from ruchat.core.result import Result, output_of
from ruchat.core.text import clip
from ruchat.runs.claims import Claim
from ruchat.runs.history import JournalEntry
from ruchat.runs.journal import Journal
from ruchat.runs.session import Session

RETRY_SECONDS = 30

Perform = Callable[[Task], Awaitable[Result]]


@dataclass(frozen=True)
class WorkLoop:
    board: Board
    id: str
    options: WorkOptions

    @property
    def rules(self) -> Rules:
        return self.board.rules(self.id)

    @property
    def is_stopping(self) -> bool:
        return self.board.workers.is_stopping(self.id) or self.board.known is None

    async def run(self, perform: Perform) -> None:
        """Raises BackendError when the models are away, unless it watches."""
        while not self.is_stopping:
            with self.board.database.transaction():
                self.board.tidy()
                task = self.rules.claim_next(self.options.only)
                if task is None and not self.expects_more():
                    return
            await (self._work_on(task, perform) if task else asyncio.sleep(POLL_SECONDS))

    def expects_more(self) -> bool:
        """Whether a task may become free: one that shares files with, or comes after, another worker's."""
        if self.options.only:
            task = self.board.tasks.find(self.options.only)
            if task is None or task.status != "open":
                return False
        is_waiting = bool(self.board.tasks.where("status = 'open' LIMIT 1"))
        return self.options.watch or (is_waiting and any(each.worker for each in self.board.tasks.in_hand()))

    async def _work_on(self, task: Task, perform: Perform) -> None:
        try:
            result = await self.board.while_present(
                perform(task), lambda: self.rules.permitted(task.slug, task.claim)
            )
            self.settle(task, result)
        except DenialError:
            return  # the claim has lapsed, so this result must not count
        await self.merge_if_asked(task)
        if result.status == "interrupted":
            if not self.options.watch:
                raise BackendError(result.reason or "A run was interrupted.")
            await asyncio.sleep(RETRY_SECONDS)

    def settle(self, task: Task, result: Result) -> None:
        """Raises DenialError for a claim that has lapsed."""
        rules, usage, slug, claim = self.rules, result.usage, task.slug, task.claim
        cost = f"Run {result.run} took {usage.tokens} tokens and {usage.seconds:.0f} s." * bool(result.run)
        told = cost + f" Artifacts: {', '.join(result.artifacts)}." * bool(result.artifacts)
        if result.status == "interrupted":
            rules.set_status(slug, "open", claim=claim, reason=result.reason)
        elif result.status != "committed":
            resumes = result.status in ("waiting", "paused")
            reason = result.reason or "Its team made no commit."
            reason += f" See to run {result.run}, then set the task open." * resumes
            rules.set_status(
                slug, "blocked", claim=claim, told=told, reason=reason, run=result.run, resumes=resumes
            )
        else:
            told = f"Branch {result.branch}, evidence: {result.evidence}. {told}"
            landed = {"run": result.run, "branch": result.branch, "commit": result.commit}
            rules.set_status(slug, "ready", claim=claim, told=told, resumes=False, **landed)

    async def merge_if_asked(self, task: Task) -> None:
        if not self.options.merge or self.board.tasks.get(task.slug).status != "ready":
            return
        from ruchat.backlog.merging import merge

        try:
            await merge(self.board, self.rules, task.slug, self.options.onto)
        except RuchatError as error:
            with suppress(RuchatError):
                self.rules.set_status(task.slug, "ready", claim=task.claim, reason=f"Not merged. {error}")


async def perform(loop: WorkLoop, task: Task) -> Result:
    """An unfinished run goes on, so a lost worker costs no second commit and no repeated call."""
    root = loop.board.repository.root
    try:
        if task.resumes and task.run:
            listed = Journal(loop.board.database).listed(task.run)
            if listed and listed.result.status == "killed":  # on purpose, with `runs kill`
                return listed.result
            (session := Session(root, task.run)).resume()
        else:
            session = Session.start(loop.options.order_for(task, root))
        async with session:
            async for update in session.events():
                if isinstance(update, JournalEntry):
                    _report(loop, task, update)
            return await session.result()
    except RuchatError as error:
        return unstarted(error)


def _report(loop: WorkLoop, task: Task, entry: JournalEntry) -> None:
    if isinstance(entry.event, e.RunStarted | e.RunResumed):
        told = f"Run {entry.run} {'starts' if isinstance(entry.event, e.RunStarted) else 'goes on'}."
        loop.rules.set_status(
            task.slug, "in-progress", claim=task.claim, told=told, run=entry.run, resumes=True
        )
    elif isinstance(entry.event, e.Planned | e.Judged | e.Reviewed):
        said = clip(" ".join(output_of([entry.event]).split()), 300)
        loop.board.posts.add(
            thread(task.id), f"{entry.context.position.stage}: {said}", loop.board.me.id, loop.id
        )


def unstarted(error: RuchatError) -> Result:
    is_away = isinstance(error, BackendError | StorageError | ServerDownError)
    return Result(run=None, status="interrupted" if is_away else "error", reason=str(error))


async def main(id: str, member: int, descriptor: int, *, is_tied: bool) -> int:
    options, events, task = (
        WorkOptions.model_validate_json(sys.stdin.readline()),
        asyncio.get_running_loop(),
        asyncio.current_task(),
    )
    assert task

    def orphaned() -> None:
        events.remove_reader(sys.stdin)
        task.cancel()

    events.add_signal_handler(signal.SIGTERM, task.cancel)
    if is_tied:  # the pipe closes however its parent ends
        events.add_reader(sys.stdin, orphaned)
    with (
        Board.open(Path(), profile=options.profile, member=member) as board,
        Claim(board.repository.state_dir, lock_name(id), descriptor),
    ):
        loop, code = WorkLoop(board, id, options), 0
        try:
            await loop.run(partial(perform, loop))
        except asyncio.CancelledError:
            code = 130
        except RuchatError as error:
            board.posts.add(ROOM, f"Worker {id} gives up. {error}"[:2000], board.me.id, id)
            code = 4 if isinstance(error, BackendError) else 2
        board.workers.dismiss(id, "Its worker was ended.")
        return code


if __name__ == "__main__":
    sys.exit(
        asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[4]), is_tied=sys.argv[3] == "tied"))
    )
