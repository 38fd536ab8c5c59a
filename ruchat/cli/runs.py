"""`ruchat runs`: past and running runs."""

import sys
from typing import Annotated

import typer

from ruchat.cli.common import HERE, Json, Repo, RunId, emit, err, out, plain

app = typer.Typer(help="Look at past and running runs.", no_args_is_help=True)


@app.command("list")
def list_(
    count: Annotated[int, typer.Option("-n", metavar="N", min=1, max=10**9, help="How many to show.")] = 20,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """List the newest runs."""
    from rich.table import Column, Table

    from ruchat.app.history import History

    with History.open(repo) as history:
        runs = history.newest(count)
    if as_json:
        emit(
            [{**entry.result.model_dump(mode="json"), "started": entry.started.isoformat()} for entry in runs]
        )
        return
    columns = [Column(name, no_wrap=True) for name in ("RUN", "STARTED", "STATUS", "EVIDENCE")]
    table = Table(*columns, Column("GOAL", overflow="fold"), box=None, pad_edge=False)
    for entry in runs:
        result, started = entry.result, f"{entry.started.astimezone():%b %d %H:%M}"
        table.add_row(
            result.run, started, result.status, result.evidence, plain(" ".join(result.goal.split())[:72])
        )
    out.print(
        table if runs else 'No runs yet. Start one: ruchat agent "make the tests pass"', soft_wrap=False
    )


@app.command()
def show(
    run: RunId = "last",
    full: Annotated[bool, typer.Option("--transcript", help="Include every prompt and reply.")] = False,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Tell what happened in a run. Exits with the run's own code."""
    from ruchat.app.history import History
    from ruchat.cli.narration import narrate, transcript
    from ruchat.cli.results import show_result
    from ruchat.core.context import Context, advance
    from ruchat.core.result import EXIT_CODES

    with History.open(repo) as history:
        run = history.journal.resolve(run)
        result, events = history.result(run), history.events(run)
        if as_json:
            emit({**result.model_dump(mode="json"), "events": events} if full else result)
        else:
            out.print(plain(f"Goal: {result.goal}"))
            context = Context.start(history.recorded(run).spec)
            for event in events:
                context = advance(context, event)
                for line in (transcript if full else narrate)(event, context):
                    out.print(line)
            show_result(result, history.diff(run), repo)
    raise typer.Exit(EXIT_CODES[result.status])


@app.command()
def diff(run: RunId = "last", repo: Repo = HERE, as_json: Json = False) -> None:
    """Show a run's change; for a run that committed nothing, its best candidate."""
    from ruchat.app.history import History
    from ruchat.cli.results import coloured_diff

    with History.open(repo) as history:
        run = history.journal.resolve(run)
        text = history.diff(run)
    if as_json:
        emit({"run": run, "diff": text})
    elif not text:
        err.print(f"Run {run} made no candidate.")
    elif sys.stdout.isatty():
        out.print(coloured_diff(text))
    else:
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))  # exact, for `git apply`


@app.command()
def resume(run: RunId = "last", repo: Repo = HERE, as_json: Json = False) -> None:
    """Go on with an interrupted run."""
    from ruchat.app import launch
    from ruchat.cli.following import follow

    follow(lambda display: launch.resume(repo, run, display), repo, as_json=as_json)


@app.command()
def gc(repo: Repo = HERE, as_json: Json = False) -> None:
    """Remove idle worktrees and their build caches. Runs and branches stay."""
    from ruchat.app.checkout import collect_garbage

    removed = collect_garbage(repo)
    if as_json:
        emit({"removed": removed})
    else:
        out.print(f"Removed {len(removed)} worktree{'s' * (len(removed) != 1)}.")
