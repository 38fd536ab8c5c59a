"""`ruchat runs`: looking at past and running runs."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from ruchat.cli import flight_recorder, steering
from ruchat.cli.common import HERE, Json, Repo, RunId, emit, err, out, plain, plural, table_of
from ruchat.core.errors import UsageError

if TYPE_CHECKING:
    from ruchat.app.history import Moment
    from ruchat.core.result import Result

app = typer.Typer(help="Look at, steer and examine runs.", no_args_is_help=True)

LOOK, STEER, EXAMINE = "Look", "Steer", "Examine"


@app.command("list", rich_help_panel=LOOK)
def list_(
    count: Annotated[int, typer.Option("-n", metavar="N", min=1, max=10**9, help="How many to show.")] = 20,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """List the newest runs."""
    from ruchat.app.history import History

    with History.open(repo) as history:
        runs, damage = history.newest(count)
    _report_damage(damage)
    if as_json:
        emit(
            [{**entry.result.model_dump(mode="json"), "started": entry.started.isoformat()} for entry in runs]
        )
        return
    rows = (
        (
            r.run,
            f"{entry.started.astimezone():%b %d %H:%M}",
            r.status,
            r.evidence,
            " ".join(r.goal.split())[:72],
        )
        for entry in runs
        if (r := entry.result)
    )
    table = table_of(("RUN", "STARTED", "STATUS", "EVIDENCE", "GOAL"), rows)
    out.print(
        table if runs else 'No runs yet. Start one: ruchat agent "make the tests pass"', soft_wrap=False
    )


@app.command(rich_help_panel=LOOK)
def show(
    run: RunId = "last",
    full: Annotated[bool, typer.Option("--transcript", help="Include every prompt and reply.")] = False,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Stream its events until it halts.")] = False,
    after: Annotated[
        int, typer.Option(metavar="N", min=0, help="Leave out the events up to this number.")
    ] = 0,
    artifact: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print only this: plan, diff, a log.")
    ] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Tell what happened in a run. Exits with the run's own code."""
    import json

    from ruchat.app.history import History
    from ruchat.cli.narration import narrate, transcript
    from ruchat.cli.results import show_result
    from ruchat.core.result import EXIT_CODES

    def tell(moment: "Moment") -> None:
        if moment.seq > after and as_json and follow:
            print(json.dumps(moment.as_json()), flush=True)
        elif moment.seq > after and not as_json:
            for line in (transcript if full else narrate)(moment.event, moment.context):
                out.print(*[f"{moment.seq:>4}"] * follow, line)

    if artifact:
        return _print_artifact(repo, run, artifact, as_json=as_json)
    with History.open(repo) as history:
        record = history.record(run)
        if record.moments and not (as_json or after):
            out.print(plain(f"Goal: {record.context.root.spec.goal}"))
        for moment in record.moments:
            tell(moment)
        record = history.follow(record, tell) if follow else record
        result = history.result(record)
        if not as_json:
            _show_extras(result)
            show_result(result, history.artifacts(record).get("diff", ""), repo)
        elif not follow:
            events = [moment.as_json() for moment in record.moments if moment.seq > after]
            emit({**result.model_dump(mode="json"), "events": events} if full else result)
    _report_damage(result.damage)
    raise typer.Exit(EXIT_CODES[result.status])


@app.command(rich_help_panel=LOOK)
def diff(run: RunId = "last", repo: Repo = HERE, as_json: Json = False) -> None:
    """Show a run's change; for a run that committed nothing, its best candidate."""
    _print_artifact(repo, run, "diff", as_json=as_json)


@app.command(rich_help_panel=LOOK)
def gc(repo: Repo = HERE, as_json: Json = False) -> None:
    """Remove idle worktrees and their build caches. Runs and branches stay."""
    from ruchat.app.checkout import collect_garbage

    removed = collect_garbage(repo)
    emit({"removed": removed}) if as_json else out.print(f"Removed {plural(len(removed), 'worktree')}.")


for command in steering.COMMANDS:
    app.command(rich_help_panel=STEER)(command)
for command in flight_recorder.COMMANDS:
    app.command(rich_help_panel=EXAMINE)(command)


def _print_artifact(repo: Repo, run: str, name: str, *, as_json: bool) -> None:
    from ruchat.app.history import History
    from ruchat.cli.results import coloured_diff

    with History.open(repo) as history:
        record = history.record(run)
        artifacts = history.artifacts(record)
    _report_damage(record.damage)
    if name not in (*artifacts, "diff"):
        raise UsageError(
            f"Run {record.run} has no artifact {name!r}.", f"It has: {', '.join(artifacts) or 'none'}."
        )
    text = artifacts.get(name, "")
    if as_json:
        emit({"run": record.run, name: text})
    elif not text:
        err.print(f"Run {record.run} made no candidate.")
    elif not name.endswith("diff"):
        out.print(plain(text.rstrip("\n")))
    elif sys.stdout.isatty():
        out.print(coloured_diff(text))
    else:
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))  # exact, for `git apply`


def _show_extras(result: "Result") -> None:
    for letter in result.messages:
        state = f"claimed, but stale: {letter.claimed_by} is gone" if letter.stale else letter.state
        said = " ".join(filter(None, [letter.kind, letter.text, f"({state})", letter.detail]))
        out.print(plain(f"Message {letter.id}: {said}"), style="yellow" if letter.stale else "dim")
    if result.artifacts:
        out.print(f"For --artifact: {', '.join(result.artifacts)}", style="dim")


def _report_damage(places: Sequence[str]) -> None:
    if places:
        err.print(
            plain(f"Skipped {plural(len(places), 'corrupt record')}: {'; '.join(places[:10])}"), style="red"
        )
