"""What is known of a model, and the profile that follows."""

import pytest

from ruchat.core.errors import ServerDownError, UsageError
from ruchat.models.openai.catalog import parameters_in
from tests.support.chatting import with_server
from tests.support.fake_ollama import FakeModel
from tests.support.fake_openai import CODER, FakeMlx, FakeOpenAI, FakeStudio, FakeVllm


def described(server, name=None):
    return with_server(server.url, lambda it: it.describe(name or server.models[0].name))


@pytest.mark.parametrize(
    ("name", "billions"),
    [
        ("Qwen3-Coder-30B-A3B-Instruct-Q4_K_M.gguf", 30),
        ("mlx-community/Qwen2.5-Coder-1.5B-Instruct-4bit", 1.5),
        ("/models/70b/coder_7b_q4/snapshot", 7),
        ("SmolLM2-135M", 0.135),
        *((name, None) for name in ("Mixtral-8x7B", "Phi-3-mini-128k", "glm-4-chat-1m", "devstral-8bit")),
    ],
)
def test_a_size_is_read_from_a_name(name, billions):
    assert parameters_in(name) == (billions and round(billions * 1e9))


def test_vllm_tells_the_weights_behind_a_name():
    with FakeVllm(models=[FakeModel("default", listed={"root": "Qwen/Qwen3-32B"})]) as server:
        facts = described(server)
    assert facts.parameters == 32 * 10**9 and "thinking" in facts.capabilities


def test_lm_studio_is_known_with_nothing_loaded_and_is_not_taken_to_give_the_trained_window():
    with FakeStudio() as server:
        server.is_loaded, server.overrides["/v1/models"] = False, (200, {"data": []})
        facts = described(server)
    assert (facts.affordable_window, facts.fixed_window, facts.trained_window) == (4096, 0, 262144)


def test_a_missing_model_is_never_asked_for_since_the_server_would_download_it():
    with (
        FakeMlx() as server,
        pytest.raises(UsageError, match=f"has no model acme/other.*Or use {CODER.name}"),
    ):
        described(server, "acme/other")
    assert [path for path, _, _ in server.calls] == ["/v1/models"]


def test_a_cloud_model_behind_ollamas_own_v1_is_refused():
    with FakeOpenAI() as server, pytest.raises(UsageError, match="cloud-backed"):
        server.overrides["/api/tags"] = 200, {"models": [{"name": CODER.name, "remote_host": "elsewhere"}]}
        described(server)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((200, b"<html>"), "does not speak the OpenAI protocol"),
        ((503, {"error": {"message": "Loading model"}}), r"503 \(Loading model\).*Wait"),
    ],
)
def test_a_host_that_lists_no_models_says_why(answer, said):
    with FakeOpenAI() as server, pytest.raises(ServerDownError, match=said):
        server.overrides["/v1/models"] = answer
        described(server)
