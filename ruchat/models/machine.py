"""How much memory this machine offers a model."""

import os
from contextlib import suppress
from pathlib import Path

GIB = 2**30
_ASSUMED = 8 * GIB
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def machine_memory() -> int:
    """Bytes of main memory, or the container's limit where that is lower."""
    try:
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError, OSError):
        memory = _ASSUMED
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            memory = min(memory, int(limit.read_text()))
    return memory
