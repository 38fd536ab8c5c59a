"""A conversation, in which each message is a run that follows up the one before."""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

from ruchat.core.checks import Baseline
from ruchat.core.context import Context
from ruchat.core.data import Frozen
from ruchat.core.errors import RuchatError, UsageError, warnings_to
from ruchat.core.repository import Applied
from ruchat.core.result import Pending, Result
from ruchat.core.thread import Exchange
from ruchat.database import Database
from ruchat.git.apply import Conflict, is_in_history, require_applicable
from ruchat.git.repository import Repository
from ruchat.git.view import TreeReader
from ruchat.runs import control
from ruchat.runs.apply import Move, apply_run, is_still_applied, lacking_before, move_change, take_back
from ruchat.runs.between import next_baseline, next_tree, to_its_end
from ruchat.runs.exchanges import exchanges_until
from ruchat.runs.follow_up import Earlier
from ruchat.runs.history import History, JournalEntry
from ruchat.runs.mentions import Names
from ruchat.runs.order import Order
from ruchat.runs.session import Session
from ruchat.runs.updates import LiveText

KEEP_ALIVE = "30m"  # Ollama's own five minutes are soon spent on reading a diff
_KEY = "thread:"  # of `choices`, before a thread's id

Show = Callable[[JournalEntry | LiveText], Awaitable[None]]


class State(Frozen):
    """All that is stored of a thread besides its runs."""

    run: str | None = None  # the last
    settings: dict[str, Any] = {}
    files: tuple[str, ...] = ()  # from the repository's root
    profile: str | None = None


@dataclass(frozen=True)
class Unapplied:
    """The thread's commits that the checkout lacks, as the change from one tree to another."""

    runs: tuple[str, ...]
    before: str
    after: str


