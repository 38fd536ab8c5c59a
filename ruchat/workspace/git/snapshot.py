"""The checkout as a tree: HEAD plus the work that is not committed yet."""

import os
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ruchat.core.files import is_secret_path
from ruchat.core.repository import Snapshot
from ruchat.workspace.git import trees
from ruchat.workspace.git.command import Git
from ruchat.workspace.git.hidden import hidden_among

MAX_UNTRACKED_BYTES = 10_000_000
MAX_UNTRACKED_FILES = 10_000


@dataclass
class _Work:
    """What turns a copy of the index into the snapshot."""

    entries: dict[str, trees.Entry] = field(default_factory=dict)
    from_disk: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)

    def leave_out(self, path: str, what: str) -> None:
        self.left_out.setdefault(what, []).append(os.fsencode(path).decode(errors="replace"))

    def warnings(self) -> tuple[str, ...]:
        return tuple(
            f"The run does not see {what}: {', '.join(paths[:5])}"
            + (f" and {len(paths) - 5} more." if len(paths) > 5 else ".")
            for what, paths in self.left_out.items()
        )


def take_snapshot(git: Git, index_file: Path) -> Snapshot:
    head = git.resolve("HEAD")
    head_tree = git.tree_of(head) if head else trees.empty_tree(git)
    rows = git.fields("status", "--porcelain=v2", "-z", "-uall", "--no-renames", "--ignore-submodules=none")
    work = _Work()
    for row in rows:
        if row.startswith("1 "):
            _add_tracked(work, row)
        elif row.startswith("u "):
            work.from_disk.append(row.split(" ", 10)[-1])
    _add_untracked(work, git, [row[2:] for row in rows if row.startswith("? ")])
    tree = _write_tree(git, index_file, work) if rows else head_tree
    return Snapshot(
        head=head, head_tree=head_tree, tree=tree, dirty=tree != head_tree, warnings=work.warnings()
    )


def _add_tracked(work: _Work, row: str) -> None:
    _, state, submodule, head_mode, _, disk_mode, head_id, _, path = row.split(" ", 8)
    if submodule[2:] != "..":
        work.leave_out(path, "uncommitted work in submodules")
    if state[1] == "D":
        work.entries[path] = trees.Entry(disk_mode, head_id)
    elif is_secret_path(path) and state[0] != "D":
        work.entries[path] = trees.Entry(head_mode, head_id)
    elif state[1] != ".":
        work.from_disk.append(path)


def _add_untracked(work: _Work, git: Git, paths: list[str]) -> None:
    for path in paths:
        if path.endswith("/"):
            work.leave_out(path, "nested repositories")
    files = [path for path in paths if not path.endswith("/")]
    hidden = hidden_among(git, files, [git.folder])
    for path in _without_crowds(work, [path for path in files if path not in hidden]):
        file = git.folder / path
        if file.is_symlink():
            work.from_disk.append(path)
        elif not os.access(file, os.R_OK):
            work.leave_out(path, "unreadable files")
        elif file.stat().st_size > MAX_UNTRACKED_BYTES:
            work.leave_out(path, f"untracked files over {MAX_UNTRACKED_BYTES // 10**6} MB")
        else:
            work.from_disk.append(path)


def _without_crowds(work: _Work, paths: list[str]) -> list[str]:
    """Drops the fullest top folders until the limit holds: usually dependencies that nobody ignored."""

    def top(path: str) -> str:
        return path[: path.find("/") + 1] or "./"

    counts = Counter(map(top, paths))
    while counts.total() > MAX_UNTRACKED_FILES:
        [(folder, _)] = counts.most_common(1)
        del counts[folder]
        work.leave_out(folder, f"the untracked files (there are over {MAX_UNTRACKED_FILES:,}) in")
    return [path for path in paths if top(path) in counts]


def _write_tree(git: Git, index_file: Path, work: _Work) -> str:
    with trees.scratch_index(git) as index:
        if index_file.exists():
            # With its timestamp, by which git tells the entries whose cached state it may trust.
            shutil.copy2(index_file, index.env["GIT_INDEX_FILE"])
        if work.entries:
            trees.set_entries(index, work.entries)
        if work.from_disk:
            trees.stage(index, work.from_disk)
        return index.value("write-tree")
