"""A branch's change, made again on top of another commit."""

from dataclasses import dataclass

from ruchat.core.errors import UsageError
from ruchat.workspace.git import trees
from ruchat.workspace.git.apply import commit_like, signed_commit
from ruchat.workspace.git.command import Git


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
        is_apart = start and _precedes(git, start, tip) and not _precedes(git, start, head)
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
        parents = (self.head, self.tip) if _precedes(self.git, self.base, self.head) else (self.head,)
        return signed_commit(self.git, parents, tree, message)


def _precedes(git: Git, earlier: str, later: str) -> bool:
    return git.lookup("merge-base", "--is-ancestor", earlier, later) is not None
