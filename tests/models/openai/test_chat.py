"""What is sent to each server, and what its answers are taken to mean."""

import pytest

from ruchat.core.chat import Message, ToolCall, ToolSpec
from ruchat.core.errors import BackendError, PromptTooLargeError, UsageError
from tests.support.chatting import ask, question
from tests.support.fake_ollama import FakeModel
from tests.support.fake_openai import CODER, FakeMlx, FakeOpenAI, FakeStudio, FakeVllm, delta, event, usage

TOOLS = (ToolSpec(name="ls", description="Lists.", parameters={"type": "object"}),)


@pytest.fixture
def chat(tmp_path):
    def chat(server, text="Hello", **fields):
        request = question(text, **{"model": server.models[0].name} | fields)
        return ask(server.url, tmp_path, request, on_notice=chat.notices.append)

    chat.notices = []
    return chat


def in_turn(*replies):
    queue = iter(replies)
    return lambda request: next(queue)


def call(index, id=None, name=None, arguments=""):
    return delta(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}])


@pytest.mark.parametrize(
    ("kind", "own"),
    [
        (FakeOpenAI, {}),
        (FakeStudio, {"top_k": 7, "repeat_penalty": 1.0}),
        (FakeVllm, {"top_k": 7, "min_p": 0.0, "repetition_penalty": 1.0}),
        (FakeMlx, {"top_k": 7, "min_p": 0.0, "repetition_penalty": 1.0}),
    ],
)
def test_options_go_under_the_servers_names_with_no_penalty_on_repetition(chat, kind, own):
    options = {"temperature": 0.5, "seed": 3, "stop": ["END"]}
    with kind() as server:
        chat(server, options=options | {"top_k": 7, "num_thread": 2})
    frame = ("model", "messages", "stream", "stream_options", "chat_template_kwargs")
    sent = {key: value for key, value in server.requests[0].items() if key not in frame}
    common = {"max_tokens": 64, "top_p": 0.9, "presence_penalty": 0.0, "frequency_penalty": 0.0}
    assert sent == common | options | own


def test_a_thinking_model_keeps_its_servers_sampling_unless_that_is_greedy(chat):
    for kind, temperature in [(FakeVllm, None), (FakeMlx, 0.6)]:
        with kind(models=[FakeModel("Qwen3-32B")]) as server:
            chat(server, think=True)
        assert server.requests[0].get("temperature") == temperature and "top_p" not in server.requests[0]


def test_gpt_oss_is_hurried_by_its_level(chat):
    with FakeVllm(models=[FakeModel("openai/gpt-oss-20b")]) as server:
        chat(server, think=False)
    assert server.requests[0]["reasoning_effort"] == "low"


def test_a_server_that_cannot_continue_gets_no_prefill_and_its_reply_none(chat):
    with FakeMlx(lambda request: "x = 1") as server:
        assert chat(server, prefill="def f():").text == "x = 1"
    assert server.requests[0]["messages"][-1]["role"] == "user"


def test_calls_of_an_earlier_version_get_ids_that_pair_them_with_their_results(chat):
    calls = (ToolCall(name="ls"), ToolCall(name="cat"))
    results = (each.answered("ok", natively=True) for each in calls)
    turns = (Message(role="user", content="Go"), Message(role="assistant", content="", tool_calls=calls))
    with FakeVllm() as server:
        chat(server, messages=(*turns, *results), tools=TOOLS)
    _, asked, *answers = server.requests[0]["messages"]
    ids = [each["id"] for each in asked["tool_calls"]]
    assert ids == [each["tool_call_id"] for each in answers] and len(set(ids)) == 2


@pytest.mark.parametrize(
    "lines",
    [
        [call(0, "a", "ls", '{"n"'), call(1, "b", "cat"), call(0, arguments=": 1}")],
        [call(0, "a", "ls", '{"n": 1}'), call(0, "b", "cat", "{}")],
        [call(None, "a", "ls", {"n": 1}), call(None, "b", "cat", {})],
    ],
    ids=["interleaved", "one index", "objects"],
)
def test_calls_are_put_together(chat, lines):
    with FakeOpenAI(lambda request: [*lines, delta("tool_calls")]) as server:
        calls = chat(server, tools=TOOLS).tool_calls
    assert calls == (ToolCall(id="a", name="ls", arguments={"n": 1}), ToolCall(id="b", name="cat"))


