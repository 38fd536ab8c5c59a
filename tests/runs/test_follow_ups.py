"""What a follow-up is told of its thread, and which files it starts from."""

import pytest

from ruchat.core.events import Planned
from ruchat.runs.apply import apply_run, move_change, take_back, undo_run
from tests.support.agent import CALC, FIX, GOAL, as_json, edit, reject, run_agent, script
from tests.support.fake_ollama import FakeOllama
from tests.support.repos import git, write
from tests.support.serving import SMALL, prompt, writer

GREET = edit("other.py", "    return 'hi'", "    return 'hello'")
SWAP = edit("calc.py", "    return a + b", "    return b + a")
CITING = "It is decided in other.py:2."


def asked(repo, question, answer, *, first=False, **replies):
    order = {"reads_only": True, "continues": None if first else "last"}
    return run_agent(repo, {"Researcher": [answer], **replies}, question, order=order, team="research")


def changed(repo, goal, reply, *, first=False, **replies):
    order = {"continues": None if first else "last"}
    return run_agent(repo, {"Worker": [reply], **replies}, goal, order=order, no_check=True)


def test_a_question_is_followed_up(calc):
    first = asked(calc, "Where is the welcome?", CITING, first=True).result
    replies = script(calc, {"Researcher": ["It is short."]})
    result = as_json(calc, "ask", "--continue", "last", "why?", "--replies", replies, input="")
    assert (result["continues"], result["goal"], result["sources"][0]) == (first.run, "why?", "other.py:1")

    seen = asked(calc, "And since when?", "Always.").seen_by("Researcher")[0]
    assert seen.index("User: Where is the welcome?") < seen.index(CITING) < seen.index("Answer: It is short.")


def test_that_is_the_place_which_the_answer_cited(calc):
    asked(calc, "Where is the welcome?", CITING, first=True)
    run = changed(calc, "ok, so change that", GREET)
    assert run.of(Planned)[0].plan.label == "other.py:greet" and CITING in run.seen_by("Worker")[0]
    assert (run.result.files, run.result.goal) == (("other.py",), "ok, so change that")


def test_a_small_model_gets_the_cited_function_its_failing_test_and_a_short_thread(calc):
    asked(calc, "Why is the total wrong?", "It subtracts, at calc.py:2. " + "So it goes. " * 300, first=True)
    with FakeOllama(writer("    return a + b\n```"), [SMALL]) as server:
        run = run_agent(calc, goal="ok, so change that", order={"continues": "last"}, host=server.url)
    assert (run.result.evidence, run.result.targets) == ("fixed", ("test_calc.py::test_add",))
    assert "It subtracts" in prompt(server.requests[-1]) and len(prompt(server.requests[-1])) < 1000


def test_a_goal_with_a_subject_of_its_own_is_not_led_back(calc):
    changed(calc, GOAL, FIX, first=True)
    run = changed(calc, "the greeting ought to be longer, greet people properly", GREET)
    assert run.of(Planned)[0].plan.label == "other.py:greet"


def test_a_correction_sees_the_diff_and_the_objection_and_may_replace_the_work(calc):
    first = run_agent(calc, {"Worker": [FIX], "Critic": [reject("wrong order")]}, no_check=True).result
    asked(calc, "Is it right now?", "Yes.")
    run = changed(calc, "no, do it the other way", SWAP)
    seen = run.seen_by("Worker")[0]
    assert "+    return a + b" in seen and "wrong order" in seen and "Revise or replace" in seen
    assert "to be kept" not in seen and run.of(Planned)[0].plan.label == "calc.py:add"
    assert run.result.branch == first.branch and git(calc, "rev-parse", f"{first.branch}^") == first.commit


