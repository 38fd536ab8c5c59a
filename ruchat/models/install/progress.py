"""How far a long transfer has come."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    activity: str
    done_bytes: int = 0
    total_bytes: int | None = None  # None where there is nothing to count


OnProgress = Callable[[Progress], None]
