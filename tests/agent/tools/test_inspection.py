import pytest

from ruchat.agent.tools.inspection import MAX_OUTPUT_CHARACTERS
from ruchat.core.events import ToolRan
from tests.support.agent import run_agent
from tests.support.repos import git, write


def use(repo, tool, **arguments):
    run = run_agent(
        repo, {"Worker": [{"tool": tool, **arguments}]}, no_check=tool not in ("run_checks", "lint")
    )
    (ran,) = [event for event in run.of(ToolRan) if event.tool == tool]
    assert ran.result.strip() in run.seen_by("Worker")[1]
    return ran.result


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("read_file", {"path": "calc.py", "start": 5, "end": 5}, "lines 5-5 of 6:\ndef double(a):\n"),
        ("list_dir", {}, "calc.py\nother.py\npytest.ini\ntest_calc.py"),
        ("grep", {"pattern": "greet("}, "other.py:1"),
        ("symbols", {"path": "calc.py"}, "def double(a)"),
        ("symbols", {"symbol": "double"}, "Used by: test_calc.py:test_double"),
        ("git_log", {}, "Start"),
        ("git_blame", {"path": "calc.py"}, "return a - b"),
        ("git_diff", {}, "+def greet"),
        ("git_search_history", {"pattern": "greet"}, "Start"),
        ("run_checks", {}, "assert -1 == 5"),
        ("run_checks", {"tests": ["test_calc.py -k doub"]}, "passed, 1 pass, 0 fail"),
        ("run_checks", {"tests": "test_calc.py::test_add"}, "0 pass, 1 fail"),
        ("run_checks", {"tests": ["--collect-only"]}, "No test file or test"),
        ("grep", {"pattern": "greet|nothing"}, "other.py:1"),
        ("lint", {}, "no linter"),
    ],
)
def test_each_tool_answers(calc, tool, arguments, said):
    assert said in use(calc, tool, **arguments)


@pytest.mark.parametrize("path", [".env", "../calc-replies.json", ".git/config", "leak"])
def test_what_is_off_limits_is_refused(calc, path):
    write(calc, {".env": "TOKEN=1"})
    (calc / "leak").symlink_to(calc.parent / "calc-replies.json")
    git(calc, "add", "-A")
    assert use(calc, "read_file", path=path).startswith("Refused")


def test_output_is_bounded(calc):
    write(calc, {"big.txt": "x" * 100_000})
    assert len(use(calc, "read_file", path="big.txt")) < MAX_OUTPUT_CHARACTERS + 100
