"""Running the checks on a task's change, outside any run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ruchat.code.examples import examples_in
from ruchat.code.index import CodeIndex
from ruchat.code.syntax import TreeSitterSyntax
from ruchat.config.settings import Settings, cache_dir
from ruchat.core.board import Task
from ruchat.core.checks import Judgement
from ruchat.core.files import is_test_path
from ruchat.workspace.checks.checker import Checker
from ruchat.workspace.git.repository import Repository
from ruchat.workspace.git.worktree import Worktree


@contextmanager
def checker_for(
    repository: Repository, settings: Settings, commands: Sequence[str]
) -> Iterator[tuple[Checker, Worktree]]:
    checks = settings.check_settings()
    if commands:
        checks = checks.model_copy(update={"commands": tuple(commands), "enabled": True})
    with Worktree.acquire(repository, cache_dir()) as worktree:
        yield Checker(worktree, repository.root, checks, settings.sandbox, cache_dir()), worktree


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
            baseline, aims = await checker.baseline(before, examples), [*task.tests, *targets]
            judgement = await checker.judge(before, baseline, after, aims, altered_tests=altered)
            judgements.append(await checker.as_it_is(before, after, judgement))
        if not judgements[-1].passed:
            return judgements[-1]
    return judgements[0]


def fault_in(judgement: Judgement) -> str:
    failures = tuple(dict.fromkeys(judgement.regressed + judgement.remaining))
    what = "a regression" if judgement.regressed else "a check that still fails"
    return f"{what}: {'; '.join(each.line for each in failures[:3])}" if failures else ""
