import itertools
import json

import pytest

from ruchat.agent.step import Question, request_for
from ruchat.agent.tools.healing import calls_in
from ruchat.core.chat import Listener, Message, ModelFacts, ToolCall, ToolSpec
from ruchat.core.spec import Actor
from ruchat.core.team import ModelOptions
from ruchat.models.profiles import profile_of
from tests.support.chatting import question, with_model
from tests.support.fake_ollama import FakeModel, FakeOllama, piece

ABLE = ("completion", "tools", "thinking")
GREP = ToolSpec(name="grep", description="Search the files.", parameters={"type": "object"})
CALL = ToolCall(name="grep", arguments={"pattern": "x"})
GARBLED = {"error": "error parsing tool call: raw='out of memory, exceeds context', err=invalid character"}
CUT = {"content": "def f(", "done_reason": "length"}


@pytest.fixture
def talk(tmp_path):
    def talk(respond, turns=1, installed=None, notices=None, **fields):
        listener = Listener(on_notice=([] if notices is None else notices).append)

        async def use(model):
            return [await model.chat(question(**{"window": 32768} | fields), listener) for _ in range(turns)]

        with FakeOllama(respond, [installed or FakeModel(capabilities=ABLE)]) as server:
            return with_model(server.url, tmp_path, use), server.requests

    return talk


def in_turn(*answers):
    remaining = iter(answers)
    return lambda request: next(remaining)


def musing(field="thinking", opening=""):
    return (piece(**{field: f" idea {n}" if n else opening}) for n in itertools.count())


def limits(requests):
    return [request["options"]["num_predict"] for request in requests]


@pytest.mark.parametrize(
    "failure",
    [
        GARBLED,
        [piece(thinking="Hm."), GARBLED],
        {"error": "XML syntax error on line 3: element <parameter> closed by </function>"},
        {"error": "failed to parse JSON: unexpected end of JSON input"},
        {"error": "tool 'grpe' not found"},
    ],
)
def test_a_malformed_call_is_pointed_out_at_the_end_of_the_dialogue(talk, failure):
    called = {"tool_calls": [{"function": CALL.model_dump()}], "prompt_eval_count": 900}
    notices = []
    [reply], (first, second) = talk(in_turn(failure, called), tools=(GREP,), notices=notices)
    assert [call.as_json() for call in reply.tool_calls] == [CALL.as_json()] and reply.prompt_tokens > 900
    assert (second["messages"][:-1], second["tools"]) == (first["messages"], first["tools"])
    assert "could not be read" in second["messages"][-1]["content"]
    assert second["options"]["seed"] != first["options"].get("seed")
    assert ["malformed" in notice for notice in notices] == [True]


def test_calls_fall_back_on_text_and_in_the_end_stay_there(talk):
    written = '{"tool": "grep", "pattern": "x"}'
    messages = (
        Message(role="user", content="Find x."),
        Message(role="assistant", content="", tool_calls=(CALL,)),
        Message(role="tool", content="a.py:1", tool_name="grep"),
    )
    replies, requests = talk(
        lambda request: GARBLED if "tools" in request else written, 3, tools=(GREP,), messages=messages
    )
    assert [calls_in(reply) for reply in replies] == [(CALL,)] * 3
    assert ["tools" in request for request in requests] == [True, True, True, False] * 2 + [False]
    task, call, result = requests[-1]["messages"]
    assert GREP.description in task["content"] and (call["content"], result["role"]) == (written, "user")


def test_a_model_that_garbles_every_try_gives_an_empty_reply(talk):
    [reply], requests = talk(lambda request: [piece("half"), GARBLED], tools=(GREP,))
    assert (reply.text, reply.tool_calls, reply.cut_off) == ("", (), False) and reply.output_tokens >= 5
    assert len({json.dumps(request) for request in requests}) == len(requests) == 5


@pytest.mark.parametrize(("family", "less"), [("llama", False), ("gptoss", "low")])
def test_thinking_beyond_its_budget_is_stopped_and_carried_into_the_answer(talk, family, less):
    model = FakeModel(capabilities=ABLE, info={"general.architecture": family})
    [reply], (first, second) = talk(
        lambda request: musing() if request["think"] is True else "Done.",
        installed=model,
        think=True,
        thinking_tokens=100,
    )
    assert (reply.text, reply.cut_off) == ("Done.", False) and reply.output_tokens > 100
    assert (limits([first]), second["think"]) == ([164], less)
    assert "idea 20" in second["messages"][-1]["content"]


