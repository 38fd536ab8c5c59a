"""Runs every task for every model, team and seed, and skips what is already recorded."""

import asyncio
import math
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from ruchat import __version__
from ruchat.bench.breakdown import SuiteReport, breakdown_of
from ruchat.bench.judge import Verification, prepare, verify
from ruchat.bench.results import (
    REFERENCE,
    Pins,
    Results,
    Setup,
    Trial,
    TrialRecord,
    Way,
    report_of,
    setup_variables,
)
from ruchat.bench.tasks import BenchTask
from ruchat.bench.trees import outside_any_repository
from ruchat.bench.trial import Exercise, SuiteExercise
from ruchat.config.layers import load_settings
from ruchat.config.settings import Settings
from ruchat.core.chat import ChatRequest, Listener, Message, ModelFacts
from ruchat.core.errors import BackendError, ServerDownError, UsageError
from ruchat.core.team import Role
from ruchat.models.connect import connect, open_server
from ruchat.models.preferences import best_coder

Progress = Callable[[str], None]

DEFAULT_OUT = "ruchat-bench"
DEFAULT_SEED = 1


@dataclass(frozen=True)
class Served:
    facts: ModelFacts
    server: str
    version: str

    def pins(self, agent: str) -> Pins:
        return Pins(model_digest=self.facts.digest, server=self.server, ollama=self.version, agent=agent)


UNSERVED = Served(ModelFacts(name=""), "", "")


def identify(settings: Settings, name: str | None) -> Served:
    """Without a name, the model that a run would choose."""
    return asyncio.run(_identify(settings, name or settings.model))


def load(settings: Settings, model: ModelFacts, window: int | None = None) -> None:
    """Asks for one token, with the run's own window and options: any others would mean a reload."""
    asyncio.run(_load(settings, model.name, window))


def require_unchanged(settings: Settings, model: ModelFacts) -> None:
    """A trial counts only if its model was there to the end."""
    try:
        now = identify(settings, model.name).facts
    except ServerDownError as error:
        raise outage(error.cause) from error
    if now.digest != model.digest:
        raise UsageError(f"{model.name} was replaced during a trial.", "Start again in another --out folder.")


def outage(cause: str) -> BackendError:
    return BackendError(cause, "That trial is not recorded; the same command resumes the benchmark.")


async def _identify(settings: Settings, name: str | None) -> Served:
    async with open_server(settings.main_host, allow_public=settings.allow_public_hosts) as server:
        if not name and (best := best_coder(await server.installed())):
            name = best.name
        if not name:
            remedy = server.coder_hint or "Run `ruchat model pull`."
            raise UsageError("No model that can write code is installed.", remedy)
        return Served(await server.describe(name), server.name, (await server.version())[0])


async def _load(settings: Settings, name: str, window: int | None) -> None:
    async with connect(settings) as backend:
        profiles = await backend.profiles({"Worker": Role(model=name, options=settings.options)}, settings)
        options = settings.options.model_dump(exclude_none=True, exclude={"num_predict", "num_ctx"})
        request = ChatRequest(
            role="Worker",
            model=name,
            messages=(Message(role="user", content="Hello"),),
            window=window or profiles["Worker"].technique.window,
            max_tokens=1,
            options=options,
        )
        await backend.model.chat(request, Listener())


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


def verify_suite(tasks: Sequence[BenchTask], repo: Path, progress: Progress) -> list[Verification]:
    sandbox = load_settings(repo).sandbox
    prepare(tasks)
    checked = []
    for number, task in enumerate(tasks, 1):
        checked.append(verify(task, sandbox))
        progress(f"[{number}/{len(tasks)}] {task.name}: {'unsound' if checked[-1].problem else 'verified'}")
    return checked


def run_suite(tasks: Sequence[BenchTask], request: Request, progress: Progress) -> SuiteReport:
    bench = Bench.of(request, request.out or request.repo / DEFAULT_OUT)
    with bench.results.locked():
        records = bench.run([SuiteExercise(task, bench.settings.sandbox) for task in tasks], progress)
    return SuiteReport(**dict(report_of(records, bench.results.root)), breakdown=breakdown_of(records, tasks))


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

    def run(self, exercises: Sequence[Exercise], progress: Progress) -> list[TrialRecord]:
        """The caller holds the lock of the results."""
        results, plan = self.results, self._plan(exercises)
        for name, model in self.models.items():
            results.require_digest(name, model.facts.digest)
        records = [record for _, trial in plan if (record := results.find(trial))]
        pending = [(exercise, trial) for exercise, trial in plan if not results.find(trial)]
        progress(f"{len(pending)} of {len(plan)} trials to run.")
        for exercise in {(exercise.name, exercise.wording): exercise for exercise, _ in pending}.values():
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
        return records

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
                wording=exercise.wording,
            )
            trial = Trial(task=exercise.name, task_digest=exercise.digest, setup=setup, seed=seed)
            plan.append((exercise, trial))
        return plan

    def _run_trial(self, exercise: Exercise, trial: Trial, served: Served | None, cache: str) -> TrialRecord:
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
        record = TrialRecord(
            trial=trial,
            pins=(served or UNSERVED).pins(f"ruchat {__version__}"),
            outcome=verdict.outcome,
            status=result.status,
            reason=result.reason,
            proof=result.proof,
            usage=result.usage,
            notes=verdict.notes,
        )
        self.results.save(record, verdict.output)
        return record
