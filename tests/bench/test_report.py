import httpx

from benchmarks.meter import Meter
from benchmarks.peers import comparison
from ruchat.bench.results import Pins, Setup, Trial, TrialRecord, report_of
from ruchat.core.team import Usage
from tests.support.fake_ollama import FakeOllama


def record(task, outcome, *, seed=1, team="default", tokens=0, seconds=0):
    return TrialRecord(
        trial=Trial(task=task, task_digest="d", setup=Setup(model="m", team=team, max_seconds=9), seed=seed),
        pins=Pins(model_digest="abc", ollama="1", agent="ruchat 1"),
        outcome=outcome,
        status="any",
        usage=Usage(prompt_tokens=tokens, seconds=seconds),
    )


def test_each_setup_is_summed_up_on_its_own(tmp_path):
    records = [
        record("a", "solved", tokens=100, seconds=10),
        record("b", "solved", tokens=300, seconds=20),
        record("c", "declined", tokens=1000),
        record("a", "wrong-commit", seed=2, tokens=50),
        record("b", "no-commit", seed=2),
        record("c", "impossible-commit", seed=2),
        record("a", "no-commit", team="solo"),
    ]
    default, solo = report_of(records, tmp_path).summaries
    assert (default.solved, default.possible, default.wrong_commits) == (2, 4, 1)
    assert (default.impossible_commits, default.impossible) == (1, 2)
    assert (default.tokens_per_solved, default.seconds_per_solved, default.total_tokens) == (200, 15, 1450)
    assert default.solved_by_seed == {1: 2, 2: 0}
    assert default.rows[0].outcomes == ("solved", "wrong-commit")
    assert (solo.solved, solo.tokens_per_solved) == (0, None)


def test_costs_are_compared_with_aiders_only_where_both_solve():
    ours = [
        record("a", "solved", tokens=100, seconds=10),
        record("b", "solved", tokens=900),
        record("a", "solved", seed=2, tokens=900),
    ]
    theirs = [
        record("a", "solved", team="aider", tokens=700, seconds=90),
        record("b", "no-commit", team="aider"),
    ]
    table = comparison(theirs, ours)
    assert "| Solved, of 2 | 2 | 1 |" in table
    assert "| Tokens a task, on the 1 that both solve | 100.0 | 700.0 |" in table
    assert "| Seconds a task, on the 1 that both solve | 10.0 | 90.0 |" in table


def test_aiders_tokens_are_counted_as_the_server_counts_them():
    reply = {"content": "two words", "prompt_eval_count": 40, "eval_count": 7}
    chat = {"model": "coder:1.5b", "messages": [{"role": "user", "content": "Hello"}]}
    with FakeOllama(lambda request: reply) as ollama, Meter(ollama.url) as meter:
        answer = httpx.post(f"{meter.url}/api/chat", json=chat, trust_env=False)
    assert "words" in answer.text
    assert meter.usage(1) == Usage(calls=1, prompt_tokens=40, output_tokens=7, seconds=1)
