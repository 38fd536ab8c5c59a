"""`ruchat task`: the backlog."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ruchat.cli import common as c
from ruchat.cli.backlog_display import opened, show_posts, task_table
from ruchat.cli.common import HERE, As, Json, Repo, emit, out, plain, plural, show_next
from ruchat.core.errors import UsageError

if TYPE_CHECKING:
    from ruchat.backlog.records import Task, TaskStatus

app = typer.Typer(help="Queue tasks, and merge them when they are done.", no_args_is_help=True)

Slug = Annotated[
    str | None, typer.Argument(metavar="[SLUG]", help="By default the task of the current branch.")
]
ROWS = 40


@app.command()
def add(
    goal: Annotated[str, typer.Argument(metavar="GOAL", help="What you want; - reads standard input.")] = "",
    slug: Annotated[str | None, typer.Option(metavar="NAME", help="By default made from the goal.")] = None,
    file: c.Files = None,
    check: c.Checks = None,
    team: c.TeamName = None,
    after: Annotated[
        list[str] | None, typer.Option(metavar="SLUG", help="Start once that task is merged. Repeatable.")
    ] = None,
    checklist: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Add the open items of a Markdown checklist."),
    ] = None,
    from_failures: Annotated[
        bool, typer.Option("--from-failures", help="Add a task for each group of failing tests.")
    ] = False,
    name: As = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Add a task to the backlog.

    Example: ruchat task add "Make parse_date accept ISO weeks" --file dates.py
    """
    import asyncio

    from ruchat.backlog import adding
    from ruchat.backlog.records import NewTask
    from ruchat.runs.order import MAX_GOAL_CHARACTERS

    text = c.read_input(MAX_GOAL_CHARACTERS) if goal == "-" else goal
    if [bool(text.strip()), checklist is not None, from_failures].count(True) != 1 or (slug and not text):
        raise UsageError("Give one of GOAL, --from and --from-failures.", "--slug goes only with a GOAL.")
    with opened(repo, name) as board:
        new_task = NewTask(
            text, slug, tuple(file or ()), tuple(check or ()), team=team, after=tuple(after or ())
        )
        new_task = adding.checked(board, new_task, repo)
        if new_task.goal:
            return _tell(board.tasks.add(new_task), "Added {slug}.", repo, as_json)
        added, known = (
            adding.add_checklist(board, checklist, new_task)
            if checklist
            else asyncio.run(adding.add_failures(board, new_task))
        )
    if as_json:
        return emit({"added": added, "known": known})
    if added:
        out.print(task_table(added[:ROWS]), soft_wrap=False)
    nothing = f"{checklist} has no open item." if checklist else "No test fails."
    out.print(
        plain(f"Added {plural(len(added), 'task')}; {known} known already." if added or known else nothing)
    )
    return show_next(repo, *[("work", "work through the backlog")] * bool(added))


