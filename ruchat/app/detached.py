"""The process of a background run. It is given the run's id, the claim's descriptor, and flags as JSON."""

import asyncio
import json
import signal
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from ruchat.app.driver import Driver
from ruchat.app.history import History
from ruchat.config.layers import load_settings
from ruchat.core.errors import BackendError, RuchatError
from ruchat.core.events import RunEnded
from ruchat.engine.recorder import Recorder
from ruchat.store.claims import Claim


async def main(run: str, descriptor: int) -> None:
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    async with AsyncExitStack() as stack:
        history = stack.enter_context(History.open(Path()))
        stack.enter_context(Claim(history.repository.state_dir, run, descriptor))
        recorder = Recorder(history.journal, history.recorded(run))
        try:
            settings = load_settings(Path(), recorder.context.spec.profile, json.load(sys.stdin))
            driver = Driver(history, settings, recorder)
            await driver.work(await driver.connect(stack), ())
        except RuchatError as error:
            is_away = isinstance(error, BackendError)
            recorder.record(RunEnded(status="interrupted" if is_away else "error", reason=str(error)))


if __name__ == "__main__":
    with suppress(asyncio.CancelledError):
        asyncio.run(main(sys.argv[1], int(sys.argv[2])))
