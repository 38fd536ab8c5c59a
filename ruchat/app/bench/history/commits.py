"""A repository's commits, read without running anything."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ruchat.core.errors import UsageError
from ruchat.core.files import is_test_path
from ruchat.workspace.git.command import Git


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    message: str

    @property
    def name(self) -> str:
        return self.id[:10]

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


def is_test_file(path: str) -> bool:
    return is_test_path(path) or "__snapshots__" in path.split("/")


def newest_ids(git: Git, globs: Sequence[str]) -> list[str]:
    """Merged branches included, since a merge itself has no message to work from."""
    if git.resolve("HEAD") is None:
        raise UsageError("This repository has no commits.", "Name another with -C.")
    ids = git.value("rev-list", "--date-order", "HEAD", "--").split()
    for glob in globs:
        if not any(fnmatchcase(id, f"{glob}*") for id in ids):
            raise UsageError(f"No commit's id starts with {glob!r}.", "Take one from `git log --oneline`.")
    return [id for id in ids if any(fnmatchcase(id, f"{glob}*") for glob in globs or [""])]


def read_commit(git: Git, id: str) -> Commit:
    parents, _, message = git.text("log", "-1", "--format=%P%n%B", id, "--").partition("\n")
    return Commit(id, tuple(parents.split()), message.strip())


def changed_paths(git: Git, old: str, new: str) -> list[str]:
    return git.fields("diff-tree", "-r", "-z", "--name-only", old, new)


def lines_changed(git: Git, commit: Commit) -> int:
    """Added and removed, outside the tests."""
    rows = (
        row.split("\t", 2)
        for row in git.fields("diff-tree", "-r", "-z", "--numstat", *commit.parents, commit.id)
    )
    return sum(
        int(added) + int(gone) for added, gone, path in rows if added != "-" and not is_test_file(path)
    )


def plain_objection(git: Git, commit: Commit) -> str | None:
    """Why the commit cannot be a task, where no test has to run to tell."""
    if not commit.parents:
        return "it has no parent in this clone"
    if len(commit.parents) > 1:
        return "it is a merge"
    tests = [is_test_file(path) for path in changed_paths(git, commit.parents[0], commit.id)]
    if not any(tests):
        return "it changes no tests"
    if all(tests):
        return "it changes only tests"
    return None if commit.message else "it has no message"
