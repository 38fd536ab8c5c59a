"""How much memory this machine offers a model."""

import os
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

GIB = 2**30
_ASSUMED = 8 * GIB
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_CARDS = Path("/sys/class/drm")
_NVIDIA_QUERY = ("nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits")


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


@cache
def gpu_memory() -> int:
    """Bytes on all NVIDIA and AMD cards. A GPU that shares the main memory, as Apple's does, adds none."""
    memory = 0
    with suppress(OSError, subprocess.SubprocessError):
        said = subprocess.run(_NVIDIA_QUERY, capture_output=True, check=True, timeout=5).stdout
        memory += sum(int(mebibytes) << 20 for mebibytes in said.split() if mebibytes.isdigit())
    with suppress(OSError, ValueError):
        memory += sum(int(card.read_text()) for card in _CARDS.glob("renderD*/device/mem_info_vram_total"))
    return memory
