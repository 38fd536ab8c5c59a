"""A commit or a range of commits, seen as uncommitted work on top of where it starts."""

from ruchat.core.errors import UsageError
from ruchat.core.repository import Snapshot
from ruchat.workspace.git import trees
from ruchat.workspace.git.repository import Repository


def revision_snapshot(repository: Repository, revision: str) -> Snapshot:
    """A range, with two dots or three, starts where its two sides parted."""
    git = repository.git

    def commit(name: str) -> str:
        if found := git.resolve(name or "HEAD"):
            return found
        raise UsageError(
            f"There is no commit {name or 'HEAD'!r}.", "Name a commit, or a range such as main.."
        )

    first, dots, second = revision.partition("..." if "..." in revision else "..")
    tip = commit(second if dots else first)
    base = git.lookup("merge-base", commit(first), tip) or commit(first) if dots else git.resolve(f"{tip}^")
    before = git.value("rev-parse", f"{base}^{{tree}}") if base else trees.empty_tree(git)
    return Snapshot(head=base, head_tree=before, tree=git.value("rev-parse", f"{tip}^{{tree}}"), dirty=False)
