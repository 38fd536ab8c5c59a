"""A worker's process. It is given its id, its member's id, its lock, and a Shift on standard input."""

import asyncio
import signal
import sys
from functools import partial
from pathlib import Path

from ruchat.app.board.board import Board
from ruchat.app.board.loop import Loop
from ruchat.app.board.running import perform
from ruchat.app.board.shift import Shift
from ruchat.core.errors import BackendError, RuchatError
from ruchat.store.board.posts import ROOM
from ruchat.store.board.workers import lock_name
from ruchat.store.claims import Claim


async def main(id: str, member: int, descriptor: int, *, is_tied: bool) -> int:
    shift, events, task = (
        Shift.model_validate_json(sys.stdin.readline()),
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
        Board.open(Path(), profile=shift.profile, member=member) as board,
        Claim(board.repository.state_dir, lock_name(id), descriptor),
    ):
        loop, code = Loop(board, id, shift), 0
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
