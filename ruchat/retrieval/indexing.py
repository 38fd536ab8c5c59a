"""Cutting files, commits and memories into passages, and keeping those up to date."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import groupby
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from ruchat.code.catalog import MAX_BYTES, is_minified
from ruchat.core.data import batched
from ruchat.core.repository import basename, is_test_path
from ruchat.core.retrieval import HISTORY, MEMORY, Passage
from ruchat.core.symbols import Symbol, Syntax
from ruchat.core.text import plain_text, regex, split_lines
from ruchat.git.repository import Repository
from ruchat.git.view import TreeReader
from ruchat.retrieval.collections import Collection
from ruchat.retrieval.memories import Memories
from ruchat.retrieval.tables import PassageTable

if TYPE_CHECKING:
    from ruchat.git.commits import Commit

OnProgress = Callable[[str, int, int], None]  # an activity, how much of it is done, and its total
Passages = Iterator[tuple[str, Sequence[Passage]]]  # by source
Label = tuple[str, str, bool, int]  # kind, name, whether it is a test, and its first line

_HUNKS_OF_A_COMMIT = 12
_SOURCES_AT_ONCE = 200

_PROSE = {".md": "markdown", ".markdown": "markdown", ".mdx": "markdown", ".rst": "rst"}
_GENERATED = regex(r"([.-]lock(\.\w+)?|\.min\.\w+|\.(map|svg)|(^|/)go\.sum)$")
_UNDERLINE = regex(r"([=~^-])\1{2,}\s*")


def is_among(path: str, patterns: Iterable[str]) -> bool:
    """A pattern names files, by path or by name, or a folder. `*` crosses folders."""
    tidied = (pattern.removeprefix("./").rstrip("/").replace("**/", "*") for pattern in patterns)
    return any(
        fnmatchcase(path, each) or fnmatchcase(path, f"{each}/*") or fnmatchcase(basename(path), each)
        for each in tidied
    )


@dataclass
class Indexer:
    passage_table: PassageTable
    repository: Repository
    memories: Memories
    tree: str
    commits: int
    on_progress: OnProgress

    def update(self, collection: Collection, characters: int) -> None:
        name, rules = collection.name, hashlib.sha256(self.repository.outside_rules()).hexdigest()
        if name == MEMORY:
            return self._memories()
        head = self.repository.git.resolve("HEAD") if name == HISTORY else None
        state = repr((self.tree, head, self.commits, rules, characters, collection.paths))
        if self.passage_table.fact(f"state {name}") != state:
            self.passage_table.note(f"state {name}", "")
            if name == HISTORY:
                self._history(head, characters)
            else:
                self._files(collection, characters)
            self.passage_table.note(f"state {name}", state)
        return None

    @cached_property
    def _reader(self) -> TreeReader:
        return TreeReader(self.repository, self.tree)

    def _files(self, collection: Collection, characters: int) -> None:
        from ruchat.code.syntax import TreeSitterSyntax

        def read(paths: Sequence[str]) -> Passages:
            for path, data in self._reader.contents(paths):
                yield path, file_passages(path, data, TreeSitterSyntax(), characters)

        blobs = self._reader.blobs if collection.holds_files else {}
        chosen = (path for path in blobs if not collection.paths or is_among(path, collection.paths))
        self._fill(collection.name, {path: f"{blobs[path]} {characters}" for path in chosen}, read)

    def _history(self, head: str | None, characters: int) -> None:
        from ruchat.git.commits import read_commits, recent_commits

        def read(ids: Sequence[str]) -> Passages:
            for commit in read_commits(self.repository, ids):
                yield commit.id, list(_commit_passages(commit, characters))

        spoken_of = self.passage_table.files(HISTORY)
        hidden = self.repository.hidden({file for _, file in spoken_of})
        self.passage_table.remove(HISTORY, {commit for commit, file in spoken_of if file in hidden})
        wanted = recent_commits(self.repository, head, self.commits)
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
        missing, done = self.passage_table.keep_only(name, versions), 0
        for batch in batched(read(missing), _SOURCES_AT_ONCE):
            self.passage_table.add(name, [(source, versions[source], passages) for source, passages in batch])
            done += len(batch)
            self.on_progress(f"reading {name}", done, len(missing))


def _commit_passages(commit: "Commit", characters: int) -> Iterator[Passage]:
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


def file_passages(path: str, data: bytes, syntax: Syntax, characters: int) -> list[Passage]:
    """Each line that says anything is in one passage. Binary, huge and generated files have none."""
    text = plain_text(data) if len(data) <= MAX_BYTES and not _GENERATED.search(path) else None
    if not text or is_minified(text):
        return []
    lines, suffix = split_lines(text), PurePosixPath(path).suffix.lower()
    language = syntax.language(path) or _PROSE.get(suffix, suffix.lstrip(".") or "text")
    labels = _by_heading(lines) if suffix in _PROSE else _by_symbol(lines, syntax.definitions(path, text))
    return [
        Passage(
            text=piece,
            kind=kind,
            name=name,
            file=path,
            language=language,
            start=first + 1,
            end=last + 1,
            is_test=is_test or is_test_path(path),
        )
        for (kind, name, is_test, _), run in groupby(range(len(lines)), labels.__getitem__)
        for first, last, piece in pieces(lines, list(run), characters)
    ]


def _by_symbol(lines: Sequence[str], symbols: Sequence[Symbol]) -> list[Label]:
    labels: list[Label] = [("lines", "", False, 0)] * len(lines)
    for symbol in symbols:  # containers come first, so their members win
        if symbol.kind != "variable" or symbol.end > symbol.start:
            for number in range(symbol.start - 1, min(symbol.end, len(lines))):
                labels[number] = symbol.kind, symbol.name, symbol.is_test, symbol.start
    return labels


def _by_heading(lines: Sequence[str]) -> list[Label]:
    labels: list[Label] = []
    label: Label = "section", "", False, 0
    is_fenced = False
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        is_fenced ^= line.lstrip().startswith("```")
        if not is_fenced and (
            re.match("#{1,6} ", line) or (line.strip() and _UNDERLINE.fullmatch(following))
        ):
            label = "section", line.strip("# \n")[:100], False, number
        labels.append(label)
    return labels


def pieces(lines: Sequence[str], numbers: Sequence[int], characters: int) -> Iterator[tuple[int, int, str]]:
    """The first line, the last and the text of each. Indentation is free, as an embedder never sees it."""
    sizes = {number: len(words) + 1 for number in numbers if (words := lines[number].strip())}
    groups: list[list[int]] = []
    room = 0
    for number, size in sizes.items():
        if size > room:
            groups.append([])
            room = characters
        groups[-1].append(number)
        room -= size
    for group in groups:
        text = "".join(lines[group[0] : group[-1] + 1]).rstrip()
        step = characters if sizes[group[0]] > characters + 1 else len(text)
        for at in range(0, len(text), step):
            if re.search(r"\w", piece := text[at : at + step]):
                yield group[0], group[-1], piece
