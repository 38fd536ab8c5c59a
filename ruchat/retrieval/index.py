"""The index while it is open: one process at a time changes it, and a damaged one is made again."""

import asyncio
import shutil
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from filelock import FileLock, Timeout

from ruchat.config.settings import Settings
from ruchat.core.data import batched
from ruchat.core.errors import UsageError
from ruchat.retrieval.collections import Collection
from ruchat.retrieval.indexing import OnProgress
from ruchat.retrieval.stores import Mirror
from ruchat.retrieval.tables import PassageTable, Vectors

if TYPE_CHECKING:
    from ruchat.models.embedding import Embedder

Value = TypeVar("Value")

DEFAULT_CHARACTERS = 1_280
_TEXTS_AT_ONCE = 32


@dataclass
class Index:
    folder: Path
    passage_table: PassageTable
    settings: Settings
    stack: AsyncExitStack
    on_progress: OnProgress
    patience: float  # seconds to wait for another process
    warnings: list[str] = field(default_factory=list)
    _embedders: "dict[str | None, Embedder | UsageError]" = field(default_factory=dict)

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[Mirror]:
        async with _locked(self.folder, self.patience, self.on_progress):
            with closing(Mirror(self.passage_table, self.settings, self.folder)) as mirror:
                yield mirror

    async def embedder(self, collection: Collection, *, strict: bool = False) -> "Embedder | None":
        """None comes with a warning. `strict` makes it an error that the settings name an unusable one."""
        named = self.settings.embed_model
        found = await self._find(named or collection.embedding_model)
        if isinstance(found, UsageError) and named and strict:
            raise found
        if isinstance(found, UsageError) and not named and collection.embedding_model:
            if not isinstance(other := await self._find(None), UsageError):
                self.warn(f"{found.cause} {other.facts.name} stands in for it.")
            found = other
        if isinstance(found, UsageError):
            self.warn(f"Search is lexical only. {found}")
            return None
        return found

    def characters(self, collection: Collection, embedder: "Embedder | None") -> int:
        """Passages keep their size while the embedder is away."""
        key = f"characters {collection.name}"
        if embedder and self.passage_table.fact(key) != str(embedder.characters):
            self.passage_table.note(key, str(embedder.characters))
        return int(self.passage_table.fact(key) or DEFAULT_CHARACTERS)

    async def embed(self, collection: str, embedder: "Embedder", ids: list[int]) -> None:
        """Each batch is kept at once, so an interruption loses only the one in hand."""
        vectors, done = Vectors(self.passage_table, embedder.facts.digest), 0
        for batch in batched(ids, _TEXTS_AT_ONCE):
            self.on_progress(f"embedding {collection}", done, len(ids))
            if texts := vectors.texts(batch):
                vectors.keep(texts, await embedder.embed(list(texts.values())))
                self.passage_table.note("embedder", embedder.facts.name)
            done += len(batch)

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    async def _find(self, name: str | None) -> "Embedder | UsageError":
        from ruchat.models.connect import open_server
        from ruchat.models.embedding import find_embedder

        if name not in self._embedders:
            try:
                host, allowed = self.settings.embed_host, self.settings.allow_public_hosts
                opened = open_server(host or self.settings.main_host, allow_public=allowed)
                server = await self.stack.enter_async_context(opened)
                self._embedders[name] = await find_embedder(
                    server, name, last=self.passage_table.fact("embedder")
                )
            except UsageError as error:
                self._embedders[name] = error
        return self._embedders[name]


async def with_index(
    folder: Path,
    settings: Settings,
    on_progress: OnProgress,
    patience: float,
    work: Callable[[Index], Awaitable[Value]],
) -> Value:
    async def attempt(*warnings: str) -> Value:
        async with AsyncExitStack() as stack:
            async with _locked(folder, patience, on_progress):
                if warnings:
                    shutil.rmtree(folder, ignore_errors=True)
                passage_table = PassageTable(folder)
            stack.callback(passage_table.db.close)
            return await work(
                Index(folder, passage_table, settings, stack, on_progress, patience, list(warnings))
            )

    try:
        try:
            return await attempt()
        except sqlite3.DatabaseError as error:
            if not getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise
        return await attempt("The index was damaged, and is made again. No memory is lost.")
    except (sqlite3.Error, OSError) as error:
        raise UsageError(
            f"Cannot use the index in {folder}: {error}.",
            "Check the free disk space. Deleting that folder loses nothing.",
        ) from error


@asynccontextmanager
async def _locked(folder: Path, patience: float, on_progress: OnProgress) -> AsyncIterator[None]:
    lock, deadline = FileLock(folder.with_suffix(".lock")), time.monotonic() + patience
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if time.monotonic() > deadline:
                raise UsageError("Another process is busy with the index.", "Try again later.") from None
            on_progress("waiting for another process that uses the index", 0, 0)
            await asyncio.sleep(0.05)
    try:
        yield
    finally:
        lock.release()
