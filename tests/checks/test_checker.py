import asyncio

import pytest

from ruchat.checks import environment, selection
from tests.support.repos import write

LINT = "! grep -Hn TODO a.txt | sed 's/:TODO/: left open:/' | grep ."


@pytest.fixture
def counter(tmp_path):
    """A folder that checks may write to, to count their runs."""
    (tmp_path / "counter").mkdir()
    return tmp_path / "counter"


def scripted(counter, *outcomes):
    """A command that passes or fails in the given order."""
    runs = f"'{counter}/runs'"
    return f"echo >> {runs}; echo {' '.join(outcomes)} | cut -d' ' -f$(($(wc -l < {runs}))) | grep -q pass"


def test_the_baseline_is_cached_by_tree_command_and_environment(project, counter, monkeypatch):
    options = {"commands": [f"echo >> '{counter}/runs'"], "sandbox": {"writable": [str(counter)]}}

    def runs(files=None, **changes):
        assert project(files, **{**options, **changes}).baseline.results[0].status == "passed"
        return len((counter / "runs").read_text())

    assert [runs({"a": "1"}), runs(), runs({"a": "2"})] == [1, 1, 2]
    assert runs(commands=[options["commands"][0] + " #"]) == 3
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert runs() == 4


@pytest.mark.parametrize(
    ("outcomes", "evidence", "passed"),
    [
        (["fail", "pass", "pass"], "unbroken", True),  # flaky before the patch
        (["fail", "fail", "pass", "fail"], None, False),  # passes once, by luck
        (["pass", "fail", "pass"], "unbroken", True),  # fails once, by bad luck
        (["pass", "fail", "fail"], None, False),
        (["fail", "fail", "pass", "pass"], "fixed", True),
    ],
)
def test_flakiness_is_told_apart_by_running_again(project, counter, monkeypatch, outcomes, evidence, passed):
    monkeypatch.setattr(selection, "QUICK_SECONDS", 0)  # one repeat
    flaky = project(
        {"a": "1"},
        commands=[scripted(counter, *outcomes)],
        sandbox={"writable": [str(counter)]},
        repeats=None,
    )
    judgement = flaky.judge({"a": "2"})
    assert (judgement.passed, bool(judgement.fixed)) == (passed, evidence == "fixed")
    assert not passed or judgement.evidence == evidence


def test_one_flaky_test_does_not_excuse_the_others(project, counter, monkeypatch):
    monkeypatch.setattr(selection, "QUICK_SECONDS", 0)
    tests = f"""import os
def test_flaky():
    assert os.system("{scripted(counter, "fail", "pass")}") == 0
def test_wrong():
    assert 1 == 2
"""
    flaky = project({"test_a.py": tests}, sandbox={"writable": [str(counter)]}, repeats=None)
    assert list(flaky.failures) == ["test_a.py::test_wrong"]
    assert "test_a.py::test_flaky is flaky, so it proves nothing." in flaky.baseline.warnings


@pytest.mark.parametrize("commands", [[], ["python -m pytest -q"], ["python -m unittest"]])
def test_only_the_tests_whose_result_changed_run_again(project, counter, commands):
    tests = f"""import os, shop, unittest
class TestShop(unittest.TestCase):
    def test_price(self):
        os.system("echo price >> '{counter}/runs'")
        assert shop.PRICE == 1
    def test_other(self):
        os.system("echo other >> '{counter}/runs'")
"""
    files = {"shop.py": "PRICE = 2\n", "test_a.py": tests}
    shop = project(files, commands=commands, sandbox={"writable": [str(counter)]}, repeats=None)
    assert shop.judge({"shop.py": "PRICE = 1\n"}).evidence == "fixed"
    runs = (counter / "runs").read_text().split()
    assert (runs.count("other"), runs.count("price")) == (2, 6)


