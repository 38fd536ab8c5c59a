"""The whole benchmark: the real command and the real agent, against a stand-in for Ollama."""

import json
import os
import re
import sqlite3
from contextlib import closing

import pytest

from ruchat.bench.results import Results, Setup, Trial, setup_variables
from ruchat.bench.trial import run_for
from tests.support.agent import cli
from tests.support.fake_ollama import FakeOllama


def answering(body):
    def respond(request):
        if request["messages"][-1]["role"] == "assistant":
            return f"\n    return {body}\n```"
        return '{"verdict": "approve"}'

    return respond


@pytest.fixture
def ollama(monkeypatch):
    with FakeOllama(answering("a + b")) as fake:
        monkeypatch.setenv("OLLAMA_HOST", fake.url)
        yield fake


@pytest.fixture
def bench(suite, tmp_path, ollama):
    def bench(*options):
        return cli(tmp_path, "bench", suite, *options)

    return bench


def records(tmp_path):
    return list(tmp_path.glob("ruchat-bench/trials/add/*/record.json"))


def test_a_solved_task_is_recorded_with_its_traces_and_never_run_again(bench, ollama, tmp_path):
    first = bench("--team", "solo", "--seed", "7", "--json")
    assert first.returncode == 0, first.stderr
    [summary] = json.loads(first.stdout)["summaries"]
    assert (summary["solved"], summary["possible"]) == (1, 1)
    assert summary["tokens_per_solved"] > 0
    assert summary["pins"][0]["model_digest"] == ollama.models[0].listing()["digest"]
    assert summary["pins"][0]["ollama"] == "0.24.0"

    loading, asking = ollama.requests
    assert loading["options"]["num_predict"] == 1
    assert loading["options"]["num_ctx"] == asking["options"]["num_ctx"]
    assert "test_more" not in json.dumps(asking)

    traces = records(tmp_path)[0].parent
    assert "+    return a + b" in (traces / "change.diff").read_text()
    assert "return a + b" in (traces / "transcript.txt").read_text()
    assert "2 passed" in (traces / "judge.log").read_text()
    with closing(sqlite3.connect(traces / "state.db")) as journal:
        assert "make the tests pass" in "".join(journal.iterdump())

    again = bench("--team", "solo", "--seed", "7")
    assert "Solved: 1 of 1" in again.stdout
    assert len(ollama.requests) == 2

    ollama.models[0].listed["digest"] = "f" * 64
    refused = bench("--team", "solo", "--seed", "8")
    assert (refused.returncode, len(ollama.requests)) == (2, 2)
    assert "digest" in refused.stderr


def test_overfitting_is_a_wrong_commit_and_variables_reach_the_agent(bench, ollama, monkeypatch):
    ollama.respond = answering("a + 3")
    monkeypatch.setenv("RUCHAT_OPTIONS__TOP_K", "11")
    [summary] = json.loads(bench("--team", "solo", "--json").stdout)["summaries"]
    assert (summary["solved"], summary["wrong_commits"]) == (0, 1)
    assert ollama.requests[-1]["options"]["top_k"] == 11
    assert summary["setup"]["variables"]["RUCHAT_OPTIONS__TOP_K"] == "11"


def test_each_wording_is_a_trial_and_a_row_of_the_breakdown(bench, reword, tmp_path):
    reword(goal="add subtracts")
    options = ("--team", "solo", "--wording", "plain", "--wording", "reworded")
    done = bench(*options, "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert [summary["setup"]["wording"] for summary in report["summaries"]] == ["plain", "reworded"]
    rows = [
        (part["wording"], part["bug_reports"], part["failing_test_trials"]) for part in report["breakdown"]
    ]
    assert rows == [("plain", 0, 1), ("reworded", 1, 0)]

    [transcript] = tmp_path.glob("ruchat-bench/trials/add/*reworded*/transcript.txt")
    assert "add subtracts" in transcript.read_text()
    assert "add(2, 3)" not in transcript.read_text()

    again = bench(*options)
    assert "0 of 2 trials to run" in again.stderr
    assert re.search(r"tune +plain +1/1 100%.*\ntune +reworded +./1", again.stdout)


def test_another_profile_variable_cap_or_wording_makes_another_trial(tmp_path):
    changes = [{}, {"profile": "bare"}, {"variables": {"RUCHAT_ROUNDS": "1"}}, {"max_seconds": 9}]
    changes.append({"wording": "reworded"})
    setups = [Setup(**{"model": "m", "team": "solo", "max_seconds": 240} | change) for change in changes]
    trials = [Trial(task="add", task_digest="d", setup=setup, seed=1) for setup in setups]
    assert len(set(map(Results(tmp_path).folder, trials))) == len(changes)


def test_an_outage_is_not_recorded_as_a_failed_task(bench, ollama, tmp_path):
    def fail_after_loading(request):
        ollama.overrides["/api/tags"] = (503, {"error": "shutting down"})
        return "Hi"

    ollama.respond = fail_after_loading
    assert bench("--team", "solo").returncode == 4
    assert not records(tmp_path)


def test_a_wrong_call_of_the_agent_stops_the_benchmark(bench, tmp_path):
    done = bench("--team", "sollo")
    assert done.returncode == 2
    assert "Did you mean 'solo'" in done.stderr
    assert not records(tmp_path)


def test_verifying_needs_no_model_and_fails_on_an_unsound_task(bench, ollama, rewrite):
    rewrite('bad = "a - b"', 'bad = "b + a"')
    done = bench("--verify", "--json")
    assert (done.returncode, json.loads(done.stdout)["verified"]) == (1, 0)
    assert not ollama.calls


def test_logging_and_the_servers_address_are_no_part_of_a_setup(monkeypatch):
    monkeypatch.delenv("RUCHAT_CHECK_REPEATS")
    for name in ("RUCHAT_LOG", "RUCHAT_HOST", "RUCHAT_ROUNDS"):
        monkeypatch.setenv(name, "2")
    assert [name for name in setup_variables() if "_TEST_" not in name] == ["RUCHAT_ROUNDS"]


def test_a_program_that_overstays_is_killed(tmp_path):
    assert not run_for(
        ["sleep", "600"], 0.1, env=os.environ, stdout=tmp_path / "out", stderr=tmp_path / "err"
    )
