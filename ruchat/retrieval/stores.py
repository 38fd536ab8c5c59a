"""The vector store that the settings choose, kept as a copy of the vectors in SQLite."""

import hashlib
import secrets
import shutil
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar, cast

from ruchat.config.files import suggest
from ruchat.config.settings import Settings
from ruchat.core.errors import UsageError
from ruchat.core.extension import PluginError
from ruchat.core.retrieval import Vector, VectorStore, VectorStoreError
from ruchat.retrieval.tables import PassageTable, Vectors

Value = TypeVar("Value")

NO_CHROMA = "Chroma is not installed, as on Python 3.15. Past 2,000 passages, search is by words."
OTHER_STORES = 'Use a Chroma server, or vector_store = "lancedb".'


class Mirror:
    """Opens the store at first need. Use it, and close it, under the index's lock."""

    def __init__(self, passage_table: PassageTable, settings: Settings, index_folder: Path) -> None:
        self.is_served = settings.vector_store == "chroma" and bool(settings.chroma.server)
        self.is_absent = lacks_chroma(settings)  # the vectors in SQLite then do, in a small index
        self._table = passage_table
        self._settings = settings
        self._folder = index_folder / f"vectors-{_tag(settings.vector_store)}"
        self._store: VectorStore | None = None
        self._is_writing = False

    def space(self, collection: str, embedder: str) -> str:
        """Each embedder has its own, and on a server so has each repository."""
        chroma = self._settings.chroma
        sharing = (socket.gethostname(), chroma.server, chroma.tenant, chroma.database, self._folder)
        return f"{collection}-{_tag((embedder, sharing if self.is_served else self._folder.name))}"

    def create(self, collection: str, embedder: str) -> bool:
        space = self.space(collection, embedder)
        if self.is_absent:
            is_new = not self._table.fact(f"created {space}")
            self._table.note(f"created {space}", "yes")
            return is_new
        return self._healing(lambda store: store.create(space))

    def update(self, collection: str, vectors: Vectors) -> None:
        if not self.is_absent and (self.is_served or not self._is_current(collection, vectors)):
            self._healing(lambda store: self._update(store, collection, vectors))

    def nearest(self, collection: str, vectors: Vectors, query: Vector, count: int) -> list[str]:
        if self.is_absent:
            raise VectorStoreError(NO_CHROMA, OTHER_STORES)

        def ask(store: VectorStore) -> list[str]:
            space = self.space(collection, vectors.embedder)
            if not self._is_current(collection, vectors) or store.create(space):
                self._update(store, collection, vectors)
            return store.nearest(space, query, count)

        return self._healing(ask)

    def close(self) -> None:
        store, self._store = self._store, None
        if store:
            store.close()
        if self._is_writing:
            self._table.note("writing", "")
        self._is_writing = False

    def _is_current(self, collection: str, vectors: Vectors) -> bool:
        is_whole = self._is_writing or not self._table.fact("writing")
        noted = self._table.fact(f"mirrored {self.space(collection, vectors.embedder)}")
        return is_whole and noted == self._state(collection, vectors)

    def _state(self, collection: str, vectors: Vectors) -> str:
        """A folder that was made anew holds nothing, whatever SQLite remembers."""
        birth = self._folder / "born"
        born = birth.read_text() if not self.is_served and birth.exists() else ""
        return f"{self._table.revision(collection)} {self._table.revision(vectors.embedder)} {born}"

    def _update(self, store: VectorStore, collection: str, vectors: Vectors) -> None:
        space, state = self.space(collection, vectors.embedder), self._state(collection, vectors)
        self._is_writing = True
        self._table.note("writing", "yes")
        vectors.mirror(collection, store, space)
        self._table.note(f"mirrored {space}", state)

    def _healing(self, action: Callable[[VectorStore], Value]) -> Value:
        """A store on this machine that was cut off in a write, or fails, is thrown away and filled again."""
        try:
            return action(self._opened(afresh=bool(self._table.fact("writing"))))
        except VectorStoreError:
            if self.is_served:
                raise
        with suppress(VectorStoreError):
            self.close()
        return action(self._opened(afresh=True))

    def _opened(self, *, afresh: bool) -> VectorStore:
        if self._store is None:
            if not self.is_served and (afresh or not (self._folder / "born").exists()):
                shutil.rmtree(self._folder, ignore_errors=True)
                self._folder.mkdir()
                (self._folder / "born").write_text(secrets.token_hex(8))
            self._table.note("writing", "")
            self._store = open_store(self._settings, self._folder)
        return self._store


def lacks_chroma(settings: Settings) -> bool:
    return settings.vector_store == "chroma" and not settings.chroma.server and find_spec("chromadb") is None


def open_store(settings: Settings, folder: Path) -> VectorStore:
    chroma = settings.chroma
    if settings.vector_store == "lancedb":
        from ruchat.retrieval.lance import Lance

        return Lance(folder)
    if settings.vector_store != "chroma":
        return _of_a_plugin(settings, folder)
    if chroma.server:
        from ruchat.retrieval.chroma import ServedChroma

        return ServedChroma(chroma.server, chroma.token, chroma.tenant, chroma.database)
    from ruchat.retrieval.chroma import EmbeddedChroma

    return EmbeddedChroma(folder)


def _of_a_plugin(settings: Settings, folder: Path) -> VectorStore:
    from ruchat.teams.plugins import load_extensions

    stores, name = load_extensions(settings).vector_stores, settings.vector_store
    if name not in stores:
        raise UsageError(f"There is no vector_store {name!r}.", suggest(name, ("chroma", "lancedb", *stores)))
    return cast(VectorStore, PluggedStore(*stores[name], folder))


class PluggedStore:
    def __init__(self, plugin: str, open_store: Callable[[Path], VectorStore], folder: Path) -> None:
        self._plugin = plugin
        self._store = self._guarded(open_store, folder)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._guarded, lambda *given: getattr(self._store, method)(*given))

    def _guarded(self, action: Callable[..., Any], *given: Any) -> Any:
        try:
            return action(*given)
        except Exception as error:
            blame = PluginError(self._plugin, "failed as a vector store", error)
            raise VectorStoreError(blame.cause, blame.remedy) from error


def _tag(identity: object) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:10]
