"""A run goes on after any interruption, and after a limit is raised."""

import errno
import itertools
import signal
import subprocess

import pytest

from ruchat.core.errors import StorageError, UsageError
from ruchat.core.events import ModelAnswered
from ruchat.git.worktree import Worktree
from ruchat.runs.journal import Journal
from tests.support.agent import (
    APPROVE,
    FIX,
    GOAL,
    PROJECT,
    as_json,
    cli,
    command,
    reject,
    returning,
    run_agent,
    script,
)
from tests.support.repos import git, make_repo
from tests.support.running import resumed

CHECK = "grep -q 'a + b' calc.py"
EVENTFUL = {
    "Worker": [returning("a * b"), returning("(a + b)"), FIX],
    "Critic_0": [reject("needless brackets"), APPROVE],
    "Critic_1": [APPROVE, APPROVE],
}


def calls(run):
    return sorted((each.key, each.reply and each.reply.text) for each in run.of(ModelAnswered))


def failing_appends(monkeypatch, is_lost, error):
    append, numbers = Journal.append, itertools.count()

    def unreliable(*arguments):
        if is_lost(next(numbers)):
            raise error
        return append(*arguments)

    monkeypatch.setattr(Journal, "append", unreliable)


def test_a_run_that_is_cut_off_after_any_event_ends_the_same(tmp_path, monkeypatch):
    monkeypatch.setenv("RUCHAT_SANDBOX__MODE", "off")  # for speed
    first = make_repo(tmp_path / "whole", PROJECT)
    whole = run_agent(first, EVENTFUL, check=CHECK)
    for kept in itertools.count(1):
        repo = make_repo(tmp_path / f"cut{kept}", PROJECT)
        with monkeypatch.context() as patch:
            failing_appends(patch, lambda number, kept=kept: number >= kept, StorageError("Disk full."))
            if run_agent(repo, EVENTFUL, check=CHECK).context.status == "committed":
                break
        run = resumed(repo)

        assert calls(run) == calls(whole), kept
        assert git(repo, "diff", "main", run.result.commit) == git(first, "diff", "main", whole.result.commit)
        assert git(repo, "branch", "--list", "ruchat/*") == run.result.branch
    assert kept > 30


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_signalled_run_shows_as_interrupted_and_resumes(calc, slow_model, number):
    with subprocess.Popen(
        command("agent", GOAL, "--check", CHECK), cwd=calc, stderr=subprocess.DEVNULL
    ) as agent:
        assert slow_model.asked.wait(60)
        rival = cli(calc, "runs", "resume")
        agent.send_signal(number)
    slow_model.go.set()

    assert rival.returncode == 2 and f"process {agent.pid} " in rival.stderr
    assert agent.returncode == (130 if number == signal.SIGINT else -9)
    assert as_json(calc, "runs", "list")[0]["status"] == "interrupted"
    assert as_json(calc, "runs", "resume")["evidence"] == "fixed"


def test_a_kill_in_the_middle_of_a_commit_leaves_one_branch(calc):
    hook, marker = calc / ".git/hooks/commit-msg", calc.parent / "pid"
    hook.write_text(f"#!/bin/sh\n[ -f {marker} ] && kill -9 $(cat {marker}) && rm {marker}\nexit 0\n")
    hook.chmod(0o755)
    replies = script(calc, {"Worker": [FIX]})
    with subprocess.Popen(command("agent", GOAL, "--no-check", "--replies", replies), cwd=calc) as agent:
        marker.write_text(str(agent.pid))
    result = resumed(calc).result

    assert agent.returncode == -9 and result.usage.calls == 1
    assert git(calc, "branch", "--list", "ruchat/*") == result.branch


def test_a_full_disk_under_the_worktree_interrupts_the_run(calc, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Worktree, "write", full)
        result = run_agent(calc, {"Worker": [FIX]}, check=CHECK).result

    assert result.status == "interrupted" and "No space" in result.reason
    assert resumed(calc).result.evidence == "fixed"


@pytest.mark.parametrize(
    ("low", "high", "said"),
    [
        ({"max_calls": 1}, {"max_calls": 9}, "1 model calls"),
        ({"max_tokens": 1}, {"max_tokens": 90_000}, "token budget"),
        ({"attempts": 1, "rounds": 1}, {"rounds": 2}, "rounds"),
    ],
)
def test_a_spent_budget_stays_spent_until_it_is_raised(calc, low, high, said):
    result = run_agent(calc, {"Worker": [returning("a * b"), FIX]}, check=CHECK, **low).result
    assert (result.status, result.limit_reached, result.usage.calls) == ("failed", True, 1)
    assert said in result.reason and resumed(calc).result.usage.calls == 1

    result = resumed(calc, **high).result
    assert (result.status, result.reason, result.usage.calls) == ("committed", None, 2)


def test_the_watchdog_ends_a_hung_call(calc, slow_model):
    result = run_agent(calc, no_check=True, max_seconds=1).result
    assert result.status == "failed" and "time budget" in result.reason
    slow_model.go.set()
    assert resumed(calc, max_seconds=600).result.status == "committed"


def test_a_run_that_makes_no_progress_ends_early(calc):
    result = run_agent(calc, {"Worker": [returning("a * b")] * 16}, check=CHECK).result
    assert "no progress" in result.reason and result.usage.calls < 10


def test_a_limit_must_be_positive(calc):
    run_agent(calc, {"Worker": []}, no_check=True)
    with pytest.raises(UsageError, match="rounds"):
        resumed(calc, rounds=0)
