"""Setting up, filling and searching a repository's index."""

import math
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ruchat.config.files import suggest
from ruchat.config.layers import load_settings
from ruchat.config.settings import Settings
from ruchat.core.data import Frozen
from ruchat.core.errors import RuchatError, UsageError
from ruchat.core.retrieval import MEMORY, Hit, Hits
from ruchat.database import Database
from ruchat.git.repository import Repository
from ruchat.retrieval.collections import BUILT_IN, Collection, Collections
from ruchat.retrieval.index import Index, with_index
from ruchat.retrieval.indexing import Indexer, OnProgress
from ruchat.retrieval.memories import COLLECTIONS, Memories, Memory
from ruchat.retrieval.search import Query, Searcher
from ruchat.retrieval.tables import Vectors

if TYPE_CHECKING:
    from ruchat.models.embedding import Embedder

Value = TypeVar("Value")

PATIENCE_OF_A_RUN = 15


class CollectionStatus(Frozen):
    name: str
    stored_as: str  # in the vector store
    embedding_model: str | None
    created: bool = False
    passages: int = 0
    embedded: int = 0  # by this call


class IndexReport(Frozen):
    collections: tuple[CollectionStatus, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class RepositoryLibrary:
    repository: Repository
    database: Database
    settings: Settings
    on_progress: OnProgress = lambda activity, done, total: None
    patience: float = math.inf
    is_offline: bool = False  # then no embedder is looked for, unless the index was built with one

    @classmethod
    @contextmanager
    def open(cls, repo: Path, on_progress: OnProgress | None = None) -> Iterator["RepositoryLibrary"]:
        repository = Repository.discover(repo)
        with Database.open(repository.state_dir) as database:
            library = cls(repository, database, load_settings(repository.root))
            yield replace(library, on_progress=on_progress) if on_progress else library

    @property
    def declared(self) -> Collections:
        """Retrieval and memory are off while this is empty."""
        stored = self.database.choice(COLLECTIONS)
        return Collections.model_validate_json(stored) if stored else Collections(collections=())

    async def initialise(self, config: Collections) -> IndexReport:
        async def create(index: Index) -> IndexReport:
            embedders = [await index.embedder(each, strict=True) for each in config.collections]
            async with index.locked() as mirror:
                standings = [
                    CollectionStatus(
                        name=each.name,
                        stored_as=mirror.space(each.name, _digest(embedder)),
                        embedding_model=embedder.facts.name if embedder else None,
                        created=mirror.create(each.name, _digest(embedder)),
                    )
                    for each, embedder in zip(config.collections, embedders, strict=True)
                ]
            if empty := [
                c.name for c in config.collections if not c.paths and c.name not in BUILT_IN.by_name
            ]:
                index.warn(
                    f'`ruchat index` fills {", ".join(empty)} only once "paths" says with which files.'
                )
            return IndexReport(collections=tuple(standings), warnings=tuple(index.warnings))

        report = await self._with_index(create)
        self._declare(config, replacing=config is not BUILT_IN)
        return report

    async def index(self) -> IndexReport:
        async def fill(index: Index) -> IndexReport:
            indexer, standings = self._indexer(index, self.repository.snapshot().tree), []
            for each in self.declared.collections:
                embedder, missing = await index.embedder(each, strict=True), []
                vectors = Vectors(index.passage_table, _digest(embedder))
                async with index.locked():
                    indexer.update(each, index.characters(each, embedder))
                if each.paths and not index.passage_table.size(each.name):
                    index.warn(f"No file fits the paths of {each.name}: {', '.join(each.paths)}.")
                if embedder:
                    await index.embed(each.name, embedder, missing := vectors.missing(each.name))
                async with index.locked() as mirror:
                    if embedder:
                        mirror.update(each.name, vectors)
                    if missing:
                        vectors.prune()
                standings.append(
                    CollectionStatus(
                        name=each.name,
                        stored_as=mirror.space(each.name, vectors.embedder),
                        embedding_model=embedder.facts.name if embedder else None,
                        passages=index.passage_table.size(each.name),
                        embedded=len(missing),
                    )
                )
            return IndexReport(collections=tuple(standings), warnings=tuple(index.warnings))

        self._declare(BUILT_IN)
        return await self._with_index(fill)

    async def search(self, query: Query, names: Sequence[str] = (), tree: str | None = None) -> Hits:
        """Up to `query.count` hits from each collection, by default from those that hold files."""
        known, declared = self.declared.by_name, {each.name for each in self.declared.collections}
        for name in names:
            if name not in known:
                raise UsageError(f"There is no collection {name!r}.", suggest(name, known))
        chosen = [known[name] for name in dict.fromkeys(names)] or [
            c for c in known.values() if c.holds_files
        ]

        async def look(index: Index) -> Hits:
            indexer = self._indexer(index, tree or self.repository.snapshot().tree)
            may_embed = not self.is_offline or bool(index.passage_table.fact("embedder"))
            hits, by_meaning = list[Hit](), False
            async with index.locked() as mirror:
                for each in chosen:
                    if not (is_on := each.name in declared or (each.name == MEMORY and declared)):
                        index.warn("Search is lexical only, until `ruchat index` has run.")
                    embedder = await index.embedder(each) if is_on and may_embed else None
                    indexer.update(each, index.characters(each, embedder))
                    found = await Searcher(index, mirror, each.name, query).search(embedder)
                    hits, by_meaning = [*hits, *found.hits], by_meaning or found.by_meaning
            hidden = self.repository.hidden({hit.file for hit in hits if hit.file})
            shown = sorted((hit for hit in hits if hit.file not in hidden), key=lambda hit: -hit.score)
            once = {(hit.place, hit.text): hit for hit in shown}
            return Hits(hits=tuple(once.values()), by_meaning=by_meaning, warnings=tuple(index.warnings))

        return await self._with_index(look)

    async def consult(self, query: str, tree: str, collections: Sequence[str], count: int) -> Hits:
        everything = (MEMORY, *(each.name for each in self.declared.collections))
        try:
            patient = replace(self, patience=PATIENCE_OF_A_RUN)
            return await patient.search(Query(query, count), collections or everything, tree)
        except RuchatError as error:
            return Hits(warnings=(f"The run goes on without the index. {error}",))

    def memorize(self, text: str, run: str) -> str:
        return self.remember(text, run).id

    def remember(self, text: str, run: str | None = None) -> Memory:
        with self.database.transaction():
            self._declare(Collections(collections=(BUILT_IN.by_name[MEMORY],)))
            return Memories(self.database).add(text, run)

    def _declare(self, config: Collections, *, replacing: bool = False) -> None:
        with self.database.transaction():
            old = self.declared
            added = {each.name: each for each in config.collections}
            kept = {each.name: each for each in old.collections}
            merged: dict[str, Collection] = kept | added if replacing else added | kept
            new = (config if replacing else old).model_copy(update={"collections": tuple(merged.values())})
            self.database.choose(COLLECTIONS, new.model_dump_json())

    def _indexer(self, index: Index, tree: str) -> Indexer:
        memories, commits = Memories(self.database), self.settings.history_commits
        return Indexer(index.passage_table, self.repository, memories, tree, commits, self.on_progress)

    async def _with_index(self, work: Callable[[Index], Awaitable[Value]]) -> Value:
        folder = self.repository.state_dir / "index"
        return await with_index(folder, self.settings, self.on_progress, self.patience, work)


def _digest(embedder: "Embedder | None") -> str:
    return embedder.facts.digest if embedder else ""
