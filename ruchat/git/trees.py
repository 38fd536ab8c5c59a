"""Comparing, merging and building trees, without touching anyone's files or index."""

import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ruchat.git.command import Git, nul_joined, nul_split

SYMLINK = "120000"
SUBMODULE = "160000"
PLAIN_FILE = "100644"
EXECUTABLE = "100755"
_ABSENT = "000000"
_SCRATCH_AUTHOR = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "uncommitted"), ("EMAIL", "ruchat@localhost"), ("DATE", "@0 +0000"))
}


class TreeEntry(NamedTuple):
    mode: str
    id: str

    @property
    def exists(self) -> bool:
        return self.mode != _ABSENT


class TreeChange(NamedTuple):
    old: TreeEntry
    new: TreeEntry


@dataclass(frozen=True)
class Clash:
    """Both sides of a merge changed the same part of these files."""

    files: tuple[str, ...]


def folders_of(path: str) -> Iterator[str]:
    """The folders above a path, innermost first."""
    while path := path.rpartition("/")[0]:
        yield path


def empty_tree(git: Git) -> str:
    return git.value("mktree")


def entries(git: Git, tree: str) -> dict[str, TreeEntry]:
    rows = (row.partition("\t") for row in git.fields("ls-tree", "-r", "-z", tree))
    return {path: TreeEntry(facts[:6], facts.rpartition(" ")[2]) for facts, _, path in rows}


def changes(git: Git, old: str, new: str) -> dict[str, TreeChange]:
    command = ("diff-tree", "-r", "-z", "--no-renames", "--end-of-options", old, new, "--")
    fields = nul_split(git.about([old, new], *command)) if old != new else []
    found = {}
    for facts, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = facts.removeprefix(":").split()
        found[path] = TreeChange(TreeEntry(old_mode, old_id), TreeEntry(new_mode, new_id))
    return found


def patch(git: Git, old: str, new: str, *paths: str, context: int = 3) -> str:
    options = ("-p", "-M", f"-U{context}", "--no-ext-diff", "--no-textconv")
    return git.text("diff-tree", *options, "--end-of-options", old, new, "--", *paths)


def scratch_commit(git: Git, tree: str, parent: str | None = None) -> str:
    """A commit that no ref names, for commands that do not take a bare tree."""
    parents = ("-p", parent) if parent else ()
    return git.with_env(**_SCRATCH_AUTHOR).value("commit-tree", *parents, "-m", "Uncommitted", tree)


def merge(git: Git, *, base: str, ours: str, theirs: str) -> str | Clash:
    """The tree `ours` with the change from `base` to `theirs`."""
    if base == ours:
        return theirs
    if theirs in (base, ours):
        return ours
    root = scratch_commit(git, base)
    sides = (scratch_commit(git, ours, root), scratch_commit(git, theirs, root))
    done = git.with_settings({"merge.directoryRenames": "false"}).call(
        "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides, ok=(0, 1)
    )
    tree, *files = nul_split(done.stdout)
    if done.returncode == 0:
        return tree
    # A file that stands where a folder must go is reported as `name~<side>`.
    return Clash(tuple(sorted({re.sub(r"~[0-9a-f]{40,}$", "", name) for name in files})))


@contextmanager
def scratch_index(git: Git) -> Iterator[Git]:
    with tempfile.TemporaryDirectory(prefix="ruchat-index-") as folder:
        yield git.with_env(GIT_INDEX_FILE=str(Path(folder, "index")))


def set_entries(git: Git, wanted: Mapping[str, TreeEntry]) -> None:
    """Puts entries in the index, and takes the absent ones out."""
    rows = nul_joined(f"{entry.mode} {entry.id}\t{path}" for path, entry in wanted.items())
    git.call("update-index", "-z", "--index-info", stdin=rows)


def stage(git: Git, paths: list[str]) -> None:
    """Puts these files in the index as they are on disk, through the user's filters."""
    git.call("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_joined(paths))


def with_files_of(git: Git, tree: str, source: str, paths: Collection[str]) -> str:
    """`tree`, with these paths as `source` has them."""
    wanted = {path: change.new for path, change in changes(git, tree, source).items() if path in paths}
    with scratch_index(git) as index:
        index.call("read-tree", tree)
        set_entries(index, wanted)
        return index.value("write-tree")
