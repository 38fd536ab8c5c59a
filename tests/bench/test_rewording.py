from typing import get_args

import pytest

from ruchat.bench.judge import judge, verify
from ruchat.bench.results import Results, Setup, Trial
from ruchat.bench.tasks import Style, in_wordings, load_suite
from ruchat.bench.trees import trees_of
from ruchat.core.checks import SandboxSettings
from ruchat.core.errors import UsageError

SANDBOX = SandboxSettings()


def both(suite):
    return in_wordings(load_suite(suite), ["plain", "reworded"])


@pytest.mark.parametrize("split", ["tune", "held-out"])
def test_each_built_in_task_is_reworded_in_some_style_and_most_have_no_failing_test(split):
    tasks = load_suite(split=split)
    reworded = in_wordings(tasks, ["reworded"])
    assert len(reworded) == len(tasks)
    assert {task.rewording.style for task in reworded} == set(get_args(Style))
    assert sum(task.has_failing_test for task in reworded) < len(tasks) / 2


def test_the_first_nine_held_out_tasks_are_a_group():
    assert [task.spec.split for task in load_suite() if task.spec.group == "first-nine"] == ["held-out"] * 9


def test_a_cut_test_is_hidden_from_the_agent_and_still_judges(suite, reword):
    reword()
    plain, reworded = both(suite)
    assert (plain.has_failing_test, plain.is_bug_report) == (True, False)
    assert (reworded.has_failing_test, reworded.is_bug_report) == (False, True)
    assert b"test_add" in trees_of(plain).given["tests/test_calc.py"]
    given = trees_of(reworded).given
    assert b"test_add" not in given["tests/test_calc.py"]
    fits_the_hidden_test = {**given, "calc.py": b"def add(a, b):\n    return 8\n"}
    assert judge(reworded, fits_the_hidden_test, SANDBOX).outcome == "wrong-commit"


def test_verifying_finds_a_failing_test_that_a_rewording_leaves(suite, reword):
    reword()
    assert verify(load_suite(suite)[0], SANDBOX).problem is None
    reword(without="test_zero")
    assert verify(load_suite(suite)[0], SANDBOX).problem.startswith("The visible tests of the rewording fail")


def test_verifying_checks_a_stated_start(suite, rewrite):
    rewrite('kind = "failing-tests"', 'kind = "stub"\nfailing_test = false')
    assert verify(load_suite(suite)[0], SANDBOX).problem.startswith("The visible tests fail")


def test_a_test_to_cut_must_exist(suite, reword):
    reword(without="test_ad")
    with pytest.raises(UsageError, match=r"add\.toml.*0 tests called 'test_ad'"):
        trees_of(both(suite)[1])


def test_cutting_needs_the_command_of_the_visible_tests(suite, reword):
    path = reword()
    path.write_text(path.read_text().replace('test = "python -m pytest -q"\n', ""))
    with pytest.raises(UsageError, match="without_tests needs `test`"):
        load_suite(suite)


def test_tasks_with_no_rewording_are_left_out_of_that_wording(suite, reword):
    with pytest.raises(UsageError, match=r"None of these tasks has a \[reworded\] table"):
        both(suite)
    (suite / "other.toml").write_text((suite / "add.toml").read_text())
    reword()
    variants = in_wordings(load_suite(suite), ["reworded", "plain", "reworded"])
    assert [(task.name, task.wording) for task in variants] == [
        ("add", "reworded"),
        ("add", "plain"),
        ("other", "plain"),
    ]


def test_only_the_reworded_trials_run_again_when_a_rewording_changes(suite, reword):
    reword()
    plain, reworded = (task.digest for task in both(suite))
    path = reword(goal="other words")
    path.write_text('group = "mine"\n' + path.read_text())
    assert both(suite)[0].digest == plain
    assert both(suite)[1].digest not in (plain, reworded)


def test_a_record_with_no_wording_and_no_proof_is_found_as_a_plain_trial(tmp_path):
    """The digest and the folder's name are in users' results, so they may not change."""
    [task] = load_suite(globs=["py-bulk-discount"])
    assert task.digest == "c8be282700bd"
    folder = tmp_path / "trials/add/solo-seed1-98c95c0dc3"
    folder.mkdir(parents=True)
    (folder / "record.json").write_text(
        '{"trial": {"task": "add", "task_digest": "d", "seed": 1,'
        ' "setup": {"model": "m", "team": "solo", "max_seconds": 240}},'
        ' "pins": {"model_digest": "a", "ollama": "1", "agent": "ruchat 1"},'
        ' "outcome": "solved", "status": "fixed", "usage": {}}'
    )
    trial = Trial(task="add", task_digest="d", setup=Setup(model="m", team="solo", max_seconds=240), seed=1)
    record = Results(tmp_path).find(trial)
    assert (record.trial, record.proof) == (trial, None)
