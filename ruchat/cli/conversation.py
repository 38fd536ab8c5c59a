"""The loop of `ruchat chat`: read a message, follow what it does, and show what came of it."""

import asyncio
import signal
import sys
from pathlib import Path

from rich.text import Text

from ruchat.cli.chat_prompt import Keyboard, Script
from ruchat.cli.common import err, out, plain, show_error, show_next
from ruchat.cli.follow import interruptible
from ruchat.cli.narration import coloured_diff, pending_text, show_result
from ruchat.cli.progress import Display
from ruchat.core.errors import RuchatError, storage_error
from ruchat.core.result import Result, artifacts_of, gist_of
from ruchat.runs.history import JournalEntry
from ruchat.runs.logs import EventLog
from ruchat.runs.slash import Notice, respond
from ruchat.runs.thread import Thread
from ruchat.runs.updates import LiveText

EXCHANGES_RECALLED = 5
_LEAVING = ("/exit", "/quit")
_NEXT = {
    "committed": "/apply brings it into your checkout, and /undo drops it. Or say what should be different.",
    "interrupted": "/resume goes on where it stopped. Or say something else.",
}


async def converse(thread: Thread) -> int:
    """The exit code."""
    source = Keyboard(thread) if sys.stdin and sys.stdin.isatty() else Script()
    _greet(thread)
    signal.signal(signal.SIGINT, lambda number, frame: None)  # a second Ctrl-C may come between two turns
    ended_by = 0
    try:
        while not ended_by and (text := await source.read()) is not None and text.strip() not in _LEAVING:
            if text.strip() or (thread.pending and thread.pending.is_question):
                display = Display(EventLog.from_environment(), shows_answer=True, said=thread.said)
                received = await _turn(thread, text, display)
                source.window_share = display.window_share or source.window_share
                ended_by = next((each for each in received if each != signal.SIGINT or source.is_script), 0)
    finally:
        await thread.rest()
    if thread.state.run:
        step = (f"chat --continue {thread.state.run}", "take it up again")
        show_next(Path(thread.order.repo), step, console=err)
    return 128 + ended_by if ended_by else 0


def _greet(thread: Thread) -> None:
    for result in thread.transcript()[-EXCHANGES_RECALLED:]:
        out.print(Text.assemble(("> ", "bold cyan"), (plain(result.goal), "bold")))
        out.print(plain(f"{gist_of(result)}\n"))
    if not thread.pending:
        err.print("Type a goal or a question. /help lists the commands, and Ctrl-D leaves.", style="dim")


async def _turn(thread: Thread, text: str, display: Display) -> list[int]:
    """The signals that came meanwhile."""

    async def show(update: JournalEntry | LiveText) -> None:
        display.show(update)

    before, work = thread.result, asyncio.create_task(respond(thread, text, show))
    loop = asyncio.get_running_loop()
    with interruptible(lambda: loop.call_soon_threadsafe(work.cancel)) as received, display:
        await asyncio.wait([work])
    try:
        _show(work.result(), display)
    except asyncio.CancelledError:
        halted = thread.result if thread.result is not before else None
        _show(halted or Notice("Interrupted.", is_bad=True), display)
    except (RuchatError, OSError) as error:
        show_error(storage_error(error) if isinstance(error, OSError) else error)
    err.print()
    return received


def _show(outcome: Result | Notice, display: Display) -> None:
    if isinstance(outcome, Notice):
        if outcome.diff:
            out.print(coloured_diff(outcome.diff))
        if outcome.text:
            out.print(plain(outcome.text), style="red" * outcome.is_bad)
    elif outcome.pending:
        if not (outcome.pending.is_question and display.has_asked):
            out.print(pending_text(outcome.pending))
    else:
        diff = artifacts_of(display.context).get("diff", "") if display.context else ""
        show_result(outcome, diff, None, streamed=display.streamed)
        display.flush()
        if outcome.status in _NEXT:
            err.print(_NEXT[outcome.status], style="dim")
