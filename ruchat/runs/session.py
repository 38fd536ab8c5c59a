"""The one door to a run: updates come out; answers, messages and cancellation go in."""

import asyncio
import contextvars
import threading
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from ruchat.core.errors import UsageError, storage_error
from ruchat.core.result import INTERRUPTED, MessageKind, Pending, Result, RunMessage, result_of
from ruchat.runs import control
from ruchat.runs.history import History, JournalEntry
from ruchat.runs.order import Decision, Order, Resumption
from ruchat.runs.updates import Breakpoint, Relay, Update


class Session:
    """One run. It works on a thread of its own, so nothing that it does blocks the caller's event loop.

    `Session(repo, run)` stands for a run that exists: an id, a unique prefix or `last`.
    Leaving `async with session:` cancels what is still under way, and waits for it to halt.
    """

    def __init__(self, repo: Path, run: str = "last", *, breaks: Collection[str] | None = None) -> None:
        self._order = Order(repo=Path(repo))
        self._run = run
        self._breaks = None if breaks is None else frozenset(breaks)
        self._updates: asyncio.Queue[Update | None] = asyncio.Queue()  # None only wakes the reader
        self._is_known = asyncio.Event()  # set once it is settled whether the run has an id
        self._is_known.set()
        self._thread: _RunThread | None = None
        self._pending: Pending | None = None

    @classmethod
    def start(cls, order: Order, *, breaks: Collection[str] | None = None) -> Self:
        """Needs a running event loop. There is a Breakpoint before each role in `breaks`; if empty, all."""
        session = cls(order.repo, "", breaks=breaks)
        session._order = order
        session._is_known.clear()
        session._drive(order)
        return session

    async def events(self) -> AsyncIterator[Update]:
        """Every update, once and in order, until the run halts. Answer a `Pending`, and they go on."""
        while self._is_driving or not self._updates.empty():
            if update := await self._updates.get():
                yield update
            if isinstance(update, Breakpoint):
                update.choose("pause")

    async def result(self) -> Result:
        """Waits until the run halts. Raises RuchatError where it could not start or go on."""
        if self._thread:
            return await asyncio.shield(self._thread.outcome)

        def stored() -> Result:
            with History.open(self._order.repo) as history:
                return history.result(history.record(self._run))

        return await asyncio.to_thread(stored)

    def answer(self, approved: bool, reason: str = "", *, tree: str = "", detach: bool = False) -> None:
        """Says yes or no to a waiting run, which goes on. It holds only for the `Pending` or `tree` seen."""
        seen = self._pending
        decision = Decision(approved, reason, tree or (seen.tree if seen else ""), seen.stage if seen else "")
        self._drive(Resumption(self._order.repo, self._run, decision=decision, detach=detach))

    def reply(self, text: str, *, detach: bool = False) -> None:
        """Answers the Worker's question, and the run goes on. An empty text leaves the choice to it."""
        decision = Decision(True, text, is_reply=True)
        self._drive(Resumption(self._order.repo, self._run, decision=decision, detach=detach))

    def resume(self, limits: Mapping[str, Any] | None = None, *, detach: bool = False) -> None:
        """Goes on with a run that halted. `limits` has keys as in ruchat.toml: totals for the whole run."""
        self._drive(Resumption(self._order.repo, self._run, limits or {}, detach=detach))

    def continue_with(self, goal: str) -> "Session":
        """Starts a run that builds on this one, which has ended, with the same order but for its goal."""
        if self._is_driving or not self._run:
            raise UsageError("There is no ended run to continue.", "Wait for this session's result first.")
        order = replace(self._order, goal=goal, continues=self._run, tests=(), attached="")
        return Session.start(order, breaks=self._breaks)

    async def tell(self, text: str) -> RunMessage:
        """The text joins the goal, from the run's next stage on."""
        return await self._send("tell", text)

    async def pause(self) -> RunMessage:
        """Asks the run to pause after its present stage, in whichever process it is."""
        return await self._send("pause")

    async def stop(self) -> RunMessage:
        """Asks the run to stop after its present stage, in whichever process it is."""
        return await self._send("stop")

    def cancel(self) -> None:
        """Interrupts the work of this session at once. The run can be resumed."""
        if self._thread:
            self._thread.cancel()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.cancel()
        if self._thread:
            await asyncio.wait([self._thread.outcome])

    @property
    def _is_driving(self) -> bool:
        return self._thread is not None and not self._thread.outcome.done()

    def _drive(self, work: Order | Resumption) -> None:
        if self._is_driving:
            raise UsageError("The run is still at work.", "Wait for its result, or cancel it.")
        self._pending = None
        self._thread = _RunThread(work, self._breaks, self._receive, self._halted)

    def _receive(self, update: Update) -> None:
        if isinstance(update, JournalEntry):
            self._run = update.run
            self._is_known.set()
        self._updates.put_nowait(update)

    def _halted(self, result: Result | None) -> None:
        if result:
            self._run, self._pending = result.run or self._run, result.pending
        self._is_known.set()
        self._updates.put_nowait(self._pending)

    async def _send(self, kind: MessageKind, text: str = "") -> RunMessage:
        await self._is_known.wait()
        return await asyncio.to_thread(control.send, self._order.repo, self._run, kind, text)


