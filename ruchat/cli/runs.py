"""`ruchat runs`: looking at runs, and steering them."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from ruchat.cli import common as c
from ruchat.cli import trace
from ruchat.cli.common import HERE, Json, Repo, RunId, emit, err, out, plain, plural, table_of
from ruchat.core.errors import UsageError

if TYPE_CHECKING:
    from ruchat.core.result import MessageKind, Result
    from ruchat.runs.history import JournalEntry

Tree = Annotated[str, typer.Option(metavar="ID", help="Answer only if the run still asks about this tree.")]

app = typer.Typer(help="Look at, steer and examine runs.", no_args_is_help=True)

LOOK, STEER, EXAMINE = "Look", "Steer", "Examine"


def resume(
    run: RunId = "last",
    detach: c.Detach = False,
    attempts: c.Attempts = None,
    rounds: c.Rounds = None,
    max_tokens: c.MaxTokens = None,
    max_calls: c.MaxCalls = None,
    max_seconds: c.MaxSeconds = None,
    max_repeats: Annotated[int | None, c.option("Limits", "N", "Attempts in a row with no progress.")] = None,
    step: c.Stepping = False,
    breaks: c.Breaks = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Go on with a run that halted, or that reached a limit. Limits are totals for the whole run.

    Example: ruchat runs resume last --rounds 6
    """
    from ruchat.cli.follow import follow_stored

    limits = c.given_flags(
        attempts=attempts,
        rounds=rounds,
        max_tokens=max_tokens,
        max_calls=max_calls,
        max_seconds=max_seconds,
        max_repeats=max_repeats,
    )
    follow_stored(
        repo,
        run,
        lambda session: session.resume(limits, detach=detach),
        as_json=as_json,
        breaks=c.break_roles(step, breaks),
    )


def approve(
    run: RunId = "last", tree: Tree = "", detach: c.Detach = False, repo: Repo = HERE, as_json: Json = False
) -> None:
    """Say yes to a waiting run, and go on with it."""
    from ruchat.cli.follow import follow_stored

    follow_stored(repo, run, lambda session: session.answer(True, tree=tree, detach=detach), as_json=as_json)


