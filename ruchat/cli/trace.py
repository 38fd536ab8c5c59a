"""The `ruchat runs` commands that examine a run's record."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ruchat.cli.common import HERE, Json, Repo, RunId, emit, err, out, plain, plural, write_file


def replay(
    run: RunId = "last",
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only write its replies, for `agent --replies`.")
    ] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Execute a run again with its recorded replies. Exits 1 at the first divergence."""
    import asyncio

    from ruchat.runs import replay as replaying
    from ruchat.runs.history import History

    if export:
        with History.open(repo) as history:
            record = history.record(history.recorded(run).spec.id)
        write_file(export, json.dumps(replaying.as_replies(record), indent=2, ensure_ascii=False) + "\n")
        return emit({"run": record.run, "file": export}) if as_json and str(export) != "-" else None
    replayed = asyncio.run(replaying.replay(repo, run))
    if replayed.changed_prompts and not as_json:
        changed = ", ".join(dict.fromkeys(each.what for each in replayed.changed_prompts))
        out.print(plain(f"Prompts have changed since this run: {changed}. `--json` shows how."))
    if as_json:
        emit(replayed)
    elif found := replayed.divergence:
        out.print(
            plain(f"Run {replayed.run} diverges at {found.stage} (event {found.event}), in {found.what}:")
        )
        out.print(plain(found.difference))
    else:
        out.print(
            f"Run {replayed.run} replays with no divergence, through {plural(replayed.stages, 'stage')}."
        )
    raise typer.Exit(replayed.divergence is not None)


def diagnose(run: RunId = "last", repo: Repo = HERE, as_json: Json = False) -> None:
    """Give the likely root cause of a run's trouble, and the remedy."""
    from ruchat.runs import diagnosis
    from ruchat.runs.history import History

    with History.open(repo) as history:
        result = history.result(record := history.record(run))
    findings = diagnosis.diagnose(record, result)
    if as_json:
        return emit({"run": record.run, "status": result.status, "findings": findings})
    for number, finding in enumerate(findings):
        out.print(plain(f"{'Also' if number else 'Likely cause'}: {finding.cause}"), style="bold")
        out.print(plain(f"Remedy: {finding.remedy}"))
    return None if findings else out.print(f"Run {record.run} is {result.status}, and no rule finds a fault.")


def trace(
    run: RunId = "last",
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one self-contained page.")] = None,
    jsonl: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every event, one a line.")] = None,
    otlp: Annotated[str | None, typer.Option(metavar="URL", help="Send OpenTelemetry spans there.")] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Show a run's timeline, or export its record. A FILE of - is standard output.

    Example: ruchat runs trace --html run.html
    """
    from ruchat.runs.history import History
    from ruchat.runs.trace import visits_of

    with History.open(repo) as history:
        result = history.result(record := history.record(run))
        if html:
            from ruchat.runs.trace import page_of

            write_file(html, page_of(record, result, history.artifacts(record).get("diff", "")))
        if jsonl:
            write_file(jsonl, "".join(f"{json.dumps(entry.as_json())}\n" for entry in record.entries))
        if otlp:
            from ruchat.runs.trace import send_spans, spans_of

            send_spans(spans := spans_of(record, result, history.started(record.run)), otlp)
            err.print(f"Sent {plural(len(spans), 'span')}.")
    stages: list[dict[str, Any]] = [
        {
            "stage": each.stage,
            "signal": each.ending,
            "tokens": each.tokens,
            "seconds": round(each.ended - each.began, 2),
        }
        for each in visits_of(record)
    ]
    if as_json and "-" not in (str(html), str(jsonl)):
        emit({"run": record.run, "status": result.status, "stages": stages})
    elif not (html or jsonl or otlp):
        for stage in stages:
            out.print(plain("{stage:<14} {signal:<12} {tokens:>6} tokens {seconds:>7.1f} s".format(**stage)))


COMMANDS: tuple[Callable[..., None], ...] = (replay, diagnose, trace)
