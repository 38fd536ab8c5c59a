"""A worker's run comes home: its commit is checked, made again here, and given a branch."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter

from ruchat.app.board.loop import Loop
from ruchat.app.board.verifying import fault_in, judge
from ruchat.app.remote.broker import ParcelError
from ruchat.app.remote.parcels import Job
from ruchat.core import events as e
from ruchat.core.board import IN_HAND, Task
from ruchat.core.context import Context
from ruchat.core.fold import fold
from ruchat.core.repository import Delivery
from ruchat.core.result import result_of
from ruchat.store.journal import Journal
from ruchat.workspace.git.apply import commit_like
from ruchat.workspace.git.deliver import publish, receipt_of
from ruchat.workspace.git.revisions import commit_snapshot


async def bring_home(loop: Loop, task: Task, job: Job, journal: bytes) -> None:
    board, (events, context) = loop.board, _read(journal)
    repository, run, fault = board.repository, context.spec.id, ""
    if board.database.rows("SELECT 1 FROM runs WHERE id = ?", run):
        raise ParcelError(f"This repository has a run {run} already.")
    spec = context.root.spec.model_copy(
        update={"snapshot": commit_snapshot(repository, job.head), "apply": False}
    )
    events[0] = e.RunStarted(spec=spec)
    if sent := context.delivery:
        if (commit := repository.git.resolve(sent.commit)) is None:
            raise ParcelError("Its commit did not arrive.")
        tree = repository.git.tree_of(commit)
        files = repository.changed_files(job.tree, tree)
        fault = await _fault(loop, task, job, tree, files, result_of(context).targets)
        if loop.rules.permitted(task.slug, task.claim).status not in IN_HAND:
            return
        here = Delivery(
            branch="", commit=commit_like(repository.git, commit, job.head, tree), files=files, tree=tree
        )
        here = publish(repository, here, task.slug, receipt_of(run))
        events = [
            each.model_copy(update={"delivery": here}) if isinstance(each, e.Committed) else each
            for each in events
        ]
    result = result_of(fold(spec, events))
    with board.database.transaction():
        Journal(board.database).append(run, events, result)
        if fault:
            landed: dict[str, Any] = {"run": run, "branch": result.branch, "commit": result.commit}
            loop.rules.set_status(task.slug, "blocked", claim=task.claim, reason=fault, **landed)
        else:
            loop.settle(task, result)


def _read(journal: bytes) -> tuple[list[e.Event], Context]:
    try:
        events = TypeAdapter(list[e.Event]).validate_json(journal)
        if not (isinstance(first := events[0], e.RunStarted) and re.fullmatch("[0-9a-z]{6}", first.spec.id)):
            raise ValueError
        context = fold(first.spec, events)
        if (context.status == "committed") != bool(context.delivery):
            raise ValueError
        result_of(context)
    except (ValueError, LookupError, AssertionError) as error:
        raise ParcelError(
            "Its journal cannot be read.", "Run the same version of ruchat on both sides."
        ) from error
    return events, context


async def _fault(
    loop: Loop, task: Task, job: Job, tree: str, files: Sequence[str], targets: Sequence[str]
) -> str:
    if not files:
        return "Its commit changes nothing."
    if stray := [path for path in files if task.files and path not in task.files]:
        return f"It changes {stray[0]}, which is not among the task's files."
    judgement = await judge(loop.board.repository, loop.board.settings, task, job.tree, tree, targets)
    return f"On the dispatcher it has {fault}" if (fault := fault_in(judgement)) else ""
