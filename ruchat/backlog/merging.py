"""Checking a task's change outside any run, and merging it once it passes on today's head."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from filelock import AsyncFileLock

from ruchat.backlog.board import Board, Rules
from ruchat.backlog.records import DenialError, Task
from ruchat.checks.checker import Checker
from ruchat.code.index import CodeIndex
from ruchat.code.syntax import TreeSitterSyntax
from ruchat.config.settings import Settings, cache_dir
from ruchat.core.checks import Judgement
from ruchat.core.errors import UsageError
from ruchat.core.repository import is_test_path
from ruchat.git import trees
from ruchat.git.apply import Replay, advance_to
from ruchat.git.repository import Repository
from ruchat.git.worktree import Worktree
from ruchat.goal.examples import examples_in
from ruchat.runs.journal import Journal
from ruchat.teams.plugins import load_runners


@contextmanager
def checker_for(
    repository: Repository, settings: Settings, commands: Sequence[str]
) -> Iterator[tuple[Checker, Worktree]]:
    checks = settings.check_settings()
    if commands:
        checks = checks.model_copy(update={"commands": tuple(commands), "enabled": True})
    runners = load_runners(settings)
    with Worktree.acquire(repository, cache_dir()) as worktree:
        yield Checker(worktree, repository.root, checks, settings.sandbox, cache_dir(), runners), worktree


def index_of(worktree: Worktree) -> CodeIndex:
    return CodeIndex(worktree, TreeSitterSyntax(), worktree.repository.state_dir)


async def judge(
    repository: Repository, settings: Settings, task: Task, before: str, after: str, targets: Sequence[str]
) -> Judgement:
    """`before` and `after` are trees. The `targets` are what its run had to mend."""
    altered = list(filter(is_test_path, repository.changed_files(before, after)))  # renaming one is no loss
    judgements: list[Judgement] = []
    for commands in dict.fromkeys([tuple(task.checks), ()]):  # the task's own checks excuse no regression
        with checker_for(repository, settings, commands) as (checker, worktree):
            worktree.restore(before)
            is_wanted = settings.check_examples and not task.tests and not judgements
            examples = examples_in(index_of(worktree), task.goal, task.files) if is_wanted else []
            baseline = await checker.with_examples(before, await checker.baseline(before), examples)
            aims = [*task.tests, *targets]
            judgement = await checker.judge(before, baseline, after, aims, altered_tests=altered)
            judgements.append(await checker.as_it_is(before, after, judgement))
        if not judgements[-1].passed:
            return judgements[-1]
    return judgements[0]


def fault_in(judgement: Judgement) -> str:
    failures = tuple(dict.fromkeys(judgement.regressed + judgement.remaining))
    what = "a regression" if judgement.regressed else "a check that still fails"
    return f"{what}: {'; '.join(each.line for each in failures[:3])}" if failures else ""


async def merge(board: Board, rules: Rules, slug: str, onto: str | None = None) -> Task:
    """The task comes back merged, or blocked with the reason. Merges take turns."""

    async def in_turn() -> Task:
        async with AsyncFileLock(board.repository.state_dir / "merge.lock"):
            return await _merge(board, rules, slug, onto)

    onto = onto or board.branch
    return await board.while_present(in_turn())


async def _merge(board: Board, rules: Rules, slug: str, onto: str | None) -> Task:
    repository, task = board.repository, _mergeable(board, rules, slug, onto)
    repository.require_ready()
    replay, source = _replay_of(board, task)
    tree, today = replay.tree(), repository.git.tree_of(replay.head)
    if isinstance(tree, trees.Clash):
        reason = f"It conflicts with today's head in {', '.join(tree.files)}."
        return rules.set_status(slug, "blocked", claim=task.claim, reason=reason)
    listed = Journal(board.database).listed(task.run) if task.run else None
    judgement = await judge(
        repository, board.settings, task, today, tree, listed.result.targets if listed else ()
    )
    if fault := fault_in(judgement):
        return rules.set_status(slug, "blocked", claim=task.claim, reason=f"On today's head it has {fault}")
    _mergeable(board, rules, slug, onto, task.claim)
    if tree == today:
        return rules.mark_merged(task, f"{onto} held the change of {source} already.")
    commit = replay.commit(tree, f"Merge the task {task.slug}\n\n{task.goal}\n")
    advance_to(repository, replay.head, commit)
    return rules.mark_merged(task, f"{source} is {commit[:10]} on {onto}; evidence: {judgement.evidence}.")


def _mergeable(board: Board, rules: Rules, slug: str, onto: str | None, claim: int | None = None) -> Task:
    task = rules.permitted(slug, claim)
    if task.status != "ready":
        hint = f"When it is done: ruchat task set-status {task.slug} ready"
        raise DenialError(f"{task.slug} is {task.status}, and only a ready task is merged.", hint, task.owner)
    if onto is None or board.branch != onto:
        where = f"has left {onto}" if onto else "is on no branch"
        raise UsageError(
            f"Your checkout {where}. Nothing was changed.", "Switch to the branch that it is to join."
        )
    return task


def _replay_of(board: Board, task: Task) -> tuple[Replay, str]:
    git, named = board.repository.git, board.branches_named_after(task)
    branch = task.branch or (named[0] if len(named) == 1 else None)
    tip = (branch and git.resolve(f"refs/heads/{branch}")) or (task.commit and git.resolve(task.commit))
    if not (tip and branch):
        raise UsageError(
            f"{task.slug} has no branch{f' any more ({branch})' * bool(branch)}.",
            f"Name it: ruchat task set-status {task.slug} ready --branch BRANCH",
        )
    if branch == board.branch:
        raise UsageError(
            f"You are on {branch}, the task's own branch.", "Switch to the one that it is to join."
        )
    if (head := git.resolve("HEAD")) is None:
        raise UsageError(
            "Your checkout has no commit to merge onto.", f"Take the branch whole: git merge {branch}"
        )
    replay = Replay.of(git, head, tip, task.commit)
    if (
        not task.commit
        and replay.base == tip
        and git.value("reflog", "show", "--format=%H", branch, "--") == tip
    ):
        raise UsageError(f"{branch} has no commit of its own.", "Commit the work there first.")
    return replay, branch
