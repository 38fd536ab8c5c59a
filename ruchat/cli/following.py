"""Driving a run from the command line: progress, Ctrl-C, the result and the exit code."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NoReturn

import typer

from ruchat.app.logs import EventLog
from ruchat.cli.common import emit
from ruchat.cli.progress import Display
from ruchat.cli.results import show_result
from ruchat.core.result import EXIT_CODES, Result, result_of


def follow(work: Callable[[Display], Awaitable[Result]], repo: Path, *, as_json: bool) -> NoReturn:
    display = Display(EventLog.from_environment())

    async def until_told_to_end() -> Result:
        task = asyncio.ensure_future(work(display))
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        return await task

    try:
        with display:
            result = asyncio.run(until_told_to_end())
        code = EXIT_CODES[result.status]
    except (KeyboardInterrupt, asyncio.CancelledError):
        result = result_of(display.context) if display.context else Result(run=None, status="running")
        if result.status == "running":
            result = result.model_copy(update={"status": "interrupted", "reason": "The run was interrupted."})
        code = 130
    if as_json:
        emit(result)
    else:
        best = display.context.best if display.context else None
        show_result(result, best.candidate.diff if best and best.candidate else "", repo)
    raise typer.Exit(code)
