"""Whole runs with scripted replies, real git and real pytest."""

import pytest

from ruchat.core.events import Judged, Planned, Summarized
from tests.support.agent import APPROVE, CALC, FIX, PROJECT, TESTS, edit, reject, returning, run_agent
from tests.support.repos import git, make_repo, write

BLOCKING = "[critics.correctness]\nblocking = true\n"


def branches(repo):
    return git(repo, "branch", "--list", "ruchat/*", "--format=%(refname:short)").split()


def committed(repo, run, path="calc.py"):
    return git(repo, "show", f"{run.result.commit}:{path}")


def with_team(repo, text):
    write(repo.parent, {"team.toml": text})
    return str(repo.parent / "team.toml")


def test_a_fix_lands_as_one_commit_and_the_checkout_is_untouched(calc):
    head = git(calc, "rev-parse", "HEAD")
    run = run_agent(calc, {"Worker": [FIX], "Critic_0": [APPROVE]})

    result = run.result
    assert (result.status, result.evidence, result.files) == ("committed", "fixed", ("calc.py",))
    assert (result.usage.calls, result.objections, result.targets) == (2, (), ("test_calc.py::test_add",))
    assert branches(calc) == [result.branch] == ["ruchat/fix-add-returns-sum"]
    assert git(calc, "rev-parse", f"{result.branch}^") == git(calc, "rev-parse", "HEAD") == head
    assert git(calc, "log", "-1", "--format=%s", result.branch) == "Fix add so that it returns the sum"
    assert (calc / "calc.py").read_text() == CALC and git(calc, "status", "--porcelain", "--ignored") == ""
    assert not run.seen_by("Scoper") and not run.seen_by("Architect")


def test_a_failed_candidate_is_rolled_back_and_its_failure_returns_to_the_dialogue(calc):
    run = run_agent(calc, {"Worker": [returning("a * b"), returning("a // b"), FIX]})

    assert "a + b" in committed(calc, run)
    _, second, third = run.seen_by("Worker")
    assert "a * b" in second and "assert 6 == 5" in second
    assert third.startswith(second) and "assert 0 == 5" in third and "rolled back" in third


def test_attempts_and_rounds_are_bounded_and_a_failed_run_leaves_no_branch(calc):
    run = run_agent(calc, {"Worker": [returning(str(n)) for n in range(10, 20)]}, attempts=2, rounds=2)

    assert (run.result.status, run.result.usage.calls, len(run.of(Planned))) == ("failed", 4, 2)
    assert "assert 13 == 5" in run.result.reason and branches(calc) == []


def test_the_same_candidate_is_never_tested_twice(calc):
    run = run_agent(calc, {"Worker": [returning("a * b"), returning("a * b"), FIX]})

    assert len(run.of(Judged)) == 2 and run.context.attempts[1].outcome.kind == "repeated"


def test_a_fix_that_breaks_another_test_does_not_land(calc):
    run = run_agent(calc, {"Worker": [FIX + edit("calc.py", "    return a * 2", "    return a")]})

    assert run.result.status == "failed" and "test_double" in run.result.reason


def test_an_unrelated_old_failure_blocks_nothing(calc):
    write(
        calc,
        {"test_other.py": "from other import greet\n\n\ndef test_greet():\n    assert greet() == 'yo'\n"},
    )
    run = run_agent(calc, {"Worker": [FIX]})

    assert (run.result.evidence, run.result.targets) == ("fixed", ("test_calc.py::test_add",))
    assert run.result.verified_with_uncommitted_work and run.result.files == ("calc.py",)


def test_progress_on_one_of_two_bugs_is_kept(tmp_path):
    repo = make_repo(tmp_path / "two", {**PROJECT, "calc.py": CALC.replace("a * 2", "a * 3")})
    replies = {"Worker": [FIX, edit("calc.py", "    return a * 3", "    return a * 2")]}
    run = run_agent(repo, replies, goal="make the tests pass", attempts=1, rounds=1)

    assert [attempt.kept for attempt in run.context.attempts] == [True, False]
    assert run.result.evidence == "fixed" and committed(repo, run) == CALC.replace("a - b", "a + b").strip()


def test_a_wrong_fix_that_passes_one_test_by_luck_is_not_kept(calc):
    write(calc, {"test_calc.py": TESTS + "\n\ndef test_twins():\n    assert add(2, 2) == 4\n"})
    run = run_agent(calc, {"Worker": [returning("a * b"), FIX]})

    assert run.result.status == "committed" and not run.context.attempts[0].kept


def test_an_edit_to_the_rolled_back_candidate_is_understood(calc):
    run = run_agent(
        calc, {"Worker": [returning("a * b"), edit("calc.py", "    return a * b", "    return a + b")]}
    )

    assert "a + b" in committed(calc, run)


