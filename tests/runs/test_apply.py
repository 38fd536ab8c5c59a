import os
import shutil

import pytest

from ruchat.core.errors import StorageError, UsageError
from ruchat.runs.apply import apply_run, move_change, undo_run
from ruchat.runs.journal import Journal
from tests.support.agent import CALC, FIX, as_json, cli, edit, returning, run_agent
from tests.support.checkouts import commit
from tests.support.repos import git, write
from tests.support.running import approved

FIXED = CALC.replace("a - b", "a + b")
GREET = edit("other.py", "    return 'hi'", "    return 'hello'")


def fixed(repo, reply=FIX, **order):
    return run_agent(repo, {"Worker": [reply]}, order=order, no_check=True).result


def test_a_change_is_not_applied_to_a_branch_that_it_was_not_meant_for(calc):
    start = git(calc, "rev-parse", "HEAD")
    assert fixed(calc, approve=True, apply=True).status == "waiting"
    git(calc, "checkout", "-qb", "release")
    result = approved(calc).result
    assert (result.status, result.applied) == ("committed", None)
    assert "meant for main" in result.warnings[-1]
    assert git(calc, "rev-parse", "main", "release").split() == [start, start]


@pytest.mark.parametrize("moment", ["update-ref -m ruchat apply", "--index-info"])
def test_an_apply_that_was_killed_is_finished(calc, tmp_path, moment):
    result = fixed(calc, FIX + GREET)
    is_written = f'grep -q "a + b" "{calc}/calc.py"'
    script = f'case "$*" in *"{moment}"*) {is_written} && kill -9 $PPID && exit;; esac\n'
    script += f'exec {shutil.which("git")} "$@"'
    write(tmp_path, {"bin/git": f"#!/bin/sh\n{script}\n"})
    (tmp_path / "bin/git").chmod(0o755)
    assert cli(calc, "apply", env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}).returncode == -9
    assert git(calc, "rev-parse", "HEAD") != result.commit
    assert as_json(calc, "apply")["mode"] == "commit"
    assert (git(calc, "rev-parse", "HEAD"), git(calc, "status", "--short")) == (result.commit, "")


@pytest.mark.parametrize("with_the_run", [False, True])
def test_a_disk_that_fills_after_the_landing_does_not_hide_it(calc, monkeypatch, with_the_run):
    append = Journal.append

    def until_it_lands(*arguments):
        if (calc / "calc.py").read_text() == FIXED:
            raise StorageError("The disk is full.")
        return append(*arguments)

    monkeypatch.setattr(Journal, "append", until_it_lands)
    result = fixed(calc, apply=with_the_run)
    applied = result.applied if with_the_run else move_change(calc, "last", apply_run)[1]
    assert (result.status, applied.commit) == ("committed", git(calc, "rev-parse", "HEAD"))
    assert any("disk is full" in each for each in result.warnings) == with_the_run
    assert move_change(calc, "last", undo_run)[1].mode == "commit"


@pytest.mark.parametrize("save", [write, commit])
def test_undo_leaves_the_users_own_fix_alone(calc, save):
    fixed(calc)
    save(calc, {"calc.py": FIXED})
    assert move_change(calc, "last", apply_run)[1].mode == "already"
    with pytest.raises(UsageError, match="never applied"):
        move_change(calc, "last", undo_run)
    assert (calc / "calc.py").read_text() == FIXED


def test_undo_knows_a_cherry_pick(calc):
    result = fixed(calc)
    commit(calc, {"new.py": ""})
    git(calc, "cherry-pick", result.commit)
    assert move_change(calc, "last", undo_run)[1].mode == "commit" and (calc / "calc.py").read_text() == CALC


def test_a_thread_is_squashed_into_one_commit_and_undone_as_one(calc):
    first = fixed(calc)
    run_agent(
        calc,
        {"Worker": [GREET]},
        goal="Greet with hello in other.py",
        order={"continues": "last"},
        no_check=True,
    )
    assert as_json(calc, "apply", "--squash", "--message", "Mend both")["files"] == ["calc.py", "other.py"]
    assert git(calc, "log", "--format=%s").split("\n") == ["Mend both", "Start"]
    assert as_json(calc, "undo")["files"] == ["calc.py", "other.py"]
    assert as_json(calc, "runs", "show", first.run)["applied"] is None


def test_a_candidate_that_did_not_land_is_applied_only_anyway(calc):
    assert run_agent(calc, {"Worker": [returning("a * b")]}).result.status == "failed"
    refusal = cli(calc, "apply")
    assert refusal.returncode == 2 and "--anyway" in refusal.stderr
    assert (
        as_json(calc, "apply", "--anyway")["mode"] == "commit" and "a * b" in (calc / "calc.py").read_text()
    )
    assert cli(calc, "undo").returncode == 0 and (calc / "calc.py").read_text() == CALC
