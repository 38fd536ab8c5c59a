"""Teams of the user's own, run from end to end."""

import asyncio

import pytest

from ruchat.core import events as e
from ruchat.runs.replay import replay
from tests.support.agent import APPROVE, CALC, FIX, GOAL, PROJECT, edit, reject, returning, run_agent
from tests.support.repos import git, make_repo
from tests.support.running import approved, denied, resumed
from tests.support.teams import example, team_file

FIX_DOUBLE = edit("calc.py", "    return a * 3", "    return a * 2")
PARTS = {"goals": ["Fix add", "Fix double"]}
GREETING = edit("other.py", "    return 'hi'", "    return 'hello'")
ALL_APPROVE = {f"Critic_{number}": [APPROVE] for number in range(3)}


@pytest.fixture
def two_bugs(tmp_path):
    return make_repo(tmp_path / "two", PROJECT | {"calc.py": CALC.replace("a * 2", "a * 3")})


def asserting(claim):
    return f"```python\nfrom other import greet\n\n\ndef test_greet():\n    assert {claim}\n```"


def test_a_sequential_team_brings_its_goal_and_retries(calc):
    run = run_agent(calc, {"Worker": [returning("a * b"), FIX]}, goal="", team=example("minimal"))
    assert (run.result.status, run.result.goal) == ("committed", "make the tests pass")


def test_a_role_of_ones_own_is_prompted_and_heard(calc):
    run = run_agent(calc, {"TRIAGE": ["Clear: mind the sign."], "Worker": [FIX]}, team=example("triage"))
    assert run.seen_by("Triage")[0].startswith("You decide whether") and "a - b" in run.seen_by("Triage")[0]
    assert "Triage says: Clear: mind the sign." in run.seen_by("Worker")[0]
    assert run.result.status == "committed" and run.result.answer is None


def test_a_pattern_wins_over_the_signal(calc):
    run = run_agent(calc, {"Triage": ["Unclear: which sum?"], "Worker": [FIX]}, team=example("triage"))
    assert run.result.status == "failed" and "which sum?" in run.result.reason
    assert not run.seen_by("Worker")


def test_a_pattern_that_always_matches_is_spent(calc):
    again = "when = [{ pattern = 'again', to = 'Ask', max = 2 }]"
    team = team_file(calc, f"process = 'sequential'\n[stages.Ask]\nkind = 'role'\n{again}")
    result = run_agent(calc, {"Ask": ["again"] * 9}, team=team).result
    assert (result.status, result.usage.calls) == ("answered", 3)


def test_branches_see_one_context_and_merge_in_their_order(calc):
    run = run_agent(
        calc, {"Tests": ["Add 2 and 3."], "Risks": ["Overflow."]}, team=example("second-opinions")
    )
    assert run.result.answer == "Risks: Overflow.\n\nTests: Add 2 and 3."
    assert "Overflow" not in run.seen_by("Tests")[0]


def test_a_second_team_takes_over_from_one_that_fails(calc):
    replies = {"Worker": [returning("a * b"), FIX], **ALL_APPROVE}
    run = run_agent(calc, replies, team=example("escalate"), attempts=1)
    assert (run.result.status, run.result.evidence, run.result.files) == ("committed", "fixed", ("calc.py",))
    assert len(run.of(e.Delegated)) == 2 and len(run.of(e.Reviewed)) == 3


def test_a_managers_parts_build_on_each_other_and_land_as_one_commit(two_bugs):
    replies = {"Manager": [PARTS], "Worker": [FIX, FIX_DOUBLE]}
    run = run_agent(two_bugs, replies, goal="Make the tests pass", team=example("in-parts"))
    assert (run.result.status, run.result.evidence, run.result.goal) == (
        "committed",
        "fixed",
        "Make the tests pass",
    )
    assert "a + b" in run.seen_by("Worker")[1] and "Goal: Fix double" in run.seen_by("Worker")[1]
    assert git(two_bugs, "rev-list", "--count", run.result.branch) == "2"
    assert git(two_bugs, "show", f"{run.result.branch}:calc.py") == CALC.replace("a - b", "a + b").strip()
    replayed = asyncio.run(replay(two_bugs, "last"))
    assert replayed.divergence is None and not replayed.changed_prompts


def test_a_part_that_fails_lands_nothing_and_keeps_the_rest_readable(two_bugs):
    run = run_agent(
        two_bugs, {"Manager": [PARTS], "Worker": [FIX]}, "Make the tests pass", team=example("in-parts")
    )
    assert run.result.status == "failed" and "part 2 of 2 (Fix double)" in run.result.reason
    assert "a + b" in run.context.latest.candidate.diff and not git(two_bugs, "branch", "--list", "ruchat/*")


def test_parts_that_miss_the_whole_goal_land_nothing(two_bugs):
    replies = {"Manager": [{"goals": ["Fix add", "Make greet say hello"]}], "Worker": [FIX, GREETING]}
    result = run_agent(two_bugs, replies, "Make the tests pass", team=example("in-parts")).result
    assert result.status == "failed" and "test_double" in result.reason


