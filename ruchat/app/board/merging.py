"""Merging a ready task: its change is made on today's head, checked there, and only then lands."""

from filelock import AsyncFileLock

from ruchat.app.board.board import Board
from ruchat.app.board.verifying import fault_in, judge
from ruchat.core.board import DenialError, Task
from ruchat.core.errors import UsageError
from ruchat.store.board.rules import Rules
from ruchat.store.journal import Journal
from ruchat.workspace.git import trees
from ruchat.workspace.git.apply import advance_to
from ruchat.workspace.git.replaying import Replay


async def merge(board: Board, rules: Rules, slug: str) -> Task:
    """The task comes back merged, or blocked with the reason. Merges take turns."""
    async with AsyncFileLock(board.repository.state_dir / "merge.lock"):
        repository, git, task = board.repository, board.repository.git, rules.permitted(slug)
        if task.status != "ready":
            hint = f"When it is done: ruchat task set-status {task.slug} ready"
            raise DenialError(
                f"{task.slug} is {task.status}, and only a ready task is merged.", hint, task.owner
            )
        repository.require_ready()
        replay = _replay_of(board, task)
        tree, today = replay.tree(), git.tree_of(replay.head)
        if isinstance(tree, trees.Clash):
            reason = f"It conflicts with today's head in {', '.join(tree.files)}."
            return rules.set_status(slug, "blocked", claim=task.claim, reason=reason)
        if tree == today:
            return rules.mark_merged(task, "The head held its change already.")
        listed = Journal(board.database).listed(task.run) if task.run else None
        judgement = await judge(
            repository, board.settings, task, today, tree, listed.result.targets if listed else ()
        )
        if fault := fault_in(judgement):
            return rules.set_status(
                slug, "blocked", claim=task.claim, reason=f"On today's head it has {fault}"
            )
        commit = replay.commit(tree, f"Merge the task {task.slug}\n\n{task.goal}\n")
        if rules.permitted(slug, task.claim).status != "ready":
            raise DenialError(f"{task.slug} was changed during its checks.", "Look at it again.", task.owner)
        advance_to(repository, replay.head, commit)
        return rules.mark_merged(
            task, f"It is {commit[:10]} on {board.branch or 'HEAD'}; evidence: {judgement.evidence}."
        )


def _replay_of(board: Board, task: Task) -> Replay:
    git, branch = board.repository.git, task.branch or _branch_named_after(board, task)
    tip = (branch and git.resolve(f"refs/heads/{branch}")) or (task.commit and git.resolve(task.commit))
    if not tip:
        raise UsageError(
            f"{task.slug} has no branch{f' any more ({branch})' * bool(branch)}.",
            f"Name it: ruchat task set-status {task.slug} ready --branch BRANCH",
        )
    if branch and branch == board.branch:
        raise UsageError(
            f"You are on {branch}, the task's own branch.", "Switch to the one that it is to join."
        )
    if (head := git.resolve("HEAD")) is None:
        raise UsageError(
            "Your checkout has no commit to merge onto.", f"Take the branch whole: git merge {branch}"
        )
    return Replay.of(git, head, tip, task.commit)


def _branch_named_after(board: Board, task: Task) -> str | None:
    branches = board.repository.git.value(
        "for-each-ref", "--format=%(refname:strip=2)", "refs/heads/"
    ).split()
    named = [each for each in branches if each.rpartition("/")[2].lower() == task.slug]
    return named[0] if len(named) == 1 else None
