"""What a program has written to the worktree, as changes to its tree."""

import posixpath
from collections.abc import Mapping

from ruchat.core.regex import regex
from ruchat.workspace.git import trees
from ruchat.workspace.git.hidden import IGNORE_FILE
from ruchat.workspace.git.worktree import Worktree

_CACHE = regex(
    r"(^|/)(__pycache__|\.(\w*[_-])?cache|\.hypothesis|\.[nt]ox|\.turbo|\.nyc_output|[^/]*\.egg-info)/"
    r"|(^|/)\.(\w+cache|coverage)$|\.(py[co]|tsbuildinfo)$"
)


def written_to(worktree: Worktree) -> dict[str, trees.Change]:
    """Since the last restore. Hidden files, symlinks and caches are left out."""
    git, view = worktree.checkout.git, worktree.view

    def is_plain(path: str) -> bool:
        file, entry = worktree.path / path, view.entries.get(path)
        was_plain = entry is None or entry.mode in (trees.PLAIN_FILE, trees.EXECUTABLE)
        is_link = any((worktree.path / each).is_symlink() for each in (path, *trees.folders_of(path)))
        if not was_plain or is_link or not file.is_file():
            return was_plain and not is_link and entry is not None
        # Merely connecting to SQLite, as makemigrations does, leaves an empty database.
        return not path.endswith((".sqlite3", ".sqlite", ".db")) or file.stat().st_size > 0

    listed = set(git.fields("ls-files", "-z", "--modified", "--others", "--exclude-standard"))
    named = [path for path in listed if path.isprintable() and not _CACHE.search(path)]
    plain = {path for path in named if is_plain(path) and posixpath.basename(path) != IGNORE_FILE}
    if not (paths := sorted(plain - view.hidden(plain))):
        return {}
    with trees.scratch_index(git) as index:
        index.call("read-tree", worktree.tree)
        trees.stage(index, paths)
        return trees.changes(git, worktree.tree, index.value("write-tree"))


def tree_with(worktree: Worktree, tree: str, changes: Mapping[str, trees.Change]) -> str:
    if not changes:
        return tree
    with trees.scratch_index(worktree.checkout.git) as index:
        index.call("read-tree", tree)
        trees.set_entries(index, {path: change.new for path, change in changes.items()})
        return index.value("write-tree")


def content_of(worktree: Worktree, path: str, entry: trees.Entry) -> bytes | None:
    """As git checks it out."""
    if not entry.exists:
        return None
    return worktree.checkout.git.call("cat-file", "--filters", f"--path={path}", entry.id).stdout
