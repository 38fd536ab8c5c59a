"""Runs every task for every model, team and seed, and skips what is already recorded."""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from ruchat import __version__
from ruchat.app.bench.backend import Served, identify, load, outage, require_unchanged
from ruchat.app.bench.judge import Verification, judge, prepare, verify
from ruchat.app.bench.records import Pins, Record, Results, Setup, Trial, setup_variables
from ruchat.app.bench.report import Report, report_of
from ruchat.app.bench.tasks import Task
from ruchat.app.bench.trial import run_agent
from ruchat.config.layers import load_settings
from ruchat.config.settings import Settings
from ruchat.core.errors import UsageError

Progress = Callable[[str], None]

DEFAULT_OUT = "ruchat-bench"
DEFAULT_SEED = 1


@dataclass(frozen=True)
class Request:
    repo: Path
    out: Path | None = None
    models: Sequence[str] = ()
    teams: Sequence[str] = ()
    seeds: Sequence[int] = ()
    max_seconds: float = 240
    profile: str | None = None


def verify_suite(tasks: Sequence[Task], repo: Path, progress: Progress) -> list[Verification]:
    sandbox = load_settings(repo).sandbox
    prepare(tasks)
    checked = []
    for number, task in enumerate(tasks, 1):
        checked.append(verify(task, sandbox))
        progress(f"[{number}/{len(tasks)}] {task.name}: {'unsound' if checked[-1].problem else 'verified'}")
    return checked


def run_suite(tasks: Sequence[Task], request: Request, progress: Progress) -> Report:
    if not 0 < request.max_seconds < math.inf:
        raise UsageError(f"--max-seconds is {request.max_seconds:g}.", "Give a number above 0.")
    settings = load_settings(request.repo, request.profile)
    models = {served.facts.name: served for served in _models(request, settings)}
    plan = _plan(tasks, request, list(models), settings)
    results = Results(request.out or request.repo / DEFAULT_OUT)
    with results.locked(), tempfile.TemporaryDirectory(prefix="ruchat-", ignore_cleanup_errors=True) as cache:
        for name, served in models.items():
            results.require_digest(name, served.facts.digest)
        records = [record for _, trial in plan if (record := results.find(trial))]
        pending = [(task, trial) for task, trial in plan if not results.find(trial)]
        progress(f"{len(pending)} of {len(plan)} trials to run.")
        prepare({task.name: task for task, _ in pending}.values())
        ready = None
        for task, trial in pending:
            served = models[trial.setup.model]
            if ready is not served:
                load(settings, served.facts)
            record = _run_trial(task, trial, served, settings, results, Path(cache))
            # After a run that was cut short, the server may still be busy with its last prompt.
            ready = served if record.usage.seconds < request.max_seconds else None
            records.append(record)
            progress(f"[{len(records)}/{len(plan)}] {record.line}")
    return report_of(records, results.root)


def _models(request: Request, settings: Settings) -> list[Served]:
    return [identify(settings, name) for name in request.models] or [identify(settings, None)]


def _plan(
    tasks: Sequence[Task], request: Request, models: Sequence[str], settings: Settings
) -> list[tuple[Task, Trial]]:
    """One model after the other, so that each is loaded once."""
    named = request.teams or [settings.team]
    teams = [str(Path(team).resolve()) if Path(team).is_file() else team for team in named]
    seeds = request.seeds or [DEFAULT_SEED]
    plan = []
    for model, team, seed, task in product(models, dict.fromkeys(teams), dict.fromkeys(seeds), tasks):
        setup = Setup(
            model=model,
            team=team,
            max_seconds=request.max_seconds,
            profile=request.profile,
            variables=setup_variables(),
        )
        plan.append((task, Trial(task=task.name, task_digest=task.digest, setup=setup, seed=seed)))
    return plan


def _run_trial(
    task: Task, trial: Trial, served: Served, settings: Settings, results: Results, cache: Path
) -> Record:
    traces = results.begin(trial)
    # The worktrees of throw-away repositories must not pile up in the user's own cache.
    ended = run_agent(task, trial, traces, {"XDG_CACHE_HOME": str(cache)})
    result = ended.result
    if result.status == "interrupted":
        raise outage(result.reason or "The run was interrupted.")
    require_unchanged(settings, served.facts)
    if result.status in ("error", "crashed") and result.run is None:
        raise UsageError(f"The run on {task.name} did not start: {result.reason}", f"Its log is in {traces}.")
    verdict = judge(task, ended.delivered, settings.sandbox)
    record = Record(
        trial=trial,
        pins=Pins(model_digest=served.facts.digest, ollama=served.ollama, agent=f"ruchat {__version__}"),
        outcome=verdict.outcome,
        status=result.status,
        reason=result.reason,
        usage=result.usage,
    )
    results.save(record, verdict.output)
    return record
