"""`ruchat doctor`."""

import json
from pathlib import Path

import pytest

import ruchat
from ruchat.config.settings import config_dir
from tests.support.agent import FIX, as_json, cli, free_port, run_agent
from tests.support.fake_ollama import FakeOllama
from tests.support.repos import write
from tests.support.serving import MEDIUM


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with FakeOllama(models=[MEDIUM]) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        yield server


def findings(report, status):
    return "\n".join(
        f"{each['topic']}: {each['detail']}" for each in report["checks"] if each["status"] == status
    )


def everything_in(*folders):
    return {path: path.is_file() and path.read_bytes() for folder in folders for path in folder.rglob("*")}


@pytest.mark.parametrize("has_run", [False, True])
def test_it_looks_at_everything_and_changes_nothing(calc, private_user, has_run):
    if has_run:
        run_agent(calc, {"Worker": [FIX]}, no_check=True)
    before = everything_in(calc, private_user)
    report = as_json(calc, "doctor")
    assert everything_in(calc, private_user) == before
    assert report["ok"] and report["path"] == str(Path(ruchat.__file__).parent)
    topics = {"ollama", "models", "git", "sandbox", "tests", "settings", "teams", "plugins", "index", "state"}
    assert topics <= {each["topic"] for each in report["checks"]}
    assert "window of 32,768" in findings(report, "ok") and "0.24.0" in findings(report, "ok")


def test_the_most_important_remedy_comes_first(calc):
    shell = {"description": "", "command": ["bash", "-c", "ls {path}"], "parameters": {"path": "path"}}
    write(config_dir(), {"config.json": json.dumps({"tools": {"lister": shell}})})
    done = cli(calc, "doctor", env={"OLLAMA_HOST": f"127.0.0.1:{free_port()}"})
    assert done.returncode == 1 and done.stdout.startswith("First: Start it with `ollama serve`")
    assert "lister wraps a shell" in done.stdout


def test_each_broken_thing_is_named(calc):
    write(config_dir(), {"config.toml": "plugins = ['absent']\nroles.Worker.model = 'missing:7b'"})
    write(
        calc, {".ruchat/teams/review.toml": "enabled = false", ".git/ruchat/state.db": "not a database" * 99}
    )
    errors = findings(as_json(calc, "doctor"), "error")
    assert all(said in errors for said in ("'absent'", "shadowed_disabled", "is damaged", "missing:7b"))


def test_broken_settings_and_no_repository_do_not_stop_it(tmp_path):
    write(config_dir(), {"config.toml": "modle = 'x'"})
    report = as_json(tmp_path, "doctor")
    assert "unknown key 'modle'" in findings(report, "error") and "not a git" in findings(report, "warning")
