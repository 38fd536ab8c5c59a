"""`task merge`."""

import asyncio

import pytest

from ruchat.backlog.board import Board
from ruchat.backlog.merging import merge
from ruchat.core.errors import RuchatError
from tests.support.agent import CALC
from tests.support.boards import add, task
from tests.support.repos import git, write

FIXED = {"calc.py": CALC.replace("a - b", "a + b")}


def commit(repo, files):
    write(repo, files)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", f"Change {', '.join(files)}")


def ready(repo, *commits, **terms):
    add(repo, "fix", **terms)
    git(repo, "switch", "-qc", "task/fix")
    for files in commits:
        commit(repo, files)
    with Board.open(repo) as board:
        board.set_status(board.rules().claim(board.task(None).slug).slug, "ready", None, None, None)
    git(repo, "switch", "-q", "main")


def merged(repo, onto=None):
    with Board.open(repo) as board:
        return asyncio.run(merge(board, board.rules(), "fix", onto))


def test_it_lands_on_todays_head_beside_uncommitted_work(calc):
    ready(calc, FIXED)
    commit(calc, {"new.py": "x = 1\n"})
    write(calc, {"other.py": "# mine\n"})
    assert merged(calc).status == "merged" and "a + b" in (calc / "calc.py").read_text()
    assert git(calc, "log", "--format=%s").split("\n") == ["Change calc.py", "Change new.py", "Start"]
    assert git(calc, "status", "--short") == "M other.py"


def test_several_commits_keep_their_history(calc):
    ready(calc, FIXED, {"notes.md": "Fixed.\n"})
    commit(calc, {"new.py": "x = 1\n"})
    assert merged(calc).status == "merged" and git(calc, "rev-parse", "HEAD^2") == git(
        calc, "rev-parse", "task/fix"
    )


@pytest.mark.parametrize(
    ("meanwhile", "said"),
    [
        ({"calc.py": CALC.replace("a - b", "b - a")}, "conflicts with today's head in calc.py"),
        (
            {"test_old.py": "from calc import add\n\ndef test_old():\n    assert add(3, 1) == 2\n"},
            "regression: test_old",
        ),
    ],
)
def test_a_conflict_or_a_regression_blocks_it(calc, meanwhile, said):
    ready(calc, FIXED)
    commit(calc, meanwhile)
    head = git(calc, "rev-parse", "HEAD")
    blocked = merged(calc)
    assert blocked.status == "blocked" and said in blocked.reason
    assert git(calc, "rev-parse", "HEAD") == head and not git(calc, "status", "--short")


def test_uncommitted_work_in_its_files_stops_it_and_nothing_changes(calc):
    ready(calc, FIXED)
    write(calc, {"calc.py": CALC + "# mine\n"})
    with pytest.raises(RuchatError, match="your own work in calc"):
        merged(calc)
    assert task(calc, "fix").status == "ready" and (calc / "calc.py").read_text() == CALC + "# mine\n"


def test_what_was_merged_by_hand_is_only_marked(calc):
    ready(calc, FIXED)
    git(calc, "merge", "-q", "task/fix")
    assert merged(calc).status == "merged" and git(calc, "rev-list", "--count", "HEAD") == "2"


def test_a_tasks_own_check_excuses_no_regression(calc):
    ready(calc, {"calc.py": CALC.replace("a * 2", "a * 3")}, checks=("true",))
    assert "regression: test_calc.py::test_double" in merged(calc).reason


def test_a_branch_with_no_commit_is_refused(calc):
    ready(calc)
    with pytest.raises(RuchatError, match="no commit of its own"):
        merged(calc)


def test_it_joins_only_the_branch_that_it_was_meant_for(calc):
    ready(calc, FIXED)
    git(calc, "switch", "-qc", "release")
    with pytest.raises(RuchatError, match="has left main"):
        merged(calc, "main")


def test_an_amended_run_brings_nothing_that_lay_before_it(calc):
    add(calc, "fix")
    git(calc, "switch", "-qc", "ruchat/fix")
    commit(calc, {"private.txt": "Not part of the task.\n"})
    commit(calc, FIXED)
    with Board.open(calc) as board:
        board.rules().set_status("fix", "ready", branch="ruchat/fix", commit=git(calc, "rev-parse", "HEAD"))
    git(calc, "commit", "-q", "--amend", "-m", "Reworded")
    git(calc, "switch", "-q", "main")
    assert merged(calc).status == "merged" and not (calc / "private.txt").exists()


def test_a_new_owners_branch_takes_the_place_of_a_runs(calc):
    ready(calc, FIXED)
    with Board.open(calc) as board:
        board.rules().set_status("fix", "open", branch="ruchat/rejected", run="abc123")
        assert (
            board.set_status(board.rules().claim("fix").slug, "ready", None, None, None).branch == "task/fix"
        )


def test_the_example_in_its_goal_must_hold(calc):
    ready(calc, {"other.py": "def greet():\n    return 'hey'\n"}, goal="greet() should return 'hello'")
    assert "greet() gives 'hello'" in merged(calc).reason