def test_a_model_that_keeps_overrunning_is_spared_its_thinking_for_a_while(talk):
    spent = {"thinking": "Hm.", "done_reason": "length"}
    _, requests = talk(lambda request: spent if request["think"] else "OK", 6, think=True, thinking_tokens=99)
    assert [request["think"] for request in requests] == [True, False] * 2 + [False] * 3 + [True, False]


def test_thinking_in_the_content_gets_room_from_then_on(talk):
    def respond(request):
        fits = request["options"]["num_predict"] > 64
        return "<think>Hm.</think>Yes" if fits else {"content": "<think>Hm", "done_reason": "length"}

    replies, requests = talk(respond, 2, FakeModel(), thinking_tokens=100, options={"temperature": 0.0})
    assert [reply.text for reply in replies] == ["Yes", "Yes"] and limits(requests) == [64, 164, 164]
    assert requests[-1]["options"]["temperature"] > 0


def test_thinking_that_nothing_stops_costs_ever_less(talk):
    replies, requests = talk(lambda request: musing("content", "<think>"), 3, thinking_tokens=100)
    assert all(reply.cut_off and not reply.text for reply in replies) and len(requests) == 3 + 2 + 1
    assert replies[-1].output_tokens < 50


def test_the_thinking_budget_is_fitted_to_the_window(talk):
    _, requests = talk(in_turn("OK"), think=True, thinking_tokens=4096, window=1000)
    assert 900 < limits(requests)[0] < 1000


def test_thinking_goes_back_with_its_turn(talk):
    turn = Message(role="assistant", content="", thinking="Look first.", tool_calls=(CALL,))
    _, [request] = talk(in_turn("OK"), messages=(turn,))
    assert request["messages"][0]["thinking"] == "Look first."


@pytest.mark.parametrize(("window", "caps"), [(32768, [64, 256, 1024]), (206, [64, 200]), (70, [64])])
def test_a_cut_reply_gets_more_room_while_the_window_has_it(talk, window, caps):
    [reply], requests = talk(lambda request: CUT, may_grow=True, window=window)
    assert reply.cut_off and limits(requests) == caps


def test_a_reply_that_repeats_itself_gets_no_more_room(talk):
    [reply], requests = talk(lambda request: itertools.repeat(piece("I will fix it.\n")), may_grow=True)
    assert reply.cut_off and len(requests) == 1


def test_a_narrow_question_to_a_small_model_is_asked_once_and_plainly(talk):
    profile = profile_of(ModelFacts(name="coder:1.5b", parameters=1_700_000_000))
    actor = Actor(profile=profile, options=ModelOptions())
    request = request_for("Worker", actor, Question(question().messages, 64))
    _, [sent] = talk(lambda request: CUT, installed=FakeModel(), **dict(request))
    plain = {"num_ctx": 4096, "num_predict": 64, "repeat_penalty": 1.0, "temperature": 0.0, "seed": 0}
    assert json.dumps(sent["options"]) == json.dumps(plain)


@pytest.mark.parametrize(
    ("presets", "options", "is_users", "expected"),
    [
        (
            "presence_penalty   1.5\nfrequency_penalty   1",
            {},
            False,
            {"presence_penalty": 0, "frequency_penalty": 0},
        ),
        ("presence_penalty   1.5", {"presence_penalty": 0.5}, True, {"presence_penalty": 0.5}),
        ("temperature   0\ntop_k   1", {}, False, {"temperature": 0.6, "top_k": 20}),
        ("temperature   1", {"temperature": 0.0}, False, {"temperature": 1}),
        ("", {"temperature": 0.0}, False, {"temperature": 0.6}),
        ("", {"temperature": 0.0}, True, {"temperature": 0}),
    ],
)
def test_harmful_sampling_is_undone_unless_the_user_chose_it(talk, presets, options, is_users, expected):
    model = FakeModel(capabilities=ABLE, shown={"parameters": presets})
    _, [sent] = talk(in_turn("OK"), installed=model, options=options, users_options=tuple(options) * is_users)
    assert sent["options"].items() >= expected.items()
