"""A plugin's backend under the same client as any other server."""

import asyncio

import pytest

from ruchat.core.chat import Listener, ModelFacts, Reply, ToolCall
from ruchat.core.errors import BackendError
from ruchat.models.client import ModelClient
from ruchat.models.plugged import PluginServer
from tests.support.chatting import question


class Canned:
    def __init__(self, *replies):
        self.replies = list(replies)

    async def models(self):
        return [ModelFacts(name="coder:1.5b", capabilities=("tools",))]

    async def chat(self, request):
        return self.replies.pop(0)


@pytest.fixture
def ask(tmp_path):
    def ask(*replies, **fields):
        client = ModelClient(PluginServer("canned", lambda host: Canned(*replies), ""), tmp_path)
        return asyncio.run(client.chat(question(**fields), Listener()))

    return ask


@pytest.mark.parametrize("text", ["x = 1", "It ignored the prefill."])
def test_its_text_is_the_whole_answer_and_is_counted(ask, text):
    reply = ask(Reply(text=text), prefill="x =")
    assert reply.text == text and reply.prompt_tokens and reply.output_tokens


def test_its_calls_get_ids_and_its_window_is_passed_on(ask):
    reply = ask(Reply(text="", tool_calls=(ToolCall(name="grep"),), window=1024))
    assert reply.tool_calls[0].id and reply.window == 1024


def test_a_cut_reply_is_asked_for_again(ask):
    assert ask(Reply(text="ha", cut_off=True), Reply(text="whole"), may_grow=True).text == "whole"


def test_its_failure_is_reported_at_once(ask):
    with pytest.raises(BackendError, match="'canned' gave no answer"):
        ask(None, Reply(text="never asked for"))
