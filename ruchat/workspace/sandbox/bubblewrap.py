"""What a command may see and do under bubblewrap."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ruchat.core.environment import SandboxSettings
from ruchat.workspace.sandbox.links import CACHES, Link, real
from ruchat.workspace.sandbox.mounts import Mount, Mounts
from ruchat.workspace.sandbox.place import Place
from ruchat.workspace.sandbox.toolchains import installations, private, shared_folders, toolchains

# Sockets accept connections even on a read-only mount, so their folders have to go.
_RUN_TIME_FOLDERS = ("/tmp", "/var/tmp", "/run", "/var/run", "/var/snap", "/nix/var/nix/daemon-socket")
_SYSTEM_FILES = ("/etc/resolv.conf", "/run/current-system", "/run/opengl-driver")
_GIT_MOUNTS = Path("/run/ruchat")
_GIT_CONFIG = "[user]\nname = ruchat\nemail = ruchat@localhost\n"  # for tests that make commits of their own


def isolation(program: str, network: bool) -> list[str]:
    return [
        program,
        *("--unshare-all", *(["--share-net"] if network else [])),
        *("--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    ]


def user_paths(names: Sequence[str]) -> list[Path]:
    """Paths from the user's settings. A relative one starts at the home folder."""
    return [Path.home() / os.path.expanduser(name) for name in names]  # noqa: PTH111


def layout(
    settings: SandboxSettings, place: Place, links: Sequence[Link], env: Mapping[str, str], program: Path
) -> Mounts:
    home = real(Path.home())
    mounts = Mounts()
    for folder in (*_RUN_TIME_FOLDERS, home, os.environ.get("XDG_RUNTIME_DIR", "/run")):
        mounts.hide(Path(folder))
    for path, source in (
        (place.checkout, place.worktree),
        (place.worktree, place.worktree),
        (place.scratch, place.scratch),
    ):
        mounts.table[mounts.follow(path)] = Mount("write", real(source))

    tools = [*toolchains(home, env), *installations(program.parent), *map(Path, _SYSTEM_FILES)]
    tools += [path for link in links for path in installations(link.source / "bin") if path.is_absolute()]
    secrets = [real(path) for path in private(home, env)]
    mounts.reveal([*_ordinary_entries(home), *tools], never=shared_folders(home))
    for secret in secrets:
        mounts.hide(secret)
    if mounts.table.get(home) == Mount("empty"):
        mounts.table.setdefault(home / ".gitconfig", Mount("text", _GIT_CONFIG))

    checkout = real(place.checkout)
    mounts.table.update(_link_mounts(links, checkout))
    mounts.table.update(_loosened(settings, mounts, checkout))
    mounts.table.update(_git_mounts(real(place.worktree), checkout))
    return mounts


def _ordinary_entries(home: Path) -> Iterator[Path]:
    """Sibling projects, `~/go` and the like. Programs keep their credentials under hidden names."""
    with suppress(OSError):
        for entry in home.iterdir():
            if not entry.name.startswith(".") and not entry.is_symlink() and entry.is_dir():
                yield entry


def _link_mounts(links: Sequence[Link], checkout: Path) -> Iterator[tuple[Path, Mount]]:
    for link in links:
        if link.pointer:
            continue
        target = checkout / link.path
        if link.path.name == "node_modules" and link.source.is_dir():
            yield from _packages(link.source, target)
        else:
            yield target, Mount("read", link.source)
        for secret in link.secrets:
            if not (link.source / secret).is_symlink():
                yield target / secret, Mount("text")


def _packages(source: Path, target: Path) -> Iterator[tuple[Path, Mount]]:
    yield target, Mount("read", source)
    for name in CACHES:
        if (source / name).is_dir() and not (source / name).is_symlink():
            yield target / name, Mount("empty")


def _loosened(settings: SandboxSettings, mounts: Mounts, checkout: Path) -> list[tuple[Path, Mount]]:
    """Paths in the checkout are left to the links: mounting them would hide the patch."""
    wanted = [(path, False) for path in user_paths(settings.readable)]
    wanted += [(path, True) for path in user_paths(settings.writable)]
    found = [(mounts.follow(path), writable) for path, writable in wanted if os.path.exists(path)]  # noqa: PTH110
    return [
        (path, Mount("write" if writable else "read", path))
        for path, writable in found
        if not path.is_relative_to(checkout)
    ]


def _git_mounts(worktree: Path, checkout: Path) -> Iterator[tuple[Path, Mount]]:
    """`.git` is read-only. What it points at may be hidden, so that is mounted elsewhere."""
    git = worktree / ".git"
    if not git.exists():
        return
    yield git, Mount("read", git)
    if git.is_dir():
        yield checkout / ".git", Mount("read", git)
        objects = git / "objects"
        yield from _alternates(objects, checkout / ".git/objects")
        return
    entry = real(worktree / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip())
    common = entry.parent.parent if (entry / "commondir").exists() else entry
    yield _GIT_MOUNTS / "git", Mount("read", common)
    yield checkout / ".git", Mount("text", f"gitdir: {_GIT_MOUNTS / 'git' / entry.relative_to(common)}\n")
    yield from _alternates(common / "objects", _GIT_MOUNTS / "git/objects")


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
