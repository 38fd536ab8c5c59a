"""The user's repository, and snapshots of it. Nothing here writes to its files, index or configuration."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ruchat.core.errors import UsageError
from ruchat.core.repository import Snapshot, is_secret_path
from ruchat.git import trees
from ruchat.git.command import Git, GitError, nul_joined
from ruchat.git.config import GitConfig
from ruchat.git.hidden import hidden_among
from ruchat.git.ignore_files import is_ignore_file

MAX_UNTRACKED_BYTES = 10_000_000
MAX_UNTRACKED_FILES = 10_000

MINIMUM_GIT = (2, 38)  # for `merge-tree --write-tree`
_PLACES = ("--show-toplevel", "--git-dir", "--git-common-dir")
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer/todo": "cherry-pick",
}


class NoRepositoryError(UsageError):
    pass


def run_refs(run_id: str) -> str:
    return f"refs/ruchat/runs/{run_id}/"


@dataclass(frozen=True)
class Repository:
    root: Path
    git_dir: Path
    common_dir: Path
    _kept: set[tuple[str, str]] = field(default_factory=set, init=False, compare=False, repr=False)

    @classmethod
    def discover(cls, start: Path) -> "Repository":
        if not start.is_dir():
            raise UsageError(f"{start} is not a folder.", "Name a folder inside a git repository.")
        git = Git(start).with_env(LC_ALL="C")
        _require_version(git)
        try:
            asking = ("rev-parse", "--path-format=absolute")
            paths = git.value(*asking, *_PLACES).split("\n")
            if len(paths) != len(_PLACES):  # a name holds a newline
                paths = [git.value(*asking, place) for place in _PLACES]
            root, git_dir, common_dir = (Path(path).resolve() for path in paths)
        except GitError as error:
            if "not a git repository" in error.cause or "must be run in a work tree" in error.cause:
                raise NoRepositoryError(
                    f"{start} is not a git repository with files checked out.",
                    "Run `git init` there, or name a checkout with -C.",
                ) from error
            raise
        return cls(root, git_dir, common_dir)

    @classmethod
    def around(cls, start: Path) -> "Repository | None":
        try:
            return cls.discover(start)
        except NoRepositoryError:
            return None

    @property
    def state_dir(self) -> Path:
        return self.common_dir / "ruchat"

    @property
    def git(self) -> Git:
        return Git(self.root, {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.root)})

    @cached_property
    def config(self) -> GitConfig:
        """As it was when first asked for. Each run discovers its repository anew."""
        return GitConfig.of(self.git)

    def require_ready(self) -> None:
        self.require_idle()
        if not self.has_identity():
            raise UsageError(
                "git has no identity to commit with.",
                "Set one with `git config --global user.name NAME` "
                "and `git config --global user.email ADDRESS`.",
            )

    def require_idle(self) -> None:
        for marker, command in _OPERATIONS.items():
            if (self.git_dir / marker).exists():
                raise UsageError(
                    f"A git {command} is in progress.",
                    f"Finish it with `git {command} --continue`, or drop it with `git {command} --abort`.",
                )
        if unmerged := self.git.fields("ls-files", "-z", "--unmerged"):
            path = unmerged[0].partition("\t")[2]
            raise UsageError(f"{path} has an unresolved merge conflict.", "Resolve it, then `git add` it.")

    def has_identity(self) -> bool:
        """Where none is spelt out, git may still make one up from the system's accounts."""

        def is_given(role: str, part: str) -> bool:
            known = self.config.merged
            configured = known.get(f"{role}.{part}", known.get(f"user.{part}", ""))
            return any(map(str.isalnum, os.environ.get(f"GIT_{role}_{part}".upper(), configured)))

        return all(
            (is_given(role, "name") and is_given(role, "email"))
            or self.git.call("var", f"GIT_{role.upper()}_IDENT", ok=(0, 128)).returncode == 0
            for role in ("author", "committer")
        )

    def branch(self) -> str:
        """The one that is checked out, or `HEAD` where none is."""
        return (self.git.lookup("symbolic-ref", "--quiet", "HEAD") or "HEAD").removeprefix("refs/heads/")

    def snapshot(self) -> Snapshot:
        return _take_snapshot(self.git, self.git_dir / "index")

    def hidden(self, paths: Collection[str]) -> set[str]:
        return hidden_among(self.git, paths, [self.root])

    def outside_rules(self) -> bytes:
        """The usual ignore files that a tree need not hold."""
        files = [file for file in sorted(self.root.iterdir()) if is_ignore_file(file.name)]
        files.append(self.common_dir / "info" / "exclude")
        return b"\0".join(file.read_bytes() for file in files if file.is_file())

    def diff(self, old_tree: str, new_tree: str, *, context: int = 3) -> str:
        return trees.patch(self.git, old_tree, new_tree, context=context)

    def changed_files(self, old: str, new: str) -> tuple[str, ...]:
        return tuple(trees.changes(self.git, old, new))

    def keep(self, run_id: str, *kept: str) -> None:
        """Protects trees from `git gc`. A ref to a bare tree shows in no log and no list of branches."""
        if new := {(run_id, tree) for tree in kept} - self._kept:
            self.update_refs(*(f"update {run_refs(run_id)}{tree}\0{tree}\0" for _, tree in new))
            self._kept.update(new)

    def forget(self, *run_ids: str) -> None:
        names = self.git.value("for-each-ref", "--format=%(refname)", "refs/ruchat/runs/").splitlines()
        folders = tuple(map(run_refs, run_ids))
        self._kept.clear()
        self.update_refs(*(f"delete {name}\0" for name in names if name.startswith(folders)))

    def update_refs(self, *commands: str) -> None:
        """All of the commands, in the -z form of `git update-ref --stdin`, or none."""
        self.git.call("update-ref", "-m", "ruchat", "-z", "--stdin", stdin=nul_joined(commands))


