"""The tree that the checkout would have with a branch's commits. No file of the checkout is touched."""

from collections.abc import Collection

from ruchat.core.repository import Snapshot
from ruchat.git import trees
from ruchat.git.apply import is_in_history
from ruchat.git.command import Git
from ruchat.git.deliver import WORK_MESSAGE


def carried_over(
    git: Git, tip: str, checkout: Snapshot, *, since: str | None, but: Collection[str]
) -> tuple[str, tuple[str, ...]]:
    """Also gives the files in which the two conflict. Those are taken as the branch has them."""
    known = (f"^{each}" for each in (checkout.head, since) if each)
    listing = ("rev-list", "--ignore-missing", "--first-parent", "--reverse", "--no-commit-header")
    rows = [
        row.split(" ", 2) for row in git.text(*listing, "--format=%H %T %s", tip, *known, "--").split("\n")
    ]
    tree, before, clashes = checkout.tree, "", list[str]()
    for commit, after, subject in rows[:-1]:
        before = before or git.resolve(f"{commit}^", "tree") or trees.empty_tree(git)
        # A copy of the user's uncommitted work is older than what the checkout has.
        if commit not in but and not WORK_MESSAGE.startswith(f"{subject}\n"):
            merged = trees.merge(git, base=before, ours=tree, theirs=after)
            if not isinstance(merged, trees.Clash):
                tree = merged
            elif not is_in_history(git, commit):  # else it was picked by hand, and edited since
                clashes += merged.files
                yielding = trees.with_files_of(git, tree, before, merged.files)
                merged = trees.merge(git, base=before, ours=yielding, theirs=after)
                tree = after if isinstance(merged, trees.Clash) else merged
        before = after
    return tree, tuple(dict.fromkeys(clashes))
