"""Putting tasks on the board: one, a checklist's, or one for each group of failing tests."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ruchat.app.board.board import Board
from ruchat.app.board.checklist import open_items
from ruchat.app.order import Order, checked_goal, scope_paths
from ruchat.config.files import read_text
from ruchat.core.board import Task, Wish
from ruchat.core.errors import UsageError

MAX_ITEMS = 10_000
TESTS_NAMED = 3


def checked(board: Board, wish: Wish, repo: Path) -> Wish:
    """What would stop its run is said now, not in the night."""
    if not all(each.strip() for each in wish.checks):
        raise UsageError("A --check is empty.", "Give it a command.")
    team = wish.team
    if team:
        from ruchat.app.teams import Teams
        from ruchat.config.teams.lookup import is_file_name

        if not Teams.at(repo).load(team).commits:
            raise UsageError(f"The team {team} commits nothing.", "Give a task a team that does.")
        team = str(Path(team).absolute()) if is_file_name(team) else team
    files = scope_paths(Order(repo=repo, files=wish.files), board.repository.root)
    return replace(wish, goal=checked_goal(wish.goal, required=False), files=files, team=team)


def add_checklist(board: Board, path: Path, like: Wish) -> tuple[list[Task], int]:
    """The new tasks, and how many items were known."""
    goals = [checked_goal(goal, required=True) for goal in open_items(read_text(path))]
    if len(goals) > MAX_ITEMS:
        raise UsageError(f"{path} has over {MAX_ITEMS:,} open items.", "Split it.")
    with board.database.transaction():
        present = {_gist(task.goal) for task in board.tasks.where("1")}
        new = [
            goal for goal in goals if board.tasks.is_new_import(_gist(goal)) and _gist(goal) not in present
        ]
        return [board.tasks.add(replace(like, goal=goal)) for goal in new], len(goals) - len(new)


def _gist(goal: str) -> str:
    return " ".join(goal.casefold().split()).rstrip(".")


async def add_failures(board: Board, like: Wish) -> tuple[list[Task], int]:
    """A test that an unmerged task covers gets no other."""
    groups = await _failing_groups(board, like)
    added = []
    with board.database.transaction():
        covered = {test for task in board.tasks.where("status != 'merged'") for test in task.tests}
        for group in groups:
            if tests := [test for test in group if test not in covered]:
                more = f" and {len(tests) - TESTS_NAMED} more" * (len(tests) > TESTS_NAMED)
                names = ", ".join(test.rpartition("::")[2] for test in tests[:TESTS_NAMED])
                goal = f"Make {names}{more} pass"
                added.append(board.tasks.add(replace(like, goal=goal, tests=tuple(tests))))
    return added, len(groups) - len(added)


async def _failing_groups(board: Board, like: Wish) -> list[list[str]]:
    """Tests whose likeliest culprit is the same belong together."""
    from ruchat.app.board.verifying import checker_for, index_of
    from ruchat.code.ranking import rank

    tree = board.repository.snapshot().tree
    with checker_for(board.repository, board.settings, like.checks) as (checker, worktree):
        baseline = await checker.baseline(tree)
        if all(each.status == "broken" for each in baseline.results):
            raise UsageError("No test ran.", " ".join(baseline.warnings) or "The checks are turned off.")
        worktree.restore(tree)
        index = index_of(worktree)
        passed = [id for result in baseline.results for id in result.passed]
        cases = defaultdict(list)
        for failure in baseline.failures:
            cases[failure.id.partition("[")[0]].append(failure)
        groups: dict[str, list[str]] = defaultdict(list)
        for test, failures in cases.items():
            culprit = next((each.symbol.label for each in rank(index, "", failures, passed=passed)), None)
            groups[culprit or failures[0].test_path or test] += [each.id for each in failures]
    return list(groups.values())
