"""One end of a queue, as a worker of this repository's board."""

import asyncio
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ruchat.app.board.board import Board
from ruchat.app.board.loop import Loop
from ruchat.app.board.shift import Shift
from ruchat.app.board.staffing import enrolled
from ruchat.core.errors import UsageError
from ruchat.workspace.git.bundles import first_commit

if TYPE_CHECKING:
    from ruchat.app.remote.broker import Broker


def require_nats() -> None:
    if find_spec("nats") is None:
        raise UsageError("Remote workers need nats-py.", "Install ruchat's `nats` extra.")


@asynccontextmanager
async def endpoint(
    board: Board, shift: Shift, url: str, on_notice: Callable[[str], None]
) -> AsyncIterator[tuple[Loop, "Broker"]]:
    from ruchat.app.remote.connecting import connect

    if board.repository.git.resolve("HEAD") is None:
        raise UsageError("This repository has no commit yet.", "Commit, or clone the dispatcher's.")
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    queue = board.settings.nats.queue or first_commit(board.repository)[:12]
    async with connect(url, board.settings.nats, queue, on_notice) as broker:
        on_notice(f"Connected to {broker.url}, queue {queue}.")
        with enrolled(board) as (id, _):
            try:
                yield Loop(board, id, shift.at(board.branch)), broker
            finally:
                board.workers.dismiss(id, "Its dispatcher has ended.")
