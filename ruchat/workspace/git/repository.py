"""The user's repository. Nothing here writes to its files, index or configuration."""

import re
from dataclasses import dataclass
from pathlib import Path

from ruchat.core.errors import UsageError
from ruchat.core.repository import Snapshot
from ruchat.workspace.git import trees
from ruchat.workspace.git.command import Git, GitError, nul_joined
from ruchat.workspace.git.snapshot import take_snapshot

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
        return all(
            self.git.call("var", name, ok=(0, 128)).returncode == 0
            for name in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT")
        )

    def snapshot(self) -> Snapshot:
        return take_snapshot(self.git, self.git_dir / "index")

    def diff(self, old_tree: str, new_tree: str, *, context: int = 3) -> str:
        return trees.patch(self.git, old_tree, new_tree, context=context)

    def changed_files(self, old: str, new: str) -> tuple[str, ...]:
        return tuple(trees.changes(self.git, old, new))

    def keep(self, run_id: str, *kept: str) -> None:
        """Protects trees from `git gc`. A ref to a bare tree shows in no log and no list of branches."""
        self.update_refs(*(f"update {run_refs(run_id)}{tree}\0{tree}\0" for tree in set(kept)))

    def forget(self, run_id: str) -> None:
        names = self.git.value("for-each-ref", "--format=%(refname)", "refs/ruchat/runs/").splitlines()
        self.update_refs(*(f"delete {name}\0" for name in names if name.startswith(run_refs(run_id))))

    def update_refs(self, *commands: str) -> None:
        """All of the commands, in the -z form of `git update-ref --stdin`, or none."""
        self.git.call("update-ref", "-m", "ruchat", "-z", "--stdin", stdin=nul_joined(commands))


def _require_version(git: Git) -> None:
    version = git.value("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < MINIMUM_GIT:
        raise UsageError(f"{version} is too old.", "Install git {}.{} or later.".format(*MINIMUM_GIT))
