"""Detached runs, their mailbox, and stepping."""

import json
import subprocess
import sys

import psutil
import pytest

from ruchat.runs.claims import Claim, Holder
from tests.support.agent import FIX, GOAL, as_json, cli, command, run_agent, script, until
from tests.support.running import sql
from tests.support.serving import prompt


@pytest.fixture
def detached(calc, slow_model):
    assert as_json(calc, "agent", GOAL, "--detach", "--no-check")["status"] == "running"
    assert slow_model.asked.wait(60)
    yield
    slow_model.go.set()
    cli(calc, "runs", "show", "--follow")


def test_what_a_run_is_told_reaches_its_next_stage(calc, slow_model, detached):
    assert as_json(calc, "runs", "tell", "last", "mind the zeroes")["message"]["state"] == "queued"
    slow_model.go.set()

    assert cli(calc, "runs", "show", "--follow").returncode == 0
    assert "mind the zeroes" in prompt(slow_model.requests[-1])
    assert [each["state"] for each in as_json(calc, "runs", "show")["messages"]] == ["handled"]
    assert cli(calc, "runs", "tell", "last", "too late").returncode == 2


@pytest.mark.parametrize(("verb", "status", "code"), [("pause", "paused", 3), ("stop", "stopped", 1)])
def test_a_halt_waits_for_the_stages_end(calc, slow_model, detached, verb, status, code):
    assert as_json(calc, "runs", verb, "last")["status"] == "running"
    slow_model.go.set()

    assert cli(calc, "runs", "show", "--follow").returncode == code
    halted = as_json(calc, "runs", "show")
    assert (halted["status"], halted["usage"]["calls"]) == (status, 2)  # the Intent, and the Scoper's look
    assert as_json(calc, "runs", "resume")["status"] == "committed"


def test_following_again_repeats_no_event(calc, slow_model, detached):
    with subprocess.Popen(
        command("runs", "show", "--follow", "--json"), cwd=calc, stdout=subprocess.PIPE
    ) as first:
        seen = [json.loads(first.stdout.readline()) for _ in range(3)]
        first.kill()
    slow_model.go.set()
    seen += map(
        json.loads, cli(calc, "runs", "show", "-f", "--json", "--after", seen[-1]["seq"]).stdout.splitlines()
    )

    assert [event["seq"] for event in seen] == list(range(1, len(seen) + 1))
    assert seen[-1]["status"] == "committed"


def living(processes):
    """Their names. `process_iter` passes over a process that ends while it is read."""
    found = psutil.process_iter(["name", "status"])
    return [each.info["name"] for each in found if each in processes and each.info["status"] != "zombie"]


def test_kill_ends_a_stuck_run_with_its_children(calc):
    replies = script(calc, {"Worker": [FIX]})
    run = as_json(calc, "agent", GOAL, "--detach", "--check", "sleep 987", "--replies", replies)["run"]
    holder = psutil.Process(json.loads((calc / f".git/ruchat/locks/{run}.lock").read_text())["pid"])
    until(lambda: "sleep" in living(holder.children(recursive=True)))
    family = [holder, *holder.children(recursive=True)]
    holder.suspend()

    assert as_json(calc, "runs", "kill", run)["status"] == "killed"
    assert not living(family)


def test_kill_spares_a_process_that_only_has_the_holders_id(calc):
    run = run_agent(calc, {"Worker": [FIX]}, order={"approve": True}, no_check=True).result.run
    bystander = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    with Claim(calc / ".git/ruchat", run) as claim:
        claim.name(Holder.of(bystander.pid))
        done = cli(calc, "runs", "kill", run)
    bystander.communicate(b"\n")

    assert done.returncode == 2 and "cannot be verified" in done.stderr and bystander.returncode == 0


def test_a_stale_claim_is_shown_and_taken_over(calc):
    run_agent(calc, {"Worker": [FIX]}, order={"approve": True}, no_check=True)
    cli(calc, "runs", "tell", "last", "hello")
    sql(calc, "UPDATE messages SET state = 'claimed', claimed_by = 'process 7'")

    assert "stale: process 7 is gone" in cli(calc, "runs", "show").stdout
    cli(calc, "runs", "deny")
    assert as_json(calc, "runs", "show")["messages"][0]["state"] == "handled"


def test_the_plan_the_diff_and_the_logs_are_artifacts(calc):
    assert {"plan", "diff", "baseline.log"} <= set(run_agent(calc, {"Worker": [FIX]}).result.artifacts)
    assert "test_add" in cli(calc, "runs", "show", "--artifact", "baseline.log").stdout
    assert "It has: plan" in cli(calc, "runs", "show", "--artifact", "nothing").stderr


@pytest.mark.parametrize(
    ("typed", "status", "calls"), [("c\n", "committed", 1), ("q\n", "stopped", 0), ("", "paused", 0)]
)
def test_a_break_shows_the_prompt_and_the_context(calc, typed, status, calls):
    replies = script(calc, {"Worker": [FIX]})
    done = cli(
        calc, "agent", GOAL, "--no-check", "--break", "worker", "--replies", replies, "--json", input=typed
    )
    result = json.loads(done.stdout)

    assert (result["status"], result["usage"]["calls"]) == (status, calls)
    assert "Context before the Worker" in done.stderr and "return a - b" in done.stderr
    assert "before the Architect" not in done.stderr


def test_stepping_through_a_debug_sequence_can_skip_a_role(calc):
    sequence = script(
        calc, {"sequence": ["Architect", "Worker"], "replies": {"Architect": "SKIPPED", "Worker": FIX}}
    )
    done = cli(calc, "agent", GOAL, "--debug-sequence", sequence, "--step", "--json", input="s\nc\n")
    assert json.loads(done.stdout)["usage"]["calls"] == 1 and "SKIPPED" not in done.stderr
