"""Runs every task for every model, team and seed, and skips what is already recorded."""

import math
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from ruchat import __version__
from ruchat.app.bench.backend import Served, identify, load, outage, require_unchanged
from ruchat.app.bench.judge import Verification, prepare, verify
from ruchat.app.bench.records import REFERENCE, Pins, Record, Results, Setup, Trial, Way, setup_variables
from ruchat.app.bench.report import Report, report_of
from ruchat.app.bench.tasks import Task
from ruchat.app.bench.trees import outside_any_repository
from ruchat.app.bench.trial import Exercise, SuiteExercise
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
    ways: Sequence[Way | None] = (None,)
    reference: bool = False


def verify_suite(tasks: Sequence[Task], repo: Path, progress: Progress) -> list[Verification]:
    sandbox = load_settings(repo).sandbox
    prepare(tasks)
    checked = []
    for number, task in enumerate(tasks, 1):
        checked.append(verify(task, sandbox))
        progress(f"[{number}/{len(tasks)}] {task.name}: {'unsound' if checked[-1].problem else 'verified'}")
    return checked


def run_suite(tasks: Sequence[Task], request: Request, progress: Progress) -> Report:
    bench = Bench.of(request, request.out or request.repo / DEFAULT_OUT)
    with bench.results.locked():
        return bench.run([SuiteExercise(task, bench.settings.sandbox) for task in tasks], progress)


@dataclass(frozen=True)
class Bench:
    request: Request
    settings: Settings
    models: Mapping[str, Served]  # none for the reference
    results: Results

    @classmethod
    def of(cls, request: Request, out: Path) -> "Bench":
        if not 0 < request.max_seconds < math.inf:
            raise UsageError(f"--max-seconds is {request.max_seconds:g}.", "Give a number above 0.")
        settings = load_settings(request.repo, request.profile)
        names: Sequence[str | None] = [] if request.reference else request.models or [None]
        served = [identify(settings, name) for name in names]
        return cls(request, settings, {each.facts.name: each for each in served}, Results(out))

    def run(self, exercises: Sequence[Exercise], progress: Progress) -> Report:
        """The caller holds the lock of the results."""
        results, plan = self.results, self._plan(exercises)
        for name, model in self.models.items():
            results.require_digest(name, model.facts.digest)
        records = [record for _, trial in plan if (record := results.find(trial))]
        pending = [(exercise, trial) for exercise, trial in plan if not results.find(trial)]
        progress(f"{len(pending)} of {len(plan)} trials to run.")
        for exercise in {exercise.name: exercise for exercise, _ in pending}.values():
            exercise.prepare()
        with tempfile.TemporaryDirectory(prefix="ruchat-", ignore_cleanup_errors=True) as cache:
            ready = None
            for exercise, trial in pending:
                served = self.models.get(trial.setup.model)
                if served and ready is not served:
                    load(self.settings, served.facts)
                record = self._run_trial(exercise, trial, served, cache)
                # After a run that was cut short, the server may still be busy with its last prompt.
                ready = served if record.usage.seconds < self.request.max_seconds else None
                records.append(record)
                progress(f"[{len(records)}/{len(plan)}] {record.line}")
        return report_of(records, results.root)

    def _plan(self, exercises: Sequence[Exercise]) -> list[tuple[Exercise, Trial]]:
        """One model after the other, so that each is loaded once."""
        request = self.request
        named = request.teams or [self.settings.team]
        teams = dict.fromkeys(str(Path(team).resolve()) if Path(team).is_file() else team for team in named)
        seeds = dict.fromkeys(request.seeds or [DEFAULT_SEED])
        models = list(self.models) or [REFERENCE]
        plan = []
        for model, team, way, seed, exercise in product(models, teams, request.ways, seeds, exercises):
            setup = Setup(
                model=model,
                team=team,
                max_seconds=request.max_seconds,
                profile=request.profile,
                variables=setup_variables(),
                tests=way,
            )
            trial = Trial(task=exercise.name, task_digest=exercise.digest, setup=setup, seed=seed)
            plan.append((exercise, trial))
        return plan

    def _run_trial(self, exercise: Exercise, trial: Trial, served: Served | None, cache: str) -> Record:
        traces = self.results.begin(trial)
        # The worktrees of throw-away repositories must not pile up in the user's own cache.
        env = {**outside_any_repository(), "XDG_CACHE_HOME": cache}
        result, verdict = exercise.attempt(trial, traces, env)
        if result.status == "interrupted":
            raise outage(result.reason or "The run was interrupted.")
        if served:
            require_unchanged(self.settings, served.facts)
        if result.status in ("error", "crashed") and result.run is None:
            raise UsageError(
                f"The run on {exercise.name} did not start: {result.reason}", f"Its log is in {traces}."
            )
        digest, ollama = (served.facts.digest, served.ollama) if served else ("", "")
        record = Record(
            trial=trial,
            pins=Pins(model_digest=digest, ollama=ollama, agent=f"ruchat {__version__}"),
            outcome=verdict.outcome,
            status=result.status,
            reason=result.reason,
            usage=result.usage,
            notes=verdict.notes,
        )
        self.results.save(record, verdict.output)
        return record
