"""Imports into a real Ollama. It is a private one, so that no other test sees these models come and go."""

import httpx
import pytest

from ruchat.models.install.traits import FORMATS
from tests.support.chatting import with_server
from tests.support.installing import run_import
from tests.support.real_servers import own_ollama
from tests.support.weights import AGENTIC, safetensors_folder

pytestmark = pytest.mark.live

RENDERED = {
    "Phi-4": "<|im_start|>user<|im_sep|>Q<|im_end|><|im_start|>assistant<|im_sep|>",
    "ChatML": "<|im_start|>user\nQ<|im_end|>\n<|im_start|>assistant\n",
    "Llama 3": "<|start_header_id|>user<|end_header_id|>\n\nQ<|eot_id|>"
    "<|start_header_id|>assistant<|end_header_id|>\n\n",
    "Gemma": "<start_of_turn>user\nQ<end_of_turn>\n<start_of_turn>model\n",
    "Phi-3": "<|user|>\nQ<|end|>\n<|assistant|>\n",
}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with own_ollama(tmp_path_factory.mktemp("ollama")) as url:
        yield url


def post(host, path, options=None, **body):
    body |= {"stream": False, "options": {"temperature": 0, "num_predict": 1} | (options or {})}
    return httpx.post(f"{host}/api/{path}", json=body, trust_env=False, timeout=300).raise_for_status().json()


def rendered(host, model, *turns):
    messages = [{"role": role, "content": content} for role, content in turns]
    reply = post(host, "chat", model=model, messages=messages, _debug_render_only=True)
    return reply["_debug_info"]["rendered_template"]


@pytest.mark.parametrize("name", [known.name for known in FORMATS])
def test_each_format_adds_no_system_prompt_and_leaves_a_prefill_open(host, tmp_path, name):
    folder = safetensors_folder(tmp_path / "tiny", chat_template=RENDERED[name])
    assert run_import(host, tmp_path, folder, "tiny").chat_format == name
    assert rendered(host, "tiny", ("user", "Q")) == RENDERED[name]
    assert rendered(host, "tiny", ("user", "Q"), ("assistant", "def f(")) == RENDERED[name] + "def f("


def test_earlier_turns_are_closed(host, tmp_path):
    run_import(host, tmp_path, safetensors_folder(tmp_path / "tiny"), "turns")
    turns = [("system", "S"), ("user", "Q"), ("assistant", "A"), ("user", "R")]
    closed = "".join(f"<|im_start|>{role}\n{content}<|im_end|>\n" for role, content in turns)
    assert rendered(host, "turns", *turns) == closed + "<|im_start|>assistant\n"


@pytest.mark.parametrize(
    ("template", "kept"),
    [
        (AGENTIC, {"tools", "thinking"}),
        (AGENTIC.rpartition("{%- if enable_thinking")[0], {"tools"}),
        (RENDERED["ChatML"] + "{% if add_generation_prompt %}<think>", {"thinking"}),
    ],
    ids=["both", "tools", "thinking"],
)
def test_ollama_finds_the_tools_and_thinking_that_a_model_has(host, tmp_path, template, kept):
    folder = safetensors_folder(tmp_path / "able", chat_template=template)
    assert run_import(host, tmp_path, folder, "able").warnings == ()
    facts = with_server(host, lambda ollama: ollama.describe("able"))
    assert set(facts.capabilities) == {"completion", *kept}
    assert facts.continues_prefill == ("thinking" not in kept)


def test_tools_calls_results_and_thoughts_reach_the_model(host, tmp_path):
    run_import(host, tmp_path, safetensors_folder(tmp_path / "tiny", chat_template=AGENTIC), "agent")
    tools = [{"type": "function", "function": {"name": "ls", "description": "Lists."}}]
    call = {"function": {"name": "ls", "arguments": {"path": "."}}}
    messages = [
        {"role": "system", "content": "S"},
        {"role": "user", "content": "Q"},
        {"role": "assistant", "thinking": "T", "tool_calls": [call]},
        {"role": "tool", "content": "R"},
    ]
    body = {"model": "agent", "messages": messages, "tools": tools, "_debug_render_only": True}
    on, off = (
        post(host, "chat", think=each, **body)["_debug_info"]["rendered_template"] for each in (True, False)
    )
    system, turns = on.split("<|im_end|>\n", 1)
    assert system.startswith("<|im_start|>system\nS\n\n# Tools") and '"description":"Lists."' in system
    assert turns == (
        "<|im_start|>user\nQ<|im_end|>\n<|im_start|>assistant\n<think>\nT\n</think>\n\n"
        '<tool_call>\n{"name": "ls", "arguments": {"path":"."}}\n</tool_call><|im_end|>\n'
        "<|im_start|>user\n<tool_response>\nR\n</tool_response><|im_end|>\n<|im_start|>assistant\n<think>\n"
    )
    assert off == on + "\n</think>\n\n"


def test_the_corrected_pre_tokenizer_is_the_one_that_runs(host, tmp_path):
    def tokens(name, **traits):
        run_import(host, tmp_path, safetensors_folder(tmp_path / name, **traits), name)
        return post(host, "generate", model=name, prompt="a  1", raw=True)["prompt_eval_count"]

    # With the digit split off first, the two spaces stay one token.
    assert tokens("right") == tokens("unknown", pre_tokenizer={"type": "Punctuation"}) - 1


def test_the_imported_chat_model_continues_a_prefill_with_its_indentation(live_host, live_chat_model):
    messages = [
        {"role": "user", "content": "Write a Python function that adds two numbers."},
        {"role": "assistant", "content": "```python\ndef add(a, b):"},
    ]
    reply = post(live_host, "chat", {"num_predict": 8}, model=live_chat_model, messages=messages)
    assert reply["message"]["content"].startswith("\n    return a + b")


def test_the_imported_embedder_puts_like_with_like(live_host, live_embedder):
    texts = ["sort a list", "order the items of an array", "bake a cake"]
    query, near, far = post(live_host, "embed", model=live_embedder, input=texts)["embeddings"]
    similarity = [sum(a * b for a, b in zip(query, other, strict=True)) for other in (near, far)]
    assert similarity[0] > similarity[1] + 0.2
