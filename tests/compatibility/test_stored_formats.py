"""What a release stored or printed stays readable. No folder here ever changes."""

import json
import shutil
from pathlib import Path

import pytest

from ruchat.database import MIGRATIONS
from tests.support.agent import as_json, cli
from tests.support.repos import git, make_repo

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
RUNS = Path(__file__).parent / "runs-2d6547b"  # one run in each state, and a backlog
of_the_release = pytest.mark.parametrize("frozen", [RUNS], ids=[RUNS.name])


@pytest.fixture(params=[*FORMATS, RUNS], ids=lambda folder: folder.name)
def frozen(request):
    return request.param


@pytest.fixture
def repo(frozen, tmp_path):
    root = make_repo(tmp_path / "repo", {"README.md": "Replaced by the bundle.\n"})
    git(root, "fetch", "-q", "--update-head-ok", str(frozen / "repository.bundle"), "+refs/*:refs/*")
    git(root, "reset", "-q", "--hard")
    (root / ".git/ruchat").mkdir()
    shutil.copy(frozen / "state.db", root / ".git/ruchat")
    return root


def within(old, new):
    """`new`, without the keys that it has gained."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], value) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [within(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_the_present_format_is_frozen():
    assert f"format-{len(MIGRATIONS)}" in [folder.name for folder in FORMATS]


def test_results_messages_and_memories_read_as_they_did(frozen, repo):
    for sample in json.loads((frozen / "outputs.json").read_text()):
        assert within(sample["output"], as_json(repo, *sample["command"])) == sample["output"]


def test_events_read_as_they_did(frozen, repo):
    old = list(map(json.loads, (frozen / "events.jsonl").read_text().splitlines()))
    printed = cli(repo, "runs", "trace", old[0]["run"], "--jsonl", "-").stdout
    assert within(old, list(map(json.loads, printed.splitlines()))) == old


def run_that_is(repo, status):
    return next(each["run"] for each in as_json(repo, "runs", "list") if each["status"] == status)


def test_a_run_that_waited_can_still_be_approved(repo):
    result = as_json(repo, "runs", "approve", run_that_is(repo, "waiting"))
    assert result["status"] == "committed" and "a + b" in git(repo, "show", f"{result['commit']}:calc.py")


@of_the_release
def test_a_committed_run_can_be_applied_and_undone(repo):
    run = run_that_is(repo, "committed")
    assert cli(repo, "apply", run).returncode == 0 and "a + b" in (repo / "calc.py").read_text()
    assert cli(repo, "undo", run).returncode == 0 and "a - b" in (repo / "calc.py").read_text()


@of_the_release
def test_a_run_that_was_killed_between_two_tools_resumes_and_applies(repo):
    result = as_json(repo, "runs", "resume", run_that_is(repo, "interrupted"))
    assert (result["status"], result["evidence"], result["usage"]["calls"]) == ("committed", "fixed", 4)
    assert cli(repo, "apply", result["run"]).returncode == 0 and "a + b" in (repo / "calc.py").read_text()


def test_replay_tells_changed_prompts_from_a_divergence(repo):
    replayed = as_json(repo, "runs", "replay", run_that_is(repo, "committed"))
    changed = replayed["changed_prompts"][0]
    assert replayed["divergence"] is None and replayed["stages"] >= 7
    assert changed["what"] == "the Worker's prompt" and "run_checks" in changed["difference"]


@of_the_release
def test_an_answered_run_replays(repo):
    done = cli(repo, "runs", "replay", run_that_is(repo, "answered"))
    assert done.returncode == 0 and "Prompts have changed" in done.stdout


@of_the_release
def test_an_answer_is_given_again(repo):
    assert "calc.py:2" in as_json(repo, "runs", "resume", run_that_is(repo, "answered"))["answer"]


@of_the_release
def test_a_ready_task_can_be_merged(repo):
    assert cli(repo, "task", "merge", "twice").returncode == 0
    assert "def twice" in (repo / "calc.py").read_text()
