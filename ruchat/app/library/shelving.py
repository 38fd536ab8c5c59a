"""Bringing the passages up to date with the files, the history and the memories."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from ruchat.config.collections import Collection
from ruchat.core.batches import batched
from ruchat.core.retrieval import HISTORY, MEMORY, Passage
from ruchat.memory.shelf import Shelf
from ruchat.store.memories import Memories
from ruchat.workspace.git import reading
from ruchat.workspace.git.repository import Repository

OnProgress = Callable[[str, int, int], None]  # an activity, how much of it is done, and its total
Passages = Iterator[tuple[str, Sequence[Passage]]]  # by source

_HUNKS_OF_A_COMMIT = 12
_SOURCES_AT_ONCE = 200


def is_among(path: str, patterns: Iterable[str]) -> bool:
    """A pattern names files, by path or by name, or a folder. `*` crosses folders."""
    tidied = (pattern.removeprefix("./").rstrip("/").replace("**/", "*") for pattern in patterns)
    return any(
        fnmatchcase(path, each)
        or fnmatchcase(path, f"{each}/*")
        or fnmatchcase(path.rpartition("/")[2], each)
        for each in tidied
    )


@dataclass
class Shelver:
    shelf: Shelf
    repository: Repository
    memories: Memories
    tree: str
    commits: int
    on_progress: OnProgress

    def update(self, collection: Collection, characters: int) -> None:
        name, rules = collection.name, hashlib.sha256(reading.outside_rules(self.repository)).hexdigest()
        if name == MEMORY:
            return self._memories()
        head = self.repository.git.resolve("HEAD") if name == HISTORY else None
        state = repr((self.tree, head, self.commits, rules, characters, collection.paths))
        if self.shelf.fact(f"state {name}") != state:
            self.shelf.note(f"state {name}", "")
            if name == HISTORY:
                self._history(head, characters)
            else:
                self._files(collection, characters)
            self.shelf.note(f"state {name}", state)
        return None

    @cached_property
    def _reader(self) -> reading.TreeReader:
        return reading.TreeReader(self.repository, self.tree)

    def _files(self, collection: Collection, characters: int) -> None:
        from ruchat.code.passages import passages_of
        from ruchat.code.syntax import TreeSitterSyntax

        def read(paths: Sequence[str]) -> Passages:
            for path, data in self._reader.contents(paths):
                yield path, passages_of(path, data, TreeSitterSyntax(), characters)

        blobs = self._reader.blobs if collection.holds_files else {}
        chosen = (path for path in blobs if not collection.paths or is_among(path, collection.paths))
        self._fill(collection.name, {path: f"{blobs[path]} {characters}" for path in chosen}, read)

    def _history(self, head: str | None, characters: int) -> None:
        def read(ids: Sequence[str]) -> Passages:
            for commit in reading.read_commits(self.repository, ids):
                yield commit.id, list(_passages_of(commit, characters))

        spoken_of = self.shelf.files(HISTORY)
        hidden = reading.hidden_files(self.repository, {file for _, file in spoken_of})
        self.shelf.remove(HISTORY, {commit for commit, file in spoken_of if file in hidden})
        wanted = reading.recent_commits(self.repository, head, self.commits)
        self._fill(HISTORY, dict.fromkeys(wanted, str(characters)), read)

    def _memories(self) -> None:
        passages = {
            each.id: [Passage(text=each.text, kind="memory", name=each.id, date=each.added[:10])]
            for each in self.memories.all()
        }
        self._fill(MEMORY, dict.fromkeys(passages, ""), lambda ids: ((id, passages[id]) for id in ids))

    def _fill(
        self, name: str, versions: Mapping[str, str], read: Callable[[Sequence[str]], Passages]
    ) -> None:
        missing, done = self.shelf.keep_only(name, versions), 0
        for batch in batched(read(missing), _SOURCES_AT_ONCE):
            self.shelf.add(name, [(source, versions[source], passages) for source, passages in batch])
            done += len(batch)
            self.on_progress(f"reading {name}", done, len(missing))


def _passages_of(commit: reading.Commit, characters: int) -> Iterator[Passage]:
    subject = commit.message.partition("\n")[0][:100]
    message = Passage(
        text=commit.message[:characters],
        kind="message",
        name=subject,
        commit=commit.id,
        author=commit.author,
        date=commit.date,
    )
    yield message
    hunks = [
        (path, hunk)
        for path, patch in commit.patches.items()
        for hunk in re.split(r"(?m)^(?=@@ )", patch.replace("\r\n", "\n"))[1:]
    ]
    for path, hunk in hunks[:_HUNKS_OF_A_COMMIT]:
        yield message.model_copy(update={"text": hunk[:characters].rstrip(), "kind": "hunk", "file": path})
