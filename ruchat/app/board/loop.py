"""The worker's loop: claim, run, post the result, repeat."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from ruchat.app.board.board import POLL_SECONDS, Board
from ruchat.app.board.shift import Shift
from ruchat.core.board import DenialError, Task
from ruchat.core.errors import BackendError, RuchatError
from ruchat.core.result import Result
from ruchat.store.board.rules import Rules

RETRY_SECONDS = 30

Perform = Callable[[Task], Awaitable[Result]]


@dataclass(frozen=True)
class Loop:
    board: Board
    id: str
    shift: Shift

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
                task = self.rules.claim_next(self.shift.only)
                if task is None and not self.expects_more():
                    return
            await (self._work_on(task, perform) if task else asyncio.sleep(POLL_SECONDS))

    def expects_more(self) -> bool:
        """Whether a task may become free: one that shares files with, or comes after, another worker's."""
        if self.shift.only:
            task = self.board.tasks.find(self.shift.only)
            if task is None or task.status != "open":
                return False
        is_waiting = bool(self.board.tasks.where("status = 'open' LIMIT 1"))
        return self.shift.watch or (is_waiting and any(each.worker for each in self.board.tasks.in_hand()))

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
            if not self.shift.watch:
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
        if not self.shift.merge or self.board.tasks.get(task.slug).status != "ready":
            return
        from ruchat.app.board.merging import merge

        try:
            await merge(self.board, self.rules, task.slug, self.shift.onto)
        except RuchatError as error:
            with suppress(RuchatError):
                self.rules.set_status(task.slug, "ready", claim=task.claim, reason=f"Not merged. {error}")
