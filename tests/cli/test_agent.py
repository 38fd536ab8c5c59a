"""The command line, as a user or a script meets it."""

import json
import os
import pty
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

import ruchat
from tests.support.agent import CALC, FIX, GOAL, cli, command, returning, script
from tests.support.fake_ollama import FakeOllama, piece
from tests.support.repos import git, write


def agent(repo, replies, *arguments, **options):
    return cli(repo, "agent", "--replies", script(repo, replies), *arguments, **options)


def test_version(tmp_path):
    assert cli(tmp_path, "--version").stdout == f"ruchat {ruchat.__version__}\n"


def test_json_is_one_document_and_runs_can_be_read_back(calc, tmp_path):
    done = cli(
        tmp_path, "agent", "-", "-C", calc, "--json", "--replies", script(calc, {"Worker": [FIX]}), input=GOAL
    )

    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["reason"], result["files"]) == (
        0,
        "committed",
        None,
        ["calc.py"],
    )
    assert set(result["usage"]) == {"calls", "prompt_tokens", "output_tokens", "seconds"}
    assert "must fix: test_calc.py::test_add" in done.stderr and "\x1b" not in done.stderr
    assert json.loads(cli(calc, "runs", "show", result["run"][:3], "--json").stdout) == result
    assert [run["run"] for run in json.loads(cli(calc, "runs", "list", "--json").stdout)] == [result["run"]]
    assert (
        cli(calc, "runs", "diff", "last").stdout.strip()
        == git(calc, "diff", "HEAD", result["commit"]).strip()
    )
    assert "--- Worker sees" in cli(calc, "runs", "show", "--transcript").stdout


def test_apply_and_undo(calc):
    assert "Next: ruchat apply" in agent(calc, {"Worker": [FIX]}, GOAL).stdout

    assert cli(calc, "apply", "last").returncode == 0 and "a + b" in (calc / "calc.py").read_text()
    assert "already holds" in cli(calc, "apply", "last").stdout
    assert cli(calc, "undo", "last").returncode == 0 and (calc / "calc.py").read_text() == CALC

    write(calc, {"calc.py": CALC.replace("a - b", "b - a")})
    refused = cli(calc, "apply", "last")
    assert (
        refused.returncode == 1 and "calc.py" in refused.stderr and "b - a" in (calc / "calc.py").read_text()
    )


def test_the_apply_flag_from_a_subfolder(calc):
    (calc / "sub").mkdir()
    replies = script(calc, {"Worker": [FIX]})
    done = cli(calc / "sub", "agent", GOAL, "--file", "../calc.py", "--apply", "--json", "--replies", replies)

    assert json.loads(done.stdout)["applied"]["commit"] == git(calc, "rev-parse", "HEAD")
    assert len(json.loads(cli(calc, "runs", "gc", "--json").stdout)["removed"]) == 1
    assert git(calc, "for-each-ref", "refs/ruchat/runs") == "" and "a + b" in cli(calc, "runs", "diff").stdout


def test_a_failed_run_exits_1_and_cannot_be_applied(calc):
    done = agent(calc, {"Worker": [returning("0")]}, GOAL)

    assert done.returncode == 1 and "assert 0 == 5" in done.stdout
    assert "made no commit" in cli(calc, "apply").stderr and "return 0" in cli(calc, "runs", "diff").stdout


def test_concurrent_runs_do_not_collide(calc):
    arguments = command("agent", GOAL, "--json", "--replies", script(calc, {"Worker": [FIX]}))
    processes = [subprocess.Popen(arguments, cwd=calc, stdout=subprocess.PIPE) for _ in range(3)]

    results = [json.loads(process.communicate(timeout=200)[0]) for process in processes]
    assert {result["evidence"] for result in results} == {"fixed"}
    assert len({result["branch"] for result in results}) == 3


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "no goal"),
        (["x" * 30_000], "limit"),
        ([GOAL, "--attempts", "0"], "attempts"),
        ([GOAL, "--attempts", "many"], "--attempts"),
        ([GOAL, "--bogus"], "--bogus"),
        ([GOAL, "--team", "sollo"], "Did you mean 'solo'"),
        ([GOAL, "--profile", "fast"], "profiles.fast"),
        ([GOAL, "--file", "../outside.py"], "outside the repository"),
        ([GOAL, "--file", ".env"], ".env"),
        ([GOAL, "--test", "test_nothing"], "test_calc.py::test_add"),
        ([GOAL, "--no-check", "--check", "true"], "contradicts"),
        ([GOAL, "--debug-sequence", "missing.json"], "missing.json"),
        ([GOAL, "-C", "nowhere"], "not a folder"),
    ],
)
def test_bad_input_names_its_cause(calc, arguments, said):
    done = agent(calc, {}, "--json", *arguments)

    result = json.loads(done.stdout)
    assert (done.returncode, result["status"]) == (2, "error") and said in result["reason"]