class _RunThread:
    """Drives a run until it halts, on its own event loop. The callbacks are called on the caller's."""

    def __init__(
        self,
        work: Order | Resumption,
        breaks: frozenset[str] | None,
        on_update: Callable[[Update], None],
        on_halt: Callable[[Result | None], None],
    ) -> None:
        self._callers_loop = asyncio.get_running_loop()
        self.outcome: asyncio.Future[Result] = self._callers_loop.create_future()
        self._on_halt = on_halt
        self._relay = Relay(lambda update: self._to_caller(on_update, update), Path(work.repo), breaks)
        self._task: asyncio.Task[Any] | None = None
        self._is_cancelled = False
        # No daemon: a program that ends must not cut off a change to the checkout.
        threading.Thread(
            target=contextvars.copy_context().run, args=(self._main, work), name="ruchat"
        ).start()

    def cancel(self) -> None:
        was_cancelled, self._is_cancelled = self._is_cancelled, True
        if self._task and not was_cancelled:  # a second one would cut its tidying short
            with suppress(RuntimeError):  # it has halted
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        self._relay.release()

    def _main(self, work: Order | Resumption) -> None:
        outcome: Result | BaseException
        try:
            outcome = asyncio.run(self._drive(work))
        except asyncio.CancelledError:
            context = self._relay.context
            outcome = result_of(context) if context else Result(run=None, status="running")
            if outcome.status == "running":
                outcome = outcome.model_copy(update={"status": "interrupted", "reason": INTERRUPTED})
        except OSError as error:
            outcome = storage_error(error)
        except BaseException as error:  # noqa: BLE001 - `result` raises it
            outcome = error
        self._to_caller(self._settle, outcome)

    async def _drive(self, work: Order | Resumption) -> Result:
        from ruchat.runs import driver  # the whole agent, which a mere message does without

        self._task = asyncio.current_task()
        if self._is_cancelled:
            raise asyncio.CancelledError
        if isinstance(work, Order):
            return await driver.start(work, self._relay)
        return await driver.resume(work, self._relay)

    def _settle(self, outcome: Result | BaseException) -> None:
        if isinstance(outcome, Result):
            self.outcome.set_result(outcome)
        else:
            self.outcome.set_exception(outcome)
        self._on_halt(outcome if isinstance(outcome, Result) else None)

    def _to_caller(self, callback: Callable[[Any], None], value: object) -> None:
        try:
            self._callers_loop.call_soon_threadsafe(callback, value)
        except RuntimeError:  # its loop is closed, so nobody follows the run any more
            self.cancel()


async def run(order: Order) -> Result:
    """Works on a goal. Raises RuchatError when the run cannot start; any later outcome is in the Result."""
    async with Session.start(order) as session:
        async for _ in session.events():  # so that they do not pile up
            pass
        return await session.result()
