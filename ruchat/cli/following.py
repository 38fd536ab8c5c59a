"""Driving a run from the command line: progress, approvals, Ctrl-C, the result and the exit code."""

import asyncio
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import typer

from ruchat.app.launch import Resumption, resume, run
from ruchat.app.logs import EventLog
from ruchat.app.order import Order
from ruchat.cli.common import emit, err
from ruchat.cli.progress import Display
from ruchat.cli.prompts import Stepper, ask_for_approval
from ruchat.cli.results import show_result
from ruchat.core.outputs import artifacts_of
from ruchat.core.result import EXIT_CODES, Result, result_of


def follow(
    work: Order | Resumption, *, as_json: bool, step: bool = False, breaks: Sequence[str] = ()
) -> NoReturn:
    repo = Path(work.repo)
    display = Display(EventLog.from_environment(), repo, shows_answer=not as_json)
    stepper = Stepper(display, breaks) if step or breaks else None

    async def until_told_to_end(work: Order | Resumption) -> Result:
        task = asyncio.ensure_future(
            run(work, display, stepper) if isinstance(work, Order) else resume(work, display, stepper)
        )
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        return await task

    try:
        while True:
            with display:
                result = asyncio.run(until_told_to_end(work))
            # The run holds nothing while it waits, so another process may answer first.
            is_attended = sys.stdin is not None and sys.stdin.isatty() and err.is_terminal
            if not (
                result.run
                and result.pending
                and is_attended
                and (decision := ask_for_approval(result.pending))
            ):
                break
            work = Resumption(repo, result.run, decision=decision)
        code = EXIT_CODES[result.status]
    except (KeyboardInterrupt, asyncio.CancelledError):
        result = result_of(display.context) if display.context else Result(run=None, status="running")
        if result.status == "running":
            result = result.model_copy(update={"status": "interrupted", "reason": "The run was interrupted."})
        code = 130
    if as_json:
        emit(result)
    else:
        diff = artifacts_of(display.context).get("diff", "") if display.context else ""
        show_result(result, diff, repo, streamed=display.streamed)
        display.flush()
    raise typer.Exit(code)