@app.command("list")
def list_(
    status: Annotated[str | None, typer.Option(metavar="STATE", help="Only tasks in this state.")] = None,
    count: Annotated[
        int | None,
        typer.Option("-n", metavar="N", min=1, max=10**9, help=f"How many; {ROWS}, or all in JSON."),
    ] = None,
    name: As = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """List the tasks, oldest first. A star marks that of the current branch."""
    from ruchat.backlog.records import STATUSES

    with opened(repo, name) as board:
        tasks = board.tasks.listed(_status(status) if status else None, count or (-1 if as_json else ROWS))
        current, counts = board.tasks.of_branch(board.branch), board.tasks.counts()
    if as_json:
        return emit(
            [{**vars(task), "current": current is not None and task.id == current.id} for task in tasks]
        )
    if not counts:
        out.print("No tasks yet.")
        return show_next(repo, ('task add "GOAL"', "add one"))
    tasks += [current] if current and not status and all(each.id != current.id for each in tasks) else []
    out.print(task_table(tasks, current), soft_wrap=False)
    is_cut = len(tasks) < (counts.get(_status(status), 0) if status else sum(counts.values()))
    totals = ", ".join(f"{counts[each]:,} {each}" for each in STATUSES if each in counts)
    return out.print(f"{totals}.{' -n shows more.' * is_cut}", style="dim")


@app.command()
def show(slug: Slug = None, name: As = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """Show a task and its thread."""
    from ruchat.backlog.posts import thread

    with opened(repo, name) as board:
        task = board.task(slug)
        posts = board.posts.all_in([thread(task.id)])
    if as_json:
        return emit({**vars(task), "thread": posts})
    for key in (
        "slug",
        "goal",
        "status",
        "stale",
        "owner",
        "claim",
        "after",
        "files",
        "checks",
        "tests",
        "team",
        "branch",
        "run",
        "reason",
    ):
        if value := getattr(task, key):
            out.print(plain(f"{key + ':':<8}{', '.join(value) if isinstance(value, list) else value}"))
    show_posts(posts)
    return show_next(repo, *_next_steps(task))


@app.command()
def claim(
    slug: Slug = None,
    oldest: Annotated[bool, typer.Option("--next", help="Take the oldest task that can start.")] = False,
    name: As = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Make an open task yours.

    Example: ruchat task claim --next --as ada
    """
    from ruchat.backlog.records import DenialError

    if slug and oldest:
        raise UsageError("--next contradicts a slug.", "Leave one of them out.")
    with opened(repo, name) as board:
        task = board.rules().claim_next() if oldest else board.rules().claim(board.task(slug).slug)
    if task is None:
        raise DenialError("No open task can start.", "`ruchat task list` shows what they wait for.")
    _tell(task, "{slug} is assigned to {owner}, as claim {claim}.", repo, as_json)


@app.command()
def set_status(
    slug: Annotated[str, typer.Argument(metavar="SLUG")],
    status: Annotated[str, typer.Argument(metavar="STATUS", help="in-progress, ready, blocked or open.")],
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")] = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Where the work is.")] = None,
    number: Annotated[
        int | None, typer.Option("--claim", metavar="N", help="Only if this claim still holds.")
    ] = None,
    name: As = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Change a task's status, as its owner or the supervisor.

    Example: ruchat task set-status iso-weeks blocked --reason "needs a decision"
    """
    with opened(repo, name) as board:
        task = board.set_status(slug, _status(status), reason, branch, number)
    _tell(task, "{slug} is {status}" + ", on {branch}" * bool(task.branch) + ".", repo, as_json)


@app.command()
def merge(slug: Slug = None, name: As = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """Replay a ready task on today's head, run the checks there, and merge it. Exits 1 if it is blocked."""
    import asyncio

    from ruchat.backlog import merging

    with opened(repo, name) as board:
        task = asyncio.run(merging.merge(board, board.rules(), board.task(slug).slug))
    _tell(
        task,
        "{slug} is merged" + ", from {branch}" * bool(task.branch) + "."
        if task.status == "merged"
        else "{slug} is blocked. {reason}",
        repo,
        as_json,
    )
    raise typer.Exit(int(task.status != "merged"))


@app.command()
def gc(name: As = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """Remove the merged tasks, as the supervisor. Branches and runs stay."""
    with opened(repo, name) as board:
        board.crew.require_oversight(board.me, "remove tasks")
        removed = [task.slug for task in board.tasks.remove_merged()]
    if as_json:
        return emit({"removed": removed})
    return out.print(plain("\n".join([f"Removed {plural(len(removed), 'merged task')}.", *removed])))


def _status(written: str) -> "TaskStatus":
    from ruchat.backlog.records import STATUSES

    spelt = written.strip().lower().replace("_", "-").replace(" ", "-")
    for status in STATUSES:
        if status == spelt:
            return status
    raise UsageError(f"There is no status {written[:40]!r}.", f"There are: {', '.join(STATUSES)}.")


def _tell(task: "Task", form: str, repo: Path, as_json: bool) -> None:
    if as_json:
        return emit(task)
    out.print(plain(form.format(**vars(task))))
    return show_next(repo, *_next_steps(task))


def _next_steps(task: "Task") -> list[tuple[str, str]]:
    read = [(f"runs diff {task.run}", "read the change")] * bool(task.run)
    return {
        "open": [("work", "work through the backlog")],
        "ready": [*read, (f"task merge {task.slug}", "check it on today's head, and merge it")],
        "blocked": [(f"task set-status {task.slug} open", "have it tried again")],
        "merged": [("task list", "see what is left")],
    }.get(
        task.status, [] if task.worker else [(f"task set-status {task.slug} ready", "when it is committed")]
    )
