"""Private worktrees, pooled for each repository in the user's cache folder, and what is written in them."""

import errno
import fcntl
import itertools
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ruchat.core.errors import ForbiddenPathError, UsageError
from ruchat.core.text import regex
from ruchat.git import trees
from ruchat.git.command import GitError
from ruchat.git.ignore_files import is_ignore_file
from ruchat.git.repository import Repository
from ruchat.git.view import MAX_FILE_BYTES, Checkout, View, normalize, remove, short_hash

_CACHE = regex(
    r"(^|/)(__pycache__|\.(\w*[_-])?cache|\.hypothesis|\.[nt]ox|\.turbo|\.nyc_output|[^/]*\.egg-info)/"
    r"|(^|/)\.(\w+cache|coverage)$|\.(py[co]|tsbuildinfo)$"
)
_MOST_LOOKED_AT = 2000  # files and folders; beyond that, git finds changes sooner


class Worktree:
    """One tree of the repository as files. Until the first `restore`, that is the tree of HEAD."""

    def __init__(self, repository: Repository, slot: Path) -> None:
        self.repository = repository
        self.checkout = _checkout_in(repository, slot)
        self.path = self.checkout.path
        self.scratch = slot / "scratch"
        self.head = repository.git.resolve("HEAD")
        self._tree: str | None = None
        self._view: View | None = None
        self._settled_at = 0  # a file changed since then was not changed by this class
        self._open()

    @classmethod
    @contextmanager
    def acquire(cls, repository: Repository, cache_dir: Path) -> Iterator["Worktree"]:
        pool = _pool(repository, cache_dir)
        for number in itertools.count():
            with _locked(pool / str(number)) as free:
                if free:
                    yield cls(repository, pool / str(number))
                    return

    @property
    def tree(self) -> str:
        if self._tree is None:
            git = self.repository.git
            self._tree = git.tree_of(self.head) if self.head else trees.empty_tree(git)
            self.restore(self._tree)
        return self._tree

    @property
    def view(self) -> View:
        if self._view is None:
            self._view = View(self.checkout, self.tree)
        elif self._view.tree != self.tree:
            self._view.move_to(self.tree)
        return self._view

    def restore(self, tree: str) -> None:
        """The files become exactly the tree of this id. Ignored files, such as build products, stay."""
        if tree == self._tree and self._is_untouched():
            return
        self._settled_at = 0
        try:
            self.checkout.link()
            self._next_tick()  # so that build tools see a rewritten file as newer than their products
            self.checkout.reset(tree)
        except (GitError, OSError) as error:
            if self.repository.git.resolve(tree, "tree") is None:
                gone = f"The repository no longer holds the tree {tree}."
                raise UsageError(gone, "Start a new run.") from error
            # Damaged, by a test or by a cleaner of caches. Nothing in it is precious.
            self.checkout.discard()
            self._open()
            self.checkout.reset(tree)
        self._tree, self._settled_at = tree, self._next_tick()

    @contextmanager
    def visiting(self, tree: str) -> Iterator[None]:
        """The files are `tree` for a while, and then the present tree again."""
        present = self.tree
        if tree != present:
            self.restore(tree)
        try:
            yield
        finally:
            if self.tree != present:
                self.restore(present)

    def write(self, changes: Mapping[str, bytes | None]) -> str:
        """Changes the current tree, all or nothing, and returns the new one. None deletes a file."""
        targets = {self._writable(path, data): data for path, data in changes.items()}
        self.restore(self.tree)
        try:
            removed = [self.view.entries.get(path) for path, data in targets.items() if data is None]
            moves_a_script = any(entry and entry.mode == trees.EXECUTABLE for entry in removed)
            for path, data in sorted(targets.items(), key=lambda item: item[1] is not None):
                self._put(path, data, is_moved_script=moves_a_script and (data or b"").startswith(b"#!"))
            trees.stage(
                self.checkout.git, [p for p in targets if targets[p] is not None or p in self.view.entries]
            )
            self._tree = self.checkout.git.value("write-tree")
        except (ForbiddenPathError, GitError):
            self.restore(self.tree)
            raise
        self._settled_at = self._next_tick()
        if any(path.endswith(".gitignore") for path in targets):
            self.checkout.reset(self._tree)  # what was ignored may be litter now
        return self._tree

    def blobs(self) -> Mapping[str, str]:
        return self.view.blobs()

    def read(self, path: str) -> bytes | None:
        """The tree's content as git checks it out, whatever tests have done to the file since."""
        target = self.view.resolve(path)
        entry = self.view.entries.get(target)
        if entry is None:
            return None
        data = self.read_untouched(target, entry)
        if data is None:
            data = content_of(self, target, entry) or b""
        _require_size(path, data)
        return data

    def may_read(self, path: str) -> bool:
        try:
            self.read(path)
        except ForbiddenPathError:
            return False
        return bool(path)

    def _is_untouched(self) -> bool:
        """Any change moves the ctime of a file or its folder, and no program can set that back."""
        inner = (
            f"{above}/{name}" for above, *names in os.walk(self.path) for name in itertools.chain(*names)
        )
        paths = [f"{self.checkout.git_dir}/index", str(self.path), *itertools.islice(inner, _MOST_LOOKED_AT)]
        with suppress(OSError):
            return not next(inner, None) and all(
                os.lstat(each).st_ctime_ns < self._settled_at for each in paths
            )
        return False

    def read_untouched(self, path: str, entry: trees.TreeEntry) -> bytes | None:
        """The start of the file, if it is this entry as it was written."""
        if self.view.entries.get(path) != entry:
            return None
        file = self.path / path
        with suppress(OSError, RuntimeError):  # the latter: a loop of symlinks
            if file.lstat().st_ctime_ns < self._settled_at and file.resolve() == file:
                with file.open("rb") as stream:
                    return stream.read(MAX_FILE_BYTES + 1)
        return None

    def _writable(self, path: str, data: bytes | None) -> str:
        target = self.view.resolve(path)
        if data is not None:
            _require_size(path, data)
        elif normalize(path) in self.view.entries:
            target = normalize(path)  # deleting a symlink leaves what it points to
        if is_ignore_file(target):
            raise ForbiddenPathError(f"{path} says what ruchat may see, so only the user changes it.")
        return target

    def _put(self, path: str, data: bytes | None, *, is_moved_script: bool) -> None:
        file = self.path / path
        try:
            if file.parent.resolve() != file.parent:
                raise ForbiddenPathError(f"{path} lies behind a symlink.")
            if data is not None:
                file.parent.mkdir(parents=True, exist_ok=True)
                # A new inode, in case a test left a link to some other file here.
                file.unlink(missing_ok=True)
                entry = self.view.entries.get(path)
                is_executable = entry.mode != trees.PLAIN_FILE if entry else is_moved_script
                file.touch(0o777 if is_executable else 0o666)
                file.write_bytes(data)
            elif path in self.view.entries:
                file.unlink()
                with suppress(OSError):
                    for folder in trees.folders_of(path):
                        (self.path / folder).rmdir()
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):  # no fault of the patch
                raise
            raise ForbiddenPathError(f"{path or '.'} cannot be written: {error.strerror}.") from error

    def _open(self) -> None:
        try:
            self.scratch.mkdir(parents=True, exist_ok=True)
            self.checkout.open(self.head)
            self.checkout.link()
        except OSError as error:
            raise _unusable(self.path, error) from error

    def _next_tick(self) -> int:
        """Waits for the file system's clock to move on, and returns its time."""
        clock = self.path.with_name("clock")
        clock.touch()
        before = clock.stat().st_ctime_ns
        for _ in range(2000):  # the coarsest clocks tick every two seconds
            clock.touch()
            if clock.stat().st_ctime_ns != before:
                break
            time.sleep(0.001)
        return clock.stat().st_ctime_ns