def test_a_command_that_stops_short_of_the_tests_in_question_runs_whole(project, monkeypatch):
    monkeypatch.setattr(selection, "QUICK_SECONDS", 0)
    files = {"shop.py": "PRICE = 2\n", "test_a.py": "def test_a(): pass\n"}
    files["test_b.py"] = "import shop\ndef test_b(): assert shop.PRICE == 1\n"
    shop = project(files, commands=["python -m pytest test_a.py && python -m pytest test_b.py"], repeats=None)
    assert shop.judge({"shop.py": "PRICE = 1\n"}).evidence == "fixed"


@pytest.mark.parametrize("demand", ["not seen or shop.PRICE == 1", "seen and shop.PRICE == 1"])
def test_a_result_that_depends_on_another_test_is_not_taken_for_luck(project, demand, monkeypatch):
    monkeypatch.setattr(selection, "QUICK_SECONDS", 0)  # as for a slow suite
    tests = f"import shop\nseen = []\ndef test_a():\n    seen.append(1)\ndef test_b():\n    assert {demand}\n"
    shop = project({"shop.py": "PRICE = 2\n", "test_a.py": tests}, repeats=None)
    assert list(shop.failures) == ["test_a.py::test_b"]
    assert shop.judge({"shop.py": "PRICE = 1\n"}).evidence == "fixed"


def test_a_compared_check_ignores_old_findings_that_moved(project):
    linted = project({"a.txt": "TODO x\n"}, compare={"lint": LINT})
    assert linted.judge({"a.txt": "\n\nTODO x\n"}, targets=[]).passed
    (new,) = linted.judge({"a.txt": "TODO x\nTODO x\n"}, targets=[]).regressed
    assert (new.summary, new.locations[0].line) == ("left open: x", 2)
    assert "a.txt:1: left open: x" in asyncio.run(linted.checker.lint(linted.base, ["a.txt"]))


def test_the_projects_linter_is_found(project):
    linted = project({"ruff.toml": "", "a.py": "import os\n", "b.py": "import re\n", "test_a.py": ""})
    said = asyncio.run(linted.checker.lint(linted.base, ["a.py"]))
    assert "a.py:1:8: F401" in said
    assert "b.py" not in said


def test_lint_says_when_there_is_no_linter(project):
    bare = project({"a.py": ""})
    assert asyncio.run(bare.checker.lint(bare.base, ["a.py"])) == "This project has no linter configured."


def test_setup_and_link_provide_ignored_files(project):
    files = {".gitignore": "local.cfg\n", "source": "old\n"}
    built = project(
        files, commands=["grep new built"], setup=["cat local.cfg source > built"], link=["local.cfg"]
    )
    write(built.root, {"local.cfg": "x\n"})
    assert built.judge({"source": "new\n"}).evidence == "fixed"


def test_a_failed_setup_is_reported(project):
    built = project({"a": "1"}, compare={"tests": "true"}, setup=["echo 'error: no compiler'; false"])
    assert any("no compiler" in text and "`setup`" in text for text in built.baseline.warnings)
    assert built.judge({"a": "2"}).evidence == "unchecked"


def test_a_required_command_that_is_missing_never_passes(project):
    missing = project({"a": "1"}, commands=["absent-program"])
    assert missing.baseline.results[0].status == "broken"
    assert not missing.judge({"a": "2"}, targets=[]).passed


def test_a_candidates_time_limit_comes_from_the_baseline(project, monkeypatch):
    monkeypatch.setattr(environment, "LEAST_TOTAL", 1)
    (failure,) = (
        project({"run.sh": "true\n"}, commands=["sh run.sh"]).judge({"run.sh": "sleep 600\n"}).remaining
    )
    assert failure.summary.startswith("never finishes")


def test_a_child_left_running_does_not_hold_the_check_up(project):
    assert project({"a": "1"}, commands=["sleep 600 & true"]).baseline.results[0].status == "passed"


def test_checks_can_be_turned_off(project):
    off = project({"a": "1"}, commands=["false"], enabled=False)
    assert (off.baseline.results, off.judge({"a": "2"}).evidence) == ((), "unchecked")
