"""`ruchat bench`."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from ruchat.cli.common import HERE, Json, Repo, emit, err, out, plain
from ruchat.core.errors import UsageError

if TYPE_CHECKING:
    from ruchat.bench.breakdown import Part
    from ruchat.bench.history import HistoryReport
    from ruchat.bench.results import Summary
    from ruchat.bench.tasks import Wording

SUITE_SECONDS, HISTORY_SECONDS = 240, 1800
SCORECARD_COMMITS = 10


class SuiteSplit(StrEnum):
    TUNE = "tune"
    HELD_OUT = "held-out"


class GoalWording(StrEnum):
    PLAIN = "plain"
    REWORDED = "reworded"


class Tests(StrEnum):
    VISIBLE = "visible"
    HIDDEN = "hidden"


def bench(
    suite: Annotated[
        Path | None,
        typer.Argument(metavar="[SUITE_DIR]", help="A folder of task files; else the built-in suite."),
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option("--model", "-m", metavar="MODEL", help="A model to try. Repeatable.")
    ] = None,
    team: Annotated[
        list[str] | None, typer.Option(metavar="NAME|FILE", help="A team to try. Repeatable.")
    ] = None,
    seed: Annotated[
        list[int] | None, typer.Option(metavar="N", min=0, help="A seed to try; else 1. Repeatable.")
    ] = None,
    task: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Only these tasks or commits. Repeatable.")
    ] = None,
    split: Annotated[SuiteSplit | None, typer.Option(help="Only this part of the suite.")] = None,
    wording: Annotated[
        list[GoalWording] | None, typer.Option(help="A wording of the goals to try; else plain. Repeatable.")
    ] = None,
    from_history: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Make tasks of this repository's newest N tested commits."),
    ] = None,
    reference: Annotated[
        bool, typer.Option("--reference", help="Use no model: send each true change through the tools.")
    ] = False,
    tests: Annotated[
        Tests | None, typer.Option(help="Only with a commit's tests visible, or hidden; else both.")
    ] = None,
    max_seconds: Annotated[
        float | None,
        typer.Option(
            metavar="N",
            help=f"The time cap of each trial; else {SUITE_SECONDS}, or {HISTORY_SECONDS} from history.",
        ),
    ] = None,
    profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="A named group of your settings, for the agent.")
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(
            "--out",
            metavar="DIR",
            help="Where records go; else ruchat-bench, or the cache for a scorecard or history.",
        ),
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Use no model: prove that the tests can judge each task.")
    ] = False,
    repo: Repo = HERE,
    as_json: Json = False,
    scorecard: Annotated[
        bool,
        typer.Option(
            "--scorecard", help="Run the suite and your history, and print a Markdown table to share."
        ),
    ] = False,
) -> None:
    """Measure the agent on a suite of tasks or your own commits, judged by tests. Run it again to resume.

    Example: ruchat bench -m qwen2.5-coder:7b --task "py-*"
    """
    from ruchat.bench.harness import Request, run_suite, verify_suite
    from ruchat.bench.results import WAYS
    from ruchat.bench.tasks import in_wordings, load_suite

    seconds = SUITE_SECONDS if max_seconds is None else max_seconds
    request = Request(repo, results, model or (), team or (), seed or (), seconds, profile)
    of_history = replace(
        request,
        max_seconds=HISTORY_SECONDS if max_seconds is None else max_seconds,
        ways=[way for way in WAYS if tests in (None, way)],
        reference=reference,
    )
    wordings = cast(
        "list[Wording]",
        [each.value for each in wording or (GoalWording if scorecard else [GoalWording.PLAIN])],
    )
    if scorecard:
        from ruchat.bench.scorecard import scorecard as run_scorecard

        if reference or verify:
            raise UsageError(
                "--scorecard measures a model, and --reference and --verify ask none.", "Leave them out."
            )
        tasks = load_suite(suite, task or (), split.value if split else None)
        wordings = [each for each in wordings if wording or any(one.worded(each) for one in tasks)]
        name = (
            ("own suite" if suite else "built-in suite")
            + f", {split}" * bool(split)
            + ", some tasks" * bool(task)
        )
        card = run_scorecard(
            in_wordings(tasks, wordings),
            name,
            request,
            from_history or SCORECARD_COMMITS,
            of_history,
            _progress,
        )
        emit(card) if as_json else out.print(plain(card.markdown))
        return
    if from_history:
        from ruchat.bench.history import run_history

        if suite or split or verify:
            raise UsageError("--from-history contradicts SUITE_DIR, --split and --verify.", "Leave them out.")
        if wording:
            raise UsageError(
                "--from-history contradicts --wording: a commit has one message.", "Leave it out."
            )
        if reference and model:
            raise UsageError(
                "--reference asks no model, so it contradicts --model.", "Leave one of them out."
            )
        _show_history(run_history(from_history, task or (), of_history, _progress), as_json)
        return
    if reference or tests:
        raise UsageError("--reference and --tests need --from-history N.", "For a suite, use --verify.")
    tasks = load_suite(suite, task or (), split.value if split else None)
    if verify:
        checked = verify_suite(tasks, repo, _progress)
        unsound = [entry for entry in checked if entry.problem]
        if as_json:
            emit({"verified": len(checked) - len(unsound), "tasks": checked})
        else:
            for entry in unsound:
                out.print(plain(f"{entry.task}: {entry.problem}\n"))
            out.print(f"{len(checked) - len(unsound)} of {len(checked)} tasks verified.")
        raise typer.Exit(1 if unsound else 0)
    report = run_suite(in_wordings(tasks, wordings), request, _progress)
    if as_json:
        emit(report)
        return
    for summary in report.summaries:
        _show(summary)
    _show_breakdown(report.breakdown)
    out.print(plain(f"Records and traces: {report.out}"))


def _progress(line: str) -> None:
    err.print(plain(line))


def _show_history(report: "HistoryReport", as_json: bool) -> None:
    if as_json:
        emit(report)
    else:
        for commit in report.commits:
            out.print(plain(f"{commit.task}  {commit.subject} ({commit.lines} lines)"))
        out.print(f"Commits: {len(report.commits)} taken, {len(report.skipped)} skipped\n")
        for summary in report.summaries:
            _show(summary)
        if report.shortfall:
            out.print(plain(report.shortfall))
        out.print(plain(f"Records and traces: {report.out}"))
    raise typer.Exit(0 if report.commits else 1)


def _show(summary: "Summary") -> None:
    from rich.table import Column, Table

    from ruchat.bench.results import REFERENCE

    columns = [Column(name, overflow="fold") for name in ("Task", "Outcome", "Tokens", "Seconds")]
    table = Table(*columns, box=None, pad_edge=False)
    for row in summary.rows:
        seconds = [f"{value:.0f}" for value in row.seconds]
        table.add_row(plain(row.task), *map(", ".join, (row.outcomes, map(str, row.tokens), seconds)))
    out.print(plain(summary.setup.label), style="bold")
    for pins in summary.pins:
        served = (
            f"digest {pins.model_digest[:12]}, {pins.server} {pins.ollama}, " if pins.model_digest else ""
        )
        out.print(plain(served + pins.agent), style="dim")
    out.print(table, soft_wrap=False)
    for row in summary.rows:
        for note in row.notes:
            out.print(plain(f"{row.task}: {note}"))
    out.print(f"Solved: {summary.solved} of {summary.possible}")
    if summary.solved_without_model and summary.setup.model != REFERENCE:
        rest = summary.solved - summary.solved_without_model
        out.print(f"Of those: {summary.solved_without_model} with no model call, {rest} with the model")
    if len(spread := summary.solved_by_seed) > 1:
        each = ", ".join(f"seed {seed}: {count}" for seed, count in spread.items())
        out.print(f"Spread over seeds: {min(spread.values())} to {max(spread.values())} ({each})")
    out.print(f"Wrong commits: {summary.wrong_commits}")
    if not summary.setup.tests:
        out.print(f"Commits on impossible tasks: {summary.impossible_commits} of {summary.impossible}")
    if summary.solved:
        cost = f"{summary.tokens_per_solved:.0f} tokens, {summary.seconds_per_solved:.0f} seconds"
        out.print(f"Per solved task: {cost}")
    out.print(f"All trials: {summary.total_tokens} tokens, {summary.total_seconds:.0f} seconds\n")


def _show_breakdown(parts: Sequence["Part"]) -> None:
    from rich.table import Column, Table

    names = ("Part", "Wording", "Solved", "No\nmodel", "Wrong", "Bugs\nproved", "Tokens, with\nfailing test")
    for label, own in groupby(parts, lambda part: part.label):
        table = Table(*(Column(name, overflow="fold") for name in names), box=None, pad_edge=False)
        for part in own:
            tokens = part.failing_test_tokens
            table.add_row(
                plain(part.name),
                part.wording,
                f"{part.solved}/{part.possible} {part.solved / part.possible:.0%}" if part.possible else "-",
                str(part.solved_without_model),
                str(part.wrong_commits + part.impossible_commits),
                f"{part.proved}/{part.bug_reports}" if part.bug_reports else "-",
                "-" if tokens is None else f"{tokens:.0f} ({part.failing_test_trials})",
            )
        out.print(plain(f"{label}: by part and wording"), style="bold")
        out.print(table, soft_wrap=False)
        out.print()
