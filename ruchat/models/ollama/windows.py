"""Sizing a model's window: by its shape and the machine's memory at first, then by what the server does."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ruchat.core.chat import ChatRequest
from ruchat.core.spec import WORKABLE_WINDOW
from ruchat.models.ollama.wire import ListedModel

PER_LAYER_KEYS = ("attention.head_count", "attention.head_count_kv", "attention.sliding_window_pattern")
_ASSUMED_BYTES = 128 * 1024  # a token costs an 8B Llama this much
_BATCH = 512  # a sliding layer keeps this many tokens beyond its own window
# Every Nth layer sees the whole window. These architectures have it in their code, not in their files.
_SLIDING_PERIODS = {"gptoss": 2, "gpt-oss": 2, "gemma2": 2, "gemma3": 6, "gemma4": 6, "cohere2": 4}

GIB = 2**30
_ASSUMED = 8 * GIB
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_CARDS = Path("/sys/class/drm")
_NVIDIA_QUERY = ("nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits")

SMALLEST_WINDOW = 4096
_REMOTE_WINDOW = 65536  # another machine's memory is unknown, so its server has to say when this is too much
_SYSTEM_RESERVE = 2 * GIB  # or a quarter of a smaller memory
_GPU_RESERVE = GIB


class CacheCost(NamedTuple):
    """In bytes."""

    per_token: int
    fixed: int = 0


def number(shape: Mapping[str, Any], key: str, layer: int | None = None) -> int:
    """Zero where unknown. Of a list with a value for each layer: that layer's, or else the largest."""
    value = shape.get(key)
    values = value if isinstance(value, list) else [value]
    if layer is not None and len(values) == shape.get("block_count"):
        values = [values[layer]]
    return max((item for item in values if isinstance(item, int) and item > 0), default=0)


def cache_cost(family: str, shape: Mapping[str, Any]) -> CacheCost:
    """A recurrent layer, and one that shares the cache of an earlier one, costs next to nothing."""
    interval = number(shape, "full_attention_interval") or 1
    reach = number(shape, "attention.sliding_window")
    per_token = fixed = 0
    for layer in range(number(shape, "block_count") - number(shape, "attention.shared_kv_layers")):
        if reach and _slides(family, shape, layer):
            fixed += _layer_bytes(shape, layer, "_swa") * (reach + _BATCH)
        elif (layer + 1) % interval == 0:
            per_token += _layer_bytes(shape, layer)
    return CacheCost(per_token or _ASSUMED_BYTES, fixed)


def _slides(family: str, shape: Mapping[str, Any], layer: int) -> bool:
    pattern = shape.get("attention.sliding_window_pattern")
    if isinstance(pattern, list) and pattern:
        return bool(pattern[layer % len(pattern)])
    period = number(shape, "attention.sliding_window_pattern") or _SLIDING_PERIODS.get(family, 1)
    return (layer + 1) % period != 0


def _layer_bytes(shape: Mapping[str, Any], layer: int, variant: str = "") -> int:
    """For each token, a layer keeps a 16-bit key and value for each of its heads."""
    heads = number(shape, "attention.head_count")
    key, value = (
        number(shape, f"attention.{part}_length{variant}") or number(shape, f"attention.{part}_length")
        for part in ("key", "value")
    )
    key = key or (heads and number(shape, "embedding_length") // heads)
    cached = "attention.head_count_kv" if shape.get("attention.head_count_kv") else "attention.head_count"
    return number(shape, cached, layer) * (key + (value or key)) * 2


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


def estimated_window(trained: int, weights: int, cost: CacheCost, memory: int | None, gpu: int) -> int:
    """The largest that fits. One that stays on the GPU is preferred, as long as it is workable."""
    if memory is None:
        return min(trained, _REMOTE_WINDOW)

    def tokens_in(room: int) -> int:
        return (room - weights - cost.fixed) // cost.per_token

    room = tokens_in(memory + gpu - min(memory // 4, _SYSTEM_RESERVE))
    if (on_gpu := tokens_in(gpu - _GPU_RESERVE)) >= WORKABLE_WINDOW:
        room = on_gpu
    room = max(room, SMALLEST_WINDOW)
    return trained if trained <= room else _below(room + 1)


def unspilled_window(loaded: ListedModel, window: int, weights: int) -> int | None:
    """A smaller, workable window that would bring a model back on to the GPU, if it has spilled off."""
    spilled, cache = loaded.size - loaded.size_vram, loaded.size - weights
    if not (loaded.size_vram and 0 < spilled < cache):
        return None
    room = window * (cache - spilled) // cache
    return _below(room + 1) if room >= WORKABLE_WINDOW else None


class Window:
    """Of one model on one server. All roles share it, since each change reloads the model."""

    def __init__(self) -> None:
        self.limit: int | None = None
        self.is_users = False

    def size(self, request: ChatRequest) -> int:
        return min(request.window, self.limit or request.window)

    def shortfall(self, request: ChatRequest) -> int:
        """The size, where it is less than the request's; else zero."""
        return self.size(request) if self.size(request) < request.window else 0

    def hold_to(self, size: int) -> None:
        self.limit = min(size, self.limit or size)

    def step_below(self, size: int) -> bool:
        if self.is_users or size <= SMALLEST_WINDOW:
            return False
        self.hold_to(_below(size))
        return True


def _below(size: int) -> int:
    """The largest power of two that is less."""
    return 1 << ((size - 1).bit_length() - 1)
