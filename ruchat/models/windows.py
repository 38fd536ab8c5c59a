"""Sizing a model's window: by an estimate at first, then by what the server does."""

from ruchat.core.chat import ChatRequest
from ruchat.core.window import WORKABLE_WINDOW
from ruchat.models.kv_cache import CacheCost
from ruchat.models.machine import GIB
from ruchat.models.wire import Listed

SMALLEST_WINDOW = 4096
_REMOTE_WINDOW = 65536  # another machine's memory is unknown, so its server has to say when this is too much
_SYSTEM_RESERVE = 2 * GIB  # or a quarter of a smaller memory
_GPU_RESERVE = GIB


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


def unspilled_window(loaded: Listed, window: int, weights: int) -> int | None:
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
