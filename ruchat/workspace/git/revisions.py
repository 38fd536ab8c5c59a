"""Snapshots of commits, in place of the checkout."""

from ruchat.core.errors import UsageError
from ruchat.core.repository import Snapshot
from ruchat.workspace.git import trees
from ruchat.workspace.git.command import Git
from ruchat.workspace.git.repository import Repository


def commit_snapshot(repository: Repository, revision: str) -> Snapshot:
    head = _commit(repository.git, revision)
    tree = repository.git.tree_of(head)
    return Snapshot(head=head, head_tree=tree, tree=tree, dirty=False)


def revision_snapshot(repository: Repository, revision: str) -> Snapshot:
    """A commit or a range, as uncommitted work. A range starts where its two sides parted."""
    git = repository.git
    first, dots, second = revision.partition("..." if "..." in revision else "..")
    start, tip = _commit(git, first), _commit(git, second if dots else first)
    base = git.lookup("merge-base", start, tip) or start if dots else git.resolve(f"{tip}^")
    before = git.tree_of(base) if base else trees.empty_tree(git)
    return Snapshot(head=base, head_tree=before, tree=git.tree_of(tip), dirty=False)


def _commit(git: Git, name: str) -> str:
    if found := git.resolve(name or "HEAD"):
        return found
    raise UsageError(f"There is no commit {name or 'HEAD'!r}.", "Name a commit, or a range such as main..")