def test_files_can_be_added_and_deleted(calc):
    removal = "--- a/other.py\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-def greet():\n-    return 'hi'\n"
    addition = "--- /dev/null\n+++ b/pkg/new.py\n@@ -0,0 +1 @@\n+VALUE = 1\n"
    goal = "Delete other.py and create pkg/new.py with a constant"
    run = run_agent(calc, {"Worker": [removal + addition]}, goal=goal)

    assert git(calc, "diff", "--name-status", "HEAD", run.result.commit).split() == [
        "D",
        "other.py",
        "A",
        "pkg/new.py",
    ]
    assert run.result.evidence == "unbroken"


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({"files": ["calc.py"]}, "out_of_scope"),
        ({"files": ["calc.py", "other.py"], "patch": {"files": 1}}, "too_large"),
        ({"files": ["calc.py", "other.py"], "patch": {"changed_bytes": 5}}, "too_large"),
    ],
)
def test_a_patch_past_its_scope_or_caps_is_refused_whole(calc, settings, kind):
    run = run_agent(
        calc, {"Worker": [FIX + edit("other.py", "    return 'hi'", "    return 'yo'")]}, **settings
    )

    assert run.result.status == "failed" and run.context.latest.outcome.kind == kind


@pytest.mark.parametrize(("technique", "plans"), [({}, 1), ({"turns": 0}, 2)], ids=["loop", "one question"])
def test_the_worker_can_ask_for_more_scope(calc, technique, plans):
    plan = {"steps": [{"file": "calc.py", "symbol": "add"}, {"file": "other.py"}]}
    both = FIX + edit("other.py", "    return 'hi'", "    return 'yo'")
    request = {"tool": "request_scope", "path": "other.py", "reason": "it must match"}
    run = run_agent(calc, {"Worker": [request, both], "Architect": [plan]}, technique=technique)

    assert len(run.of(Planned)) == plans and run.result.files == ("calc.py", "other.py")
    assert all("it must match" in prompt for prompt in run.seen_by("Architect"))


def test_the_worker_can_say_that_the_goal_cannot_be_met(calc):
    run = run_agent(calc, {"Worker": [{"tool": "give_up", "reason": "the tests contradict each other"}, FIX]})

    assert run.result.status == "failed" and "contradict" in run.result.reason


def test_in_one_question_a_tool_whose_budget_is_spent_is_no_longer_offered(calc):
    replies = {"Worker": [{"tool": "run_checks"}, {"tool": "run_checks"}, FIX]}
    run = run_agent(calc, replies, technique={"turns": 0})

    first, second, third = run.seen_by("Worker")
    assert "- run_checks(" in first and "- run_checks(" not in second and "- grep(" in second
    assert "'run_checks' is not available" in third and run.result.status == "committed"


@pytest.mark.parametrize("objector", ["Critic_0", "Critic_1"])
def test_any_critics_objection_buys_a_round(calc, objector):
    replies = {"Worker": [returning("5"), FIX], "Critic_0": [APPROVE] * 2, "Critic_1": [APPROVE] * 2}
    run = run_agent(calc, replies | {objector: [reject("hard-coded"), APPROVE]})

    assert "a + b" in committed(calc, run) and run.result.objections == ()
    assert "hard-coded" in run.seen_by("Architect")[0]


def test_an_objection_that_stands_is_reported_and_the_commit_lands(calc):
    workers = [FIX, returning("b + a"), returning("sum((a, b))")]
    run = run_agent(calc, {"Worker": workers, "Critic_0": [reject("no docstring")] * 3})

    assert (run.result.status, run.result.objections) == ("committed", ("correctness: no docstring",))
    assert len(run.seen_by("Worker")) == 2


def test_a_passing_patch_is_not_lost_to_a_worse_round(calc):
    run = run_agent(calc, {"Worker": [FIX, returning("a * b")], "Critic_0": [reject("hmm")]})

    assert "a + b" in committed(calc, run) and run.result.evidence == "fixed"


def test_a_distrusted_critic_costs_no_round(calc):
    replies = {"Worker": [FIX, returning("b + a")], "Critic_0": [reject("hmm")]}
    run = run_agent(calc, replies, technique={"trusted_critic": False})

    assert len(run.seen_by("Worker")) == 1 and run.result.objections == ("correctness: hmm",)


@pytest.mark.parametrize("verdicts", [[reject("unsafe")], ["I approve of nothing"], []])
def test_a_blocking_critic_must_really_approve(calc, verdicts):
    run = run_agent(calc, {"Worker": [FIX], "Critic_0": verdicts}, team=with_team(calc, BLOCKING))

    assert run.result.status == "failed" and "correctness" in run.result.reason and branches(calc) == []
    assert "+    return a + b" in run.context.best.candidate.diff


def test_solo_asks_only_the_worker(calc):
    replies = {"Worker": [returning("0"), FIX], "Architect": ["calc.py"], "Critic_0": [reject("no")]}
    run = run_agent(calc, replies, goal="make the tests pass", team="solo", attempts=1, history_tokens=1)

    assert run.context.answers == {"Worker": 2}
    assert git(calc, "log", "-1", "--format=%s", run.result.commit) == "Fix add in calc.py"


