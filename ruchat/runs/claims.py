"""Which runs have a process that drives them. The system frees a lock however its holder ends."""

import fcntl
import getpass
import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from ruchat.core.data import Frozen
from ruchat.core.errors import UsageError
from ruchat.database import explained, now

_TRIES, _PAUSE_SECONDS = 50, 0.01  # outlasts a look by `is_claimed`


def account_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # in a container, a user may have no name
        return str(os.getuid())


class Holder(Frozen):
    pid: int
    user: str
    host: str
    since: str

    @classmethod
    def of(cls, pid: int) -> "Holder":
        return cls(pid=pid, user=account_name(), host=socket.gethostname(), since=now())

    def __str__(self) -> str:
        return f"process {self.pid} of {self.user} on {self.host}, since {self.since}"


def lock_path(state_dir: Path, name: str) -> Path:
    return state_dir / "locks" / f"{name}.lock"


class Claim:
    """A child that inherits `descriptor` shares the claim, and keeps it when this process lets go."""

    def __init__(self, state_dir: Path, run: str, descriptor: int | None = None) -> None:
        self._path = lock_path(state_dir, run)
        with explained(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self.descriptor = (
                os.open(self._path, os.O_RDWR | os.O_CREAT, 0o644) if descriptor is None else descriptor
            )
        for _ in range(_TRIES):
            if _try_lock(self.descriptor, fcntl.LOCK_EX):
                break
            time.sleep(_PAUSE_SECONDS)
        else:
            os.close(self.descriptor)
            raise UsageError(
                f"Run {run} is in the hands of {holder_of(state_dir, run) or 'another process'}.",
                f"`ruchat runs show {run} --follow` watches it, and `ruchat runs stop {run}` ends it.",
            )
        os.set_inheritable(self.descriptor, False)
        self.holder = Holder.of(os.getpid())
        self.name(self.holder)

    def name(self, holder: Holder) -> None:
        with suppress(OSError):  # on a full disk the lock still holds
            os.pwrite(self.descriptor, holder.model_dump_json().ljust(512).encode(), 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self.descriptor)


def is_claimed(state_dir: Path, run: str) -> bool:
    try:
        with lock_path(state_dir, run).open("rb") as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def holder_of(state_dir: Path, run: str) -> Holder | None:
    """Whoever held it last."""
    try:
        return Holder.model_validate_json(lock_path(state_dir, run).read_bytes())
    except (OSError, ValueError):
        return None


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