class Thread:
    """`order` names the repository, and has the options that win over those which a stored thread has."""

    def __init__(self, order: Order, id: str = "", state: State | None = None) -> None:
        state = state or State()
        self.id = id or secrets.token_hex(8)
        self.repository = Repository.discover(Path(order.repo))
        self.state = state.model_copy(
            update={
                "settings": {**state.settings, **order.settings},
                "profile": order.profile or state.profile,
            }
        )
        self.result = self._stored_result()  # of the last run
        self.said: set[str] = set()  # warnings and hints, which need not be shown at every turn
        self._order = order
        self._warming: asyncio.Task[None] | None = None

    @classmethod
    def stored(cls, order: Order, id: str) -> Self:
        with History.open(Path(order.repo)) as history:
            state = history.database.choice(_KEY + id)
        if state is None:
            raise UsageError(f"This repository has no conversation {id!r}.", "Start a new one.")
        return cls(order, id, State.model_validate_json(state))

    @classmethod
    def ending_in(cls, order: Order, reference: str) -> Self:
        """A run that ends no stored thread hands on its options, as it does to `agent --continue`."""
        with History.open(Path(order.repo)) as history:
            earlier = Earlier.of(history, reference)
            spec, goal = earlier.context.spec, earlier.last_goal
            query = "SELECT key FROM choices WHERE key LIKE ? AND instr(value, ?)"
            keys = history.database.rows(query, f"{_KEY}%", f'"run":{json.dumps(spec.id)}')
        if keys:
            return cls.stored(order, keys[0][0].removeprefix(_KEY))
        settings, files = earlier.inherited(reads_only=goal is None), goal.spec.files if goal else ()
        return cls(order, state=State(run=spec.id, settings=settings, files=files, profile=spec.profile))

    @property
    def order(self) -> Order:
        """For the next goal. One that was left unfinished is remembered, but not pursued."""
        return replace(
            self._order,
            settings=self.state.settings,
            files=[str(self.repository.root / path) for path in self.state.files],
            profile=self.state.profile,
            continues=self.state.run,
            ask=True,
            inherits=False,
            keep_alive=KEEP_ALIVE,
        )

    @property
    def pending(self) -> Pending | None:
        return self.result.pending if self.result else None

    def change(self, **changes: Any) -> None:
        """Of its state, which is stored."""
        self.state = self.state.model_copy(update=changes)
        with Database.open(self.repository.state_dir) as database:
            database.choose(_KEY + self.id, self.state.model_dump_json())

    def choose(self, **settings: Any) -> None:
        self.change(settings={**self.state.settings, **settings})

    async def pursue(self, goal: str, show: Show, attached: str = "") -> Result:
        return await self._start(replace(self.order, goal=goal, attached=attached), show)

    async def ask(self, question: str, show: Show, attached: str = "") -> Result:
        return await self._start(replace(self._reading("research"), goal=question, attached=attached), show)

    async def review(self, revision: str, show: Show) -> Result:
        return await self._start(replace(self._reading("review"), revision=revision or None), show)

    async def go_on(self, how: Callable[[Session], None], show: Show) -> Result:
        """With the last run, which `how` answers or resumes."""
        if self.state.run is None:
            raise UsageError("This conversation has no run yet.", "Type a goal or a question.")
        with History.open(self.repository.root) as history:
            before = history.recorded(self.state.run).root.spec.predecessor
        built_on = {each.run for each in before.exchanges if each.stands} if before else set()
        if built_on - {each.run for each in self.standing()}:
            raise UsageError("That run builds on a change that you have undone.", "Say your goal again.")
        await self.rest()
        how(session := Session(self.repository.root, self.state.run))
        try:
            return await self._follow(session, show)
        except RuchatError:  # someone may have answered it elsewhere
            self.result = self._stored_result()
            raise

    async def drop_question(self) -> None:
        """A run that waits for the user is stopped."""
        if self.pending and self.state.run:
            self.result = None
            with suppress(UsageError):  # it was answered elsewhere
                await asyncio.to_thread(control.send, self.repository.root, self.state.run, "stop")

    async def start_afresh(self) -> None:
        await self.drop_question()
        await self.rest()
        self.result = None
        self.change(run=None, files=())

    async def check(self) -> Baseline:
        await self.rest()
        return await next_baseline(self.order)

    async def apply(self) -> str:
        """What was done, in words."""
        change = await asyncio.to_thread(self.unapplied)
        run, applied = await self._move(apply_run, "apply")
        earlier = "".join(f"Run {each} is applied.\n" for each in change.runs[:-1]) if change else ""
        return earlier + (applied.told(run, "applied") or "Your checkout already holds that change.")

    async def undo(self) -> str:
        """The last change leaves the thread, and the checkout if it is there."""
        await self.drop_question()  # its draft lies on top of that change
        await self.rest()
        run, undone = await self._move(take_back, "undo")
        self._warm()
        said = undone.told(run, "undone") or f"Run {run} is dropped. Your checkout is as it was."
        return said + "\nThe change before it stays, until another /undo." * bool(self.standing())

    def standing(self) -> list[Exchange]:
        """Its changes that were not undone."""
        return [each for each in self._exchanges() if each.stands]

    def unapplied(self) -> Unapplied | None:
        def is_lacking(run: Context) -> bool:  # the user may have merged it by hand
            is_merged = run.delivery and is_in_history(git, run.delivery.commit)
            return not (is_merged or is_still_applied(self.repository, run))

        git = self.repository.git
        if not (standing := self.standing()):
            return None
        with History.open(self.repository.root) as history:
            last = history.recorded(standing[-1].run).root
            lacking = list(takewhile(is_lacking, [last, *reversed(lacking_before(history, last))]))[::-1]
        if not (commits := [each.delivery.commit for each in lacking if each.delivery]):
            return None
        try:
            before, after = require_applicable(self.repository, commits)
        except Conflict:
            before, after = git.tree_of(f"{commits[0]}^"), git.tree_of(commits[-1])
        return Unapplied(tuple(each.spec.id for each in lacking), before, after) if before != after else None

    def transcript(self) -> list[Result]:
        """Of each run, oldest first."""
        runs = [each.run for each in self._exchanges()]
        with History.open(self.repository.root) as history:
            return [listed.result for run in runs if (listed := history.journal.listed(run))]

    def names(self) -> Names:
        with History.open(self.repository.root) as history:
            return Names(TreeReader(self.repository, next_tree(history, self.state.run)))

    async def rest(self) -> None:
        """Ends what it does in the background."""
        if self._warming and self._warming.cancel():
            await asyncio.wait([self._warming])

    def _reading(self, team: str) -> Order:
        return replace(self.order, settings={**self.state.settings, "team": team}, files=(), reads_only=True)

    async def _start(self, order: Order, show: Show) -> Result:
        await self.drop_question()
        await self.rest()
        if "@" in order.goal:
            goal = await asyncio.to_thread(lambda: self.names().spelt_as_code(order.goal))
            order = replace(order, goal=goal)
        return await self._follow(Session.start(order), show)

    async def _follow(self, session: Session, show: Show) -> Result:
        """A cancellation interrupts the run, which stays in the thread."""
        try:
            async for update in session.events():
                if isinstance(update, JournalEntry) and update.run != self.state.run:
                    self.result = None
                    self.change(run=update.run)  # at once, in case this process is killed
                if isinstance(update, JournalEntry | LiveText):
                    await show(update)
        finally:
            session.cancel()
            if (result := await to_its_end(asyncio.ensure_future(session.result()))).run:
                self.result = result
                self.change(run=result.run)
        self._warm()
        return result

    async def _move(self, move: Move, verb: str) -> tuple[str, Applied]:
        def moved() -> tuple[str, Applied]:
            if not (standing := self.standing()):
                raise UsageError(f"This conversation has no change to {verb}.")
            return move_change(self.repository.root, standing[-1].run, move)

        return await to_its_end(asyncio.ensure_future(asyncio.to_thread(moved)))

    def _stored_result(self) -> Result | None:
        if self.state.run is None:
            return None
        with History.open(self.repository.root) as history:
            return history.result(history.record(self.state.run))

    def _exchanges(self) -> Sequence[Exchange]:
        if self.state.run is None:
            return ()
        with History.open(self.repository.root) as history:
            return exchanges_until(history, history.recorded(self.state.run).root)

    def _warm(self) -> None:
        """While the user reads, the checks run on the new files. They run unasked only after a change."""

        async def warm() -> None:
            with warnings_to(lambda text: None), suppress(RuchatError, OSError):  # the next run will say it
                if any(each.commit for each in await asyncio.to_thread(self._exchanges)):
                    await next_baseline(self.order)

        self._warming = None if self.pending else asyncio.create_task(warm())
