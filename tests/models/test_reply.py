import itertools

import pytest

from ruchat.core.chat import Reply
from tests.support.chatting import ask, question
from tests.support.fake_ollama import FakeOllama, done, piece


@pytest.fixture
def reply_to(tmp_path):
    def reply(answer, request=None, **listener):
        with FakeOllama(lambda request: answer) as server:
            result = ask(server.url, tmp_path, request, **listener)
        assert len(server.requests) == 1
        return result

    return reply


def until_stop(text):
    return text.index("STOP") if "STOP" in text else None


def test_a_reply_is_streamed_and_carries_the_servers_counts(reply_to):
    pieces = []
    lines = [piece(thinking="Hm."), piece("a\x85"), piece("\u2028b"), done(prompt_eval_count=9, eval_count=3)]
    reply = reply_to(lines, on_text=pieces.append)
    assert reply == Reply(text="a\x85\u2028b", thinking="Hm.", prompt_tokens=9, output_tokens=3)
    assert pieces == ["Hm.", "a\x85", "\u2028b"]


@pytest.mark.parametrize("answer", ["    return 1", "def one():\n    return 1"])
def test_the_text_holds_the_prefill_once(reply_to, answer):
    assert reply_to(answer, question(prefill="def one():\n")).text == "def one():\n    return 1"


def test_the_end_of_the_answer_closes_the_stream_and_cuts_the_text(tmp_path):
    endless = itertools.chain([piece("1 ST"), piece("OP")], map(piece, map(str, itertools.count())))
    with FakeOllama(lambda request: endless) as server:
        reply = ask(server.url, tmp_path, question(prefill="x = "), end_of_answer=until_stop)
        assert server.hung_up.wait(30)
    assert (reply.text, reply.cut_off) == ("x = 1 ", False)
    assert reply.prompt_tokens > reply.output_tokens > 0


def test_the_end_of_the_answer_is_not_sought_in_reasoning(reply_to):
    reply = reply_to("<think> STOP here? </think>\nYes STOP more", end_of_answer=until_stop)
    assert (reply.thinking, reply.text) == ("STOP here?", "Yes ")


def test_reasoning_with_only_a_closing_tag_is_moved_too(reply_to):
    reply = reply_to("Hm.\n</think>\nYes")
    assert (reply.thinking, reply.text) == ("Hm.", "Yes")


def test_a_tag_in_prefilled_code_is_not_reasoning(reply_to):
    assert reply_to("</think>\n```", question(prefill="```\n")).text == "```\n</think>\n```"


def test_the_length_limit_cuts_a_reply_off_unless_its_json_is_whole(reply_to):
    structured = question(json_schema={"type": "object"})
    assert reply_to({"content": "def f(", "done_reason": "length"}).cut_off
    assert reply_to({"content": '{"a": ', "done_reason": "length"}, structured).cut_off
    assert not reply_to({"content": '{"a": 1}\n\n', "done_reason": "length"}, structured).cut_off


@pytest.mark.parametrize("field", ["content", "thinking"])
def test_a_reply_that_loops_is_ended_and_marked(reply_to, field):
    assert reply_to(itertools.repeat(piece(**{field: "I will fix it.\n"}))).cut_off


def test_a_stream_that_the_server_drops_for_repetition_is_the_models_fault(reply_to):
    assert reply_to([piece("x ="), *[piece("\n"), piece(" ")] * 16]).cut_off


@pytest.mark.parametrize("arguments", [{"for": "<·|end|>"}, '{"for": "<·|end|>"}'])
def test_native_tool_calls_are_returned(reply_to, arguments):
    reply = reply_to({"tool_calls": [{"function": {"name": "grep", "arguments": arguments}}]})
    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("grep", {"for": "<|end|>"})]


def test_a_call_keeps_the_servers_id_or_gets_one_that_every_run_repeats(reply_to):
    call = {"function": {"name": "grep"}}

    def ids(text):
        reply = reply_to({"tool_calls": [call | {"id": "theirs"}, call, call]}, question(text))
        return [each.id for each in reply.tool_calls]

    first = ids("Look")
    assert first == ids("Look") and first[0] == "theirs" and all(first)
    assert len({*first, *ids("Look again")}) == 5


@pytest.mark.parametrize("text", ['<tool_call>{"name": "grep"}</tool_call>', "I approve."])
def test_a_call_in_content_or_an_ignored_schema_is_passed_on_intact_for_healing(reply_to, text):
    assert reply_to(text, question(json_schema={"type": "object"})).text == text


def test_code_that_holds_control_tokens_survives_being_copied(tmp_path):
    code = '</think>\nEND = "<|im_end|>"  # not <·|im_end|>, nor \udcff'
    with FakeOllama(lambda request: request["messages"][0]["content"][:-1]) as server:
        reply = ask(server.url, tmp_path, question(code))
    assert "<|im_end|>" not in server.requests[0]["messages"][0]["content"]
    assert reply.text == code[:-1]
