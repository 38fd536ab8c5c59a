"""`ruchat work --dispatch` and `--join`."""

import asyncio
from pathlib import Path

from ruchat.backlog.board import Board
from ruchat.backlog.remote.connection import endpoint, require_nats
from ruchat.backlog.workers import WorkOptions, require_ready
from ruchat.cli.backlog_display import WorkDisplay
from ruchat.cli.common import emit, err, out, plain, plural


def _tell(notice: str) -> None:
    err.print(plain(notice))


def dispatch(board: Board, options: WorkOptions, url: str, repo: Path, *, as_json: bool) -> int:
    require_nats()
    from ruchat.backlog.remote.dispatcher import Dispatcher

    async def work() -> None:
        await require_ready(board, options, needs_a_model=False)
        async with endpoint(board, options, url, _tell) as (loop, broker):
            display.workers.add(loop.id)
            await Dispatcher(loop, broker, display.refresh).run()

    code = 0
    try:
        with WorkDisplay(board) as display:
            asyncio.run(work())
    except (KeyboardInterrupt, asyncio.CancelledError):
        code = 130
    return max(display.summarize(repo, as_json=as_json), code)


def join(board: Board, options: WorkOptions, url: str, *, as_json: bool) -> int:
    require_nats()
    from ruchat.backlog.remote.worker import RemoteWorker

    joined: list[RemoteWorker] = []

    async def work() -> None:
        await require_ready(board, options, needs_a_model=True)
        async with endpoint(board, options, url, _tell) as (loop, broker):
            _tell("This machine now runs the dispatcher's tests. `ruchat work stop` ends that.")
            joined.append(RemoteWorker(loop, broker, _tell))
            await joined[0].run()

    code = 0
    try:
        asyncio.run(work())
    except (KeyboardInterrupt, asyncio.CancelledError):
        code = 130
    finished = sum(each.finished for each in joined)
    emit({"finished": finished}) if as_json else out.print(f"Finished {plural(finished, 'job')}.")
    return code
