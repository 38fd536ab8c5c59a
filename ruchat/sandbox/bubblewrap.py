"""What a command may see and do under bubblewrap."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal, assert_never

from ruchat.core.checks import SandboxSettings
from ruchat.core.repository import is_secret_path
from ruchat.git.hidden import is_environment
from ruchat.sandbox.links import CACHES, Link, real
from ruchat.sandbox.probe import can_overlay
from ruchat.sandbox.toolchains import (
    cargo_settings,
    private_paths,
    programs_in,
    shared_data_folders,
    toolchains,
)

Kind = Literal["read", "write", "overlay", "empty", "symlink", "text"]

# Sockets accept connections even on a read-only mount, so their folders have to go.
_RUN_TIME_FOLDERS = (
    *("/tmp", "/var/tmp", "/run", "/var/run", "/var/snap", "/nix/var/nix/daemon-socket"),
    *("/var/lib/mysql", "/var/lib/lxd", "/var/lib/incus", "/mnt/wsl", "/mnt/wslg"),
)
_MOST_PACKAGE_MOUNTS = 200  # each mount is slower than the last: 800 take seconds
_SYSTEM_FILES = ("/etc/resolv.conf", "/run/current-system", "/run/opengl-driver")
_GIT_MOUNTS = Path("/run/ruchat")
_GIT_CONFIG = "[user]\nname = ruchat\nemail = ruchat@localhost\n"  # for tests that make commits of their own


@dataclass(frozen=True)
class Mount:
    kind: Kind
    source: str | Path = ""


@dataclass
class Mounts:
    """Mounts by the real path at which they appear. Whatever has none is the host's, read-only."""

    table: dict[Path, Mount] = field(default_factory=dict)

    def hide(self, path: Path) -> None:
        path = real(path)
        above = self._above(path)
        on_view = above is None or self.table[above].source == above
        if on_view and os.access(path, os.F_OK) and path != path.parent:
            self.table[path] = Mount("empty" if path.is_dir() else "text")

    def reveal(self, paths: Iterable[Path], never: set[Path]) -> None:
        """Brings back, read-only, those paths that lie inside a hidden folder."""
        folder_of = cache(self.follow)  # most paths share theirs
        present = (path.absolute() for path in set(paths) if os.access(path, os.F_OK))
        sources = {self._enter(folder_of(path.parent), path.name) for path in present}
        for source in sorted(sources - never):
            if self._is_hidden(source):
                self.table[source] = Mount("read", source)

    def follow(self, path: Path) -> Path:
        """The real path. Symbolic links on the way to it are restored where they were hidden."""
        here = Path("/")
        for part in path.absolute().parts[1:]:
            here = self._enter(here, part)
        return here

    def _enter(self, folder: Path, name: str) -> Path:
        here = folder.parent if name == ".." else folder / name
        if not here.is_symlink():
            return here
        if self._is_hidden(here):
            self.table[here] = Mount("symlink", real(here))
        return real(here)

    def arguments(self, open_files: ExitStack) -> tuple[list[str], list[int]]:
        """The options for bubblewrap, and the descriptors that they name."""
        words: list[str] = []
        descriptors: list[int] = []
        for path, mount in self._in_order():
            match mount.kind:
                case "read":
                    words += ["--ro-bind-try", str(mount.source)]
                case "write":
                    words += ["--bind", str(mount.source)]
                case "overlay":
                    words += ["--overlay-src", str(mount.source), "--tmp-overlay"]
                case "empty":
                    words += ["--tmpfs"]
                case "symlink":
                    words += ["--symlink", str(mount.source)]
                case "text":
                    descriptors.append(_pipe_holding(str(mount.source)))
                    open_files.callback(os.close, descriptors[-1])
                    words += ["--ro-bind-data", str(descriptors[-1])]
                case _:
                    assert_never(mount.kind)
            words.append(str(path))
        return words, descriptors

    def _in_order(self) -> Iterator[tuple[Path, Mount]]:
        for path, mount in sorted(self.table.items(), key=lambda item: item[0].parts):
            # A symbolic link is there already when a folder around it has been brought back since.
            if mount.kind != "symlink" or self._is_hidden(path.parent / "_"):
                yield path, mount

    def hides(self, path: Path) -> bool:
        above = self._above(path)
        is_masked = above == path and self.table[path].kind == "text"
        return is_masked or (self._is_hidden(path) and not any(path in each.parents for each in self.table))

    def _above(self, path: Path) -> Path | None:
        return next((place for place in (path, *path.parents) if place in self.table), None)

    def _is_hidden(self, path: Path) -> bool:
        above = self._above(path)
        return above is not None and above != path and self.table[above].kind == "empty"


@dataclass(frozen=True)
class Place:
    worktree: Path
    checkout: Path
    scratch: Path
    links: tuple[str, ...] = ()  # ignored paths of the checkout that must appear in the worktree
    hidden: tuple[Path, ...] = ()  # folders elsewhere that commands must not see
    neighbours: tuple[Path, ...] = ()  # other projects that this one declares


def user_paths(names: Sequence[str]) -> list[Path]:
    """Paths from the user's settings. A relative one starts at the home folder."""
    return [Path.home() / os.path.expanduser(name) for name in names]  # noqa: PTH111


