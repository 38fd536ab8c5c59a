"""Writes one JSON record a line about each test, and interrupts a test that hangs."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

ROOT = os.path.realpath(os.environ.get("RUCHAT_ROOT", ".")) + os.sep
LIMIT = float(os.environ.get("RUCHAT_TEST_SECONDS", "15"))
ONLY = os.environ.get("RUCHAT_ONLY", "").split()  # names of tests; with none, all run
WAITING_FACTOR = 2  # the limit is on processor time; a test may wait for longer
TICK = 0.5

# Bound now, because tests replace these.
_open, _write, _close, _times, _dumps = os.open, os.write, os.close, os.times, json.dumps
_report = os.environ.get("RUCHAT_REPORT")
_hung: list[CodeType] = []  # where each earlier hang was


class Hang(BaseException):
    """Not an Exception, so that the code under test does not swallow it."""


def record(**fields: Any) -> None:
    if _report:
        descriptor = _open(_report, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        _write(descriptor, (_dumps(fields) + "\n").encode())
        _close(descriptor)


def describe(error: BaseException) -> dict[str, Any]:
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    message = "".join(traceback.format_exception_only(type(error), error))
    if isinstance(error, SyntaxError):
        frames.append((error.filename or "", error.lineno or 1))
        message = f"{type(error).__name__}: {error.msg}"
    fields: dict[str, Any] = {"frames": frames[:40] + frames[40:][-40:], "message": message[:4000]}
    if isinstance(error, Hang):
        fields.update(kind="hang", message=str(error))
    return fields


def is_own(filename: str) -> bool:
    return filename.startswith(ROOT) and "site-packages" not in filename


@contextlib.contextmanager
def watched(**test: Any) -> Iterator[None]:
    """Raises Hang in code that overruns, and leaves its stack on record in case the process is killed."""
    start = _times()
    # Fifty tests that reach one endless loop should not cost fifty limits.
    grace = min(LIMIT, 1.0 if len(_hung) < 3 else 0.1)

    def tick(_signal: int, frame: FrameType | None) -> None:
        stack = list(traceback.walk_stack(frame))[::-1]
        own = [entry.f_code for entry, _ in stack if is_own(entry.f_code.co_filename)]
        record(outcome="running", frames=[(f.f_code.co_filename, line) for f, line in stack[-40:]], **test)
        now = _times()
        busy = now.user + now.system - start.user - start.system
        spent = max(busy, (now.elapsed - start.elapsed) / WAITING_FACTOR)
        if spent > LIMIT or (spent > grace / 2 and any(code in _hung for code in own)):
            _hung.extend(own[-1:])
            raise Hang(own[-1].co_name if own else "")

    usable = (
        hasattr(signal, "setitimer")
        and threading.current_thread() is threading.main_thread()
        and not signal.getitimer(signal.ITIMER_REAL)[0]
    )
    if not usable:
        yield
        return
    previous = signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, grace, min(grace, TICK))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous or signal.SIG_DFL)


def record_stray_import() -> None:
    """Notes a module that came from the user's checkout although the worktree has its own copy."""
    checkout = os.environ.get("RUCHAT_CHECKOUT")
    for module in list(sys.modules.values()) if checkout else ():
        file = vars(module).get("__file__") if type(module) is type(sys) else None
        real = os.path.realpath(file) if isinstance(file, str) else ""
        if checkout and real.startswith(checkout + os.sep):
            twin = ROOT + real[len(checkout) + 1 :]
            if os.access(twin, os.F_OK) and os.path.realpath(twin) != real:
                record(outcome="stray", file=twin)
                return
