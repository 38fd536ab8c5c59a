import json

import pytest

from ruchat.core.chat import Listener
from ruchat.core.errors import PromptTooLargeError, UsageError
from tests.support.chatting import question, with_model, with_server

pytestmark = pytest.mark.live

SAMPLES = [
    "def mean(xs):\n    return sum(xs) /  12.5  # it's off\n",
    'func f() {\n\tm["k"] = []int{1,   200}\n}',
    "naïve 日本語 😀",
    'END = "<|im_end|>"',
]


@pytest.fixture
def live(live_host, live_chat_model, tmp_path):
    """Runs `use(model, chat)`. Every request has the same window, so that the model is loaded once."""

    def run(use):
        async def with_chat(model):
            def chat(text, listener=None, **fields):
                request = question(text, model=live_chat_model, options={"temperature": 0}, **fields)
                return model.chat(request, listener or Listener())

            return await use(model, chat)

        return with_model(live_host, tmp_path, with_chat)

    return run


def test_the_facts_are_read_from_a_real_server(live_host, live_chat_model):
    facts = with_server(live_host, lambda ollama: ollama.describe(live_chat_model))
    assert facts.parameters == pytest.approx(135e6, rel=0.01)
    assert (facts.trained_window, facts.affordable_window, facts.continues_prefill) == (8192, 8192, True)


def test_a_real_embedder_is_refused_for_chat(live_host, live_embedder, tmp_path):
    with pytest.raises(UsageError, match="cannot chat"):
        with_model(live_host, tmp_path, lambda model: model.prepare(live_embedder))


def test_token_counts_equal_the_servers(live, live_chat_model):
    async def use(model, chat):
        template = (await chat("x", max_tokens=1)).prompt_tokens - 1
        reported = [(await chat(text, max_tokens=1)).prompt_tokens - template for text in SAMPLES]
        return reported, [model.count_tokens(live_chat_model, text) for text in SAMPLES]

    reported, counted = live(use)
    assert counted == reported


def test_a_prefill_is_continued_and_ended_early(live):
    listener = Listener(end_of_answer=lambda text: text.index("6") if "6" in text else None)
    reply = live(lambda model, chat: chat("Count to 20.", listener, prefill="1, 2, 3, 4,", max_tokens=8))
    assert (reply.text, reply.cut_off) == ("1, 2, 3, 4, 5, ", False)


def test_the_length_limit_is_reported(live):
    reply = live(lambda model, chat: chat("Tell a long story.", max_tokens=2))
    assert (reply.cut_off, reply.output_tokens) == (True, 2)


def test_a_schema_is_enforced(live):
    schema = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
    reply = live(lambda model, chat: chat("Is it fine?", json_schema=schema, max_tokens=16))
    assert isinstance(json.loads(reply.text)["ok"], bool)


def test_a_prompt_larger_than_the_window_is_never_silently_cut(live):
    with pytest.raises(PromptTooLargeError):
        live(lambda model, chat: chat("word " * 2100))
