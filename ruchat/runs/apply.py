"""Bringing a run's change into the checkout, taking it out again, and tidying up."""

import sys
from collections.abc import Callable
from pathlib import Path

from ruchat.agent.recorder import Recorder
from ruchat.config.settings import cache_dir
from ruchat.core.context import Context
from ruchat.core.errors import UsageError
from ruchat.core.events import CheckoutChanged
from ruchat.core.repository import Applied
from ruchat.core.result import FINISHED
from ruchat.git.apply import apply_commit, require_applicable, undo_commit
from ruchat.git.repository import Repository
from ruchat.git.worktree import collect_worktrees
from ruchat.runs.claims import Claim
from ruchat.runs.history import History

RUNS_SEARCHED = 100

Move = Callable[[History, Recorder], Applied]


def apply_run(history: History, recorder: Recorder) -> Applied:
    """A follow-up brings with it the runs before it that are not in the checkout yet."""
    repository, earlier = history.repository, list[Context]()
    before = recorder.context.spec.predecessor
    while before and not (context := history.recorded(before.run)).applied:
        earlier, before = [context, *earlier] if context.delivery else earlier, context.spec.predecessor
    if earlier:
        require_applicable(repository, [_commit_of(each) for each in (*earlier, recorder.context)])
    for each in earlier:
        with Claim(repository.state_dir, each.spec.id):
            _apply_one(repository, Recorder(recorder.journal, each))
    return _apply_one(repository, recorder)


def _apply_one(repository: Repository, recorder: Recorder) -> Applied:
    applied = apply_commit(repository, _commit_of(recorder.context))
    if applied.mode != "already":
        recorder.record(CheckoutChanged(applied=applied))
    return applied


def undo_run(history: History, recorder: Recorder) -> Applied:
    undone = undo_commit(history.repository, _commit_of(recorder.context), recorder.context.applied)
    if undone.mode != "already":
        recorder.record(CheckoutChanged(applied=None))
    return undone


def move_change(repo: Path, reference: str, move: Move) -> tuple[str, Applied]:
    """The run's id, and what happened to the checkout."""
    with History.open(repo) as history:
        run = history.journal.resolve(_last_change(history) if reference == "last" else reference)
        with Claim(history.repository.state_dir, run):
            return run, move(history, Recorder(history.journal, history.recorded(run)))


def _last_change(history: History) -> str:
    """A question or a review since then is passed over."""
    results = (each.result for each in history.newest(RUNS_SEARCHED)[0])
    return next(
        (each.run or "" for each in results if each.status != "answered" and each.reviewed is None), "last"
    )


def collect_garbage(repo: Path) -> list[Path]:
    """Also lets git drop the trees of finished runs, which hold copies of uncommitted work."""
    with History.open(repo) as history:
        repository = history.repository
        for entry in history.newest(sys.maxsize)[0]:
            if entry.result.run and entry.result.status in FINISHED:
                repository.forget(entry.result.run)
    return collect_worktrees(repository, cache_dir())


def _commit_of(context: Context) -> str:
    if context.delivery is None:
        run = context.spec.id
        raise UsageError(f"Run {run} made no commit.", f"`ruchat runs diff {run}` shows what it tried.")
    return context.delivery.commit
