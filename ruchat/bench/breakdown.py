"""A suite's results by split and group, with each wording beside the other."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Literal, get_args

from ruchat.bench.results import BenchReport, TrialRecord, mean, summarise
from ruchat.bench.tasks import BenchTask, Wording
from ruchat.core.data import Frozen

Scope = Literal["all", "split", "group"]
Tried = tuple[BenchTask, TrialRecord]


class Part(Frozen):
    """The trials of some tasks in one wording, over all seeds."""

    label: str  # of the setup, without its wording
    scope: Scope
    name: str
    wording: Wording
    possible: int
    solved: int
    solved_without_model: int
    solved_with_model: int
    wrong_commits: int
    impossible: int
    impossible_commits: int
    bug_reports: int
    proved: int  # of the bug reports, whatever the judge said
    proofs: dict[str, int]  # the same, by the kind of proof
    failing_test_trials: int  # of possible tasks
    failing_test_tokens: float | None  # the mean over those
    failing_test_tokens_per_solved: float | None


class SuiteReport(BenchReport):
    breakdown: tuple[Part, ...]


def breakdown_of(records: Sequence[TrialRecord], tasks: Sequence[BenchTask]) -> tuple[Part, ...]:
    """Labels come from today's tasks, so they also sort trials that were recorded without them."""
    variants = {(task.name, task.wording): task for task in tasks}
    setups: dict[str, list[Tried]] = {}
    for record in records:
        setup = record.trial.setup
        label = setup.model_copy(update={"wording": "plain"}).label
        setups.setdefault(label, []).append((variants[record.trial.task, setup.wording], record))
    parts = []
    for label, (scope, name), wording in product(setups, _scopes(tasks), get_args(Wording)):
        tried = [
            (task, record)
            for task, record in setups[label]
            if task.wording == wording and _name_in(scope, task) == name
        ]
        if tried:
            parts.append(_part(label, scope, name, tried))
    return tuple(parts)


def _name_in(scope: Scope, task: BenchTask) -> str | None:
    return {"all": "all", "split": task.spec.split, "group": task.spec.group}[scope]


def _scopes(tasks: Sequence[BenchTask]) -> list[tuple[Scope, str]]:
    """With one split, "all" would only repeat it."""
    scopes: list[Scope] = ["split", "group"]
    if len({task.spec.split for task in tasks}) > 1:
        scopes.insert(0, "all")
    names = {scope: {_name_in(scope, task) for task in tasks} for scope in scopes}
    return [(scope, name) for scope in scopes for name in sorted(filter(None, names[scope]))]


def _part(label: str, scope: Scope, name: str, tried: Sequence[Tried]) -> Part:
    summary = summarise([record for _, record in tried])
    reports = [record for task, record in tried if task.is_bug_report]
    proofs = Counter(record.proof for record in reports if record.proof)
    failing = [record for task, record in tried if task.has_failing_test and task.spec.possible]
    return Part(
        label=label,
        scope=scope,
        name=name,
        wording=summary.setup.wording,
        possible=summary.possible,
        solved=summary.solved,
        solved_without_model=summary.solved_without_model,
        solved_with_model=summary.solved - summary.solved_without_model,
        wrong_commits=summary.wrong_commits,
        impossible=summary.impossible,
        impossible_commits=summary.impossible_commits,
        bug_reports=len(reports),
        proved=proofs.total(),
        proofs=proofs,
        failing_test_trials=len(failing),
        failing_test_tokens=mean(record.usage.tokens for record in failing),
        failing_test_tokens_per_solved=mean(
            record.usage.tokens for record in failing if record.outcome == "solved"
        ),
    )
