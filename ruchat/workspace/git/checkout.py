"""A folder of files that git treats as a linked worktree, though the repository does not list it."""

import hashlib
import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from ruchat.workspace.git import trees
from ruchat.workspace.git.command import Git
from ruchat.workspace.git.repository import Repository

_SETTINGS = {
    # Whatever the user traded for speed, every change that a test makes has to be noticed.
    "core.checkStat": "default",
    "core.ignoreStat": "false",
    "core.sparseCheckout": "false",
    "core.trustctime": "true",
    "core.untrackedCache": "false",
    # LFS content comes from the local store; a file that is not there stays a pointer.
    "lfs.skipDownloadErrors": "true",
    "lfs.transfer.maxRetries": "1",
    "lfs.url": f"file://{os.devnull}",
}
_UNBORN = "refs/worktree/unborn"  # private to a worktree, so a first commit makes no branch


def short_hash(text: str | Path) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]


def remove(path: Path) -> None:
    """Whatever is there, read-only folders included. Symlinks are not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(stat.S_IRWXU)
    for parent, names, _ in os.walk(path):
        for folder in (Path(parent, name) for name in names):
            if not folder.is_symlink():
                folder.chmod(stat.S_IRWXU)
    shutil.rmtree(path)


@dataclass(frozen=True)
class Checkout:
    source: Repository
    path: Path
    git_dir: Path  # HEAD and the index; outside `path`, where sandboxed tests cannot write

    @property
    def git(self) -> Git:
        # Named outright, because the `.git` file is within the tests' reach.
        return Git(self.path, {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.path)}, _SETTINGS)

    def open(self, head: str | None) -> None:
        """Makes the checkout, or mends what an earlier owner left. The caller holds its lock."""
        if self.path.is_symlink() or not (self.path.is_dir() and (self.git_dir / "index").exists()):
            self.discard()
        self.path.mkdir(parents=True, exist_ok=True)
        (self.git_dir / "reftable").mkdir(parents=True, exist_ok=True)  # where refs are not files
        for name, text in (
            ("commondir", os.path.relpath(self.source.common_dir, self.git_dir)),
            ("gitdir", self.path / ".git"),
            ("HEAD", f"ref: {_UNBORN}"),
        ):
            (self.git_dir / name).write_bytes(os.fsencode(f"{text}\n"))
        self.unlock()
        self.move_head(head)

    def discard(self) -> None:
        remove(self.git_dir)
        remove(self.path)

    def unlock(self) -> None:
        for lock in self.git_dir.rglob("*.lock"):
            lock.unlink()

    def move_head(self, head: str | None) -> None:
        git = self.git.with_settings({"core.logAllRefUpdates": "false"})
        if head:
            git.call("update-ref", "--no-deref", "HEAD", head)
        else:
            git.call("update-ref", "-d", _UNBORN)
            git.call("symbolic-ref", "HEAD", _UNBORN)

    def reset(self, tree: str) -> None:
        """Rewrites only the files that differ from the tree, and keeps ignored ones."""
        self.git.call("read-tree", "--reset", "-u", "--end-of-options", tree)
        # Removing a stray ignore file uncovers the litter that it named.
        while ".gitignore" in self.git.text("clean", "-ffd"):
            pass
        if (self.path / ".gitmodules").exists() or (self.git_dir / "modules").exists():
            self._reset_submodules(tree)

    def link(self) -> None:
        """Lets other programs use git in the folder."""
        link, text = self.path / ".git", os.fsencode(f"gitdir: {self.git_dir}\n")
        if link.is_symlink() or not link.is_file() or link.read_bytes() != text:
            remove(link)
            link.write_bytes(text)

    def _reset_submodules(self, tree: str) -> None:
        """Their files alone. A `.git` there would lead nowhere in the sandbox, and break `git status`."""
        present = set()
        for name, entry in trees.entries(self.git, tree).items():
            if entry.mode != trees.SUBMODULE:
                continue
            if not (self.source.root / name / ".git").exists():
                remove(self.path / name)
                (self.path / name).mkdir()
                continue
            source = Repository.discover(self.source.root / name)
            commit = source.git.resolve(entry.id)
            inner = Checkout(source, self.path / name, self.git_dir / "modules" / short_hash(name))
            inner.open(commit)
            inner.reset(commit or trees.empty_tree(source.git))
            present.add(inner.git_dir)
        for gone in set(self.git_dir.glob("modules/*")) - present:
            remove(gone)
