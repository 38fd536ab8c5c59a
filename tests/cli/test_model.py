import asyncio
import json

import httpx
import pytest
from typer.testing import CliRunner

from ruchat.cli.model import app
from ruchat.core.errors import BackendError, UsageError
from ruchat.models.install import store
from ruchat.models.preferences import machine_memory, recommended
from tests.support.installing import OLLAMA, FakeOllama, ndjson
from tests.support.weights import gguf_file, safetensors_folder


@pytest.fixture
def ollama(respx_mock, tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", OLLAMA)
    monkeypatch.chdir(tmp_path)
    return FakeOllama(respx_mock, gguf_file(tmp_path / f"sha256-{'a' * 64}"))


def model(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_list_marks_the_model_that_a_run_would_use(ollama):
    ollama.models["tiny:1b"] = "digest"
    assert model("list").stdout.splitlines()[1].split() == ["*", "tiny:1b", "1.8", "GB", "1.7B", "completion"]
    assert json.loads(model("list", "--json").stdout)["chosen"] == "tiny:1b"


def test_an_empty_list_says_how_to_get_a_model(ollama):
    assert "ruchat model pull" in model("list").stdout
    assert json.loads(model("list", "--json").stdout)["chosen"] is None


def test_pull_without_a_name_gets_what_fits_the_machine(ollama):
    result = model("pull", "--json")
    assert json.loads(result.stdout)["name"] == recommended(machine_memory())
    quarters = [f"pulling ab12: {percent}% of 80 MB" for percent in range(0, 101, 25)]
    assert result.stderr.splitlines() == ["pulling manifest", *quarters]


@pytest.mark.parametrize("arguments", [("pull", "big:cloud"), ("import", "Big-120B-cloud")])
def test_cloud_names_are_refused_before_any_request(ollama, respx_mock, tmp_path, arguments):
    safetensors_folder(tmp_path / "Big-120B-cloud")
    with pytest.raises(UsageError, match="cloud-backed"):
        model(*arguments)
    assert not respx_mock.calls


@pytest.mark.parametrize(
    ("answer", "error", "remedy"),
    [
        (ndjson({"error": "pull model manifest: no such host"}), UsageError, "ruchat model import"),
        (ndjson({"status": "pulling manifest"}), BackendError, "again"),
        (httpx.ConnectError("refused"), BackendError, "ollama serve"),
    ],
)
def test_a_failed_pull_names_its_remedy(ollama, answer, error, remedy):
    ollama.pull.side_effect = [answer]
    with pytest.raises(error, match=remedy):
        model("pull", "tiny")


def test_a_silent_registry_is_given_up(ollama, monkeypatch):
    async def silence():
        yield b'{"status": "pulling manifest"}\n'
        await asyncio.Event().wait()

    monkeypatch.setattr(store, "_REGISTRY_SECONDS", 0.05)
    ollama.pull.side_effect = [httpx.Response(200, content=silence())]
    with pytest.raises(BackendError, match="no answer from the registry"):
        model("pull", "tiny")


def test_import_keeps_warnings_and_progress_off_the_json(ollama, tmp_path):
    safetensors_folder(tmp_path / "Odd-1B", chat_template="{{ strange }}")
    result = model("import", "Odd-1B", "--json")
    assert json.loads(result.stdout)["name"] == "odd:1b"
    assert "converting model" in result.stderr
    assert "warning: The chat template" in result.stderr
    assert model("import", "Odd-1B").stdout == "odd:1b is up to date.\n"
