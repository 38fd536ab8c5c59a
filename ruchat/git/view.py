"""The files of a tree that the model may see: in a folder that is an unlisted worktree, or as objects."""

import hashlib
import os
import posixpath
import re
import shutil
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from types import MappingProxyType

from ruchat.core.data import batched
from ruchat.core.errors import ForbiddenPathError
from ruchat.core.text import regex
from ruchat.git import trees
from ruchat.git.command import Git
from ruchat.git.filters import run_from_checkout
from ruchat.git.hidden import hidden_among
from ruchat.git.ignore_files import is_ignore_file
from ruchat.git.repository import Repository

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

MAX_FILE_BYTES = 5_000_000
MAX_INDEXED_BYTES = 1_000_000
_BLOBS_AT_ONCE = 100
_MAX_PATH_LENGTH = 1000
_MAX_LINKS = 16
_SINGLE_LOOKUPS = 20
_FEW_FILES = 2000
_OUTSIDE = regex(r"^([/\\]|~/|[A-Za-z]:[/\\])|(^|[/\\])\.\.([/\\]|$)")
# With the spellings that other file systems take for the same name.
_GIT_FOLDER = regex(r"(^|[/\\])(\.git|git~1)[. ]*([/\\:]|$)", re.IGNORECASE)
_NOT_TEXT = regex("[\0\ud800-\udfff]")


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
        places = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.path)}
        return Git(self.path, places, _SETTINGS | run_from_checkout(self.source.git))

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
        if head and "extensions.refstorage" not in self.source.config.local:
            (self.git_dir / "HEAD").write_text(f"{head}\n")
        elif head:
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


def normalize(path: str) -> str:
    """The path as git spells it; the root is the empty string."""
    if len(path) > _MAX_PATH_LENGTH or _NOT_TEXT.search(path):
        raise ForbiddenPathError(f"{path[:80]!r} is not a usable path.")
    if _OUTSIDE.search(path):
        raise ForbiddenPathError(
            f"{path} is outside the repository.", "Give a path from its root, without `..`."
        )
    if _GIT_FOLDER.search(path):
        raise ForbiddenPathError(f"{path} belongs to git itself.")
    return "/".join(part for part in path.split("/") if part not in ("", "."))


class View:
    def __init__(self, checkout: Checkout, tree: str) -> None:
        self._checkout = checkout
        self.tree = tree
        self.entries = trees.entries(checkout.git, tree)
        self._is_hidden: dict[str, bool] = {}
        self._blobs: dict[str, str] = {}
        self._unlisted = set(self.entries)

    def move_to(self, tree: str) -> None:
        """Costs as much as the difference, not as the tree."""
        changes = trees.changes(self._checkout.source.git, self.tree, tree)
        self.tree = tree
        self._blobs = {path: blob for path, blob in self._blobs.items() if path not in changes}
        for path, change in changes.items():
            if change.new.exists:
                self.entries[path] = change.new
            else:
                del self.entries[path]
        self._unlisted.update(changes)
        if any(path.endswith(".gitignore") or is_ignore_file(path) for path in changes):
            self._is_hidden, self._blobs, self._unlisted = {}, {}, set(self.entries)

    def blobs(self) -> Mapping[str, str]:
        if self._unlisted:
            files = self._plain_files([path for path in self.entries if path in self._unlisted])
            shown = set(files).difference(self.hidden(files)).union(self._blobs)
            self._blobs = {path: entry.id for path, entry in self.entries.items() if path in shown}
            self._unlisted = set()
        return MappingProxyType(self._blobs)

    def hidden(self, paths: Collection[str]) -> set[str]:
        unknown = dict.fromkeys((path for path in paths if path not in self._is_hidden), False)
        # The user's own rules count too, so that a patch to an ignore file uncovers nothing.
        source = self._checkout.source
        found = hidden_among(source.git, unknown, [source.root, self._checkout.path])
        self._is_hidden |= unknown | dict.fromkeys(found, True)
        return {path for path in paths if self._is_hidden[path]}

    def resolve(self, path: str) -> str:
        """Where a path leads once symlinks are followed. Raises ForbiddenPathError if that is off limits."""
        current = normalize(path)
        for _ in range(_MAX_LINKS):
            if not current:
                return current
            self._require_visible(current, path)
            link = self._find(current, trees.SYMLINK)
            if link is None:
                return current
            target = os.fsdecode(self._checkout.git.call("cat-file", "blob", self.entries[link].id).stdout)
            current = posixpath.normpath(
                posixpath.join(posixpath.dirname(link), target) + current[len(link) :]
            )
            try:
                current = normalize(current)
            except ForbiddenPathError as error:
                raise ForbiddenPathError(f"{path} is a symlink that leaves the project's files.") from error
        raise ForbiddenPathError(f"{path} is a loop of symlinks.")

    def _require_visible(self, path: str, asked: str) -> None:
        if submodule := self._find(path, trees.SUBMODULE):
            raise ForbiddenPathError(f"{asked} belongs to the submodule {submodule}.")
        is_worth_it = len(self._is_hidden) > _SINGLE_LOOKUPS or len(self.entries) < _FEW_FILES
        if path in self.entries and path not in self._is_hidden and is_worth_it:
            self.hidden(self.entries)  # a caller that reads many files is served in one go
        if self.hidden([path]):
            raise ForbiddenPathError(f"{asked} is a secret or ignored file.", "Use another file.")

    def _find(self, path: str, mode: str) -> str | None:
        """The path, or the folder above it, that is an entry of this kind."""
        for name in (path, *trees.folders_of(path)):
            if name in self.entries and self.entries[name].mode == mode:
                return name
        return None

    def _plain_files(self, paths: list[str]) -> list[str]:
        """This runs on every path of a tree, so the cheap tests come first."""
        root, plain = f"{self._checkout.path}/", []
        for path in paths:
            if self.entries[path].mode in (trees.SYMLINK, trees.SUBMODULE) or len(path) > _MAX_PATH_LENGTH:
                continue
            is_odd = not path.isascii() or "\\" in path or ".." in path or path[1:2] in ":/"
            if is_odd and (_NOT_TEXT.search(path) or _OUTSIDE.search(path)):
                continue
            try:
                size = os.lstat(root + path).st_size
            except OSError:  # a file that a test removed is still part of the tree
                size = 0
            if size <= MAX_FILE_BYTES:
                plain.append(path)
        return plain


@dataclass(frozen=True)
class TreeReader:
    """Reads a tree from git's objects, with no checkout."""

    repository: Repository
    tree: str

    @cached_property
    def blobs(self) -> dict[str, str]:
        """The blob of each visible regular file of at most a megabyte."""
        rows = (row.partition("\t") for row in self.repository.git.fields("ls-tree", "-rlz", self.tree))
        files = {
            path: facts.split()[2]
            for facts, _, path in rows
            if facts.startswith("100") and int(facts.split()[3]) <= MAX_INDEXED_BYTES and path.isprintable()
        }
        hidden = self.repository.hidden(files)
        return {path: blob for path, blob in files.items() if path not in hidden}

    def contents(self, paths: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        for batch in batched(paths, _BLOBS_AT_ONCE):
            wanted = "".join(f"{self.blobs[path]}\n" for path in batch).encode()
            output = BytesIO(self.repository.git.call("cat-file", "--batch", stdin=wanted).stdout)
            for path in batch:
                yield path, output.read(int(output.readline().split()[2]) + 1)[:-1]
