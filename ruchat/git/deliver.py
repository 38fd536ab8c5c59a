"""A run's change becomes one commit on its own branch. Only that commit runs the user's hooks and signing."""

import itertools
import re
import unicodedata
from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

from ruchat.core.errors import UsageError
from ruchat.core.repository import Delivery, HookRejection, Rewritten, Snapshot
from ruchat.core.text import well_formed
from ruchat.git import trees
from ruchat.git.apply import precedes
from ruchat.git.command import Git, GitError
from ruchat.git.hooks import Hooks, commit_with_hooks
from ruchat.git.repository import Repository, run_refs
from ruchat.git.worktree import Worktree

_MAX_SLUG_LENGTH = 60
WORK_MESSAGE = (
    "Uncommitted work from before the ruchat run\n\n"
    "This is the checkout as the run found it. None of it is the agent's change."
)


class _Footing(NamedTuple):
    """A parent for the commit, and the commit's tree on that parent."""

    parent: str
    tree: str
    warnings: tuple[str, ...]


async def deliver(
    repository: Repository,
    worktree: Worktree,
    snapshot: Snapshot,
    tree: str,
    *,
    slug: str,
    message: str,
    run_id: str,
    fault_in: Callable[[str], Awaitable[str]] | None = None,
    exact: bool = False,
    onto: str | None = None,
    hooks: Hooks | None = None,
) -> Delivery | HookRejection | Rewritten:
    """A run that has delivered gets the same Delivery again.

    `fault_in` is given a tree that a hook has rewritten, and says what is wrong with it, if anything.
    `onto` is a branch to extend, in place of a new one.
    """
    git, receipt = repository.git, receipt_of(run_id)
    if earlier := git.resolve(receipt, "blob"):
        return Delivery.model_validate_json(git.text("cat-file", "blob", earlier))
    if tree == snapshot.tree:
        raise UsageError("There is no change to commit.")
    for footing in _footings(git, snapshot, tree):
        try:
            commit = await commit_with_hooks(
                worktree, footing.parent, footing.tree, message.strip() or slug, hooks or Hooks()
            )
        finally:
            worktree.restore(tree)
        if isinstance(commit, HookRejection):
            return commit
        committed = git.tree_of(commit)
        final = trees.merge(git, base=footing.tree, ours=tree, theirs=committed)
        if isinstance(final, trees.Clash):
            continue  # a hook rewrote lines that the uncommitted work changes too
        rewritten = ", ".join(repository.changed_files(footing.tree, committed))
        if final != tree and fault_in and (fault := await fault_in(final)):
            return HookRejection(output=f"A commit hook rewrote {rewritten}, and then this failed: {fault}")
        repository.keep(run_id, final)
        if final != tree and exact:
            return Rewritten(rewritten_tree=final, diff=repository.diff(snapshot.tree, final))
        delivery = Delivery(
            branch="",
            commit=commit,
            files=repository.changed_files(git.tree_of(footing.parent), committed),
            tree=final,
            warnings=footing.warnings + ((f"A commit hook rewrote {rewritten}.",) if rewritten else ()),
        )
        if onto and snapshot.head:
            if extended := _extend(repository, delivery, onto, snapshot.head, receipt):
                return extended
            note = (
                f"{onto} is checked out, or has moved, so the commit is on a new branch that starts from it."
            )
            delivery = delivery.model_copy(update={"warnings": (*delivery.warnings, note)})
        return publish(repository, delivery, slug, receipt)
    raise AssertionError("the last footing is the run's own tree, where nothing can clash")


def receipt_of(run_id: str) -> str:
    return f"{run_refs(run_id)}delivery"


def _footings(git: Git, snapshot: Snapshot, tree: str) -> Iterator[_Footing]:
    """Best first: HEAD itself, then a commit of the uncommitted work."""
    if snapshot.head and (alone := _change_alone(git, snapshot, tree)):
        note = "The change was verified together with your uncommitted work, which is not on the branch."
        yield _Footing(snapshot.head, alone, (note,) if snapshot.dirty else ())
    parents = ("-p", snapshot.head) if snapshot.head else ()
    why = "The change does not apply without your uncommitted work" if parents else "There was no commit yet"
    yield _Footing(
        git.value("commit-tree", *parents, "-m", WORK_MESSAGE, snapshot.tree),
        tree,
        (f"{why}, so the branch holds your uncommitted work as a separate parent commit.",),
    )


def _change_alone(git: Git, snapshot: Snapshot, tree: str) -> str | None:
    """HEAD's tree with the agent's change, if all of that change can be made there."""
    alone = trees.merge(git, base=snapshot.tree, ours=snapshot.head_tree, theirs=tree)
    if isinstance(alone, trees.Clash):
        return None
    # A merge is also clean where the agent took some of the user's work out, but that part is then lost.
    whole = trees.merge(git, base=snapshot.head_tree, ours=snapshot.tree, theirs=alone) == tree
    files = trees.changes(git, snapshot.head_tree, alone).keys()
    return alone if whole and files == trees.changes(git, snapshot.tree, tree).keys() else None


def _extend(
    repository: Repository, delivery: Delivery, branch: str, tip: str, receipt: str
) -> Delivery | None:
    """Moving a branch that is checked out would make that checkout look as if it undid the change."""
    git, ref = repository.git, f"refs/heads/{branch}"
    if git.value("for-each-ref", "--format=%(worktreepath)", ref):
        return None
    if (now := git.resolve(ref)) and now != tip and not precedes(git, now, tip):
        return None
    move = f"update {ref}\0{delivery.commit}\0{now}" if now else f"create {ref}\0{delivery.commit}"
    try:
        return _record(repository, delivery.model_copy(update={"branch": branch}), move, receipt)
    except GitError:
        return None


def _record(repository: Repository, delivery: Delivery, move: str, receipt: str) -> Delivery:
    """Moves the branch and makes the run's receipt in one transaction."""
    blob = repository.git.value("hash-object", "-w", "--stdin", stdin=delivery.model_dump_json().encode())
    repository.update_refs(move, f"create {receipt}\0{blob}")
    return delivery


def publish(repository: Repository, delivery: Delivery, slug: str, receipt: str) -> Delivery:
    git = repository.git
    branch = _free_branch(git, slug)
    while True:
        named = delivery.model_copy(update={"branch": branch})
        try:
            return _record(repository, named, f"create refs/heads/{branch}\0{named.commit}", receipt)
        except GitError:
            tried, branch = branch, _free_branch(git, slug)
            if branch == tried:  # so it was not another run that got there first
                raise


def _free_branch(git: Git, slug: str) -> str:
    letters = "".join(c for c in unicodedata.normalize("NFKD", slug.lower()) if not unicodedata.combining(c))
    words = re.sub(r"[^a-z0-9_]+", "-", letters)[:_MAX_SLUG_LENGTH].strip("-") or "change"
    branches = set(
        git.value("for-each-ref", "--format=%(refname:strip=2)", "refs/heads/").lower().split("\n")
    )
    taken = branches | {folder for name in branches for folder in trees.folders_of(name)}
    # Git cannot hold both `ruchat` and `ruchat/x`.
    stem = f"ruchat-{words}" if "ruchat" in branches else f"ruchat/{words}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def recent_subjects(git: Git, head: str | None) -> tuple[str, ...]:
    listing = ("rev-list", "--no-merges", "--max-count=30", "--no-commit-header", "--format=%s")
    subjects = well_formed(git.text(*listing, head, "--")).split("\n") if head else []
    return tuple(each[:200] for each in subjects if each)
