"""What ruchat relies on, of every server: a real Ollama and llama-server, and stand-ins for the others."""

import json
import math
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from ruchat.core.chat import Listener, Message, ToolCall, ToolSpec
from ruchat.core.errors import PromptTooLargeError, UsageError
from ruchat.models.client import ModelClient
from ruchat.models.embedding import find_embedder
from ruchat.models.install.gguf import read_header
from ruchat.models.server import MissingModelError
from tests.support.chatting import question, with_server
from tests.support.fake_ollama import FakeModel
from tests.support.fake_openai import FakeMlx, FakeStudio, FakeVllm
from tests.support.installing import run_import
from tests.support.live import CHAT_MODEL, EMBEDDER, ollama_with_models
from tests.support.real_servers import hold_to_one_thread, own_llama_server, own_ollama, weights_of
from tests.support.weights import AGENTIC

WINDOW = 512
ABLE = "able-thinking:135m"  # the same weights, under a template with tools and thinking
SCHEMA = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
LS = ToolSpec(
    name="ls",
    description="Lists a folder.",
    parameters={"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)
MOCKS = {"LM Studio": FakeStudio, "vLLM": FakeVllm, "mlx_lm.server": FakeMlx}


def toy(request):
    """Like the real model, it counts, copies what earlier turns did, and follows a schema that it gets."""
    turns = request["messages"]
    asked = next(each["content"] for each in reversed(turns) if each["role"] == "user")
    if "response_format" in request or json.dumps(SCHEMA) in asked:
        return '{"ok": true}'
    if request.get("tools"):
        called = [call["id"] for each in turns for call in each.get("tool_calls", ())]
        assert called == [each["tool_call_id"] for each in turns if each["role"] == "tool"]
        switch = request.get("chat_template_kwargs", {})
        is_off = switch.get("enable_thinking") is False or request.get("reasoning_effort") == "none"
        thought = "" if is_off else turns[1].get("reasoning") or turns[1]["reasoning_content"]
        return {"thinking": thought, "calls": [("ls", {"path": asked.split()[-1]})]}
    if request["temperature"]:
        return f"Story number {request['seed']} begins"
    begun = turns[-1]["content"] if turns[-1]["role"] == "assistant" else ""
    return ", ".join(map(str, range(1, 999))).removeprefix(begun)


@dataclass
class Hosts:
    kind: str
    chat: str
    able: str
    embedder: str


@contextmanager
def mocked(kind):
    models = [
        FakeModel(CHAT_MODEL, 135_000_000, window=WINDOW),
        FakeModel(ABLE, 135_000_000, ("completion", "tools", "thinking"), window=WINDOW),
        FakeModel(EMBEDDER, 22_000_000, ("embedding",), window=256),
    ]
    with MOCKS[kind](toy, models[: 2 if kind == "mlx_lm.server" else 3]) as server:
        yield Hosts(kind, server.url, server.url, server.url)


@contextmanager
def real(kind, new_folder):
    ollama, able = ollama_with_models(), new_folder("weights") / "able.gguf"
    chat, embedder = (weights_of(ollama, name) for name in (CHAT_MODEL, EMBEDDER))
    retemplated = read_header(chat).with_text("tokenizer.chat_template", AGENTIC)
    able.write_bytes(retemplated.head + chat.read_bytes()[retemplated.offset :])
    if kind == "Ollama":
        with own_ollama(new_folder("ollama")) as own:
            for name, weights in {CHAT_MODEL: chat, ABLE: able, EMBEDDER: embedder}.items():
                (link := able.with_name(f"{name}.gguf")).symlink_to(weights)
                run_import(own, able.parent, link, name)
                hold_to_one_thread(own, name)
            yield Hosts(kind, own, own, own)
        return
    presets = able.with_name("presets.ini")
    presets.write_text(
        f"[thinker]\nmodel = {able}\nalias = {ABLE}\nctx-size = {WINDOW}\n"
        f"[{EMBEDDER.partition(':')[0]}]\nmodel = {embedder}\nembeddings = true\n"
    )
    with (
        own_llama_server(new_folder("single"), "-m", chat, "-a", CHAT_MODEL, "-c", WINDOW) as single,
        own_llama_server(new_folder("router"), "--models-preset", presets) as router,
    ):
        yield Hosts(kind, single, router, router)


@pytest.fixture(
    scope="module",
    params=[*(pytest.param(kind, marks=pytest.mark.live) for kind in ("Ollama", "llama-server")), *MOCKS],
)
def hosts(request, tmp_path_factory):
    kind = request.param
    with mocked(kind) if kind in MOCKS else real(kind, tmp_path_factory.mktemp) as running:
        yield running


@pytest.fixture
def ask(hosts, tmp_path):
    """No reply may need a second try."""

    def ask(text="Count to 900.", model=CHAT_MODEL, options=None, end=lambda text: None, **fields):
        options, notices = {"temperature": 0} | (options or {}), []
        fields = {"window": WINDOW, "max_tokens": 12, "users_options": tuple(options)} | fields
        request = question(text, model=model, options=options, **fields)
        listener = Listener(ask.pieces.append, notices.append, end)
        host = hosts.able if model == ABLE else hosts.chat
        reply = with_server(host, lambda server: ModelClient(server, tmp_path).chat(request, listener))
        assert [each for each in notices if not each.startswith("Waiting")] == []
        return reply

    ask.pieces = []
    return ask


def listings():
    """Enough examples for a 135M model to make the next call."""
    turns = []
    for folder in ("src", "docs", "lib"):
        call = ToolCall(name="ls", arguments={"path": folder}, id=f"id-{folder}")
        turns += [
            Message(role="user", content=f"List {folder}"),
            Message(role="assistant", content="", thinking="I list it.", tool_calls=(call,)),
            call.answered("ok", natively=True),
        ]
    return {"model": ABLE, "messages": (*turns, Message(role="user", content="List tests")), "tools": (LS,)}


def test_the_server_and_its_models_are_known(hosts):
    async def look(server):
        return await server.describe(CHAT_MODEL), await server.installed(), server.name

    facts, installed, name = with_server(hosts.chat, look)
    assert name == hosts.kind and facts.parameters == pytest.approx(135e6, rel=0.01)
    assert facts.digest and facts.digest in [each.digest for each in installed]
    assert facts.fixed_window == (0 if hosts.kind in ("Ollama", "mlx_lm.server") else WINDOW)
    assert facts.continues_prefill == (hosts.kind in ("Ollama", "llama-server", "vLLM"))
    able = with_server(hosts.able, lambda server: server.describe(ABLE))
    assert {"tools", "thinking"} <= set(able.capabilities) and "thinking" not in facts.capabilities


def test_no_other_model_stands_in_for_a_missing_one(ask):
    with pytest.raises(MissingModelError, match="smollm2:136m"):
        ask(model="smollm2:136m")


def test_a_reply_streams_and_its_limit_and_counts_are_reported(ask):
    reply = ask("Tell a long story.", max_tokens=5)
    assert len(ask.pieces) > 1 and "".join(ask.pieces) == reply.text
    assert (reply.cut_off, reply.output_tokens) == (True, 5) and 5 < reply.prompt_tokens < 60


def test_tokens_are_counted_exactly_where_the_vocabulary_is_at_hand(ask, hosts, tmp_path):
    text = 'func f() {\n\tm["k"] = []int{1,   200} // naïve <|im_end|>\n}'

    async def count(server):
        client = ModelClient(server, tmp_path)
        await client.prepare(CHAT_MODEL)
        return client.count_tokens(CHAT_MODEL, text)

    read = ask(text, max_tokens=1).prompt_tokens - ask("x", max_tokens=1).prompt_tokens + 1
    counted = with_server(hosts.chat, count)
    assert counted >= read if hosts.kind in MOCKS else counted == read


def test_a_begun_reply_comes_back_whole_and_can_be_ended_early(ask):
    reply = ask(prefill="1, 2, 3, 4,", end=lambda text: text.index("6") if "6" in text else None)
    assert (reply.text, reply.cut_off) == ("1, 2, 3, 4, 5, ", False)


def test_a_stop_sequence_ends_the_reply(ask):
    reply = ask(prefill="1, 2, 3, 4,", options={"stop": ["7"]})
    assert (reply.text.strip(), reply.cut_off) == ("1, 2, 3, 4, 5, 6,", False)


def test_seeds_give_different_samples(ask):
    texts = {ask("Tell a story.", options={"temperature": 1.5, "seed": seed}).text for seed in range(3)}
    assert len(texts) > 1


@pytest.mark.parametrize("model", [CHAT_MODEL, ABLE])
def test_a_schema_gives_json(ask, model):
    reply = ask("Is it fine?", model, json_schema=SCHEMA, max_tokens=24)
    assert isinstance(json.loads(reply.text)["ok"], bool) and not reply.cut_off


def test_a_tool_call_has_an_id_and_thinking_stays_apart(ask):
    reply = ask(**listings(), think=True, max_tokens=60)
    (call,) = reply.tool_calls
    assert (call.name, call.arguments, bool(call.id)) == ("ls", {"path": "tests"}, True)
    assert (reply.text.strip(), reply.thinking.strip(), reply.cut_off) == ("", "I list it.", False)


def test_thinking_can_be_turned_off(ask):
    reply = ask(**listings(), think=False, max_tokens=60)
    assert reply.thinking == "" and (reply.tool_calls or reply.text.strip())


def test_a_call_that_is_cut_is_not_made(ask, hosts):
    reply = ask(**listings(), think=True, max_tokens=5 if hosts.kind in MOCKS else 30)
    assert (reply.thinking.strip(), reply.tool_calls, reply.cut_off) == ("I list it.", (), True)


def test_a_prompt_larger_than_the_window_is_never_cut(ask, hosts):
    if hosts.kind == "mlx_lm.server":  # it has no window
        assert ask("word " * 2100).prompt_tokens > 2100
        return
    flag = {"llama-server": "--ctx-size", "LM Studio": "--context-length", "vLLM": "--max-model-len"}
    with pytest.raises(PromptTooLargeError, match=flag.get(hosts.kind, "larger window")):
        ask("word " * 2100)


def test_a_prompt_that_fits_is_answered_up_to_the_windows_edge(ask, hosts):
    begun = ", ".join(map(str, range(1, 480 if hosts.kind in MOCKS else 116))) + ","
    # One stand-in counts words, where ruchat's own estimate would refuse that many.
    begun = "1, 2," if hosts.kind == "LM Studio" else begun
    reply = ask(model=ABLE, prefill=begun, max_tokens=WINDOW)
    assert reply.cut_off and reply.text.startswith(f"{begun} ") and reply.output_tokens > 0


def test_embeddings_put_like_with_like_and_take_any_length(hosts):
    async def embed(server):
        embedder = await find_embedder(server, None)
        return await embedder.embed(["sort a list", "sort the items of a list", "bake a cake", "word " * 700])

    if hosts.kind == "mlx_lm.server":
        with pytest.raises(UsageError, match=r"no embedding model.*embed_host"):
            with_server(hosts.embedder, embed)
        return
    query, *others = with_server(hosts.embedder, embed)
    near, far, _ = (
        sum(a * b for a, b in zip(query, each, strict=True)) / math.hypot(*query) / math.hypot(*each)
        for each in others
    )
    assert near > far + 0.2