def test_text_from_users_and_models_cannot_steer_the_terminal(calc):
    nasty = "\x1b]0;title\x07[bold red]:smile:"
    replies = {
        "Worker": [returning(f"a + b  # {nasty}")],
        "Critic_0": [{"verdict": "reject", "reason": nasty}],
    }
    done = agent(calc, replies, f"{GOAL} {nasty}")

    for shown in (
        done,
        cli(calc, "runs", "list", env={"COLUMNS": "200"}),
        cli(calc, "runs", "show", "--transcript"),
    ):
        assert "\x1b" not in shown.stdout + shown.stderr and "[bold red]:smile:" in shown.stdout


def test_json_logs_are_one_object_a_line(calc):
    done = agent(
        calc, {"Worker": [FIX]}, GOAL, "--no-check", env={"RUCHAT_LOG": "info", "RUCHAT_LOG_FORMAT": "json"}
    )

    events = [json.loads(line)["event"] for line in done.stderr.splitlines()]
    assert (events[0], events[-1]) == ("run_started", "run_ended") and "a - b" not in done.stderr


def test_a_terminal_shows_the_stream_then_a_coloured_diff(calc):
    def slowly(request):
        for word in ("\n    return", " a", " +", " b", "\n"):
            yield piece(word)
            time.sleep(0.4)
        yield piece() | {"done": True}

    leader, follower = pty.openpty()
    with FakeOllama(slowly) as server:
        env = os.environ | {"OLLAMA_HOST": server.url, "TERM": "xterm", "NO_COLOR": ""}
        arguments = command("agent", GOAL, "--team", "solo", "--no-check")
        process = subprocess.Popen(arguments, cwd=calc, env=env, stdout=follower, stderr=follower)
        os.close(follower)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(leader, 65536):
                screen += chunk

    assert process.wait() == 0
    for part in (b"Worker, round 1, attempt 1", b"tokens/s", b"\x1b[32m+    return a + b", b"ruchat apply"):
        assert part in screen


def processes_with(marker):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [file] if file.read_bytes() == f"sleep\0{marker}\0".encode() else []
    return found


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="finds processes through /proc")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_child_and_no_change(calc, number):
    marker = f"600.{os.getpid()}"
    check = f"grep -q 'a + b' calc.py && sleep {marker}"
    arguments = command("agent", GOAL, "--json", "--check", check, "--check-timeout", "500")
    process = subprocess.Popen(
        [*arguments, "--replies", script(calc, {"Worker": [FIX]})], cwd=calc, stdout=subprocess.PIPE
    )
    while not processes_with(marker):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(number)

    assert json.loads(process.communicate(timeout=60)[0])["status"] == "interrupted"
    assert process.returncode == 130 and not processes_with(marker)
    assert git(calc, "status", "--porcelain") == git(calc, "branch", "--list", "ruchat/*") == ""


def test_a_run_whose_backend_went_away_can_be_resumed(calc, private_user):
    replies = ["\n    return 0\n```", *[{"error": "gone", "status": 503}] * 6, "\n    return a + b\n```"]
    with FakeOllama(lambda request: replies.pop(0)) as server:
        profile = f'[profiles.far]\nhost = "{server.url}"\ntechnique.ladder = ["sample"]\n'
        write(private_user / "config", {"ruchat/config.toml": profile})
        env = {"OLLAMA_HOST": "", "OLLAMA_SERVER": ""}
        stopped = cli(calc, "agent", GOAL, "--team", "solo", "--profile", "far", "--apply", env=env)
        resumed = cli(calc, "runs", "resume", "--json", env=env)

    assert stopped.returncode == 4 and "ruchat runs resume" in stopped.stdout
    assert json.loads(resumed.stdout)["evidence"] == "fixed" and not replies
    assert "a + b" in (calc / "calc.py").read_text()


def test_the_demo_runs_the_real_agent(tmp_path):
    with FakeOllama(lambda request: "\n    return max(values)\n```") as server:
        done = cli(
            tmp_path, "demo", "-C", "demo", "--team", "solo", "--json", env={"OLLAMA_HOST": server.url}
        )

    result = json.loads(done.stdout)
    assert result["evidence"] == "fixed" and "max(values)" in git(tmp_path / "demo", "show", result["commit"])
