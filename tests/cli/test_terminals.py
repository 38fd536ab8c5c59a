"""The command line in plain surroundings."""

import os
import subprocess

import pytest

from tests.support.agent import FIX, as_json, cli, command, run_agent
from tests.support.repos import make_repo

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def test_help_is_grouped_and_fits_eighty_columns(calc):
    overview, options = (cli(calc, *each, "--help", env={"COLUMNS": "80"}).stdout for each in ([], ["agent"]))
    assert "Backlog" in overview and "Example: " in options and "<bool>" not in overview + options
    assert max(map(len, (overview + options).split("\n"))) <= 80


def test_a_shell_gets_completions(calc):
    asking = {"_RUCHAT_COMPLETE": "complete_bash", "COMP_WORDS": "ruchat task me", "COMP_CWORD": "2"}
    assert cli(calc, env=asking).stdout.split() == ["merge"]


@pytest.mark.parametrize(("env", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_no_color_is_heeded(calc, env, is_coloured):
    done = cli(calc, "runs", "show", env={"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": "", **env})
    assert ("\x1b[31m" in done.stderr) == is_coloured


def test_an_ascii_locale_loses_no_letter(calc):
    assert cli(calc, "task", "add", "Café → x", env=ASCII).returncode == 0
    assert cli(calc, "task", "list", env=ASCII).stdout.isascii()
    assert as_json(calc, "task", "list", env=ASCII)[0]["goal"] == "Café → x"


def test_a_closed_pipe_is_quiet(calc):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(command("manager", "export"), cwd=calc, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.stderr == b""


def test_a_goal_about_tests_that_cannot_run_asks_no_model(tmp_path):
    repo = make_repo(tmp_path / "bare", {"calc.py": "def add(a, b):\n    return a - b\n"})
    result = run_agent(repo, {"Worker": [FIX]}, goal="make the tests pass").result
    assert (result.status, result.usage.calls) == ("error", 0) and "--check" in result.reason