def collect_worktrees(repository: Repository, cache_dir: Path) -> list[Path]:
    """Removes the worktrees that no run is using, with their build caches."""
    removed = []
    for lock in sorted(_pool(repository, cache_dir).glob("*.lock")):
        slot = lock.with_suffix("")
        with _locked(slot) as free:
            if free:
                checkout = _checkout_in(repository, slot)
                removed += [checkout.path] if slot.exists() else []
                checkout.discard()
                remove(slot)
    return removed


def written_to(worktree: Worktree) -> dict[str, trees.TreeChange]:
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
    plain = {path for path in named if is_plain(path) and not is_ignore_file(path)}
    if not (paths := sorted(plain - view.hidden(plain))):
        return {}
    with trees.scratch_index(git) as index:
        index.call("read-tree", worktree.tree)
        trees.stage(index, paths)
        return trees.changes(git, worktree.tree, index.value("write-tree"))


def tree_with(worktree: Worktree, tree: str, changes: Mapping[str, trees.TreeChange]) -> str:
    if not changes:
        return tree
    with trees.scratch_index(worktree.checkout.git) as index:
        index.call("read-tree", tree)
        trees.set_entries(index, {path: change.new for path, change in changes.items()})
        return index.value("write-tree")


def content_of(worktree: Worktree, path: str, entry: trees.TreeEntry) -> bytes | None:
    """As git checks it out."""
    if not entry.exists or entry.mode == trees.SUBMODULE:
        return None
    if (data := worktree.read_untouched(path, entry)) and len(data) <= MAX_FILE_BYTES:
        return data
    return worktree.checkout.git.call("cat-file", "--filters", f"--path={path}", entry.id).stdout


def _pool(repository: Repository, cache_dir: Path) -> Path:
    return cache_dir.resolve() / "worktrees" / short_hash(repository.common_dir)


def _checkout_in(repository: Repository, slot: Path) -> Checkout:
    # Two levels below the common folder, like a listed worktree's: the sandbox relies on that.
    return Checkout(repository, slot / "tree", repository.state_dir / f"worktree-{short_hash(slot)}")


@contextmanager
def _locked(slot: Path) -> Iterator[bool]:
    """False where someone else holds the slot. The system frees the lock of a process that dies."""
    try:
        slot.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = slot.with_suffix(".lock").open("a")
    except OSError as error:
        raise _unusable(slot, error) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            free = True
        except BlockingIOError:
            free = False
        yield free


def _unusable(path: Path, error: OSError) -> UsageError:
    return UsageError(
        f"No worktree can be made at {path}: {error}.",
        "Make the cache folder and the repository's .git folder writable.",
    )


def _require_size(path: str, data: bytes) -> None:
    if len(data) > MAX_FILE_BYTES:
        raise ForbiddenPathError(f"{path} is over the limit of {MAX_FILE_BYTES // 10**6} MB.")
