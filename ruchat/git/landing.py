"""Changing the user's checkout: all of the files, the index and HEAD, or nothing."""

import json
import os
import secrets
import shutil
import signal
import stat
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ruchat.core.errors import UsageError
from ruchat.git import trees
from ruchat.git.command import Git

Changes = Mapping[str, trees.TreeChange]


class HeadMove(NamedTuple):
    old: str
    new: str
    reason: str


def obstacles(git: Git, changes: Changes) -> list[str]:
    """The files in the way that a snapshot does not show: ignored, secret, huge or assumed unchanged."""
    expected = {path: change.old for path, change in changes.items() if change.old.exists}
    with trees.scratch_index(git) as index:
        trees.set_entries(index, expected)
        found = set(index.fields("ls-files", "-z", "--modified"))
    for path in changes.keys() - expected.keys():
        found.update(_occupants(git.folder, path) - expected.keys())
    return sorted(found)


def _occupants(root: Path, path: str) -> set[str]:
    places = [root / name for name in (path, *trees.folders_of(path))]
    return {
        place.relative_to(root).as_posix()
        for place in (*places, *places[0].rglob("*"))
        if place.is_symlink() or (place.exists() and not place.is_dir())
    }


def land(git: Git, changes: Changes, move: HeadMove | None) -> None:
    """With a move, the change is also staged and HEAD advances; without, only the files change."""
    with _uninterrupted(), _on_record(git, changes), _all_or_nothing() as (saved, rollback):
        _write_files(git, changes, saved, rollback)
        if move:
            trees.set_entries(git, {path: change.new for path, change in changes.items()})
            rollback.callback(trees.set_entries, git, {path: change.old for path, change in changes.items()})
            _move_head(git, move)
    if move:
        with suppress(UsageError):  # it only spares git some work later
            git.call("update-index", "-q", "--refresh")


def take_back_unfinished(git: Git) -> None:
    """Takes back what a landing wrote before it was killed, unless the user has changed that since."""
    try:
        head, rows = json.loads(_record_of(git).read_bytes())
    except (OSError, ValueError):
        return
    back = {
        path: trees.TreeChange(trees.TreeEntry(*new), trees.TreeEntry(*old))
        for path, (old, new) in rows.items()
    }
    if head == git.resolve("HEAD"):
        listed = (row.partition("\t") for row in git.fields("ls-files", "-z", "--stage"))
        staged = {path: facts.split()[1] for facts, _, path in listed if path in back}
        ours = {
            path: each.new
            for path, each in back.items()
            if staged.get(path, "") == each.old.id * each.old.exists
        }
        trees.set_entries(git, ours)
        differing = set(obstacles(git, back))
        with _uninterrupted(), _all_or_nothing() as (saved, rollback):
            _write_files(git, {p: each for p, each in back.items() if p not in differing}, saved, rollback)
    _record_of(git).unlink()


def _record_of(git: Git) -> Path:
    return Path(git.env["GIT_DIR"], "ruchat", "landing.json")


@contextmanager
def _on_record(git: Git, changes: Changes) -> Iterator[None]:
    record = _record_of(git)
    try:
        record.parent.mkdir(exist_ok=True)
        record.write_text(json.dumps([git.resolve("HEAD"), changes]))
    except OSError as error:
        raise UsageError(f"The repository cannot be written: {error}.", "Nothing was changed.") from error
    try:
        yield
    finally:
        record.unlink()


def _move_head(git: Git, move: HeadMove) -> None:
    try:
        git.call("update-ref", "-m", move.reason, "HEAD", move.new, move.old)
    except UsageError:
        if git.resolve("HEAD") != move.new:  # else only what follows the move has failed
            raise


@contextmanager
def _all_or_nothing() -> Iterator[tuple[Path, ExitStack]]:
    """A folder for copies, and the steps that take a failed change back."""
    saved, rollback = Path(tempfile.mkdtemp(prefix="ruchat-apply-")), ExitStack()
    try:
        yield saved, rollback
    except BaseException as error:
        try:
            rollback.close()
        except OSError as worse:
            raise UsageError(
                f"The checkout could be neither written nor restored: {worse}.",
                f"Your files, as they were, are in {saved / 'old'}.",
            ) from error
        shutil.rmtree(saved, ignore_errors=True)
        if isinstance(error, OSError):
            raise UsageError(f"The checkout cannot be written: {error}.", "Nothing was changed.") from error
        raise
    shutil.rmtree(saved, ignore_errors=True)


def _write_files(git: Git, changes: Changes, saved: Path, rollback: ExitStack) -> None:
    root = git.folder
    new = {path: change.new for path, change in changes.items() if change.new.exists}
    # Filters may fail, so every file is made before the first is replaced.
    with trees.scratch_index(git) as index:
        trees.set_entries(index, new)
        index.call("checkout-index", "--all", f"--prefix={saved}/new/")
    for path, change in changes.items():
        if change.old.exists:
            if change.old.mode == change.new.mode != trees.SYMLINK:
                (saved / "new" / path).chmod(stat.S_IMODE((root / path).stat().st_mode))
            _copy(root / path, saved / "old" / path)
            if not change.new.exists:
                (root / path).unlink()
                rollback.callback(_copy, saved / "old" / path, root / path)
                _prune(root, path)
    for path in new:
        if changes[path].old.exists:
            _copy(saved / "new" / path, root / path)
            rollback.callback(_copy, saved / "old" / path, root / path)
        else:
            for empty, _, _ in os.walk(root / path, topdown=False):
                Path(empty).rmdir()
            rollback.callback(_remove, root, path)
            _copy(saved / "new" / path, root / path)


def _copy(source: Path, target: Path) -> None:
    """Even if the process is killed, the target is whole: old or new."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".ruchat-{secrets.token_hex(6)}")
    try:
        shutil.copy2(source, draft, follow_symlinks=False)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _remove(root: Path, path: str) -> None:
    if os.path.lexists(root / path):
        (root / path).unlink()
    _prune(root, path)


def _prune(root: Path, path: str) -> None:
    """Removes the folders that a deletion emptied, but not the one that the user's shell is in."""
    with suppress(OSError):
        for folder in trees.folders_of(path):
            if root / folder == Path.cwd():
                return
            (root / folder).rmdir()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C and its like back until the block is over. They only interrupt the main thread."""
    held: list[int] = []
    main = threading.current_thread() is threading.main_thread()
    handlers = {
        number: signal.signal(number, lambda received, _: held.append(received))
        for number in ((signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if main else ())
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for received in held:
            signal.raise_signal(received)
