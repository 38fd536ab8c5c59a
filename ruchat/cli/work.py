"""`ruchat work`: the workers of the backlog."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ruchat.cli import common as c
from ruchat.cli.backlog_display import opened, show_posts
from ruchat.cli.common import HERE, As, Json, Repo, emit, err, out, plain, plural, show_next, table_of
from ruchat.core.errors import UsageError

if TYPE_CHECKING:
    from ruchat.backlog.workers import WorkOptions

app = typer.Typer(subcommand_metavar="[COMMAND]")

_SETTINGS = ("model", "team", "attempts", "rounds", "max_tokens", "max_calls", "max_seconds")

Jobs = Annotated[
    int, typer.Option("--jobs", "-j", metavar="N", min=1, max=64, help="How many tasks at once.")
]
Watch = Annotated[bool, typer.Option("--watch", help="Stay, and take new tasks as they come.")]
Merge = Annotated[bool, typer.Option("--merge", help="Merge each task that it finishes.")]
Scripts = Annotated[
    Path | None, c.option("Debugging", "PATH", "Scripted replies: a file, or a folder of SLUG.json.")
]
Target = Annotated[str | None, typer.Argument(metavar="[WORKER|SLUG]", help="By default every worker.")]


def _options(
    watch: bool,
    merge: bool,
    profile: str | None,
    replies: Path | None,
    only: str | None,
    context: typer.Context,
) -> "WorkOptions":
    from ruchat.backlog.workers import WorkOptions
    from ruchat.teams.files import is_file_name

    flags = {key: context.params[key] for key in _SETTINGS}
    if isinstance(team := flags.get("team"), str) and is_file_name(team):
        flags["team"] = str(Path(team).absolute())
    script = replies.absolute() if replies else None
    return WorkOptions(
        watch=watch, merge=merge, only=only, profile=profile, replies=script, settings=c.given_flags(**flags)
    )


@app.callback(invoke_without_command=True)
def work_through(
    context: typer.Context,
    jobs: Jobs = 1,
    watch: Watch = False,
    merge: Merge = False,
    model: c.Model = None,
    team: c.TeamName = None,
    profile: c.Profile = None,
    attempts: c.Attempts = None,
    rounds: c.Rounds = None,
    max_tokens: c.MaxTokens = None,
    max_calls: c.MaxCalls = None,
    max_seconds: c.MaxSeconds = None,
    dispatch: Annotated[
        str | None, c.option("Other machines", "URL", "Hand the tasks to workers on NATS.")
    ] = None,
    join: Annotated[
        str | None, c.option("Other machines", "URL", "Run a dispatcher's tasks, and its tests.")
    ] = None,
    replies: Scripts = None,
    name: As = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Work through the backlog: claim a task, run it, post its branch, repeat.

    Example: ruchat work -j 2
    """
    if context.invoked_subcommand:
        if any(
            getattr(context.get_parameter_source(key), "name", "") == "COMMANDLINE" for key in context.params
        ):
            raise UsageError(f"Options go after `work {context.invoked_subcommand}`.", "Move them there.")
        return
    options = _options(watch, merge, profile, replies, None, context)
    if dispatch is None and join is None:
        raise typer.Exit(_work_here(options, jobs, name, repo, as_json))
    theirs = {"--model": model, "--replies": replies} if join is None else {"--team": team, "--merge": merge}
    both = dispatch is not None and join is not None
    for flag in (flag for flag, given in {**theirs, "--jobs": jobs > 1, "--dispatch": both}.items() if given):
        raise UsageError(
            f"{flag} does not go with --{'dispatch' if join is None else 'join'}.",
            "The dispatcher chooses the team and merges. A worker chooses its model, and runs one job.",
        )
    from ruchat.cli import remote

    with opened(repo, name, profile) as board:
        if join is not None:
            raise typer.Exit(remote.join(board, options, join, as_json=as_json))
        raise typer.Exit(remote.dispatch(board, options, dispatch or "", repo, as_json=as_json))


