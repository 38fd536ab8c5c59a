import pytest

from ruchat.core.chat import Listener
from ruchat.models.tokens import Tokenizer, Vocabulary, estimate_tokens
from tests.support.chatting import ask, question, with_model
from tests.support.fake_ollama import FakeModel, FakeOllama

BYTE_PAIRS = {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "qwen2",
    "tokenizer.ggml.merges": ["a b", "Ġ ab", "Ã ©", "1 2"],
    "tokenizer.ggml.tokens": ["<eos>", "<b>", "a"],
    "tokenizer.ggml.token_type": [3, 4, 1],
}


@pytest.fixture
def server():
    with FakeOllama(models=[FakeModel(info=BYTE_PAIRS)]) as server:
        yield server


def count(server, cache_dir, text):
    async def use(model):
        await model.prepare("coder:1.5b")
        return model.count_tokens("coder:1.5b", text)

    return with_model(server.url, cache_dir, use)


def fetches(server):
    return sum(bool(body.get("verbose")) for _, body, _ in server.calls)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [("", 0), ("ab ab", 2), ("ba", 2), ("é", 1), ("😀", 4), ("12", 2), ("<b>", 1), ("<eos>", 7)],
)
def test_tokens_are_counted_with_the_models_own_merges(server, tmp_path, text, tokens):
    assert count(server, tmp_path, text) == tokens


@pytest.mark.parametrize("split", ["default", "gpt-2", "smollm", "qwen2", "gpt-4o", "tekken", "unheard-of"])
def test_every_way_of_splitting_covers_all_of_the_text(split):
    text = "It's  $x_1 = fooBAR(2345)\t\r\n\n é 日本 😀\0 "
    assert Tokenizer(Vocabulary(split=split, merges=("q q",))).count(text) == len(text.encode())


def test_a_huge_run_of_white_space_is_counted():
    assert Tokenizer(Vocabulary(merges=("q q",))).count(" " * 1_100_000) == 1_100_000


def test_the_vocabulary_is_fetched_once_for_each_digest(server, tmp_path):
    assert count(server, tmp_path, "ab") == count(server, tmp_path, "ab") == 1
    assert fetches(server) == 1
    server.models[0].listed = {"digest": "another"}
    count(server, tmp_path, "ab")
    assert fetches(server) == 2


def test_a_damaged_or_unwritable_cache_only_costs_a_fetch(server, tmp_path):
    count(server, tmp_path, "ab")
    (cached,) = tmp_path.rglob("*.json")
    cached.write_text("{")
    assert count(server, tmp_path, "ab ab") == count(server, cached, "ab ab") == 2
    assert fetches(server) == 3


def test_the_models_own_control_tokens_are_defused(server, tmp_path):
    ask(server.url, tmp_path, question("<eos> <b>"))
    assert server.requests[0]["messages"][0]["content"] == "<·eos> <b>"


def test_without_a_vocabulary_the_estimate_learns_from_the_server(tmp_path):
    text = "total = price * count\n" * 60
    reported = 2 * estimate_tokens(text)

    async def use(model):
        await model.prepare("coder:1.5b")
        before = model.count_tokens("coder:1.5b", text)
        await model.chat(question(text), Listener())
        return before, model.count_tokens("coder:1.5b", text)

    with FakeOllama(lambda request: {"content": "OK", "prompt_eval_count": reported}) as server:
        before, after = with_model(server.url, tmp_path, use)
    assert before == reported / 2
    assert after == pytest.approx(reported, rel=0.02)
