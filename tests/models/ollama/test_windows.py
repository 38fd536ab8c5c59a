import json
import os

import pytest

from ruchat.core.chat import Listener, ModelFacts
from ruchat.core.errors import BackendError, PromptTooLargeError
from ruchat.models.ollama.facts import cache_cost, gpu_memory, read_facts
from ruchat.models.ollama.wire import ListedModel, Shown
from ruchat.models.preferences import GIB
from ruchat.models.profiles import profile_of
from tests.support.agent import FIX, cli, run_agent
from tests.support.chatting import ask, question, with_model, with_server
from tests.support.fake_ollama import FakeModel, FakeOllama
from tests.support.serving import writer


def shape(layers, heads, length, **attention):
    attention |= {"head_count": 32, "head_count_kv": heads, "key_length": length, "value_length": length}
    sizes = {"block_count": layers, "context_length": 131072}
    return sizes | {f"attention.{key}": value for key, value in attention.items()}


def info(family, keys):
    return {"general.architecture": family} | {f"{family}.{key}": value for key, value in keys.items()}


GPT_OSS = (13_800_000_000, info("gptoss", shape(24, 8, 64, sliding_window=128)))
QWEN_CODER = (18_600_000_000, info("qwen3moe", shape(48, 4, 128)))
SLIDES = ([True] * 5 + [False]) * 10
GEMMA = shape(
    60,
    [16 if slides else 4 for slides in SLIDES],
    512,
    sliding_window=1024,
    sliding_window_pattern=SLIDES,
    key_length_swa=256,
    value_length_swa=256,
)
NO_MEMORY = {"error": "llama-server reported out-of-memory during startup: CUDA error"}


def windows(server):
    return [request["options"]["num_ctx"] for request in server.requests]


def twice(server, tmp_path, **fields):
    async def use(model):
        asked = (question(role=role, window=65536, **fields) for role in ("Worker", "Critic_0"))
        return [(await model.chat(each, Listener())).window for each in asked]

    return with_model(server.url, tmp_path, use)


@pytest.mark.parametrize(
    ("model", "memory", "gpu", "window"),
    [
        (GPT_OSS, 16, 0, 32768),
        (GPT_OSS, 15.4, 0, 16384),
        (GPT_OSS, 8, 16, 65536),
        (QWEN_CODER, 23.3, 0, 32768),
        (QWEN_CODER, 64, 24, 32768),
        (QWEN_CODER, 16, 12, 65536),
    ],
)
def test_the_recommended_models_get_a_workable_window(model, memory, gpu, window):
    listed, shown = ListedModel(name="m:30b", size=model[0]), Shown(model_info=model[1])
    assert profile_of(read_facts(listed, shown, int(memory * GIB), gpu * GIB)).technique.window == window


@pytest.mark.parametrize(
    ("keys", "kib"),
    [
        (GEMMA, 80),
        (GEMMA | {"attention.shared_kv_layers": 30}, 40),
        (shape(32, [0, 0, 0, 4] * 8, 256), 32),
        (shape(32, [0, 0, 0, 4] * 8, 256) | {"full_attention_interval": 4}, 32),
        (shape(32, 8, 128, sliding_window=4096), 128),
    ],
)
def test_only_layers_that_keep_the_whole_window_cost_by_the_token(keys, kib):
    assert cache_cost("any", keys).per_token == kib * 1024


def test_lists_that_the_server_leaves_out_are_asked_for():
    with FakeOllama(models=[FakeModel(size=20 * GIB, info=info("gemma4", GEMMA))]) as server:
        facts = with_server(server.url, lambda ollama: ollama.describe("coder:1.5b"), 32 * GIB)
    assert facts.affordable_window == 65536