def _work_here(options: "WorkOptions", jobs: int, name: str | None, repo: Path, as_json: bool) -> int:
    import asyncio

    from ruchat.backlog.board import POLL_SECONDS
    from ruchat.backlog.workers import require_ready, tied_workers
    from ruchat.cli.backlog_display import WorkDisplay

    with opened(repo, name, options.profile) as board:
        asyncio.run(
            require_ready(board, options, needs_a_model=options.watch or any(board.tasks.startable()))
        )
        try:
            with WorkDisplay(board) as display, tied_workers(board, options, jobs) as started:
                display.workers |= {each.id for each in started}
                while any(each.process.poll() is None for each in started):
                    time.sleep(POLL_SECONDS)
                    display.refresh()
            codes = {each.process.returncode for each in started}
        except KeyboardInterrupt:
            codes = {130}
        if 1 in codes:
            err.print(
                plain(f"A worker crashed; see {board.repository.state_dir / 'logs/workers.log'}."),
                style="red",
            )
        blocked = display.summarize(repo, as_json=as_json)
        return max(blocked, *(1 if code < 0 else code for code in codes))


@app.command()
def start(
    context: typer.Context,
    slug: Annotated[str | None, typer.Argument(metavar="[SLUG]", help="Only this task.")] = None,
    jobs: Jobs = 1,
    watch: Watch = False,
    merge: Merge = False,
    model: c.Model = None,
    team: c.TeamName = None,
    profile: c.Profile = None,
    attempts: c.Attempts = None,
    rounds: c.Rounds = None,
    max_tokens: c.MaxTokens = None,
    max_calls: c.MaxCalls = None,
    max_seconds: c.MaxSeconds = None,
    replies: Scripts = None,
    name: As = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Start workers in the background, as the supervisor."""
    import asyncio

    from ruchat.backlog import workers

    with opened(repo, name, profile) as board:
        only = board.tasks.get(slug).slug if slug else None
        options = _options(watch, merge, profile, replies, only, context)
        asyncio.run(workers.require_ready(board, options, needs_a_model=True))
        ids = workers.start(board, options, jobs)
    if as_json:
        return emit({"workers": ids})
    out.print(f"Started {', '.join(ids)}.")
    return show_next(repo, ("work log", "read their traffic"))


@app.command("list")
def list_(name: As = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """List the workers that are running."""
    with opened(repo, name) as board:
        workers = board.workers.all()
    rows = (
        (w.id, w.member, "stopping" if w.stopping else "working" if w.tasks else "idle", ", ".join(w.tasks))
        for w in workers
    )
    table = table_of(("WORKER", "MEMBER", "STATE", "TASK"), rows)
    emit(workers) if as_json else out.print(table if workers else "No worker is running.", soft_wrap=False)


@app.command()
def log(target: Target = None, name: As = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """Show what workers have posted."""
    with opened(repo, name) as board:
        posts = [
            each for each in board.posts.of_workers() if target is None or target in (each.worker, each.task)
        ]
    emit(posts) if as_json else show_posts(posts) if posts else err.print(
        plain(f"No worker has posted{f' as or about {target}' * bool(target)}.")
    )


@app.command()
def stop(target: Target = None, name: As = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """Let workers finish the task in hand, and end."""
    from ruchat.backlog import workers

    with opened(repo, name) as board:
        stopping = workers.stop(board, target)
    emit({"stopping": stopping}) if as_json else out.print(f"{plural(len(stopping), 'worker')} will stop.")


@app.command()
def kill(target: Target = None, name: As = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """End workers at once. Their tasks reopen; one that you name is blocked."""
    from ruchat.backlog import workers

    with opened(repo, name) as board:
        killed = workers.kill(board, target)
    emit({"killed": killed}) if as_json else out.print(f"Killed {plural(len(killed), 'worker')}.")
