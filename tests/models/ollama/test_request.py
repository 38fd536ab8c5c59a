import pytest

from ruchat.core.chat import Message, ToolCall, ToolSpec
from tests.support.chatting import ask, question
from tests.support.fake_ollama import FakeModel, FakeOllama

GREP = ToolSpec(name="grep", description="Search.", parameters={"type": "object", "pattern": r"\d"})
CALL = ToolCall(name="grep", arguments={"for": "<|end|>"}, id="never-sent")
TOOL_TURNS = (
    Message(role="assistant", content="", tool_calls=(CALL,)),
    CALL.answered("a.py:1", natively=True),
)


@pytest.fixture
def sent(tmp_path):
    def send(installed=None, **fields):
        with FakeOllama(models=[installed or FakeModel()]) as server:
            ask(server.url, tmp_path, question(**fields))
        return server.requests[0]

    return send


def test_a_request_fixes_the_window_and_forbids_silent_cuts(sent):
    assert sent(FakeModel("Coder:latest"), model="coder") == {
        "model": "Coder:latest",
        "messages": [{"role": "user", "content": "Hello"}],
        "stream": True,
        "truncate": False,
        "shift": False,
        "options": {"num_ctx": 2048, "num_predict": 64, "repeat_penalty": 1.0},
    }


def test_options_reach_the_request(sent):
    options = {"temperature": 0, "repeat_penalty": 1.2, "stop": ["END"]}
    body = sent(options=options | {"keep_alive": "1h"})
    assert body["options"] == {"num_ctx": 2048, "num_predict": 64} | options
    assert body["keep_alive"] == "1h"


def test_a_prefill_is_the_last_message(sent):
    assert sent(prefill="def ")["messages"][-1] == {"role": "assistant", "content": "def "}


def test_a_schema_is_made_safe_and_displaces_the_prefill(sent):
    body = sent(json_schema=GREP.parameters, prefill="{")
    assert body["format"] == {"type": "object"}
    assert body["messages"][-1]["role"] == "user"


def test_thinking_is_stated_for_the_models_that_can_think_and_only_those(sent):
    thinker = FakeModel(capabilities=("completion", "thinking"))
    assert "think" not in sent(think=True)
    assert sent(thinker, think=True)["think"] is True
    assert sent(thinker)["think"] is False
    thinker.info = {"general.architecture": "gptoss"}
    assert sent(thinker)["think"] == "low"


def test_tools_are_native_where_the_model_has_them(sent):
    body = sent(FakeModel(capabilities=("completion", "tools")), tools=(GREP,), messages=TOOL_TURNS)
    function = {"name": "grep", "description": "Search.", "parameters": {"type": "object"}}
    assert body["tools"] == [{"type": "function", "function": function}]
    assert body["messages"][0]["tool_calls"] == [
        {"function": {"name": "grep", "arguments": {"for": "<·|end|>"}}}
    ]
    assert body["messages"][1] == {"role": "tool", "content": "a.py:1", "tool_name": "grep"}


def test_tool_turns_are_plain_text_where_it_does_not(sent):
    body = sent(tools=(GREP,), messages=TOOL_TURNS)
    assert "tools" not in body
    assert '"grep"' in body["messages"][0]["content"]
    assert body["messages"][1] == {"role": "user", "content": "Result of grep:\na.py:1"}