def layout(
    settings: SandboxSettings,
    place: Place,
    links: Sequence[Link],
    env: Mapping[str, str],
    programs: Path,
    bwrap: str,
) -> Mounts:
    """The mounts for a command that has the variables `env`, and whose program lies in `programs`."""
    home, checkout, worktree = real(Path.home()), real(place.checkout), real(place.worktree)
    mounts = Mounts()
    for folder in (*_RUN_TIME_FOLDERS, os.environ.get("XDG_RUNTIME_DIR") or "/run"):
        mounts.hide(Path(folder))
    if home.is_dir() and home != home.parent:  # a mount of its own, even inside a folder that is hidden
        mounts.table[mounts.follow(Path.home())] = Mount("empty")
    loosened = _loosened(settings, mounts, checkout)
    mounts.table.update(loosened)
    mounts.table[mounts.follow(place.checkout)] = Mount("write", worktree)
    for own in (place.worktree, place.scratch):
        mounts.table[mounts.follow(own)] = Mount("write", real(own))

    tools = [*toolchains(home, env), *programs_in(programs), *map(Path, _SYSTEM_FILES)]
    tools += [path for link in links for path in programs_in(link.source / "bin")]
    mounts.reveal([*place.neighbours, *tools], never=shared_data_folders(home))
    for other in place.hidden:
        if real(other) not in loosened:
            mounts.hide(other)
    if place.hidden:  # an environment may lie in one of them
        mounts.reveal(tools, never=shared_data_folders(home))
    for secret in (*private_paths(home, env), *(s for each in place.neighbours for s in _secrets_in(each))):
        if real(secret) not in loosened:
            mounts.hide(secret)
    for file, text in ((home / ".gitconfig", _GIT_CONFIG), cargo_settings(home, env)):
        if text and mounts.hides(file):
            mounts.table.setdefault(file, Mount("text", text))

    mounts.table.update(_link_mounts(links, checkout, bwrap))
    mounts.table.update(_git_mounts(worktree, checkout))
    return mounts


def _secrets_in(project: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(project):
        named = (Path(folder, name) for name in (*folders, *files) if name == ".git" or is_secret_path(name))
        yield from (path for path in named if not path.is_symlink() and not is_environment(path))
        folders[:] = [
            n for n in folders if n not in (".git", "target") and not is_environment(Path(folder, n))
        ]


def _link_mounts(links: Sequence[Link], checkout: Path, bwrap: str) -> Iterator[tuple[Path, Mount]]:
    for link in links:
        if link.pointer or link.is_copied:
            continue
        target = checkout / link.path
        if link.takes_caches and link.source.is_dir():
            yield from _packages(link, target, bwrap)
        else:
            yield target, Mount("read", link.source)
        for secret in link.secrets:
            if not (link.source / secret).is_symlink():
                yield target / secret, Mount("text")


def _packages(link: Link, target: Path, bwrap: str) -> Iterator[tuple[Path, Mount]]:
    """Tools expect to make caches in node_modules. They may, and what they write is thrown away."""
    if can_overlay(bwrap, source := link.source):
        yield target, Mount("overlay", source)
        return
    entries = [entry for entry in source.iterdir() if not link.is_cache(entry.name)]
    if len(entries) > _MOST_PACKAGE_MOUNTS:
        yield target, Mount("read", source)
        caches = [name for name in CACHES if (source / name).is_dir() and not (source / name).is_symlink()]
        yield from ((target / name, Mount("empty")) for name in caches)
        return
    yield target, Mount("empty")
    for entry in entries:
        mount = Mount("symlink", entry.readlink()) if entry.is_symlink() else Mount("read", entry)
        yield target / entry.name, mount


def _loosened(settings: SandboxSettings, mounts: Mounts, checkout: Path) -> dict[Path, Mount]:
    """Paths in the checkout are left to the links: mounting them would hide the patch."""
    wanted: dict[Kind, Sequence[str]] = {"read": settings.readable, "write": settings.writable}
    return {
        mounts.follow(path): Mount(kind, real(path))
        for kind, names in wanted.items()
        for path in user_paths(names)
        if os.access(path, os.F_OK) and path != path.parent and not real(path).is_relative_to(checkout)
    }


def _git_mounts(worktree: Path, checkout: Path) -> Iterator[tuple[Path, Mount]]:
    """`.git` is read-only. What it points at may be hidden, so that is mounted elsewhere."""
    git = worktree / ".git"
    if not git.exists():
        return
    yield git, Mount("read", git)
    if git.is_dir():
        yield checkout / ".git", Mount("read", git)
        yield from _alternates(git / "objects", checkout / ".git/objects")
        return
    entry = real(worktree / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip())
    pointer = entry / "commondir"
    common = real(entry / os.fsdecode(pointer.read_bytes()).rstrip("\n")) if pointer.exists() else entry
    yield _GIT_MOUNTS / "git", Mount("read", common)
    for key in (each for each in common.glob("*crypt*") if not each.is_symlink()):
        yield _GIT_MOUNTS / "git" / key.name, Mount("empty" if key.is_dir() else "text")
    yield from _alternates(common / "objects", _GIT_MOUNTS / "git/objects")
    yield checkout / ".git", Mount("text", f"gitdir: {_GIT_MOUNTS / 'git' / entry.relative_to(common)}\n")


def _alternates(objects: Path, seen_at: Path, depth: int = 0) -> Iterator[tuple[Path, Mount]]:
    listing = objects / "info/alternates"
    if depth > 5 or not listing.is_file():  # git follows no longer chain either
        return
    lines = os.fsdecode(listing.read_bytes()).splitlines()
    stores = [real(objects / line) for line in lines if line and not line.startswith("#")]
    prefix = seen_at.name if depth else "objects"
    places = [_GIT_MOUNTS / f"{prefix}-{number}" for number in range(len(stores))]
    yield seen_at / "info/alternates", Mount("text", "".join(f"{place}\n" for place in places))
    for store, place in zip(stores, places, strict=True):
        yield place, Mount("read", store)
        yield from _alternates(store, place, depth + 1)


def _pipe_holding(text: str) -> int:
    reader, writer = os.pipe()
    os.write(writer, os.fsencode(text))
    os.close(writer)
    return reader
