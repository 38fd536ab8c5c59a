"""Which runs have a process that drives them. The system frees a lock however its holder ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ruchat.core.errors import UsageError


def _lock(state_dir: Path, run: str) -> FileLock:
    return FileLock(state_dir / "locks" / f"{run}.lock")


@contextmanager
def claim(state_dir: Path, run: str) -> Iterator[None]:
    try:
        held = _lock(state_dir, run).acquire(timeout=0.5)  # outlasts a look by `is_claimed`
    except Timeout as error:
        raise UsageError(f"Another process is working on run {run}.", "Wait for it to end.") from error
    with held:
        yield


def is_claimed(state_dir: Path, run: str) -> bool:
    try:
        with _lock(state_dir, run).acquire(timeout=0):
            return False
    except Timeout:
        return True
