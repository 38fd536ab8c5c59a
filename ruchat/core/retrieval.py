"""Passages of a repository, its history and its memories, and the means of finding them."""

from collections.abc import Sequence
from typing import Protocol

from ruchat.core.data import Frozen
from ruchat.core.errors import RuchatError

CODE, HISTORY, MEMORY = "code", "history", "memory"
MAX_MEMORY_CHARACTERS = 2_000

Vector = Sequence[float]


class Passage(Frozen):
    """The fields other than `text` are what a search can filter on."""

    text: str
    kind: str  # a symbol's kind; else "section", "lines", "message", "hunk" or "memory"
    name: str = ""
    file: str = ""
    language: str = ""
    start: int = 0  # lines count from 1, and both ends are included
    end: int = 0
    is_test: bool = False
    commit: str = ""
    author: str = ""
    date: str = ""

    @property
    def place(self) -> str:
        if self.commit:
            return f"commit {self.commit[:8]} {self.file}".strip()
        return f"{self.file}:{self.start}" if self.file else f"memory {self.name}"


class Hit(Passage):
    collection: str
    score: float
    distance: float | None = None  # cosine; None without vectors
    embedding: tuple[float, ...] | None = None


class Hits(Frozen):
    hits: tuple[Hit, ...] = ()
    by_meaning: bool = False  # whether vectors took part
    warnings: tuple[str, ...] = ()


class Library(Protocol):
    """What a run knows of the index and the memories. Trouble comes back as warnings."""

    async def consult(self, query: str, tree: str, collections: Sequence[str], count: int) -> Hits:
        """Hits that are true of `tree`: up to `count` from each collection. No collections means all."""

    def memorize(self, text: str, run: str) -> str:
        """The memory's id. The same text again changes nothing."""


class VectorStoreError(RuchatError):
    """The store is damaged or out of reach."""


class VectorStore(Protocol):
    """Nearest neighbours by cosine. It holds only ids and vectors, in any number, and can be rebuilt."""

    def create(self, collection: str) -> bool:
        """False where it existed."""

    def drop(self, collection: str) -> None:
        """A collection that is not there is fine."""

    def count(self, collection: str) -> int: ...

    def upsert(self, collection: str, ids: Sequence[str], vectors: Sequence[Vector]) -> None: ...

    def delete(self, collection: str, ids: Sequence[str]) -> None: ...

    def nearest(self, collection: str, vector: Vector, count: int) -> list[str]:
        """The nearest first."""

    def close(self) -> None: ...
