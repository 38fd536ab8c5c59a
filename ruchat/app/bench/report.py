"""What a set of trials adds up to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

from ruchat.app.bench.judge import Outcome
from ruchat.app.bench.records import Pins, Record, Setup
from ruchat.core.data import Frozen


class Row(Frozen):
    """One task, with an entry for each seed."""

    task: str
    outcomes: tuple[Outcome, ...]
    tokens: tuple[int, ...]
    seconds: tuple[float, ...]
    notes: tuple[str, ...] = ()


class Summary(Frozen):
    setup: Setup
    pins: tuple[Pins, ...]  # several where Ollama or the agent was upgraded between trials
    possible: int
    solved: int
    wrong_commits: int
    impossible: int
    impossible_commits: int
    tokens_per_solved: float | None  # the mean over the solved trials
    seconds_per_solved: float | None
    total_tokens: int
    total_seconds: float
    solved_by_seed: dict[int, int]
    rows: tuple[Row, ...]


class Report(Frozen):
    out: Path
    summaries: tuple[Summary, ...]


def report_of(records: Sequence[Record], out: Path) -> Report:
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(record.trial.setup.label, []).append(record)
    return Report(out=out, summaries=tuple(map(summarise, groups.values())))


def summarise(records: Sequence[Record]) -> Summary:
    """The records of one setup."""
    records = sorted(records, key=lambda record: (record.trial.seed, record.trial.task))
    counts = Counter(record.outcome for record in records)
    solved = [record for record in records if record.outcome == "solved"]
    seeds = Counter(record.trial.seed for record in solved)
    impossible = counts["declined"] + counts["impossible-commit"]
    return Summary(
        setup=records[0].trial.setup,
        pins=tuple(dict.fromkeys(record.pins for record in records)),
        possible=len(records) - impossible,
        solved=len(solved),
        wrong_commits=counts["wrong-commit"],
        impossible=impossible,
        impossible_commits=counts["impossible-commit"],
        tokens_per_solved=_mean(record.usage.tokens for record in solved),
        seconds_per_solved=_mean(record.usage.seconds for record in solved),
        total_tokens=sum(record.usage.tokens for record in records),
        total_seconds=round(sum(record.usage.seconds for record in records), 1),
        solved_by_seed={record.trial.seed: seeds[record.trial.seed] for record in records},
        rows=tuple(_row(task, records) for task in sorted({record.trial.task for record in records})),
    )


def _row(task: str, records: Sequence[Record]) -> Row:
    own = [record for record in records if record.trial.task == task]
    return Row(
        task=task,
        outcomes=tuple(record.outcome for record in own),
        tokens=tuple(record.usage.tokens for record in own),
        seconds=tuple(record.usage.seconds for record in own),
        notes=tuple(dict.fromkeys(note for record in own for note in record.notes)),
    )


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return round(fmean(listed), 1) if listed else None