def test_the_memory_of_all_cards_is_counted(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 8192; echo '[N/A]'; echo 4096\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    (tmp_path / "renderD128/device").mkdir(parents=True)
    (tmp_path / "renderD128/device/mem_info_vram_total").write_text(f"{GIB}\n")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr("ruchat.models.ollama.facts._CARDS", tmp_path)
    assert gpu_memory.__wrapped__() == 13 * GIB


def test_a_window_that_the_server_already_holds_outweighs_the_estimate():
    with FakeOllama(models=[FakeModel(window=131072)]) as server:
        server.running = [{"name": "coder:1.5b", "context_length": 32768}]
        facts = with_server(server.url, lambda ollama: ollama.describe("coder:1.5b"), 2 * GIB)
    assert facts.affordable_window == 32768


@pytest.mark.parametrize("error", [NO_MEMORY, {"error": "model requires more system memory (30 GiB)"}])
def test_too_little_memory_steps_the_window_down_once_for_all_roles(tmp_path, error):
    with FakeOllama(lambda request: error if request["options"]["num_ctx"] > 20000 else "OK") as server:
        assert twice(server, tmp_path) == [16384, 16384]
    assert windows(server) == [65536, 32768, 16384, 16384]


@pytest.mark.parametrize(("users", "tried"), [((), [12000, 8192, 4096]), (("num_ctx",), [12000])])
def test_stepping_down_has_a_floor_and_leaves_the_users_window_alone(tmp_path, users, tried):
    with FakeOllama(lambda request: NO_MEMORY) as server, pytest.raises(BackendError, match="Free some"):
        ask(server.url, tmp_path, question(window=12000, users_options=users))
    assert windows(server) == tried


@pytest.mark.parametrize(
    ("loaded", "users", "window"),
    [
        ({"context_length": 8192}, (), 8192),
        ({"size": 9 * 10**9, "size_vram": 6 * 10**9}, (), 32768),
        ({"size": 9 * 10**9, "size_vram": 6 * 10**9}, ("num_ctx",), 65536),
        ({"size": 9 * 10**9, "size_vram": 2 * 10**9}, (), 65536),
    ],
)
def test_the_window_follows_how_the_server_loaded_the_model(tmp_path, loaded, users, window):
    def load(request):
        server.running = [{"name": "coder:1.5b"} | (loaded if request["options"]["num_ctx"] == 65536 else {})]
        return "OK"

    with FakeOllama(load) as server:
        assert twice(server, tmp_path, users_options=users) == [window if window < 65536 else 0] * 2
    assert windows(server) == [65536, window]


def test_a_prompt_that_overflows_a_smaller_window_names_it(tmp_path):
    overflow = {"error": "the input length exceeds the context length", "status": 400}
    with FakeOllama(lambda request: overflow) as server, pytest.raises(PromptTooLargeError) as caught:
        server.running = [{"name": "coder:1.5b", "context_length": 8192}]
        ask(server.url, tmp_path, question(window=65536))
    assert caught.value.window == 8192


def test_a_calibrated_window_is_held_to_the_memory_and_the_users_is_not():
    facts = ModelFacts(name="m", parameters=3 * 10**9, affordable_window=8192, capabilities=("tools",))
    keys = {"ladder": ["explore"], "tool_calls": 10, "native_tools": True, "window": 16384}
    calibrated, told = profile_of(facts, calibration=keys).technique, profile_of(facts, keys).technique
    assert (calibrated.window, told.window) == (8192, 16384)
    assert told.native_tools and told.reply_tokens > profile_of(facts).technique.reply_tokens


def test_a_cramped_window_is_warned_of_in_the_result_and_by_doctor(calc):
    with FakeOllama(writer(FIX), [FakeModel("coder:7b", 7 * 10**9, window=8192)]) as server:
        warnings = run_agent(calc, host=server.url, team="solo", no_check=True).result.warnings
        report = json.loads(cli(calc, "doctor", "--json", env={"OLLAMA_HOST": server.url}).stdout)
    assert sum("only 8,192" in each and "num_ctx" in each for each in warnings) == 1
    assert any("only 8,192" in each["detail"] for each in report["checks"] if each["topic"] == "models")
