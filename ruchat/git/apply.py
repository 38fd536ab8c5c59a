"""Bringing a delivered change into the checkout or onto another commit, and taking it out again."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ruchat.core.errors import RuchatError, UsageError
from ruchat.core.repository import Applied, Snapshot
from ruchat.git import trees
from ruchat.git.command import Git
from ruchat.git.landing import Changes, HeadMove, land, obstacles, take_back_unfinished
from ruchat.git.repository import Repository


class Conflict(RuchatError):
    """The checkout has changed in the same places. Nothing was touched."""

    def __init__(self, files: Sequence[str]) -> None:
        super().__init__(
            f"The change conflicts with your own work in {', '.join(files)}. Nothing was changed.",
            "Set that work aside and try again, or make the change by hand.",
        )
        self.files = tuple(files)


def apply_commit(repository: Repository, commit: str) -> Applied:
    git = repository.git
    commit = _existing(git, commit)
    before, after = _sides(git, commit)

    def pick(head: str, tree: str) -> str:
        if head == git.resolve(f"{commit}^") and tree == after:
            return commit
        return commit_like(git, commit, head, tree)

    try:
        return _carry(repository, before, after, pick, "ruchat apply")
    except Conflict:
        if _was_merged(git, commit):  # and edited since
            return Applied(mode="already", files=repository.changed_files(before, after))
        raise


def advance_to(repository: Repository, head: str, commit: str) -> None:
    """Moves the checkout from `head` to a commit on top of it, and keeps the uncommitted work."""

    def onto(now: str, tree: str) -> str:
        if now != head:
            raise RuchatError("Your checkout has moved meanwhile. Nothing was changed.", "Try again.")
        return commit

    before, after = (repository.git.tree_of(each) for each in (head, commit))
    _carry(repository, before, after, onto, "ruchat task merge", must_commit=True)


def require_applicable(repository: Repository, commits: Sequence[str]) -> tuple[str, str]:
    """Raises Conflict unless they can all be applied in turn. Gives the checkout's tree before and after."""
    git = repository.git
    start = tree = repository.snapshot().tree
    for commit in (each for each in commits if not _was_merged(git, _existing(git, each))):
        before, after = _sides(git, commit)
        if isinstance(merged := trees.merge(git, base=before, ours=tree, theirs=after), trees.Clash):
            raise Conflict(merged.files)
        tree = merged
    return start, tree


def undo_commit(repository: Repository, commit: str, applied: Applied | None = None) -> Applied:
    """History is never rewritten: a change that is committed gets a commit that reverts it."""
    git = repository.git
    if applied is None and not is_in_history(git, _existing(git, commit)):
        before, after = _sides(git, commit)
        now = repository.snapshot().tree
        if trees.merge(git, base=after, ours=now, theirs=before) == now:
            return Applied(mode="already", files=repository.changed_files(before, after))
        raise UsageError(
            "That change was never applied here, so what looks like it is your own work.",
            "Nothing was changed.",
        )
    # As it landed, the change is already fitted to what the user had done by then.
    commit = (applied and applied.commit and git.resolve(applied.commit)) or _existing(git, commit)
    before, after = _sides(git, commit)

    def revert(head: str, tree: str) -> str:
        subject = git.text("log", "-1", "--format=format:%s", commit, "--")
        return _signed_commit(git, [head], tree, f'Revert "{subject}"\n\nThis reverts commit {commit}.\n')

    return _carry(repository, after, before, revert, "ruchat undo")


@dataclass(frozen=True)
class Replay:
    git: Git
    head: str
    base: str  # where the change starts
    tip: str

    @classmethod
    def of(cls, git: Git, head: str, tip: str, first: str | None) -> "Replay":
        """`first` is the change's first commit, if known. What lies before it is not carried along."""
        start = git.resolve(f"{first}^") if first else None  # which outlasts an amended commit
        is_apart = start and precedes(git, start, tip) and not precedes(git, start, head)
        base = start if is_apart else git.lookup("merge-base", head, tip)
        if base is None:
            raise UsageError("The branch shares no history with your checkout.", "Merge it by hand.")
        return cls(git, head, base, tip)

    def tree(self) -> str | trees.Clash:
        base, ours, theirs = (self.git.tree_of(c) for c in (self.base, self.head, self.tip))
        return trees.merge(self.git, base=base, ours=ours, theirs=theirs)

    def commit(self, tree: str, message: str) -> str:
        """A single commit is picked. Several keep their history, where that brings nothing else in."""
        if self.base == self.head:
            return self.tip
        if self.git.resolve(f"{self.tip}^") == self.base:
            return commit_like(self.git, self.tip, self.head, tree)
        parents = (self.head, self.tip) if precedes(self.git, self.base, self.head) else (self.head,)
        return _signed_commit(self.git, parents, tree, message)


