"""Between two runs of a thread: the files that the next one would start from, and their checks."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ruchat.checks.checker import Checker
from ruchat.config.layers import load_settings
from ruchat.config.settings import cache_dir
from ruchat.core.checks import Baseline
from ruchat.git.worktree import Worktree
from ruchat.runs.follow_up import Earlier
from ruchat.runs.history import History
from ruchat.runs.order import Order
from ruchat.runs.preparation import checks_for
from ruchat.teams.plugins import load_runners

Value = TypeVar("Value")


def next_tree(history: History, continues: str | None) -> str:
    checkout = history.repository.snapshot()
    return (
        Earlier.of(history, continues).start(history.repository, checkout)[0] if continues else checkout
    ).tree


async def next_baseline(order: Order) -> Baseline:
    """It is remembered, so the run that follows need not wait for it."""

    async def measure() -> Baseline:
        with History.open(Path(order.repo)) as history:
            repository, tree = history.repository, next_tree(history, order.continues)
        settings = load_settings(Path(order.repo), order.profile, order.settings)
        checks, runners = checks_for(order, settings, repository), load_runners(settings)
        with Worktree.acquire(repository, cache_dir()) as worktree:
            worktree.restore(tree)
            checker = Checker(worktree, repository.root, checks, settings.sandbox, cache_dir(), runners)
            return await checker.baseline(tree)

    return await _on_a_thread(measure)


async def _on_a_thread(work: Callable[[], Coroutine[Any, Any, Value]]) -> Value:
    """Git blocks, so the work has a loop of its own. A cancellation reaches it, and waits for its end."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work())
    ended = asyncio.ensure_future(asyncio.to_thread(loop.run_until_complete, asyncio.wait([task])))
    try:
        await asyncio.shield(ended)
    except asyncio.CancelledError:
        loop.call_soon_threadsafe(task.cancel)
        await to_its_end(ended)
        if not task.cancelled():
            task.exception()  # nobody wants it any more
        raise
    finally:
        loop.close()
    return task.result()


async def to_its_end(work: "asyncio.Future[Value]") -> Value:
    """No cancellation cuts the wait short."""
    while not work.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([work])
    return work.result()
