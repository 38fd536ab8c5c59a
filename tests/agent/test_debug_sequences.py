from pathlib import Path

import pytest

from ruchat.core.events import Noted, Reviewed
from tests.support.agent import run_agent
from tests.support.repos import git

FOLDER = Path(__file__).parents[2] / "agent_debug"


def verdicts(run):
    return [event.review.verdict for event in run.of(Reviewed)]


def scoper_only(run):
    first, second = run.seen_by("Scoper")
    assert "Totals come out too small" in first and "return a - b" not in first
    assert "return a - b" in second
    assert run.context.places.suspects[0].symbol.label == "calc.py:add"
    assert run.context.places.suspects[0].reasons == ("chosen by the Scoper",)


def librarian_only(run):
    assert "The office closes at five" in run.seen_by("Librarian")[0]
    assert run.context.documents == "Arithmetic lives in calc.py."


def architect_only(run):
    assert "Multiplying did not help." in run.seen_by("Architect")[0]
    assert run.context.plan.label == "calc.py:add" and run.context.plan.files == ("calc.py",)


def worker_only(run):
    (prompt,) = run.seen_by("Worker")
    assert "Callers pass whole cents." in prompt and "return a - b" in prompt
    assert "+    return a + b" in run.context.latest.candidate.diff


def worker_with_tools(run):
    assert "calc.py, lines 1-6 of 6" in run.seen_by("Worker")[1]
    assert [note.level for note in run.of(Noted)] == ["repair"] * 4
    assert "+    return a + b" in run.context.latest.candidate.diff


def validator_only(run):
    assert "Was the goal met?" in run.seen_by("Validator")[0]
    assert verdicts(run) == ["reject"]


def critic_only(run):
    assert "add() now returns a + b." in run.seen_by("Critic_0")[0]
    assert verdicts(run) == ["approve"]


def summarizer_only(run):
    assert "Round 2 tried a // b" in run.seen_by("Summarizer")[0]
    assert run.context.summary == "Neither multiplying nor dividing works."


def several_critics(run):
    prompts = [run.seen_by(f"Critic_{number}")[0] for number in range(3)]
    assert "Use the plus operator." in run.seen_by("Worker")[0]
    assert all("+    return a + b" in prompt for prompt in prompts) and len(set(prompts)) == 3
    assert "rely on the difference" not in prompts[2]
    assert verdicts(run) == ["approve", "reject", "unreadable"]


def rejection(run):
    assert "Change `add` in calc.py." in run.seen_by("Worker")[0]
    assert "That is a product, not a sum." in run.seen_by("Architect")[1]
    assert "That is a product, not a sum." in run.seen_by("Worker")[1]
    (validated,) = run.seen_by("Validator")
    assert "+    return a + b" in validated and "a * b" not in validated


def summary_between_rounds(run):
    (summarised,), (planned,) = run.seen_by("Summarizer"), run.seen_by("Architect")
    assert "renamed the arguments" in summarised and "That is a product" in summarised
    assert "Renaming and multiplying both failed." in planned and "renamed the arguments" not in planned


def out_of_scope(run):
    refused, accepted = run.context.attempts
    assert refused.outcome.kind == "forbidden" and accepted.candidate.files == ("calc.py",)
    assert refused.outcome.message in run.seen_by("Worker")[1]


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_each_role_sees_and_does_what_the_sequence_describes(calc, path):
    run = run_agent(calc, goal="", sequence=path)

    assert run.result.status == "answered"
    assert run.result.usage.calls == sum(map(len, run.context.spec.replies.values()))
    assert git(calc, "branch", "--list", "ruchat/*") == git(calc, "status", "--porcelain") == ""
    globals()[path.stem](run)
