"""Files too large for memory, read piece by piece, and how far that has come."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path

_PIECE_BYTES = 1 << 20


@dataclass(frozen=True)
class Progress:
    activity: str
    done_bytes: int = 0
    total_bytes: int | None = None  # None where there is nothing to count


OnProgress = Callable[[Progress], None]


@dataclass(frozen=True)
class Blob:
    """`head`, then the file from `offset` on: a file with a new beginning, without a copy on disk."""

    path: Path
    head: bytes = b""
    offset: int = 0

    @property
    def size(self) -> int:
        return len(self.head) + self.path.stat().st_size - self.offset

    async def pieces(self, activity: str, on_progress: OnProgress) -> AsyncIterator[bytes]:
        done, total = len(self.head), self.size
        if self.head:
            yield self.head
        with self.path.open("rb") as file:
            file.seek(self.offset)
            while piece := file.read(_PIECE_BYTES):
                yield piece
                done += len(piece)
                on_progress(Progress(activity, done, total))
                await asyncio.sleep(0)  # lets Ctrl-C in

    async def checksum(self, algorithm: str, activity: str, on_progress: OnProgress) -> str:
        digest = hashlib.new(algorithm)
        async for piece in self.pieces(activity, on_progress):
            digest.update(piece)
        return digest.hexdigest()
