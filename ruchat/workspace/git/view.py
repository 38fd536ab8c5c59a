"""The paths of one tree that the model may see, and where they lead."""

import os
import posixpath
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from types import MappingProxyType

from ruchat.core.errors import ForbiddenPathError
from ruchat.core.regex import regex
from ruchat.workspace.git import trees
from ruchat.workspace.git.checkout import Checkout
from ruchat.workspace.git.hidden import RULE_FILES, hidden_among

MAX_FILE_BYTES = 5_000_000
_MAX_PATH_LENGTH = 1000
_MAX_LINKS = 16
_SINGLE_LOOKUPS = 20
_OUTSIDE = regex(r"^([/\\]|~/|[A-Za-z]:[/\\])|(^|[/\\])\.\.([/\\]|$)")
# With the spellings that other file systems take for the same name.
_GIT_FOLDER = regex(r"(^|[/\\])(\.git|git~1)[. ]*([/\\:]|$)", re.IGNORECASE)
_NOT_TEXT = regex("[\0\ud800-\udfff]")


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
        changes = trees.changes(self._checkout.git, self.tree, tree)
        self.tree = tree
        self._blobs = {path: blob for path, blob in self._blobs.items() if path not in changes}
        for path, change in changes.items():
            if change.new.exists:
                self.entries[path] = change.new
            else:
                del self.entries[path]
        self._unlisted.update(changes)
        if any(path.endswith(RULE_FILES) for path in changes):
            self._is_hidden, self._blobs, self._unlisted = {}, {}, set(self.entries)

    def blobs(self) -> Mapping[str, str]:
        if self._unlisted:
            files = [path for path in self._unlisted if self._is_plain_file(path)]
            shown = set(files) - self.hidden(files)
            self._blobs = {
                path: entry.id for path, entry in self.entries.items() if path in shown or path in self._blobs
            }
            self._unlisted = set()
        return MappingProxyType(self._blobs)

    def hidden(self, paths: Collection[str]) -> set[str]:
        unknown = {path for path in paths if path not in self._is_hidden}
        # The user's own rules count too, so that a patch to an ignore file uncovers nothing.
        source = self._checkout.source
        found = hidden_among(source.git, unknown, [source.root, self._checkout.path])
        self._is_hidden.update((path, path in found) for path in unknown)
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
        if path in self.entries and path not in self._is_hidden and len(self._is_hidden) > _SINGLE_LOOKUPS:
            self.hidden(self.entries)  # a caller that reads many files is served in one go
        if self.hidden([path]):
            raise ForbiddenPathError(f"{asked} is a secret or ignored file.", "Use another file.")

    def _find(self, path: str, mode: str) -> str | None:
        """The path, or the folder above it, that is an entry of this kind."""
        for name in (path, *trees.folders_of(path)):
            if name in self.entries and self.entries[name].mode == mode:
                return name
        return None

    def _is_plain_file(self, path: str) -> bool:
        entry = self.entries.get(path)
        if entry is None or entry.mode in (trees.SYMLINK, trees.SUBMODULE):
            return False
        if len(path) > _MAX_PATH_LENGTH or _NOT_TEXT.search(path) or _OUTSIDE.search(path):
            return False
        with suppress(OSError):  # a file that a test removed is still part of the tree
            return os.lstat(f"{self._checkout.path}/{path}").st_size <= MAX_FILE_BYTES
        return True
