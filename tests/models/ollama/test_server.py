import socket

import pytest

from ruchat.core.errors import UsageError
from ruchat.models.server import refuse_cloud
from tests.support.chatting import with_server
from tests.support.fake_ollama import FakeModel, FakeOllama


def facts(server, name):
    return with_server(server.url, lambda ollama: ollama.describe(name))


@pytest.mark.parametrize("name", ["Coder", "coder", "coder:latest", "library/coder"])
def test_a_model_is_found_by_any_spelling_and_named_as_installed(name):
    with FakeOllama(models=[FakeModel("coder:7b"), FakeModel("Coder:latest", window=4096)]) as server:
        found = facts(server, name)
    assert (found.name, found.trained_window, found.parameters) == ("Coder:latest", 4096, 1_500_000_000)


def test_a_server_that_is_down_says_how_to_start_it():
    with socket.socket() as deaf, pytest.raises(UsageError, match=r"Cannot reach.*`ollama serve`"):
        deaf.bind(("127.0.0.1", 0))
        with_server(f":{deaf.getsockname()[1]}", lambda ollama: ollama.describe("coder"))


def test_a_missing_model_says_how_to_pull_it_and_what_is_near():
    with FakeOllama() as server, pytest.raises(UsageError, match=r"model pull coder:7b`, or use coder:1\.5b"):
        facts(server, "coder:7b")


@pytest.mark.parametrize("name", ["big:cloud", "big:120b-cloud", "BIG:Cloud"])
def test_a_cloud_name_is_refused_before_any_request(name):
    with FakeOllama() as server, pytest.raises(UsageError, match="cloud-backed"):
        facts(server, name)
    assert server.calls == []


def test_a_local_model_may_have_cloud_in_its_name():
    assert refuse_cloud("word-cloud") is None
    assert refuse_cloud("cloud:7b") is None


@pytest.mark.parametrize("where", ["listed", "shown"])
def test_a_cloud_model_under_an_ordinary_name_is_refused(where):
    model = FakeModel(**{where: {"remote_host": "https://cloud.example"}})
    with FakeOllama(models=[model]) as server, pytest.raises(UsageError, match="cloud-backed"):
        facts(server, model.name)


def test_listing_marks_cloud_models_and_never_asks_about_them():
    with FakeOllama(models=[FakeModel("b:cloud"), FakeModel("a:1b")]) as server:
        installed = with_server(server.url, lambda ollama: ollama.installed())
    assert [(model.name, model.cloud) for model in installed] == [("a:1b", False), ("b:cloud", True)]
    assert [body["model"] for path, body, _ in server.calls if path == "/api/show"] == ["a:1b"]


def test_a_server_that_gives_only_names_is_enough():
    with FakeOllama(models=[]) as server:
        models = [{"name": "coder:7b", "details": None}, {"model": "nomic-embed-text"}]
        server.overrides["/api/tags"] = (200, {"models": models})
        coder, embedder = with_server(server.url, lambda ollama: ollama.installed())
    assert (coder.parameters, coder.capabilities, coder.continues_prefill) == (7e9, ("completion",), False)
    assert embedder.capabilities == ("embedding",)


def test_some_other_server_is_told_apart_from_ollama():
    with FakeOllama() as server, pytest.raises(UsageError, match="does not answer like Ollama"):
        server.overrides["/api/tags"] = (200, b"<html>")
        facts(server, "coder")
