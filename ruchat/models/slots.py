"""How many requests a host has in hand. Locks count them, so all of a user's processes share the limit."""

import fcntl
import hashlib
from pathlib import Path
from typing import IO

from ruchat.core.errors import StorageError


def take_slot(cache_dir: Path, url: str, number: int) -> IO[bytes] | None:
    """Closing the file frees the slot, and so does the end of the process."""
    folder = cache_dir / "hosts"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file = (folder / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}-{number}.lock").open("ab")
    except OSError as error:
        raise StorageError(f"Cannot use {folder}: {error.strerror}.", "Make it writable.") from error
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file
