"""`task merge`."""

import asyncio

import pytest

from ruchat.app.board.board import Board
from ruchat.app.board.merging import merge
from ruchat.core.errors import RuchatError
from tests.support.agent import CALC
from tests.support.boards import add, task
from tests.support.repos import git, write

FIXED = {"calc.py": CALC.replace("a - b", "a + b")}


def commit(repo, files):
    write(repo, files)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", f"Change {', '.join(files)}")


def ready(repo, *commits):
    add(repo, "fix")
    git(repo, "switch", "-qc", "task/fix")
    for files in commits:
        commit(repo, files)
    with Board.open(repo) as board:
        board.set_status(board.rules().claim(board.task(None).slug).slug, "ready", None, None, None)
    git(repo, "switch", "-q", "main")


def merged(repo):
    with Board.open(repo) as board:
        return asyncio.run(merge(board, board.rules(), "fix"))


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
