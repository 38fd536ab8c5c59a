"""What is recorded about the user's repository: where a run began, and where its change went."""

from typing import Literal

from ruchat.core.data import Frozen


class Snapshot(Frozen):
    head: str | None  # None before the first commit
    head_tree: str
    tree: str  # HEAD plus the uncommitted work
    dirty: bool
    warnings: tuple[str, ...] = ()


class Delivery(Frozen):
    branch: str
    commit: str
    files: tuple[str, ...]
    tree: str  # the run's tree, with whatever a hook rewrote
    warnings: tuple[str, ...] = ()


class HookRejection(Frozen):
    """A hook or the signing program refused the commit."""

    output: str


class Rewritten(Frozen):
    """A hook changed a tree that had to be committed exactly, so nothing was."""

    rewritten_tree: str
    diff: str


class Applied(Frozen):
    mode: Literal["commit", "files", "already"]
    commit: str | None = None  # the commit that the checkout gained
    files: tuple[str, ...] = ()
