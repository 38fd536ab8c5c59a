import asyncio

import pytest

from ruchat.core.errors import BackendError, UsageError
from ruchat.models.client import RetryPolicy
from ruchat.models.install import sources
from tests.support.agent import free_port
from tests.support.installing import FILES, INFO, FakeHub

NAME = "model.safetensors"
WEIGHTS = bytes(range(256)) * 4


@pytest.fixture
def hub(monkeypatch):
    with FakeHub({NAME: WEIGHTS, "config.json": b"{}", "tokenizer.json": b"[]"}) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.delenv("HF_TOKEN", raising=False)
        monkeypatch.setattr(sources, "_RETRIES", RetryPolicy(backoff=(0, 0)))
        yield hub


def download(folder):
    asyncio.run(sources.Download("org/Tiny", None, folder).run(lambda update: None))
    return (folder / NAME).read_bytes()


def ranges(hub):
    return [asked for name, asked in hub.downloads if name == NAME]


def test_an_interrupted_download_goes_on_where_it_stopped(hub, tmp_path):
    (tmp_path / NAME).write_bytes(WEIGHTS[:100])
    assert download(tmp_path) == WEIGHTS
    assert ranges(hub) == ["bytes=100-"]


def test_a_dropped_connection_is_resumed(hub, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.DOWNLOAD_CHUNK_SIZE", 100)
    hub.answers[FILES + NAME] = [(200, WEIGHTS[:300], {"Content-Length": len(WEIGHTS)})]
    assert download(tmp_path) == WEIGHTS
    assert ranges(hub) == [None, "bytes=300-"]


@pytest.mark.parametrize("answer", [(200, WEIGHTS, {}), (503, b"", {})], ids=["whole", "busy"])
def test_a_server_that_ignores_the_range_or_fails_once_is_no_obstacle(hub, tmp_path, answer):
    (tmp_path / NAME).write_bytes(WEIGHTS[:100])
    hub.answers[FILES + NAME] = [answer]
    assert download(tmp_path) == WEIGHTS


@pytest.mark.parametrize("stale", [b"x" * 100, b"x" * len(WEIGHTS), WEIGHTS + b"x"], ids=len)
def test_what_an_older_version_left_is_replaced(hub, tmp_path, stale):
    (tmp_path / NAME).write_bytes(stale)
    assert download(tmp_path) == WEIGHTS


@pytest.mark.parametrize("name", [NAME, "config.json"])
def test_a_damaged_download_is_never_kept(hub, tmp_path, name):
    hub.answers[FILES + name] = [(200, hub.files[name][::-1], {})] * 3
    with pytest.raises(BackendError, match="checksum"):
        download(tmp_path)
    assert not (tmp_path / name).exists()


def test_the_token_goes_to_the_hub_and_not_where_it_redirects(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    with FakeHub(hub.files) as storage:
        hub.answers[FILES + NAME] = [(302, b"", {"Location": storage.url + FILES + NAME})]
        assert download(tmp_path) == WEIGHTS
    assert {headers["Authorization"] for *_, headers in hub.calls} == {"Bearer made-up"}
    assert [headers["Authorization"] for *_, headers in storage.calls] == [None]


def test_the_hub_is_asked_for_nothing_but_the_model(hub, tmp_path, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    download(tmp_path)
    assert constants.HF_HUB_DISABLE_TELEMETRY
    assert {path for _, path, _ in hub.calls} == {INFO, *(FILES + name for name in hub.files)}


@pytest.mark.parametrize(
    ("status", "body", "error", "remedy"),
    [
        (401, b"", UsageError, "HF_TOKEN"),
        (503, b"", BackendError, "HF_ENDPOINT"),
        (200, b"<html>Sign in</html>", BackendError, "HF_ENDPOINT"),
    ],
)
def test_a_hub_that_will_not_answer_is_explained(hub, tmp_path, status, body, error, remedy):
    hub.answers[INFO] = [(status, body, {})]
    with pytest.raises(error, match=remedy):
        download(tmp_path)


def test_a_hub_that_is_down_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(BackendError, match="HF_ENDPOINT"):
        download(tmp_path)
