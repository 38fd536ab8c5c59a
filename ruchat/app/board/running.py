"""A task's run, on this machine."""

from ruchat.app.board.loop import Loop
from ruchat.app.launch import Resumption, resume, run
from ruchat.core import events as e
from ruchat.core.board import Task
from ruchat.core.context import Context
from ruchat.core.errors import BackendError, RuchatError, StorageError
from ruchat.core.outputs import output_of
from ruchat.core.result import Result
from ruchat.core.text import clip
from ruchat.engine.recorder import Observer
from ruchat.store.board.posts import thread
from ruchat.store.journal import Journal


class _Reporter(Observer):
    def __init__(self, loop: Loop, task: Task) -> None:
        self._loop = loop
        self._task = task

    def on_event(self, event: e.Event, context: Context) -> None:
        loop, task, run_id = self._loop, self._task, context.spec.id
        if isinstance(event, e.RunStarted | e.RunResumed):
            told = f"Run {run_id} {'starts' if isinstance(event, e.RunStarted) else 'goes on'}."
            loop.rules.set_status(
                task.slug, "in-progress", claim=task.claim, told=told, run=run_id, resumes=True
            )
        elif isinstance(event, e.Planned | e.Judged | e.Reviewed):
            said = clip(" ".join(output_of([event]).split()), 300)
            loop.board.posts.add(
                thread(task.id), f"{context.position.stage}: {said}", loop.board.me.id, loop.id
            )


async def perform(loop: Loop, task: Task) -> Result:
    """An unfinished run goes on, so a lost worker costs no second commit and no repeated call."""
    root, reporter = loop.board.repository.root, _Reporter(loop, task)
    try:
        if task.resumes and task.run:
            listed = Journal(loop.board.database).listed(task.run)
            if listed and listed.result.status == "killed":  # on purpose, with `runs kill`
                return listed.result
            return await resume(Resumption(root, task.run), reporter)
        return await run(loop.shift.order_for(task, root), reporter)
    except RuchatError as error:
        return unstarted(error)


def unstarted(error: RuchatError) -> Result:
    from ruchat.models.catalog import ServerDownError

    is_away = isinstance(error, BackendError | StorageError | ServerDownError)
    return Result(run=None, status="interrupted" if is_away else "error", reason=str(error))