@pytest.mark.parametrize(
    "garbled",
    [
        [call(0, "a", "ls", '{"n": '), delta("tool_calls")],
        [call(0, "a", "ls", "[1]"), delta("tool_calls")],
        [delta("tool_calls")],
        (500, {"error": {"message": "Failed to parse tool call arguments as JSON"}}),
    ],
)
def test_a_garbled_call_is_asked_for_again(chat, garbled):
    with FakeOpenAI(in_turn(garbled, {"calls": [("ls", {})]})) as server:
        assert [each.name for each in chat(server, tools=TOOLS).tool_calls] == ["ls"]
    assert "could not be read as a tool call" in server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "lines",
    [
        [call(0, "a", "ls", "{}"), delta("tool_calls"), usage(9, 64)],
        [delta(content="the window slid"), delta("stop"), usage(CODER.window - 9, 10)],
    ],
)
def test_a_cut_that_the_server_does_not_report_is_still_one(chat, lines):
    with FakeVllm(lambda request: lines) as server:
        reply = chat(server, tools=TOOLS)
    assert (reply.cut_off, reply.tool_calls) == (True, ())


@pytest.mark.parametrize(
    "broken",
    [
        [delta(content="half"), event(b"[DONE]")],
        [delta(content="half"), delta("abort")],
        [delta(content="half"), event({"error": {"message": "it crashed"}})],
        [delta(content="half"), b'error: {"message": "it crashed"}'],
        [event(b"{not json")],
        (503, {"error": {"message": "Loading model"}}),
    ],
)
def test_a_broken_stream_is_never_an_answer(chat, broken):
    with FakeOpenAI(in_turn(broken, "whole")) as server:
        assert chat(server).text == "whole"
    with FakeOpenAI(lambda request: broken) as server, pytest.raises(BackendError, match="keeps failing"):
        chat(server)


def test_a_line_separator_in_a_reply_does_not_end_its_event(chat):
    line = 'data: {"choices": [{"delta": {"content": "a\u2028b"}, "finish_reason": "stop"}]}\r'.encode()
    with FakeOpenAI(lambda request: [line]) as server:
        assert chat(server).text == "a\u2028b"


def test_without_its_flags_vllm_gets_the_tools_in_text_and_the_user_is_told(chat):
    with FakeVllm() as server:
        server.has_tool_parser = False
        assert chat(server, tools=TOOLS).text == "OK"
    assert "tools" not in server.requests[1] and "Lists." in server.requests[1]["messages"][0]["content"]
    assert "--enable-auto-tool-choice" in chat.notices[0]


@pytest.mark.parametrize(
    ("complaint", "window"),
    [
        ("request (2131 tokens) exceeds the available context size (1024 tokens), try increasing it", 1024),
        ("This model's maximum context length is 1500 tokens. However, you requested 64", 1500),
        ("when context the overflows. However, the model is loaded with context length of only 900", 900),
        ("Reached context length of 800 tokens with model (arch: x)", 800),
        ("Context size has been exceeded.", 0),
    ],
)
def test_an_overflow_is_known_under_any_status_and_shows_the_real_window(chat, complaint, window):
    for reply in [(400, {"error": complaint}), [event({"error": {"message": complaint}})]]:
        with FakeOpenAI(lambda request, it=reply: it) as server, pytest.raises(PromptTooLargeError) as raised:
            chat(server)
        assert (raised.value.window, len(server.requests)) == (window, 1)


def test_an_empty_stream_for_a_nearly_full_window_is_an_overflow(chat):
    with FakeStudio(lambda request: [delta("stop")]) as server:
        assert chat(server).text == ""
        with pytest.raises(PromptTooLargeError, match="--context-length"):
            chat(server, "word " * 1900)


def test_a_prompt_that_the_server_has_cut_gives_no_answer(chat):
    lines = [delta(content="Plausible."), delta("stop"), usage(4000, 2)]
    with FakeOpenAI(lambda request: lines) as server, pytest.raises(PromptTooLargeError) as raised:
        chat(server, "word " * 9000, window=32768)
    assert raised.value.window == 4096


def test_a_model_that_is_loaded_with_too_small_a_window_gives_no_answer(chat):
    with FakeStudio(models=[FakeModel(window=1024)]) as server, pytest.raises(PromptTooLargeError) as raised:
        server.is_loaded, server.refusal = False, lambda request, model: None
        chat(server, "word " * 1200)
    assert raised.value.window == 1024


@pytest.mark.parametrize(
    ("status", "complaint", "kind", "said"),
    [
        (400, "top_p must be in (0, 1]", UsageError, "refused the request.*top_p must"),
        (500, "CUDA out of memory", BackendError, "too little memory"),
        (404, "The model `x` does not exist.", UsageError, "no longer has"),
        (401, "Unauthorized", UsageError, "RUCHAT_API_KEY"),
    ],
)
def test_a_refusal_names_its_cause_and_is_not_repeated(chat, status, complaint, kind, said):
    with (
        FakeVllm(lambda request: (status, {"message": complaint})) as server,
        pytest.raises(kind, match=said),
    ):
        chat(server)
    assert len(server.requests) == 1
