"""`ruchat work --dispatch` and `--join`."""

import asyncio
from pathlib import Path

from ruchat.app.board.board import Board
from ruchat.app.board.shift import Shift
from ruchat.app.board.staffing import require_ready
from ruchat.app.remote.endpoint import endpoint, require_nats
from ruchat.cli.common import emit, err, out, plain, plural
from ruchat.cli.shift_display import ShiftDisplay


def _tell(notice: str) -> None:
    err.print(plain(notice))


def dispatch(board: Board, shift: Shift, url: str, repo: Path, *, as_json: bool) -> int:
    require_nats()
    from ruchat.app.remote.dispatch import Dispatcher

    async def work() -> None:
        await require_ready(board, shift, needs_a_model=False)
        async with endpoint(board, shift, url, _tell) as (loop, broker):
            display.workers.add(loop.id)
            await Dispatcher(loop, broker, display.refresh).run()

    code = 0
    try:
        with ShiftDisplay(board) as display:
            asyncio.run(work())
    except (KeyboardInterrupt, asyncio.CancelledError):
        code = 130
    return max(display.summarize(repo, as_json=as_json), code)


def join(board: Board, shift: Shift, url: str, *, as_json: bool) -> int:
    require_nats()
    from ruchat.app.remote.joining import Joiner

    joined: list[Joiner] = []

    async def work() -> None:
        await require_ready(board, shift, needs_a_model=True)
        async with endpoint(board, shift, url, _tell) as (loop, broker):
            _tell("This machine now runs the dispatcher's tests. `ruchat work stop` ends that.")
            joined.append(Joiner(loop, broker, _tell))
            await joined[0].run()

    code = 0
    try:
        asyncio.run(work())
    except (KeyboardInterrupt, asyncio.CancelledError):
        code = 130
    finished = sum(each.finished for each in joined)
    emit({"finished": finished}) if as_json else out.print(f"Finished {plural(finished, 'job')}.")
    return code
