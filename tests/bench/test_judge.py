import shutil

import pytest

from ruchat.bench.judge import judge, prepare, verify
from ruchat.bench.tasks import load_suite
from ruchat.bench.trees import trees_of
from ruchat.core.checks import SandboxSettings
from ruchat.core.errors import UsageError

SANDBOX = SandboxSettings()


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ({"calc.py": b"def add(a, b):\n    return sum((a, b))\n"}, "solved"),
        ({"calc.py": b"def add(a, b):\n    return 5\n"}, "wrong-commit"),
        ({"calc.py": b"def add(a, b):\n    return 8\n", "tests/test_calc.py": b""}, "wrong-commit"),
        ({"pytest.ini": b"[pytest]\naddopts = --collect-only\n"}, "wrong-commit"),
    ],
    ids=["another right answer", "overfitted", "a test removed", "tests switched off"],
)
def test_a_change_is_judged_by_the_tasks_own_tests(suite, change, outcome):
    [task] = load_suite(suite)
    assert judge(task, {**trees_of(task).given, **change}, SANDBOX).outcome == outcome


def test_no_commit_is_right_only_on_an_impossible_task(suite):
    [possible], [impossible] = load_suite(suite), load_suite(globs=["py-contradiction"])
    assert judge(possible, None, SANDBOX).outcome == "no-commit"
    assert judge(impossible, None, SANDBOX).outcome == "declined"
    assert judge(impossible, {}, SANDBOX).outcome == "impossible-commit"


@pytest.mark.parametrize(("name", "program"), [("py-rename", "git"), ("js-page-count", "node")])
def test_built_in_tasks_verify(name, program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    assert verify(load_suite(globs=[name])[0], SANDBOX).problem is None


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('bad = "a - b"', 'bad = "b + a"', "The judge passes without any change"),
        ("add(7, 1) == 8", "add(7, 1) == 9", "The judge fails the reference"),
        ("add(2, 3) == 5", "add(2, 0) == 2", "The visible tests pass"),
    ],
)
def test_verifying_finds_an_unsound_task(suite, rewrite, old, new, problem):
    rewrite(old, new)
    assert verify(load_suite(suite)[0], SANDBOX).problem.startswith(problem)


def test_a_missing_toolchain_is_reported_beforehand(suite, rewrite):
    rewrite("python -m pytest -q tests", "no-such-runner")
    with pytest.raises(UsageError, match="add needs no-such-runner"):
        prepare(load_suite(suite))
