"""The Worker's questions, with a person there and without."""

import json

import pytest

from tests.support.agent import FIX, GOAL, as_json, cli, run_agent, script
from tests.support.fake_ollama import FakeOllama
from tests.support.running import gone_on
from tests.support.serving import LARGE, writer

QUESTION = "Which sum do you mean?"
ASK = {"tool": "ask_user", "question": QUESTION}
EDIT = {"tool": "edit_file", "path": "calc.py", "old": "a - b", "new": "a + b"}


def asking(repo, *replies, **settings):
    return run_agent(repo, {"Worker": replies}, order={"ask": True}, no_check=True, **settings)


def replied(repo, text):
    return gone_on(repo, lambda session: session.reply(text))


def test_a_question_waits_for_runs_answer_and_the_critics_hear_of_it(calc):
    replies = script(calc, {"Worker": [ASK, FIX]})
    done = cli(calc, "agent", GOAL, "--ask", "--no-check", "--replies", replies)
    assert done.returncode == 3 and QUESTION in done.stdout and "ruchat runs answer" in done.stdout
    for wrong, said in (("approve", "runs answer"), ("answer last  ", "Missing argument")):
        assert said in cli(calc, "runs", *wrong.split()).stderr

    result = as_json(calc, "runs", "answer", "last", "the plain one")
    assert (result["status"], result["usage"]["calls"]) == ("committed", 2)
    assert "has already answered" in cli(calc, "runs", "answer", "last", "again").stderr
    run = gone_on(calc, lambda session: session.resume())
    assert run.seen_by("Worker")[1].count("the plain one") == 1
    assert f"You asked: {QUESTION}\nUser: the plain one" in run.seen_by("Critic_0")[0]
    assert as_json(calc, "runs", "replay")["divergence"] is None


@pytest.mark.parametrize("ladder", [["explore"], ["files"]])
def test_a_question_in_prose_is_a_question(calc, ladder):
    pending = asking(calc, QUESTION, FIX, technique={"ladder": ladder}).result.pending
    assert (pending.is_question, pending.text) == (True, QUESTION)
    run = replied(calc, "the plain one")
    assert run.result.status == "committed" and "The user answers: the plain one" in run.seen_by("Worker")[1]


def test_the_draft_outlasts_the_wait_and_nothing_is_finished_before_the_answer(calc):
    asking(calc, "\n".join(map(json.dumps, [EDIT, ASK, {"tool": "finish"}])), {"tool": "finish"})
    run = replied(calc, "")
    assert run.result.files == ("calc.py",) and "leaves that to you" in run.seen_by("Worker")[1]
    assert "it came after your question" in run.seen_by("Worker")[1]


@pytest.mark.parametrize(
    "replies",
    [
        [QUESTION, f"I assume the plain sum. Here:\n\n{FIX}"],
        [ASK, EDIT, {"tool": "finish", "summary": "Done. I assume the plain sum."}],
    ],
)
def test_unattended_it_states_its_assumption_and_never_waits(calc, replies):
    run = run_agent(calc, {"Worker": replies}, no_check=True)
    assert run.result.status == "committed" and "ask_user" not in run.seen_by("Worker")[0]
    assert "Nobody is here to answer" in run.seen_by("Worker")[1]
    assert QUESTION in run.result.warnings[0] and run.result.warnings[1].endswith("I assume the plain sum.")


def test_a_native_call_gets_its_answer_as_the_tools_result(calc, monkeypatch):
    call = {"tool_calls": [{"function": {"name": "ask_user", "arguments": {"question": QUESTION}}}]}
    with FakeOllama(writer(call, FIX), [LARGE]) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        run_agent(calc, order={"ask": True}, team="solo", no_check=True)
        assert replied(calc, "the plain one").result.status == "committed"
    first, second = server.requests
    assert "ask_user" in [tool["function"]["name"] for tool in first["tools"]]
    assert [second["messages"][-1][key] for key in ("role", "content")] == [
        "tool",
        "The user answers: the plain one",
    ]


def test_an_approval_takes_no_answer(calc):
    run_agent(calc, {"Worker": [FIX]}, order={"approve": True}, no_check=True)
    done = cli(calc, "runs", "answer", "last", "yes")
    assert done.returncode == 2 and "runs approve" in done.stderr


def test_unattended_no_list_of_tools_names_the_question(calc):
    run = run_agent(calc, {"Worker": [{"tool": "teleport"}, FIX]}, no_check=True)
    assert "You can use: " in run.seen_by("Worker")[1] and "ask_user" not in run.seen_by("Worker")[1]
