"""Reading a tree and the history from git's objects, with no worktree. Hidden files are left out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO

from ruchat.core.data import batched
from ruchat.git import trees
from ruchat.git.hidden import IGNORE_FILE, hidden_among
from ruchat.git.repository import Repository

_BLOBS_AT_ONCE = 100
_FILES_OF_A_COMMIT = 8
_LARGEST_BYTES = 1_000_000


@dataclass(frozen=True)
class Commit:
    id: str
    author: str
    date: str
    message: str
    patches: Mapping[str, str]  # by path


@dataclass(frozen=True)
class TreeReader:
    repository: Repository
    tree: str

    @cached_property
    def blobs(self) -> dict[str, str]:
        """The blob of each visible regular file of at most a megabyte."""
        rows = (row.partition("\t") for row in self.repository.git.fields("ls-tree", "-rlz", self.tree))
        files = {
            path: facts.split()[2]
            for facts, _, path in rows
            if facts.startswith("100") and int(facts.split()[3]) <= _LARGEST_BYTES and path.isprintable()
        }
        hidden = hidden_files(self.repository, files)
        return {path: blob for path, blob in files.items() if path not in hidden}

    def contents(self, paths: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        for batch in batched(paths, _BLOBS_AT_ONCE):
            wanted = "".join(f"{self.blobs[path]}\n" for path in batch).encode()
            output = BytesIO(self.repository.git.call("cat-file", "--batch", stdin=wanted).stdout)
            for path in batch:
                yield path, output.read(int(output.readline().split()[2]) + 1)[:-1]


def hidden_files(repository: Repository, paths: Collection[str]) -> set[str]:
    return hidden_among(repository.git, paths, [repository.root])


def outside_rules(repository: Repository) -> bytes:
    """The usual ignore files that a tree need not hold."""
    files = (repository.root / IGNORE_FILE, repository.common_dir / "info" / "exclude")
    return b"\0".join(file.read_bytes() for file in files if file.is_file())


def recent_commits(repository: Repository, head: str | None, count: int) -> list[str]:
    options = ("--no-merges", f"--max-count={count}")
    return repository.git.value("rev-list", *options, head, "--").split() if head else []


def read_commits(repository: Repository, ids: Sequence[str]) -> Iterator[Commit]:
    git = repository.git
    for batch in batched(ids, _BLOBS_AT_ONCE):
        listing = ("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--no-renames", "--name-only")
        changed = {id: git.fields(*listing, id)[: 8 * _FILES_OF_A_COMMIT] for id in batch}
        hidden = hidden_files(repository, {path for paths in changed.values() for path in paths})
        # As a pathspec, a file that replaced a folder would also match all that was in the folder.
        hidden |= {folder for path in hidden for folder in trees.folders_of(path)}
        for id, paths in changed.items():
            shown = [path for path in paths if path not in hidden and path.isprintable()]
            author, date, message = git.text("log", "-1", "--format=%an%x00%as%x00%B", id, "--").split(
                "\0", 2
            )
            yield Commit(
                id, author, date, message.strip(), _patches(repository, id, shown[:_FILES_OF_A_COMMIT])
            )


def _patches(repository: Repository, commit: str, paths: Sequence[str]) -> dict[str, str]:
    options = ("-p", "-U2", "--root", "--no-commit-id", "--no-renames", "--no-ext-diff", "--no-textconv")
    git = repository.git.with_settings({"core.bigFileThreshold": str(_LARGEST_BYTES)})
    output = git.text("diff-tree", *options, commit, "--", *paths) if paths else ""
    parts = (part.partition("\n") for part in f"\n{output}".split("\ndiff --git ")[1:])
    by_header = {f"a/{path} b/{path}": path for path in paths}
    return {by_header[header]: patch for header, _, patch in parts if header in by_header}
