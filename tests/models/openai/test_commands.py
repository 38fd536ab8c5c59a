"""Runs and commands on /v1 hosts."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from ruchat.bench.results import setup_variables
from ruchat.core.events import ModelAnswered
from tests.support.agent import APPROVE, FIX, as_json, cli, free_port, run_agent
from tests.support.fake_ollama import FakeModel, FakeOllama
from tests.support.fake_openai import CODER, FakeMlx, FakeOpenAI, FakeStudio, FakeVllm
from tests.support.library import EMBEDDER
from tests.support.serving import MEDIUM, writer

CHECK = "grep -q 'a + b' calc.py"
EDIT = ("edit_file", {"path": "calc.py", "old": "a - b", "new": "a + b"})


def able(request):
    """Edits and finishes as the Worker, and approves as anyone else."""
    if "edit_file" not in str(request.get("tools")):
        return json.dumps(APPROVE)
    return {
        "calls": [("finish", {"summary": "Done."}) if request["messages"][-1]["role"] == "tool" else EDIT]
    }


@pytest.mark.parametrize("kind", [FakeStudio, FakeVllm, FakeMlx])
def test_a_large_model_works_with_native_tools(calc, kind):
    with kind(able) as server:
        run = run_agent(calc, host=server.url, check=CHECK)
    assert run.result.commit and run.context.spec.actors["Worker"].profile.tier == "large"
    assert any(each["messages"][-1].get("tool_call_id", "").startswith("call-") for each in server.requests)
    assert run.result.usage.prompt_tokens == sum(map(server.read, server.requests))


def test_a_role_has_its_own_host_and_model(calc):
    with FakeOllama(writer(FIX), [MEDIUM]) as ollama, FakeVllm(able) as vllm:
        roles = {"Critic": {"host": vllm.url, "model": CODER.name}}
        run = run_agent(calc, host=ollama.url, roles=roles, check=CHECK)
    hosts = {each.request.role.partition("_")[0]: each.reply.host for each in run.of(ModelAnswered)}
    assert run.result.commit and (hosts["Worker"], hosts["Critic"]) == (ollama.url, vllm.url)


def test_a_pool_mixes_kinds_in_the_smallest_window_and_leaves_out_other_weights(calc):
    same, other = (replace(MEDIUM, window=20000, listed={"root": root}) for root in ("these", "those"))
    with (
        FakeVllm(lambda request: FIX, [same]) as first,
        FakeVllm(lambda request: FIX, [other]) as second,
        FakeOllama(writer(FIX), [MEDIUM]) as ollama,
    ):
        first.overrides["/v1/chat/completions"] = 500, {"error": "it crashed"}
        run = run_agent(calc, hosts=[first.url, second.url, ollama.url], team="solo", check=CHECK)
    profile = run.context.spec.actors["Worker"].profile
    assert run.result.commit and (profile.hosts, profile.technique.window) == (2, 20000)
    assert "/v1/chat/completions" in str(first.calls) and ollama.requests and not second.requests


def test_an_unknown_size_is_said_with_the_way_to_choose(calc):
    with FakeVllm(lambda request: FIX, [FakeModel("house-coder", window=32768)]) as server:
        assumed, chosen = (
            run_agent(calc, host=server.url, team="solo", check=CHECK, **tier)
            for tier in ({}, {"tier": "large"})
        )
    assert "is unknown, so it gets the medium profile. Set tier" in " ".join(assumed.result.warnings)
    assert chosen.context.spec.actors["Worker"].profile.tier == "large"
    assert "unknown" not in " ".join(chosen.result.warnings)


@pytest.mark.parametrize(
    ("kind", "model", "num_ctx", "said"),
    [
        (FakeVllm, replace(CODER, window=8192), "", "8,192 tokens, and needs 16,384. Start vLLM with"),
        (FakeStudio, replace(CODER, window=20000), "65536", "only 20,000 tokens. Load the model with `lms"),
        (FakeVllm, FakeModel(window=2048), "", "only 2,048 tokens. Start vLLM with"),
        (FakeOpenAI, CODER, "", "is unknown, so it gets 32,768 tokens."),
    ],
)
def test_the_doctor_says_how_the_server_gives_a_larger_window(tmp_path, kind, model, num_ctx, said):
    with kind(models=[model]) as server:
        report = as_json(
            tmp_path, "doctor", env={"RUCHAT_HOST": server.url, "RUCHAT_OPTIONS__NUM_CTX": num_ctx}
        )
    (note,) = (each for each in report["checks"] if (each["topic"], each["status"]) == ("models", "warning"))
    assert said in f"{note['detail']} {note['remedy']}"
    assert any(each["topic"] == "server" and server.url in each["detail"] for each in report["checks"])


def test_the_list_shows_a_servers_text_as_text(calc):
    with FakeMlx(models=[CODER, FakeModel("[red]x\x1b[2J")]) as server:
        shown = cli(calc, "model", "list", env={"RUCHAT_HOST": server.url}).stdout
    assert f"*  {CODER.name}" in shown and "30.0B" in shown and "[red]x" in shown and "\x1b" not in shown


def test_calibration_finds_a_prefill_that_lm_studio_does_not_promise(calc):
    with FakeStudio(lambda request: " Wednesday", [FakeModel()]) as server:
        found = as_json(calc, "model", "calibrate", env={"RUCHAT_HOST": server.url})
        run = run_agent(calc, host=server.url, team="solo", check=CHECK, max_calls=1)
    assert Path(found["path"]).is_file() and run.context.spec.actors["Worker"].profile.technique.prefill


def test_the_index_takes_its_vectors_from_a_host_of_their_own(store):
    with FakeMlx() as chat, FakeVllm(models=[EMBEDDER]) as embedder:
        variables = {"RUCHAT_HOST": chat.url, "RUCHAT_EMBED_HOST": embedder.url}
        assert cli(store, "index", env=variables).returncode == 0
        assert "def shipping" in cli(store, "search", "postage", env=variables).stdout
    assert not chat.calls


def test_a_benchmarks_record_holds_no_key_or_host(monkeypatch):
    monkeypatch.delenv("RUCHAT_CHECK_REPEATS")
    for name in ("API_KEY", "EMBED_HOST", "TIER"):
        monkeypatch.setenv(f"RUCHAT_{name}", "small")
    assert [name for name in setup_variables() if "_TEST_" not in name] == ["RUCHAT_TIER"]


@pytest.mark.parametrize(
    ("path", "command", "said"),
    [
        ("", "list", ["ollama serve", "llama-server", "LM Studio", "vLLM", "mlx_lm.server", "/v1"]),
        ("/v1", "list", ["Cannot reach the server"]),
        ("/v1", "pull", ["Only Ollama can be given a model"]),
    ],
)
def test_an_address_that_cannot_serve_says_what_to_do(calc, path, command, said):
    done = cli(calc, "model", command, env={"RUCHAT_HOST": f"127.0.0.1:{free_port()}{path}"})
    assert done.returncode == 2 and all(each in " ".join(done.stderr.split()) for each in said)
