import asyncio

import httpx
import pytest

from ruchat.core.errors import BackendError, UsageError
from ruchat.models.install import hub as hub_module
from tests.support.installing import HUB, FakeHub

WEIGHTS = bytes(range(256)) * 4


@pytest.fixture
def hub(respx_mock, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", HUB)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr(hub_module, "_PAUSES_SECONDS", (0, 0, 0))
    return FakeHub(respx_mock, "org/tiny", {"model.safetensors": WEIGHTS, "config.json": b"{}"})


def download(target, name="model.safetensors"):
    async def run():
        async with hub_module.open_hub("org/tiny") as hub:
            await hub.download((await hub.files())[name], target, lambda update: None)

    asyncio.run(run())
    return target.read_bytes()


def ranges(hub):
    return [call.request.headers.get("Range") for call in hub.downloads.calls]


def test_an_interrupted_download_goes_on_where_it_stopped(hub, tmp_path):
    (tmp_path / "file").write_bytes(WEIGHTS[:100])
    assert download(tmp_path / "file") == WEIGHTS
    assert ranges(hub) == ["bytes=100-"]


def test_a_dropped_connection_is_resumed(hub, tmp_path):
    async def dropping():
        yield WEIGHTS[:300]
        raise httpx.ReadError("reset")

    hub.downloads.side_effect = [
        httpx.Response(200, content=dropping()),
        httpx.Response(206, content=WEIGHTS[300:]),
    ]
    assert download(tmp_path / "file") == WEIGHTS
    assert ranges(hub) == [None, "bytes=300-"]


def test_a_server_that_ignores_the_range_starts_the_file_again(hub, tmp_path):
    (tmp_path / "file").write_bytes(WEIGHTS[:100])
    hub.downloads.side_effect = [httpx.Response(200, content=WEIGHTS)]
    assert download(tmp_path / "file") == WEIGHTS


@pytest.mark.parametrize("stale", [b"x" * 100, b"x" * len(WEIGHTS), WEIGHTS + b"x"], ids=len)
def test_what_an_older_version_left_is_replaced(hub, tmp_path, stale):
    (tmp_path / "file").write_bytes(stale)
    assert download(tmp_path / "file") == WEIGHTS


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
def test_a_damaged_download_is_never_kept(hub, tmp_path, name):
    hub.downloads.side_effect = lambda request, name: httpx.Response(200, content=hub.files[name][::-1])
    with pytest.raises(BackendError, match="checksum"):
        download(tmp_path / "file", name)
    assert not (tmp_path / "file").exists()


def test_the_token_goes_to_the_hub_and_not_where_it_redirects(hub, respx_mock, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    hub.downloads.side_effect = [httpx.Response(302, headers={"Location": "http://127.0.0.1:3/file"})]
    storage = respx_mock.get("http://127.0.0.1:3/file").respond(content=WEIGHTS)
    download(tmp_path / "file")
    assert hub.downloads.calls.last.request.headers["Authorization"] == "Bearer made-up"
    assert "Authorization" not in storage.calls.last.request.headers


@pytest.mark.parametrize(
    ("answer", "error", "remedy"),
    [
        (httpx.Response(401), UsageError, "HF_TOKEN"),
        (httpx.Response(503), BackendError, "HF_ENDPOINT"),
        (httpx.Response(200, text="<html>Sign in</html>"), BackendError, "HF_ENDPOINT"),
        (httpx.ConnectError("refused"), BackendError, "HF_ENDPOINT"),
    ],
)
def test_a_hub_that_will_not_answer_is_explained(hub, tmp_path, answer, error, remedy):
    hub.listing.side_effect = [answer]
    with pytest.raises(error, match=remedy):
        download(tmp_path / "file")