def deny(
    run: RunId = "last",
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What should be different.")] = "",
    tree: Tree = "",
    detach: c.Detach = False,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Say no to a waiting run. It plans again, with your reason.

    Example: ruchat runs deny --reason "keep the signature"
    """
    from ruchat.cli.follow import follow_stored

    follow_stored(
        repo, run, lambda session: session.answer(False, reason, tree=tree, detach=detach), as_json=as_json
    )


def answer(
    run: RunId,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Your answer.")],
    detach: c.Detach = False,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Answer the question of a waiting run, and go on with it.

    Example: ruchat runs answer last "the one in the README"
    """
    from ruchat.cli.follow import follow_stored

    if not text.strip():
        raise UsageError("There is no answer.", f'Give one: ruchat runs answer {run} "decide that yourself"')
    follow_stored(repo, run, lambda session: session.reply(text, detach=detach), as_json=as_json)


def tell(
    run: RunId,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="It joins the goal.")],
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Steer a run, from its next stage on.

    Example: ruchat runs tell last "leave the tests alone"
    """
    _send(repo, run, "tell", text, as_json=as_json)


def pause(run: RunId = "last", repo: Repo = HERE, as_json: Json = False) -> None:
    """Ask a run to pause after its present stage."""
    _send(repo, run, "pause", as_json=as_json)


def stop(run: RunId = "last", repo: Repo = HERE, as_json: Json = False) -> None:
    """Ask a run to stop after its present stage."""
    _send(repo, run, "stop", as_json=as_json)


def kill(run: RunId = "last", repo: Repo = HERE, as_json: Json = False) -> None:
    """End a run now, with all that it has started."""
    from ruchat.runs import control

    result = control.kill(repo, run)
    emit(result) if as_json else out.print(f"Run {result.run} is {result.status}.")


def _send(repo: Repo, run: str, kind: "MessageKind", text: str = "", *, as_json: bool) -> None:
    import asyncio

    from ruchat.runs.session import Session

    session = Session(repo, run)
    message = asyncio.run(session.tell(text) if kind == "tell" else getattr(session, kind)())
    result = asyncio.run(Session(repo, message.run).result())
    if as_json:
        emit({"run": result.run, "status": result.status, "message": message})
    elif message.state == "handled":
        out.print(f"Run {result.run} is {result.status}.")
    else:
        when = "after its present stage" if result.status == "running" else "when it goes on"
        out.print(f"Run {result.run} will {'read that' if kind == 'tell' else kind} {when}.")


COMMANDS: tuple[Callable[..., None], ...] = (resume, approve, deny, answer, tell, pause, stop, kill)


@app.command("list", rich_help_panel=LOOK)
def list_(
    count: Annotated[int, typer.Option("-n", metavar="N", min=1, max=10**9, help="How many to show.")] = 20,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """List the newest runs."""
    from ruchat.runs.history import History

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

    from ruchat.cli.narration import narrate, show_result, transcript
    from ruchat.core.result import EXIT_CODES
    from ruchat.runs.history import History

    def tell(entry: "JournalEntry") -> None:
        if entry.seq > after and as_json and follow:
            print(json.dumps(entry.as_json()), flush=True)
        elif entry.seq > after and not as_json:
            for line in (transcript if full else narrate)(entry.event, entry.context):
                out.print(*[f"{entry.seq:>4}"] * follow, line)

    if artifact:
        return _print_artifact(repo, run, artifact, as_json=as_json)
    with History.open(repo) as history:
        record = history.record(run)
        if record.entries and not (as_json or after):
            out.print(plain(f"Goal: {record.context.root.spec.goal}"))
        for entry in record.entries:
            tell(entry)
        record = history.follow(record, tell) if follow else record
        result = history.result(record)
        if not as_json:
            _show_extras(result)
            show_result(result, history.artifacts(record).get("diff", ""), repo)
        elif not follow:
            events = [entry.as_json() for entry in record.entries if entry.seq > after]
            emit({**result.model_dump(mode="json"), "events": events} if full else result)
    _report_damage(result.damage)
    raise typer.Exit(EXIT_CODES[result.status])


@app.command(rich_help_panel=LOOK)
def diff(run: RunId = "last", repo: Repo = HERE, as_json: Json = False) -> None:
    """Show a run's change; for a run that committed nothing, its best attempt."""
    _print_artifact(repo, run, "diff", as_json=as_json)


@app.command(rich_help_panel=LOOK)
def gc(repo: Repo = HERE, as_json: Json = False) -> None:
    """Remove idle worktrees and their build caches. Runs and branches stay."""
    from ruchat.runs.apply import collect_garbage

    removed = collect_garbage(repo)
    emit({"removed": removed}) if as_json else out.print(f"Removed {plural(len(removed), 'worktree')}.")


for command in COMMANDS:
    app.command(rich_help_panel=STEER)(command)
for command in trace.COMMANDS:
    app.command(rich_help_panel=EXAMINE)(command)


def _print_artifact(repo: Repo, run: str, name: str, *, as_json: bool) -> None:
    from ruchat.cli.narration import coloured_diff
    from ruchat.runs.history import History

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
        err.print(f"Run {record.run} made no change.")
    elif not name.endswith("diff"):
        out.print(plain(text.rstrip("\n")))
    elif sys.stdout.isatty():
        out.print(coloured_diff(text))
    else:
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))  # exact, for `git apply`


def _show_extras(result: "Result") -> None:
    for message in result.messages:
        state = f"claimed, but stale: {message.claimed_by} is gone" if message.stale else message.state
        said = " ".join(filter(None, [message.kind, message.text, f"({state})", message.detail]))
        out.print(plain(f"Message {message.id}: {said}"), style="yellow" if message.stale else "dim")
    if result.artifacts:
        out.print(f"For --artifact: {', '.join(result.artifacts)}", style="dim")


def _report_damage(places: Sequence[str]) -> None:
    if places:
        err.print(
            plain(f"Skipped {plural(len(places), 'corrupt record')}: {'; '.join(places[:10])}"), style="red"
        )
