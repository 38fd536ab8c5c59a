"""Another process's run: handing a claim to it, steering it, and ending it."""

import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ruchat.agent.recorder import Recorder
from ruchat.core.errors import UsageError
from ruchat.core.events import RunEnded, Status
from ruchat.core.result import FINISHED, MessageKind, Result, RunMessage
from ruchat.database import explained
from ruchat.git.repository import Repository
from ruchat.runs.claims import Claim, Holder, holder_of, lock_path
from ruchat.runs.history import History
from ruchat.runs.mailbox import Mailbox

GRACE_SECONDS = 2


def send(repo: Path, reference: str, kind: MessageKind, text: str = "") -> RunMessage:
    """A run that no process drives is halted at once, and reads what it is told when it goes on."""
    if kind == "tell" and not text.strip():
        raise UsageError("There is nothing to tell.", 'Say it: ruchat runs tell last "leave the tests alone"')
    with History.open(repo) as history:
        run = history.journal.resolve(reference)
        mailbox = Mailbox(history.database, run)
        with history.database.transaction():
            status = _unfinished(history, run)
            message = mailbox.post(kind, text.strip())
        if kind != "tell" and not history.is_live(run):
            if kind == "stop" or status != "waiting":
                _end(history, run, "stopped" if kind == "stop" else "paused", f"It was asked to {kind}.")
            mailbox.settle(message.id)
        return mailbox.all()[message.id] or message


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


def hand_over(
    repository: Repository, claim: Claim, module: str, arguments: Sequence[str], line: str, log_name: str
) -> "subprocess.Popen[bytes]":
    """The claim's descriptor is its last argument. `line` may hold a password, so it is piped."""
    log = repository.state_dir / "logs" / f"{log_name}.log"
    with explained(log):
        log.parent.mkdir(exist_ok=True)
        with log.open("ab") as output:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments, str(claim.descriptor)],
                cwd=repository.root,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[claim.descriptor],
                start_new_session=True,
            )
        claim.name(Holder.of(child.pid))
        assert child.stdin
        child.stdin.write(f"{line}\n".encode())
        child.stdin.flush()
    return child
