"""Approvals and follow-ups."""

import os
import pty
import subprocess

import pytest

from ruchat.core.errors import UsageError
from tests.support.agent import FIX, GOAL, as_json, cli, command, edit, returning, run_agent, script
from tests.support.repos import git, write
from tests.support.running import approved, denied, resumed

GATED = {"order": {"approve": True}, "no_check": True}
TRIPLE = edit("calc.py", "    return a * 2", "    return a + a")


def test_a_gated_commit_waits_for_any_later_process(calc):
    done = cli(calc, "agent", GOAL, "--approve", "--replies", script(calc, {"Worker": [FIX]}))
    assert done.returncode == 3 and "+    return a + b" in done.stdout
    assert cli(calc, "runs", "resume").returncode == 3 and git(calc, "branch", "--list", "ruchat/*") == ""

    tree = as_json(calc, "runs", "show")["pending"]["tree"]
    result = as_json(calc, "runs", "approve", "last")
    assert result["evidence"] == "fixed" and git(calc, "rev-parse", f"{result['commit']}^{{tree}}") == tree
    late = cli(calc, "runs", "deny", "last", "--reason", "no")
    assert late.returncode == 2 and "already approved" in late.stderr


def test_a_denial_goes_to_the_architect_and_the_next_tree_needs_its_own_answer(calc):
    replies = {"Worker": [returning("b + a"), FIX], "Architect": ["Change `add` in calc.py."] * 2}
    first = run_agent(calc, replies, roles={"Architect": {"ask": "always"}}, rounds=1, **GATED).result
    second = denied(calc, "keep the operands in order")

    assert "operands in order" in second.seen_by("Architect")[-1]
    assert second.result.status == "waiting" and "a + b" in second.result.pending.text
    with pytest.raises(UsageError, match="something else"):
        approved(calc, tree=first.pending.tree)
    assert "a + b" in git(calc, "show", approved(calc).result.commit)


def test_a_denied_change_never_lands(calc):
    run_agent(calc, {"Worker": [FIX, FIX]}, **GATED)
    assert denied(calc, "no").result.status == "failed" and git(calc, "branch", "--list", "ruchat/*") == ""


def test_of_two_answers_at_once_the_first_wins(calc):
    run_agent(calc, {"Worker": [FIX]}, **GATED)
    rivals = [subprocess.Popen(command("runs", verb), cwd=calc) for verb in ("approve", "deny")]
    assert sorted(rival.wait() for rival in rivals) in ([0, 2], [1, 2])


def test_what_a_hook_rewrites_is_approved_again(calc):
    hook = calc / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\ngrep -q tidy calc.py || { echo '# tidy' >> calc.py; git add calc.py; }\n")
    hook.chmod(0o755)
    run_agent(calc, {"Worker": [FIX]}, **GATED)

    assert "+# tidy" in approved(calc).result.pending.text
    assert "+# tidy" in git(calc, "show", approved(calc).result.commit)


def test_a_team_gates_the_plan(calc):
    write(calc, {".ruchat/teams/careful.toml": 'gates = ["Architect"]'})
    run = run_agent(calc, {"Worker": [FIX]}, team="careful", no_check=True)

    assert "calc.py" in run.result.pending.text and run.seen_by("Worker") == []
    assert resumed(calc).result.status == "waiting"
    assert approved(calc).result.status == "committed"


def test_on_a_terminal_the_diff_is_shown_and_the_person_is_asked(calc):
    keyboard, terminal = pty.openpty()
    arguments = command(
        "agent", GOAL, "--approve", "--no-check", "--replies", script(calc, {"Worker": [FIX]})
    )
    with subprocess.Popen(
        arguments, cwd=calc, stdin=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as agent:
        os.close(terminal)
        screen = b""
        while b"Approve Commit?" not in screen:
            screen += os.read(keyboard, 4096)
        os.write(keyboard, b"y\n")
    os.close(keyboard)
    assert b"return a + b" in screen and agent.returncode == 0


def test_a_follow_up_adds_a_commit_to_the_branch(calc):
    first = run_agent(calc, {"Worker": [FIX]}).result
    run = run_agent(
        calc, {"Worker": [TRIPLE]}, goal="also write double as a sum", order={"continues": "last"}
    )

    assert run.result.branch == first.branch and git(calc, "rev-parse", f"{first.branch}^") == first.commit
    assert "return a + b" in run.seen_by("Worker")[0] and GOAL in run.seen_by("Worker")[0]
    assert cli(calc, "apply", "last").returncode == 0
    assert "a + b" in (calc / "calc.py").read_text() and "a + a" in (calc / "calc.py").read_text()


def test_a_follow_up_never_moves_the_branch_that_is_checked_out(calc):
    first = run_agent(calc, {"Worker": [FIX]}, no_check=True).result
    git(calc, "switch", "-q", first.branch)
    result = run_agent(
        calc, {"Worker": [TRIPLE]}, goal="also change double", order={"continues": "last"}
    ).result

    assert git(calc, "rev-parse", f"{result.commit}^") == first.commit == git(calc, "rev-parse", "HEAD")
    assert git(calc, "status", "--porcelain") == ""


def test_a_follow_up_of_a_failed_run_finishes_its_goal(calc):
    run_agent(calc, {"Worker": [returning("a * b")]})
    run = run_agent(calc, {"Worker": [FIX]}, goal="use a plus", order={"continues": "last"})
    assert run.result.evidence == "fixed" and "use a plus" in run.seen_by("Worker")[0]