@pytest.mark.parametrize(("history_tokens", "summaries"), [(5, 1), (800, 0)])
def test_the_summarizer_is_triggered_by_the_token_budget(calc, history_tokens, summaries):
    replies = {"Worker": [returning("0"), FIX], "Summarizer": ["Zero is wrong."]}
    run = run_agent(calc, replies, attempts=1, history_tokens=history_tokens)

    assert len(run.of(Summarized)) == summaries
    assert ("Zero is wrong." in run.seen_by("Architect")[0]) == bool(summaries)


def test_a_spent_token_budget_still_delivers_what_passed(calc):
    landed = run_agent(calc, {"Worker": [FIX], "Critic_0": [APPROVE]}, max_tokens=1)
    failed = run_agent(calc, {"Worker": [returning("0"), FIX]}, max_tokens=1)

    assert (landed.result.status, landed.result.usage.calls) == ("committed", 1)
    assert failed.result.status == "failed" and "token budget" in failed.result.reason


def test_the_time_budget_interrupts_a_stage(calc):
    run = run_agent(calc, {"Worker": [FIX]}, check="sleep 600", max_seconds=0.5)

    assert run.result.status == "failed" and "time budget" in run.result.reason


def test_agents_md_is_honoured_within_its_budget(calc):
    write(calc, {"AGENTS.md": "Use British spelling.\n" + "Filler that goes on.\n" * 2000})
    run = run_agent(calc, {"Worker": [FIX]}, technique={"rules_tokens": 100})

    (prompt,) = run.seen_by("Worker")
    assert "Use British spelling." in prompt and prompt.count("Filler") < 30
    assert any("AGENTS.md" in warning for warning in run.result.warnings)


def test_a_commit_hooks_complaint_is_feedback(calc):
    hook = calc / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\ngrep -q 'b + a' calc.py || { echo 'write b first'; exit 1; }\n")
    hook.chmod(0o755)

    kept = run_agent(calc, {"Worker": [FIX]})
    assert kept.result.status == "failed" and "write b first" in kept.result.reason
    assert kept.result.files == ("calc.py",) and branches(calc) == []

    mended = run_agent(calc, {"Worker": [FIX, returning("b + a")]})
    assert "write b first" in mended.seen_by("Worker")[1] and "b + a" in committed(calc, mended)


def test_what_a_hook_rewrites_is_checked_again(calc):
    hook = calc / ".git/hooks/pre-commit"
    hook.write_text(
        "#!/bin/sh\nsed 's/a + b/a - b + 0/' calc.py > new && mv new calc.py && git add calc.py\n"
    )
    hook.chmod(0o755)
    run = run_agent(calc, {"Worker": [FIX]})

    assert run.result.status == "failed" and "test_add" in run.result.reason and branches(calc) == []


@pytest.mark.parametrize(
    ("settings", "evidence"),
    [
        ({"no_check": True}, "unchecked"),
        ({"check": "true"}, "unbroken"),
        ({"check": "grep -q 'a + b' calc.py"}, "fixed"),
    ],
)
def test_evidence_says_how_much_was_proven(calc, settings, evidence):
    assert run_agent(calc, {"Worker": [FIX]}, **settings).result.evidence == evidence


def test_a_rename_needs_no_model(calc):
    run = run_agent(calc, {}, goal="Rename double to twice")

    assert (run.result.status, run.result.usage.calls) == ("committed", 0)
    assert "def twice" in committed(calc, run) and "twice(4)" in committed(calc, run, "test_calc.py")


def test_a_missing_standard_import_needs_no_model(calc):
    write(calc, {"calc.py": CALC.replace("a - b", "operator.add(a, b)")})
    run = run_agent(calc, {}, goal="make the tests pass")

    assert run.result.evidence == "fixed" and "import operator" in committed(calc, run)


def test_nothing_is_asked_when_the_tests_to_fix_already_pass(calc):
    write(calc, {"calc.py": CALC.replace("a - b", "a + b")})
    run = run_agent(
        calc,
        {"Worker": [edit("calc.py", "    return a + b", "    return b + a")]},
        goal="make the tests pass",
    )

    assert (run.result.status, run.result.usage.calls) == (
        "failed",
        0,
    ) and "already pass" in run.result.reason


def test_a_check_that_cannot_start_is_refused_before_any_model_call(calc):
    run = run_agent(calc, {"Worker": [FIX]}, check="pytset -q")

    assert (run.result.status, run.result.usage.calls) == ("error", 0)
    assert "pytset" in run.result.reason


@pytest.mark.parametrize(("repeats", "runs"), [(None, 6), ("1", 4), ("0", 2)])
def test_the_settings_say_how_often_a_check_runs_again(calc, tmp_path, monkeypatch, repeats, runs):
    monkeypatch.setenv("RUCHAT_CHECK_REPEATS", repeats or "")
    (log := tmp_path / "log").mkdir()
    check = f"echo >> '{log}/runs'; grep -q 'a + b' calc.py"
    run = run_agent(calc, {"Worker": [FIX]}, check=check, sandbox={"writable": [str(log)]})

    assert run.result.evidence == "fixed" and (log / "runs").read_text() == "\n" * runs
