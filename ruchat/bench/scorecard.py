"""The suite and a repository's history on one page that can be shared: it holds no code, path or message."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from ruchat.bench.harness import Progress, Request, run_suite
from ruchat.bench.history import run_history
from ruchat.bench.judge import missing_program
from ruchat.bench.results import Summary
from ruchat.bench.tasks import BenchTask
from ruchat.config.settings import cache_dir
from ruchat.core.data import Frozen
from ruchat.git.repository import Repository

_COLUMNS = ("Model", "Team", "Tasks", "Solved", "With no model", "Wrong commits", "Tokens", "Seconds")
_WORDINGS = {"plain": "in plain words", "reworded": "as people write"}


class Scorecard(Frozen):
    markdown: str


def scorecard(
    tasks: Sequence[BenchTask],
    suite: str,
    request: Request,
    commits: int,
    of_history: Request,
    progress: Progress,
) -> Scorecard:
    """A part that cannot run here is left out, and the page says so."""
    lacking = {task.name: program for task in tasks if (program := missing_program(task))}
    notes = [f"Tasks that need {each} are left out." for each in sorted(set(lacking.values()))]
    own = replace(request, out=request.out or cache_dir() / "bench/scorecard")
    runnable = [task for task in tasks if task.name not in lacking]
    summaries = list(run_suite(runnable, own, progress).summaries) if runnable else []
    if Repository.around(request.repo):
        history = run_history(commits, (), of_history, progress)
        summaries += history.summaries
        notes += [
            f"{len(history.commits)} of the {commits} commits that were wanted had tests to judge by."
        ] * (len(history.commits) < commits)
    else:
        notes.append("There was no repository, so no commits were tried.")
    rows = [_COLUMNS, ("---",) * len(_COLUMNS), *(_row(each, suite) for each in summaries)]
    table = "\n".join(f"| {' | '.join(cell.replace('|', '/') for cell in row)} |" for row in rows)
    said = ["Tokens and seconds are for a solved task.", *dict.fromkeys(_conditions(summaries)), *notes]
    return Scorecard(markdown=f"{table}\n\n{' '.join(said)}")


def _row(summary: Summary, suite: str) -> tuple[str, ...]:
    setup, solved = summary.setup, summary.solved
    return (
        PurePath(setup.model).name if setup.model.startswith(("/", ".", "~")) else setup.model,
        PurePath(setup.team).stem,
        f"own commits, tests {setup.tests}" if setup.tests else f"{suite}, {_WORDINGS[setup.wording]}",
        f"{solved} of {summary.possible}",
        str(summary.solved_without_model),
        f"{summary.wrong_commits + summary.impossible_commits} of {summary.possible + summary.impossible}",
        f"{summary.tokens_per_solved:,.0f}" if solved else "-",
        f"{summary.seconds_per_solved:,.0f}" if solved else "-",
    )


def _conditions(summaries: Sequence[Summary]) -> Iterator[str]:
    for summary in summaries:
        setup = summary.setup
        yield from (f"{pins.agent} on {f'{pins.server} {pins.ollama}'.strip()}." for pins in summary.pins)
        yield f"At most {setup.max_seconds:g} s for {'a commit' if setup.tests else 'a task'}."
        yield from [f"Set for the run: {', '.join(setup.variables)}."] * bool(setup.variables)
