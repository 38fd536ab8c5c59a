"""Commits and blame, as GitPython reads them. Import this module late: GitPython is slow to load.

GitPython starts no git of its own here. Every command goes through `Git`, so it has the same environment,
settings and time limit as any other, and no process outlives a call.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from io import BytesIO
from typing import Any, NamedTuple

import git as gitpython
from gitdb import OStream

from ruchat.core.data import batched
from ruchat.core.text import well_formed
from ruchat.git.command import Git
from ruchat.git.repository import Repository
from ruchat.git.trees import folders_of
from ruchat.git.view import MAX_INDEXED_BYTES

_COMMITS_AT_ONCE = 100
_FILES_OF_A_COMMIT = 8

# GitPython insists on ids of 40 digits. Git takes the first 40 of a SHA-256 id as its abbreviation.
_LONG_ID = re.compile(rb"(?m)^((?:tree |parent )?[0-9a-f]{40})[0-9a-f]{24}\b")
_ENCODING = re.compile(rb"\nencoding (.*)")


class Commit(NamedTuple):
    id: str
    author: str
    date: str
    message: str
    patches: Mapping[str, str]  # by path


class Origin(NamedTuple):
    commit: str  # at most 40 digits of its id
    author: str
    subject: str


def recent_commits(repository: Repository, head: str | None, count: int) -> list[str]:
    options = ("--no-merges", f"--max-count={count}")
    return repository.git.value("rev-list", *options, head, "--").split() if head else []


def read_commits(repository: Repository, ids: Sequence[str]) -> Iterator[Commit]:
    """With the patches of each one's first few files. Hidden files are left out."""
    git = repository.git
    # GitPython's own diffs lose a name that holds a newline or is not UTF-8.
    listing = ("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--no-renames", "--name-only")
    for batch in batched(ids, _COMMITS_AT_ONCE):
        changed = {id: git.fields(*listing, id)[: 8 * _FILES_OF_A_COMMIT] for id in batch}
        hidden = repository.hidden({path for paths in changed.values() for path in paths})
        # As a pathspec, a file that replaced a folder would also match all that was in the folder.
        hidden |= {folder for path in hidden for folder in folders_of(path)}
        for id, paths in changed.items():
            shown = [path for path in paths if path not in hidden and path.isprintable()]
            commit = gitpython.Commit(_Repo(git), bytes.fromhex(id[:40]))
            yield Commit(
                id,
                author=commit.author.name or "",
                date=commit.authored_datetime.date().isoformat(),
                message=str(commit.message).strip(),
                patches=_patches(repository, id, shown[:_FILES_OF_A_COMMIT]),
            )


def _patches(repository: Repository, commit: str, paths: Sequence[str]) -> dict[str, str]:
    options = ("-p", "-U2", "--root", "--no-commit-id", "--no-renames", "--no-ext-diff", "--no-textconv")
    git = repository.git.with_settings({"core.bigFileThreshold": str(MAX_INDEXED_BYTES)})
    output = git.text("diff-tree", *options, commit, "--", *paths) if paths else ""
    parts = (part.partition("\n") for part in f"\n{output}".split("\ndiff --git ")[1:])
    by_header = {f"a/{path} b/{path}": path for path in paths}
    return {by_header[header]: patch for header, _, patch in parts if header in by_header}


def origins(git: Git, tip: str, path: str, start: int, end: int) -> dict[int, Origin]:
    """The commit that wrote each line of the range."""
    options: dict[str, Any] = {"L": f"{start},{end}", "no_textconv": True, "no_ignore_revs_file": True}
    origin_of: Any = cache(_origin)  # once for each commit, since loading its message undoes .mailmap
    entries = _Repo(git).blame_incremental(tip, path, **options)
    return {line: origin_of(entry.commit) for entry in entries for line in entry.linenos}


def _origin(commit: Any) -> Origin:
    author = well_formed(commit.author.name)
    subject = next(filter(str.strip, commit.message.split("\n")), f"({commit.hexsha})")
    return Origin(commit.hexsha, author, subject)


class _Backend(gitpython.Git):
    """Both of GitPython's ways into a repository: its commands and its object database."""

    def __init__(self, git: Git) -> None:
        super().__init__()
        self._git = git

    def execute(self, command: Any, *_: Any, **__: Any) -> Any:
        return _LONG_ID.sub(rb"\1", self._git.call(*command[1:]).stdout)

    def stream(self, id: bytes) -> OStream:
        header, gap, message = self._git.call("cat-file", "commit", id.hex()).stdout.partition(b"\n\n")
        data = _ENCODING.sub(b"", _LONG_ID.sub(rb"\1", header)) + gap + message
        if encoding := _ENCODING.search(header):  # GitPython overlooks it
            with suppress(LookupError, ValueError):
                data = data.decode(encoding[1].decode()).encode()
        return OStream(id, b"commit", len(data), BytesIO(data))


class _Repo(gitpython.Repo):
    def __init__(self, git: Git) -> None:
        # Not GitPython's own set-up, which would look for the repository by the inherited GIT_ variables.
        backend: Any = _Backend(git)
        self.git = self.odb = backend
