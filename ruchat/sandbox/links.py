"""Makes ignored files of the checkout, such as `.venv`, appear in the worktree while a command runs."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from ruchat.core.errors import UsageError
from ruchat.core.repository import is_secret_path
from ruchat.git.command import Git, nul_split
from ruchat.git.hidden import is_environment
from ruchat.git.view import remove

# Tools write to these inside node_modules and tox's environments, so each command gets its own.
CACHES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp", "file.lock")
_COPIED_BYTES = 10_000_000


@dataclass(frozen=True)
class Link:
    path: PurePath  # relative to the checkout, and to the worktree
    source: Path  # with symbolic links resolved
    pointer: bool  # a symbolic link out of the checkout: it is copied as one, and so reveals nothing
    secrets: tuple[PurePath, ...] = ()  # relative to the source

    @property
    def is_copied(self) -> bool:
        """A test may well write to a small file, such as a log or a database."""
        is_small = self.source.is_file() and self.source.stat().st_size < _COPIED_BYTES
        return is_small and not self.pointer and not is_secret_path(self.path.as_posix())

    @property
    def takes_caches(self) -> bool:
        return self.path.name == "node_modules" or self.path.parent.name in (".tox", ".nox")

    def is_cache(self, name: str) -> bool:
        return self.takes_caches and (
            name in CACHES or (name in ("log", "tmp") and self.path.name != "node_modules")
        )


def find_links(names: Sequence[str], checkout: Path, worktree: Path, allowed: Sequence[Path]) -> list[Link]:
    """The links that exist, outermost only. Secrets stay out, unless they are in `allowed`."""

    def is_secret(file: Path) -> bool:
        named = is_secret_path(file.relative_to(checkout).as_posix())
        return named and file.is_file() and not any(map(file.is_relative_to, allowed))

    paths = sorted({_checked(name, checkout) for name in names})
    if worktree == checkout:  # everything is in place, and a stand-in would replace the real thing
        return []
    tracked = _tracked(checkout, paths) + _tracked(worktree, paths)
    links: list[Link] = []
    for path in paths:
        source = real(checkout / path)
        covered = any(path.is_relative_to(link.path) for link in links)
        # Linking over tracked files would hide the patch from its own checks.
        if covered or not source.exists() or any(file.is_relative_to(path) for file in tracked):
            continue
        if not source.is_relative_to(checkout):
            links.append(Link(path, source, pointer=True))
        elif is_secret(source):
            raise UsageError(
                f"The link {str(path)!r} looks like a secret, which checks may not read.",
                "To allow it, add its full path to sandbox.readable in your own config.toml.",
            )
        else:
            secrets = (file.relative_to(source) for file in _own_files(source) if is_secret(file))
            links.append(Link(path, source, pointer=False, secrets=tuple(secrets)))
    return links


def real(path: str | Path) -> Path:
    """Unlike `Path.resolve`, this never raises on a loop."""
    return Path(os.path.realpath(path))


def _checked(name: str, checkout: Path) -> PurePath:
    path = PurePath(name)
    if not ("\0" in name or path.is_absolute() or ".." in path.parts or ".git" in path.parts):
        source = real(checkout / path)
        in_git = source.is_relative_to(checkout / ".git")
        if source != checkout and not in_git and real(checkout / path.parent).is_relative_to(checkout):
            return path
    raise UsageError(
        f"The link {name!r} is not a path inside the checkout.",
        "Name an ignored file or folder, relative to the repository's root.",
    )


def _tracked(tree: Path, paths: Sequence[PurePath]) -> list[PurePath]:
    if not paths:
        return []
    listed = Git(tree).call("ls-files", "-z", "--", *map(str, paths), ok=(0, 128))  # 128: no repository
    return list(map(PurePath, nul_split(listed.stdout)))


def _own_files(source: Path) -> Iterator[Path]:
    """Installed packages are left out: they are many, and their certificates are not the user's secrets."""
    for folder, folders, files in os.walk(source):
        if is_environment(Path(folder)):
            folders.clear()
        else:
            yield from (Path(folder, name) for name in files)


class StandIns:
    """What holds the links' places in the worktree, for as long as any command runs.

    Under bubblewrap these are empty mount points. Otherwise a file is a copy, and a folder is a real folder
    of symbolic links, which ignores itself in case a kill leaves it behind.
    """

    def __init__(self, links: Sequence[Link], worktree: Path, mounted: bool) -> None:
        self._links, self._worktree, self._mounted = links, worktree, mounted
        self._users = 0
        self._undo = ExitStack()

    @contextmanager
    def in_place(self) -> Iterator[None]:
        self._users += 1
        try:
            if self._users == 1:
                for link in self._links:
                    self._put(link)
            yield
        finally:
            self._users -= 1
            if self._users == 0:
                self._undo.close()

    def _put(self, link: Link) -> None:
        target = self._worktree / link.path
        for parent in reversed(link.path.parents[:-1]):
            self._make_folder(self._worktree / parent, link)
        remove(target)  # nothing tracked is here, only what an earlier command left
        self._later(remove, target)
        if link.pointer:
            target.symlink_to(link.source)
        elif link.source.is_dir():
            target.mkdir()
            (target / ".gitignore").write_text("*\n")
            if not self._mounted:
                _mirror(link, PurePath(), target)
        elif self._mounted and not link.is_copied:
            target.touch()
        else:
            shutil.copy2(link.source, target)

    def _make_folder(self, folder: Path, link: Link) -> None:
        if not os.path.lexists(folder):
            folder.mkdir()
            self._later(Path.rmdir, folder)
        elif folder.is_symlink() or not folder.is_dir():
            raise UsageError(
                f"The link {str(link.path)!r} lies below {folder.name!r}, which is not a plain folder.",
                "Name the link by its real path.",
            )

    def _later(self, undo: Callable[[Path], None], path: Path) -> None:
        def tidy() -> None:
            # The command may have swapped a parent for a symbolic link, or left files of its own.
            if real(path.parent) == path.parent:
                with suppress(OSError):
                    undo(path)

        self._undo.callback(tidy)


def _mirror(link: Link, inner: PurePath, target: Path) -> None:
    for entry in (link.source / inner).iterdir():
        path, copy = inner / entry.name, target / entry.name
        if path in link.secrets or entry.name == ".gitignore" or link.is_cache(entry.name):
            continue
        if entry.is_symlink():  # a workspace package points back into the tree, and so at the patched code
            copy.symlink_to(entry.readlink())
        elif entry.is_dir() and (
            entry.name.startswith("@") or any(path in secret.parents for secret in link.secrets)
        ):
            copy.mkdir()
            _mirror(link, path, copy)
        else:
            copy.symlink_to(entry)
