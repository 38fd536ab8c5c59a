"""Of the files that `setup` writes for a change, those that belong to the change and not to the build."""

import posixpath
from collections.abc import Collection, Sequence

from ruchat.checks.environment import Environment
from ruchat.core.checks import Failure, Judgement
from ruchat.core.data import Frozen
from ruchat.core.text import regex, some_of
from ruchat.git import trees
from ruchat.git.trees import TreeChange
from ruchat.git.worktree import content_of, tree_with

_MIGRATION = regex(r"(?i)(^|/)(migrations?|db/migrate|alembic/versions)/")
_COMMENT = regex(r"(?m)^\s*(# |// |-- ).*")
_TOKEN = regex(r"""\w+|[^\w\s'",;()]""")


class Generated(Frozen):
    tree: str  # the change together with them
    files: tuple[str, ...] = ()
    fenced_out: tuple[str, ...] = ()  # the checks ran with these, but they may not change


async def generated_for(
    environment: Environment, base: str, tree: str, fence: Collection[str] | None
) -> Generated:
    """Only the files in `fence` may change; without one, any may."""
    written = await environment.written_by_setup(tree)
    if not written:
        return Generated(tree=tree)
    before = await environment.written_by_setup(base)
    paths = trees.entries(environment.worktree.checkout.git, tree)
    tracked = {folder for path in paths for folder in _above(path)}
    products = {_kind(path, tracked) for path, change in before.items() if not change.old.exists}
    stale = [path for path in written if path in before and written[path].old.exists]
    stale = [path for path in stale if written[path] != before[path]]
    if stale:  # a stamp comes out otherwise each time, and so says nothing about the change
        again = await environment.written_by_setup(base, afresh=True)
        stale = [path for path in stale if again.get(path) == before[path]]

    def belongs(path: str, change: TreeChange) -> bool:
        if _MIGRATION.search(path) or path in stale:
            return True
        return path not in before and (change.old.exists or _kind(path, tracked) not in products)

    own = {path: change for path, change in written.items() if belongs(path, change)}
    taken = {path: change for path, change in own.items() if fence is None or path in fence}
    left = [path for path in own if path not in taken]
    fenced_out = tuple(path for path in left if _is_news(environment, path, own[path], before.get(path)))
    tree = tree_with(environment.worktree, tree, taken)
    return Generated(tree=tree, files=tuple(taken), fenced_out=fenced_out)


def failed_for(judgement: Judgement, files: Sequence[str], why: str) -> Judgement:
    summary = f"the checks ran with {some_of(files)} as `setup` wrote it, {why}"
    failure = Failure(id="setup", check="setup", summary=summary, kind="check")
    return judgement.model_copy(update={"regressed": (*judgement.regressed, failure)}) if files else judgement


def _above(path: str) -> list[str]:
    return ["", *reversed(list(trees.folders_of(path)))]


def _kind(path: str, tracked: Collection[str]) -> tuple[str, str]:
    """New files are of a kind if they share a folder that git does not track, or a folder and a suffix."""
    if untracked := [folder for folder in _above(path) if folder not in tracked]:
        return untracked[0], "*"
    return posixpath.dirname(path), posixpath.splitext(path)[1] or path


def _is_news(environment: Environment, path: str, now: TreeChange, before: TreeChange | None) -> bool:
    """Whether more than layout and comments set it apart from the tree's file, and from the base's output."""

    def gist(entry: trees.TreeEntry) -> list[str] | None:
        data = content_of(environment.worktree, path, entry)
        return None if data is None else _TOKEN.findall(_COMMENT.sub("", data.decode(errors="replace")))

    return gist(now.new) not in map(gist, [now.old, before.new] if before else [now.old])
