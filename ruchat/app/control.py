"""Steering, halting and ending a run from another process."""

import os
import socket
from contextlib import suppress
from pathlib import Path

from ruchat.app.history import History
from ruchat.core.errors import UsageError
from ruchat.core.events import RunEnded, Status
from ruchat.core.messages import Letter, MessageKind
from ruchat.core.result import FINISHED, Result
from ruchat.engine.recorder import Recorder
from ruchat.store.claims import Claim, holder_of, lock_path
from ruchat.store.mailbox import Mailbox

GRACE_SECONDS = 2


def send(repo: Path, reference: str, kind: MessageKind, text: str = "") -> tuple[Letter, Result]:
    """A run that no process drives is halted at once, and reads what it is told when it goes on."""
    if kind == "tell" and not text.strip():
        raise UsageError("There is nothing to tell.", 'Say it: ruchat runs tell last "leave the tests alone"')
    with History.open(repo) as history:
        run = history.journal.resolve(reference)
        mailbox = Mailbox(history.database, run)
        with history.database.transaction():
            status = _unfinished(history, run)
            letter = mailbox.post(kind, text.strip())
        if kind != "tell" and not history.is_live(run):
            if kind == "stop" or status != "waiting":
                _end(history, run, "stopped" if kind == "stop" else "paused", f"It was asked to {kind}.")
            mailbox.settle(letter.id)
        return mailbox.all()[letter.id] or letter, history.result(history.record(run))


def kill(repo: Path, reference: str) -> Result:
    with History.open(repo) as history:
        run = history.journal.resolve(reference)
        _unfinished(history, run)
        if history.is_live(run):
            end_holder(history.repository.state_dir, run)
        _end(history, run, "killed", "It was killed.")
        return history.result(history.record(run))


def end_holder(state_dir: Path, name: str) -> None:
    """An id can be reused, so the process must prove itself by having the lock's file open."""
    import psutil

    holder, lock = holder_of(state_dir, name), os.path.realpath(lock_path(state_dir, name))
    try:
        process = psutil.Process(holder.pid) if holder and holder.host == socket.gethostname() else None
        if process is None or lock not in (file.path for file in process.open_files()):
            raise psutil.NoSuchProcess(0)
        family = {process, *process.children(recursive=True)}
        process.terminate()  # so that it can tidy its terminal
    except psutil.Error as error:
        raise UsageError(
            f"{name} is held by {holder or 'an unknown process'}, which cannot be verified from here.",
            "Nothing was signalled. End that process where it runs.",
        ) from error
    with suppress(psutil.Error):
        process.wait(GRACE_SECONDS)
    for how in ("suspend", "kill"):  # first frozen, so that none can start another
        for member in list(family):
            with suppress(psutil.Error):
                getattr(member, how)()
                family.update(member.children(recursive=True))
    psutil.wait_procs(list(family), timeout=GRACE_SECONDS)


def _unfinished(history: History, run: str) -> Status:
    status = history.result(history.record(run)).status
    if status in FINISHED:
        raise UsageError(
            f"Run {run} has ended as {status}.", f'To build on it: ruchat agent --continue {run} "GOAL"'
        )
    return status


def _end(history: History, run: str, status: Status, reason: str) -> None:
    with Claim(history.repository.state_dir, run):
        context = history.recorded(run)
        if context.status not in FINISHED:
            Recorder(history.journal, context).record(RunEnded(status=status, reason=reason))