def _carry(
    repository: Repository,
    old: str,
    new: str,
    make_commit: Callable[[str, str], str],
    reason: str,
    *,
    must_commit: bool = False,
) -> Applied:
    """Makes the change from the tree `old` to the tree `new` in the checkout."""
    repository.require_idle()
    take_back_unfinished(repository.git)
    git, now = repository.git, repository.snapshot()
    merged = trees.merge(git, base=old, ours=now.tree, theirs=new)
    if isinstance(merged, trees.Clash):
        raise Conflict(merged.files)
    changes = trees.changes(git, now.tree, merged)
    if not changes and not must_commit:
        return Applied(mode="already", files=repository.changed_files(old, new))
    move = None
    if now.head and (tree := _committable(git, now, merged, changes)) and repository.has_identity():
        move = HeadMove(now.head, make_commit(now.head, tree), reason)
    if must_commit and (move is None or changes.keys() != set(repository.changed_files(old, new))):
        raise Conflict(repository.changed_files(old, new))
    # Last of all, since signing may have waited for a person who went on editing.
    if blocked := obstacles(git, changes):
        is_sparse = git.lookup("config", "--type=bool", "core.sparseCheckout") == "true"
        if is_sparse and not os.path.lexists(git.folder / blocked[0]):
            raise RuchatError(
                f"{blocked[0]} is outside your sparse checkout. Nothing was changed.",
                "Bring its folder in with `git sparse-checkout add`, or merge the run's branch.",
            )
        raise Conflict(blocked)
    land(git, changes, move)
    return Applied(
        mode="commit" if move else "files", commit=move.new if move else None, files=tuple(changes)
    )


def _committable(git: Git, now: Snapshot, merged: str, changes: Changes) -> str | None:
    """HEAD's tree with the changes, unless one of their files holds uncommitted work."""
    staged = git.fields("diff-index", "--cached", "-z", "--name-only", "--no-renames", now.head_tree, "--")
    if not changes.keys().isdisjoint(staged):
        return None
    tree = trees.merge(git, base=now.tree, ours=now.head_tree, theirs=merged)
    if isinstance(tree, trees.Clash) or trees.changes(git, now.head_tree, tree) != changes:
        return None
    return tree


def commit_like(git: Git, commit: str, head: str, tree: str) -> str:
    """With the author and the message of `commit`."""
    name, email, date, message = git.text(
        "log", "-1", "--date=raw", "--format=format:%an%x00%ae%x00%ad%x00%B", commit, "--"
    ).split("\0", 3)
    author = git.with_env(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=f"@{date}")
    return _signed_commit(author, [head], tree, message)


def _signed_commit(git: Git, parents: Sequence[str], tree: str, message: str) -> str:
    signing = ("-S",) if git.lookup("config", "--type=bool", "commit.gpgSign") == "true" else ()
    return git.value(
        "commit-tree",
        *signing,
        *(word for each in parents for word in ("-p", each)),
        tree,
        stdin=message.encode(),
    )


def _was_merged(git: Git, commit: str) -> bool:
    if not git.resolve("HEAD") or not precedes(git, commit, "HEAD"):
        return False
    return not git.text("rev-list", "-1", f"--grep=This reverts commit {commit}", f"{commit}..HEAD", "--")


def is_in_history(git: Git, commit: str) -> bool:
    """Itself, a copy with its date and subject, or a commit that cites it, as a squashed merge does."""
    if not git.resolve("HEAD"):
        return False
    stamp, since = git.text("log", "-1", "--format=%at %s", commit, "--"), git.resolve(f"{commit}^")
    later = git.text("log", "-z", "--format=%H %at %s%n%b", "HEAD", *[f"^{since}"] * bool(since), "--").split(
        "\0"
    )
    reverted = {id for each in later for id in re.findall(r"This reverts commit (\w+)", each)}
    copies = (each for each in later if stamp in each or (commit in each and "This reverts" not in each))
    return any(each.partition(" ")[0] not in reverted for each in copies)


def loose_commit(git: Git, before: str, after: str, message: str) -> str:
    """From one tree to another, on HEAD where that fits. No branch names it."""
    head = git.resolve("HEAD")
    parent = head if head and git.tree_of(head) == before else trees.scratch_commit(git, before)
    return _signed_commit(git, [parent], after, message)


def squashed(git: Git, commits: Sequence[str], message: str) -> str:
    """One commit with the changes of all, and none of what lies between them."""
    start = tree = _sides(git, _existing(git, commits[0]))[0]
    for before, after in (_sides(git, _existing(git, each)) for each in commits):
        merged = trees.merge(git, base=before, ours=tree, theirs=after)
        if isinstance(merged, trees.Clash):
            raise Conflict(merged.files)
        tree = merged
    first, *rest = (git.text("log", "-1", "--format=%B", each, "--").strip() for each in commits)
    return loose_commit(git, start, tree, f"{message.strip() or (chr(10) * 2).join([first, *rest])}\n")


def _existing(git: Git, commit: str) -> str:
    resolved = git.resolve(commit)
    if resolved is None:
        raise UsageError(f"The repository does not hold the commit {commit}.", "Was its branch deleted?")
    return resolved


def _sides(git: Git, commit: str) -> tuple[str, str]:
    before = git.resolve(f"{commit}^", "tree") or trees.empty_tree(git)
    return before, git.tree_of(commit)


def precedes(git: Git, earlier: str, later: str) -> bool:
    return git.lookup("merge-base", "--is-ancestor", earlier, later) is not None
