import asyncio

import pytest

import ruchat
from tests.support.agent import PROJECT, edit, script
from tests.support.repos import make_repo

GOAL = "Make add in calc.py return the sum"
FIX = "```python\ndef add(a, b):\n    return a + b\n```"
SUMS = "assert calc.add(2, 3) == 5"


@pytest.fixture
def till(tmp_path):
    files = {f"services/{name}/{path}": text for name in ("stock", "till") for path, text in PROJECT.items()}
    return make_repo(tmp_path / "shop", {p: t for p, t in files.items() if "ini" not in p}) / "services/till"


def agent(till, goal=GOAL, reply=FIX, **settings):
    replies = script(till.parents[1], {"Worker": [reply]})
    return asyncio.run(ruchat.run(ruchat.Order(goal=goal, repo=till, replies=replies, settings=settings)))


@pytest.mark.parametrize(
    ("goal", "reply"),
    [(GOAL, FIX), ("make the tests pass", edit("calc.py", "    return a - b", "    return a + b"))],
)
def test_the_folder_where_it_was_started_comes_first(till, goal, reply):
    if goal == GOAL:
        (till.parents[1] / "calc.py").touch()
    result = agent(till, goal, reply)
    assert (result.files, result.evidence) == (("services/till/calc.py",), "fixed")
    assert result.targets == ("services/till/test_calc.py::test_add",)


@pytest.mark.parametrize(
    "check",
    [
        "python -m pytest -q",
        f"python -c 'import calc; {SUMS}'",
        "python -m pytest -q services/till",
        f"python -c 'from services.till import calc; {SUMS}'",
    ],
)
def test_a_check_runs_there_unless_it_is_written_for_the_root(till, check):
    result = agent(till, check=check)
    assert (result.files, result.evidence) == (("services/till/calc.py",), "fixed")


def test_a_new_file_goes_there(till):
    result = agent(
        till,
        "Create tax.py with a function rate",
        "tax.py\n```python\ndef rate():\n    return 1\n```",
        no_check=True,
    )
    assert result.files == ("services/till/tax.py",)
