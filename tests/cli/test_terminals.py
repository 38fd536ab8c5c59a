"""The command line in plain surroundings."""

import json
import os
import subprocess
import sys
from shutil import which

import pytest

from ruchat.config.settings import cache_dir
from tests.support.agent import FIX, GOAL, as_json, cli, command, run_agent, script
from tests.support.repos import make_repo, write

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


def with_closed(stream, repo, *arguments):
    reading, writing = os.pipe()
    os.close(reading)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: writing}
    done = subprocess.run(command(*arguments), cwd=repo, **streams)
    os.close(writing)
    return done


@pytest.mark.parametrize("arguments", ["manager export", "manager list", "runs list --json", "--help"])
def test_a_closed_pipe_is_quiet(calc, arguments):
    done = with_closed("stdout", calc, *arguments.split())
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_run_goes_on_when_nobody_reads_its_progress(calc):
    replies = script(calc, {"Worker": [FIX]})
    done = with_closed("stderr", calc, "agent", GOAL, "--no-check", "--replies", replies, "--json")
    assert done.returncode == 0 and json.loads(done.stdout)["status"] == "committed"


def test_a_goal_about_tests_that_cannot_run_asks_no_model(tmp_path):
    repo = make_repo(tmp_path / "bare", {"calc.py": "def add(a, b):\n    return a - b\n"})
    result = run_agent(repo, {"Worker": [FIX]}, goal="make the tests pass").result
    assert (result.status, result.usage.calls) == ("error", 0) and "--check" in result.reason


@pytest.mark.parametrize("goal", ["- make add return the sum", "--verbose aside, make add return the sum"])
def test_a_sentence_that_starts_with_a_dash_is_text(calc, goal):
    assert as_json(calc, "task", "add", goal)["goal"] == goal


def test_an_unknown_option_is_still_refused(calc):
    assert "No such option" in cli(calc, "task", "add", "--verbose", "a goal").stderr


def test_a_goal_and_a_list_in_windows_1252_keep_their_signs(calc):
    write(calc, {"todo.md": "- [ ] Show “€5”\r\n".encode("cp1252")})
    listed = cli(calc, "task", "add", "--from", "todo.md")
    cli(calc, "task", "add", "-", input="Hide “€6”", encoding="cp1252")

    assert [task["goal"] for task in as_json(calc, "task", "list")] == ["Show “€5”", "Hide “€6”"]
    assert "todo.md is not UTF-8, and was read as windows-1252" in listed.stderr


def in_a_mount_namespace(script, repo, *arguments):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode if which("unshare") else 1:
        pytest.skip("this machine allows no mount namespace")
    line = ["unshare", "-rm", "sh", "-c", f'{script} && exec "$@"', "sh", *command(*arguments, "-C", repo)]
    return subprocess.run([*line, "--json"], cwd="/", capture_output=True, text=True)


@pytest.mark.parametrize("runs", [0, 1])
def test_runs_are_listed_on_a_read_only_disk(calc, runs):
    made = [run_agent(calc, {"Worker": [FIX]}, no_check=True).result.run for _ in range(runs)]
    read_only = f"mount --bind {calc} {calc} && mount -o remount,bind,ro {calc}"

    listed, added = (
        in_a_mount_namespace(read_only, calc, *each) for each in (["runs", "list"], ["task", "add", "x"])
    )
    assert [each["run"] for each in json.loads(listed.stdout)] == made
    assert added.returncode == 2 and "readonly" in added.stderr


@pytest.mark.parametrize("kilobytes", [4, 56])
def test_a_full_cache_disk_is_said_in_words(calc, kilobytes):
    cache_dir().mkdir(parents=True, exist_ok=True)
    small = f"mount -t tmpfs -o size={kilobytes}k tmpfs {cache_dir()}"
    done = in_a_mount_namespace(small, calc, "agent", GOAL, "--replies", script(calc, {"Worker": [FIX]}))
    reason = json.loads(done.stdout)["reason"]
    assert done.returncode in (2, 4) and "disk" in reason and "[" not in reason, reason


def test_the_list_of_commands_loads_none_of_their_work():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ruchat", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not [
        name
        for name in ("backlog.board", "config.settings", "runs.session")
        if f"ruchat.{name}" in done.stderr
    ]