def _require_version(git: Git) -> None:
    version = git.value("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < MINIMUM_GIT:
        raise UsageError(f"{version} is too old.", "Install git {}.{} or later.".format(*MINIMUM_GIT))


def commit_snapshot(repository: Repository, revision: str) -> Snapshot:
    head = _commit(repository.git, revision)
    tree = repository.git.tree_of(head)
    return Snapshot(head=head, head_tree=tree, tree=tree, dirty=False)


def revision_snapshot(repository: Repository, revision: str) -> Snapshot:
    """A commit or a range, as uncommitted work. A range starts where its two sides parted."""
    git = repository.git
    first, dots, second = revision.partition("..." if "..." in revision else "..")
    start, tip = _commit(git, first), _commit(git, second if dots else first)
    base = git.lookup("merge-base", start, tip) or start if dots else git.resolve(f"{tip}^")
    before = git.tree_of(base) if base else trees.empty_tree(git)
    return Snapshot(head=base, head_tree=before, tree=git.tree_of(tip), dirty=False)


def _commit(git: Git, name: str) -> str:
    if found := git.resolve(name or "HEAD"):
        return found
    raise UsageError(f"There is no commit {name or 'HEAD'!r}.", "Name a commit, or a range such as main..")


@dataclass
class _Uncommitted:
    """What turns a copy of the index into the snapshot."""

    entries: dict[str, trees.TreeEntry] = field(default_factory=dict)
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


def _take_snapshot(git: Git, index_file: Path) -> Snapshot:
    status = ("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind")
    first, *rest = git.fields(*status, "-uall", "--no-renames", "--ignore-submodules=none")
    head = None if first.endswith("(initial)") else first.removeprefix("# branch.oid ")
    head_tree = git.tree_of(head) if head else trees.empty_tree(git)
    rows = [row for row in rest if not row.startswith("# ")]
    work = _Uncommitted()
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


def _add_tracked(work: _Uncommitted, row: str) -> None:
    _, state, submodule, head_mode, _, disk_mode, head_id, _, path = row.split(" ", 8)
    if submodule[2:] != "..":
        work.leave_out(path, "uncommitted work in submodules")
    if state[1] == "D":
        work.entries[path] = trees.TreeEntry(disk_mode, head_id)
    elif is_secret_path(path) and state[0] != "D":
        work.entries[path] = trees.TreeEntry(head_mode, head_id)
    elif state[1] != ".":
        work.from_disk.append(path)


def _add_untracked(work: _Uncommitted, git: Git, paths: list[str]) -> None:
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


def _without_crowds(work: _Uncommitted, paths: list[str]) -> list[str]:
    """Drops the fullest top folders until the limit holds: usually dependencies that nobody ignored."""

    def top(path: str) -> str:
        return path[: path.find("/") + 1] or "./"

    counts = Counter(map(top, paths))
    while counts.total() > MAX_UNTRACKED_FILES:
        [(folder, _)] = counts.most_common(1)
        del counts[folder]
        work.leave_out(folder, f"the untracked files (there are over {MAX_UNTRACKED_FILES:,}) in")
    return [path for path in paths if top(path) in counts]


def _write_tree(git: Git, index_file: Path, work: _Uncommitted) -> str:
    with trees.scratch_index(git) as index:
        if index_file.exists():
            # With its timestamp, by which git tells the entries whose cached state it may trust.
            shutil.copy2(index_file, index.env["GIT_INDEX_FILE"])
        if work.entries:
            trees.set_entries(index, work.entries)
        if work.from_disk:
            trees.stage(index, work.from_disk)
        return index.value("write-tree")
