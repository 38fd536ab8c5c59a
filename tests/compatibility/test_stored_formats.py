"""What a release stored or printed stays readable. Each folder here is one format, and never changes."""

import json
import shutil
from pathlib import Path

import pytest

from ruchat.store.database import MIGRATIONS
from tests.support.agent import as_json, cli
from tests.support.repos import git, make_repo

FORMATS = sorted(Path(__file__).parent.glob("format-*"))


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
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


def test_a_run_that_waited_can_still_be_approved(repo):
    result = as_json(repo, "runs", "approve")
    assert result["status"] == "committed" and "a + b" in git(repo, "show", f"{result['commit']}:calc.py")
