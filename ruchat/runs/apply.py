"""Bringing a run's change into the checkout, taking it out again, and tidying up."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path

from ruchat.agent.commit_message import described_subject, in_style, message_for, own_subject
from ruchat.agent.recorder import Recorder
from ruchat.config.settings import cache_dir
from ruchat.core.context import Context
from ruchat.core.errors import UsageError
from ruchat.core.events import CheckoutChanged
from ruchat.core.repository import Applied
from ruchat.core.result import FINISHED
from ruchat.git.apply import (
    apply_commit,
    is_in_history,
    loose_commit,
    require_applicable,
    squashed,
    undo_commit,
)
from ruchat.git.deliver import recent_subjects
from ruchat.git.repository import Repository
from ruchat.git.worktree import collect_worktrees
from ruchat.runs.claims import Claim
from ruchat.runs.history import History

RUNS_SEARCHED = 100

Move = Callable[[History, Recorder], Applied]


def apply_run(
    history: History, recorder: Recorder, *, squash: bool = False, anyway: bool = False, message: str = ""
) -> Applied:
    """A follow-up brings with it the runs before it that are not in the checkout yet."""
    repository = history.repository
    earlier = lacking_before(history, recorder.context)
    commits = [_commit_of(repository, each, anyway=anyway) for each in (*earlier, recorder.context)]
    if (squash and earlier) or message:
        commits = [squashed(repository.git, commits, message)] * len(commits)
    elif earlier:
        require_applicable(repository, commits)
    outcomes: dict[str, Applied] = {}
    with ExitStack() as claims:
        recorders = [_claimed(history, each, claims) for each in earlier]
        for each, commit in zip((*recorders, recorder), commits, strict=True):
            applied = outcomes[commit] = outcomes.get(commit) or apply_commit(repository, commit)
            if applied.mode != "already":
                each.record_if_possible(CheckoutChanged(applied=applied))
    return applied


def undo_run(history: History, recorder: Recorder) -> Applied:
    """The runs that were squashed into one commit with it go too."""
    repository, applied = history.repository, recorder.context.applied
    commit = _commit_of(repository, recorder.context, anyway=applied is not None)
    with ExitStack() as claims:
        earlier = _before(history, recorder.context) if applied and applied.commit else ()
        recorders = [_claimed(history, each, claims) for each in earlier if each.applied == applied]
        undone = undo_commit(repository, commit, applied)
        for each in (*recorders, recorder) if undone.mode != "already" else ():
            each.record_if_possible(CheckoutChanged(applied=None))
    return undone


def take_back(history: History, recorder: Recorder) -> Applied:
    """Out of its thread, and out of the checkout if it is there."""
    context = recorder.context
    commit = _commit_of(history.repository, context, anyway=False)
    is_here = context.applied or is_in_history(history.repository.git, commit)
    undone = undo_run(history, recorder) if is_here else Applied(mode="already")
    if not recorder.context.is_undone:
        recorder.record(CheckoutChanged(applied=None))
    return undone


def lacking_before(history: History, context: Context) -> list[Context]:
    """The runs whose changes it was verified with, and which the checkout lacks. Oldest first."""
    thread = context.spec.predecessor.exchanges if context.spec.predecessor else ()
    settled = {each.run for each in thread if each.is_applied}  # it saw them only as the checkout had them

    def is_lacking(each: Context) -> bool:
        return not each.applied or not (each.spec.id in settled or is_still_applied(history.repository, each))

    return list(takewhile(is_lacking, _before(history, context)))[::-1]


def is_still_applied(repository: Repository, context: Context) -> bool:
    """A reset, or another branch, may have taken the commit away."""
    git, applied = repository.git, context.applied
    if applied is None or applied.commit is None:
        return applied is not None
    return git.resolve(applied.commit) is not None and is_in_history(git, applied.commit)


def _before(history: History, context: Context) -> Iterator[Context]:
    """The runs that it builds on and that committed, the latest first."""
    thread = context.spec.predecessor.exchanges if context.spec.predecessor else ()
    undone = {each.run for each in thread if each.is_undone}
    while before := context.spec.predecessor:
        if (context := history.recorded(before.run)).delivery and before.run not in undone:
            yield context


def _claimed(history: History, context: Context, claims: ExitStack) -> Recorder:
    claims.enter_context(Claim(history.repository.state_dir, context.spec.id))
    return Recorder(history.journal, context)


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
        results = (entry.result for entry in history.newest(sys.maxsize)[0])
        repository.forget(*(each.run for each in results if each.run and each.status in FINISHED))
    return collect_worktrees(repository, cache_dir())


def _commit_of(repository: Repository, context: Context, *, anyway: bool) -> str:
    spec, candidate = context.spec, context.kept_candidate
    if context.delivery:
        return context.delivery.commit
    if not (anyway and candidate):
        remedy = f"`ruchat runs diff {spec.id}` shows what it tried" + ", and --anyway takes that" * bool(
            candidate
        )
        raise UsageError(f"Run {spec.id} made no commit.", f"{remedy}.")
    if repository.git.resolve(candidate.tree, "tree") is None:
        raise UsageError("The repository no longer holds that run's files.", "Start a new run.")
    subject = own_subject(context, candidate) or described_subject(context, candidate)
    subject = in_style(subject, context, candidate, recent_subjects(repository.git, spec.snapshot.head))
    message = spec.message or message_for(context, candidate, subject)
    return loose_commit(repository.git, spec.snapshot.tree, candidate.tree, message)