def test_a_manager_cannot_permit_what_the_user_did_not(calc):
    parts = {"goals": ["Update the wrong test test_add in test_calc.py", "Fix add"]}
    weakened = edit("test_calc.py", "    assert add(2, 3) == 5", "    assert True")
    run = run_agent(calc, {"Manager": [parts], "Worker": [weakened]}, team=example("in-parts"))
    assert run.of(e.Proposed)[0].outcome.kind == "weakens_tests"


def test_too_many_parts_leave_the_goal_whole(calc):
    run = run_agent(calc, {"Manager": [{"goals": list("abcde")}], "Worker": [FIX]}, team=example("in-parts"))
    assert run.result.status == "committed" and f"Goal: {GOAL}" in run.seen_by("Worker")[0]
    assert "stays whole" in run.result.warnings[-1]


def test_a_budget_holds_across_sub_teams_and_can_be_raised(two_bugs):
    replies = {"Manager": [PARTS], "Worker": [FIX, FIX_DOUBLE]}
    run = run_agent(two_bugs, replies, "Make the tests pass", team=example("in-parts"), max_calls=2)
    assert (run.result.status, run.result.usage.calls, run.result.limit_reached) == ("failed", 2, True)
    result = resumed(two_bugs, max_calls=5).result
    assert (result.status, result.evidence, result.usage.calls) == ("committed", "fixed", 3)


def test_a_run_waits_and_resumes_inside_a_sub_team(calc):
    team = team_file(calc, "process = 'hierarchical'\nmax_goals = 1\nteam = { gates = ['Architect'] }")
    run = run_agent(calc, {"Worker": [FIX]}, team=team)
    assert run.result.pending.stage == "Architect"
    assert approved(calc).result.status == "committed"


def test_a_denial_starts_the_sub_team_again(calc):
    replies = {"Worker": [returning("b + a"), FIX]}
    run_agent(calc, replies, team=example("in-parts"), order={"approve": True})
    assert "a + b" in denied(calc, "a comes first").result.pending.text
    assert "a + b" in git(calc, "show", f"{approved(calc).result.commit}:calc.py")


def test_the_testers_test_must_fail_before_and_pass_after(calc):
    replies = {
        "Tester": [asserting("greet() == 'hi'"), asserting("greet() == 'hello'")],
        "Worker": [edit("other.py", "    return 'hi'", "    return 'hey'"), GREETING],
        **ALL_APPROVE,
    }
    run = run_agent(calc, replies, goal="Make greet say hello", team="thorough")
    assert (run.result.status, run.result.evidence) == ("committed", "fixed")
    assert run.result.files == ("other.py", "test_greet.py")
    assert "passes already" in run.seen_by("Tester")[1]
    assert [each.judgement.passed for each in run.of(e.Judged)] == [False, True]
    assert all(run.seen_by(role) for role in ("Scoper", "Architect", "Critic_2"))


def test_without_a_failing_test_thorough_lands_nothing(calc):
    replies = {
        "Tester": [asserting("greet()").replace("other", "nowhere")],
        "Worker": [GREETING],
        **ALL_APPROVE,
    }
    result = run_agent(calc, replies, goal="Make greet say hello", team="thorough").result
    assert result.status == "failed" and "no test that fails" in result.reason


def test_each_of_thoroughs_critics_blocks(calc):
    replies = {"Worker": [FIX], **ALL_APPROVE, "Critic_2": [reject("Too clever.")]}
    result = run_agent(calc, replies, team="thorough").result
    assert result.status == "failed" and "simplicity: Too clever." in result.reason


def in_a_row(*kinds, more=""):
    return f"process = 'sequential'\n{more}\n" + "".join(f"stages.{kind}.kind = '{kind}'\n" for kind in kinds)


def test_a_spent_budget_passes_no_gate(calc):
    team = team_file(calc, in_a_row("worker", "checks", "role", "commit", more="gates = ['Role']"))
    result = run_agent(calc, {"Worker": [FIX]}, team=team, max_calls=1, no_check=True).result
    assert (result.status, result.pending.stage) == ("waiting", "commit")


def test_a_blocking_finding_stops_the_commit(calc):
    critic = "critics.c = { task = 'Safe?', blocking = true }"
    team = team_file(calc, in_a_row("worker", "checks", "reviewer", "critics", "commit", more=critic))
    replies = {"Worker": [FIX], "Critic_0": [reject("Unsafe."), APPROVE]}
    result = run_agent(calc, replies, team=team, no_check=True).result
    assert result.status == "failed" and "calc.py:2: blocking, c: Unsafe." in result.reason


def test_the_critics_of_a_hierarchical_team_judge_each_part(calc):
    team = team_file(calc, "process = 'hierarchical'\ncritics.Correctness.blocking = true")
    result = run_agent(calc, {"Worker": [FIX], "Critic_0": [reject("No.")]}, team=team, no_check=True).result
    assert result.status == "failed" and "correctness: No." in result.reason