def test_the_summarizer_folds_a_thread_that_outgrows_its_room_once(calc):
    def ask(number, **replies):
        order = {"reads_only": True, "continues": "last" if number else None}
        replies["Researcher"] = [f"Answer {number}. " + "Much else. " * 20]
        technique = {"prompt_tokens": 1000}
        return run_agent(
            calc, replies, f"Question {number}?", order=order, team="research", technique=technique
        )

    runs = [ask(number, Summarizer=["They spoke of calc."]) for number in range(5)]
    [folding] = [run for run in runs if run.seen_by("Summarizer")]
    last = runs[-1].seen_by("Researcher")[0]
    assert "Question 0?" in folding.seen_by("Summarizer")[0] and folding is not runs[-1]
    assert "They spoke of calc." in last and "Answer 3." in last and "Question 0?" not in last
    assert as_json(calc, "runs", "replay", folding.result.run)["divergence"] is None


@pytest.mark.parametrize("is_committed", [False, True])
def test_the_users_edits_between_turns_are_seen_and_stay_theirs(calc, is_committed):
    first = changed(calc, GOAL, FIX, first=True).result
    write(calc, {"other.py": "MINE = 1\n\n\ndef greet():\n    return 'hi'\n"})
    if is_committed:
        git(calc, "commit", "-qam", "Mine")
    before = git(calc, "status", "--porcelain"), git(calc, "rev-parse", "HEAD")
    run = changed(calc, "Make greet say hello", GREET)

    assert "MINE = 1" in run.seen_by("Worker")[0] and run.result.branch == first.branch
    assert "MINE" not in git(calc, "diff", "main~" if is_committed else "main", first.branch)
    assert (git(calc, "status", "--porcelain"), git(calc, "rev-parse", "HEAD")) == before
    move_change(calc, "last", apply_run)
    assert "a + b" in (calc / "calc.py").read_text()
    assert (calc / "other.py").read_text() == "MINE = 1\n\n\ndef greet():\n    return 'hello'\n"


def test_an_edit_on_top_of_an_applied_change_is_seen(calc):
    changed(calc, GOAL, FIX, first=True)
    move_change(calc, "last", apply_run)
    write(calc, {"calc.py": CALC.replace("a - b", "sum([a, b])")})
    run = changed(
        calc, "Make add use a tuple", edit("calc.py", "    return sum([a, b])", "    return sum((a, b))")
    )
    move_change(calc, "last", apply_run)
    assert "sum((a, b))" in (calc / "calc.py").read_text() and "conflict" not in "".join(run.result.warnings)


def test_an_edit_that_conflicts_with_the_thread_is_named_and_others_are_seen(calc):
    changed(calc, GOAL, FIX, first=True)
    write(calc, {"calc.py": CALC.replace("a - b", "a * b"), "new.py": "NEW = 1\n"})
    run = changed(calc, "the other way", SWAP)
    assert "Your own edits to calc.py conflict" in run.result.warnings[0]
    assert git(calc, "show", f"{run.context.spec.snapshot.tree}:new.py") == "NEW = 1"
    assert run.result.status == "committed" and "a * b" in (calc / "calc.py").read_text()


@pytest.mark.parametrize("moves", [[take_back], [apply_run, undo_run]])
def test_an_undone_change_is_remembered_and_never_comes_back(calc, moves):
    changed(calc, GOAL, FIX, first=True)
    second = changed(calc, "Make greet say hello", GREET).result
    for move in moves:
        move_change(calc, "last", move)
    run = changed(calc, "not like that", edit("other.py", "    return 'hi'", "    return 'hey'"))
    assert "The user rejected your change to other.py" in run.seen_by("Worker")[0]
    assert "hello" not in git(calc, "diff", "main", run.result.branch)

    move_change(calc, "last", apply_run)
    assert "hey" in (calc / "other.py").read_text() and "a + b" in (calc / "calc.py").read_text()
    assert git(calc, "branch", "--contains", second.commit) and git(calc, "status", "--porcelain") == ""


def test_a_checkout_on_another_line_of_history_is_left_out(calc):
    changed(calc, GOAL, FIX, first=True)
    git(calc, "switch", "-q", "--orphan", "pages")
    git(calc, "commit", "-qm", "Pages", "--allow-empty")
    result = changed(calc, "the other way", SWAP).result
    assert result.status == "committed" and "another line of history" in result.warnings[0]
