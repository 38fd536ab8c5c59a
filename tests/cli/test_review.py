"""`ruchat review`."""

import json

import pytest

from tests.support.agent import APPROVE, CALC, FIX, as_json, cli, run_agent, script
from tests.support.repos import git, write

ALL_APPROVE = {f"Critic_{number}": [APPROVE] * 3 for number in range(3)}
GREETING = {"other.py": "def greet():\n    return 'hello'\n"}


def review(repo, *arguments, **replies):
    return cli(repo, "review", *arguments, "--replies", script(repo, ALL_APPROVE | replies))


def finding(line, reason):
    return {"verdict": "reject", "findings": [{"line": line, "reason": reason}]}


def test_nothing_changed_asks_nobody(calc):
    done = review(calc)
    assert done.returncode == 0 and "no change to review" in done.stdout and "0 model calls" in done.stdout


@pytest.mark.parametrize(("critic", "code"), [("Critic_1", 1), ("Critic_2", 0)])
def test_only_a_blocking_finding_fails(calc, critic, code):
    write(calc, GREETING)
    done = review(calc, "--no-check", **{critic: [finding(70, "Too loud.")]})
    assert done.returncode == code and "other.py:2: " in done.stdout and "Too loud." in done.stdout
    assert git(calc, "status", "--short") == "M other.py" and git(calc, "branch") == "* main"


def test_a_regression_blocks_whatever_the_critics_say(calc):
    write(calc, {"calc.py": CALC.replace("a * 2", "a * 3")})
    [found] = json.loads(review(calc, "--json").stdout)["findings"]
    assert (found["critic"], found["file"], found["line"], found["blocking"]) == (
        "checks",
        "calc.py",
        6,
        True,
    )


def test_an_unreadable_verdict_is_no_approval(calc):
    write(calc, GREETING)
    assert review(calc, "--no-check", Critic_0=["Looks fine to me"]).returncode == 1


def test_a_commit_or_a_range_is_reviewed_without_its_secrets(calc):
    for files in (GREETING, {"new.py": "x = 1\n", ".env": "TOKEN=hunter2\n"}):
        write(calc, files)
        git(calc, "add", "-A")
        git(calc, "commit", "-qm", "More")
    write(calc, {"uncommitted.py": "y = 2\n"})
    assert json.loads(review(calc, "HEAD", "--no-check", "--json").stdout)["reviewed"] == ["new.py"]
    assert json.loads(review(calc, "HEAD~2..", "--no-check", "--json").stdout)["reviewed"] == [
        "new.py",
        "other.py",
    ]
    assert "hunter2" not in str(as_json(calc, "runs", "show", "--transcript"))


@pytest.mark.parametrize(
    ("arguments", "said"), [(["nope"], "no commit 'nope'"), (["--team", "solo"], "commits")]
)
def test_a_wrong_call_is_named(calc, arguments, said):
    done = review(calc, *arguments)
    assert done.returncode == 2 and said in done.stderr


def test_a_model_that_is_not_trusted_only_advises(calc):
    write(calc, GREETING)
    done = review(calc, "--no-check", Critic_0=[finding(2, "Too loud.")], technique={"trusted_critic": False})
    assert done.returncode == 0 and "Too loud." in done.stdout and "only advise" in done.stderr


def test_a_second_reviewer_erases_nothing(calc):
    write(
        calc, GREETING | {".ruchat/teams/review.toml": "extends = 'review'\nstages.Second.kind = 'reviewer'"}
    )
    assert review(calc, "--no-check", Critic_0=[finding(2, "Too loud."), *[APPROVE] * 3]).returncode == 1


def test_the_tests_of_a_first_commit_are_run(calc):
    done = review(calc, "HEAD", **{role: [APPROVE] * 4 for role in ALL_APPROVE})
    assert done.returncode == 1 and "checks: test_calc.py::test_add" in done.stdout


def test_undo_passes_over_a_review(calc):
    run_agent(calc, {"Worker": [FIX]}, no_check=True, order={"apply": True})
    review(calc, "HEAD", "--no-check")
    assert cli(calc, "undo").returncode == 0 and (calc / "calc.py").read_text() == CALC
