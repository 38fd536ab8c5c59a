"""The results of trials: the folder that keeps them with their traces, and what they add up to."""

import hashlib
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Literal

from filelock import FileLock, Timeout

from ruchat.bench.judge import Outcome
from ruchat.bench.tasks import Wording
from ruchat.config.files import read_table, validate
from ruchat.config.settings import API_KEY
from ruchat.core.data import Frozen
from ruchat.core.errors import UsageError
from ruchat.core.team import Usage

# These change no result, and an address may hold a password.
_NO_PART_OF_A_SETUP = ("RUCHAT_LOG", "RUCHAT_HOST", "RUCHAT_EMBED_HOST", "RUCHAT_ALLOW_PUBLIC_HOSTS", API_KEY)

REFERENCE = "reference"  # in the place of a model's name

Way = Literal["visible", "hidden"]
WAYS: tuple[Way, ...] = ("visible", "hidden")


class Setup(Frozen):
    """One way of running the agent."""

    model: str
    team: str
    max_seconds: float
    profile: str | None = None
    variables: dict[str, str] = {}
    tests: Way | None = None  # for a task from history: whether the agent starts with the commit's tests
    wording: Wording = "plain"

    @property
    def variant(self) -> list[str]:
        """The words that tell this way of giving a task from the usual one."""
        tests = [f"tests {self.tests}"] if self.tests else []
        return tests if self.wording == "plain" else [*tests, self.wording]

    @property
    def label(self) -> str:
        profile = [f"profile {self.profile}"] if self.profile else []
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        words = [self.model, f"team {self.team}", *self.variant, *profile, *variables]
        return ", ".join([*words, f"{self.max_seconds:g} s"])


class Trial(Frozen):
    task: str
    task_digest: str
    setup: Setup
    seed: int


class Pins(Frozen):
    model_digest: str
    server: str = "Ollama"  # as in every record that names none
    ollama: str  # the server's version, under the key that stored results have
    agent: str  # its name and version


class TrialRecord(Frozen):
    trial: Trial
    pins: Pins
    outcome: Outcome
    status: str  # the agent's own word, or "timeout" or "crashed"
    reason: str | None = None
    proof: str | None = None  # the agent's own word: "existing", "example" or "written"
    usage: Usage  # its seconds are wall time, start-up included
    notes: tuple[str, ...] = ()

    @property
    def line(self) -> str:
        trial, usage = self.trial, self.usage
        how = ", ".join([trial.setup.team, *trial.setup.variant])
        return (
            f"{trial.task} ({how}, seed {trial.seed}): "
            f"{self.outcome} ({self.status}), {usage.tokens} tokens, {usage.seconds:.0f} s"
        )


class Row(Frozen):
    """One task, with an entry for each seed."""

    task: str
    outcomes: tuple[Outcome, ...]
    tokens: tuple[int, ...]
    seconds: tuple[float, ...]
    notes: tuple[str, ...] = ()


class Summary(Frozen):
    setup: Setup
    pins: tuple[Pins, ...]  # several where the server or the agent was upgraded between trials
    possible: int
    solved: int
    solved_without_model: int
    wrong_commits: int
    impossible: int
    impossible_commits: int
    tokens_per_solved: float | None  # the mean over the solved trials
    seconds_per_solved: float | None
    total_tokens: int
    total_seconds: float
    solved_by_seed: dict[int, int]
    rows: tuple[Row, ...]


class BenchReport(Frozen):
    out: Path
    summaries: tuple[Summary, ...]


def setup_variables() -> dict[str, str]:
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if value and name.upper().startswith("RUCHAT_") and not name.upper().startswith(_NO_PART_OF_A_SETUP)
    }


class Results:
    """A folder for each trial. Its record is written last, so a trial that was cut short has none."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def folder(self, trial: Trial) -> Path:
        setup = trial.setup
        variant = setup.tests or "".join(setup.variant)
        words = [Path(setup.team).stem, setup.profile or "", variant, f"seed{trial.seed}"]
        readable = re.sub(r"[^\w.]+", "-", "-".join(words))[-80:]
        # Both are in the readable part, and older folders keep their names.
        content = trial.model_dump_json(exclude={"setup": {"tests", "wording"}})
        identity = hashlib.sha256(content.encode()).hexdigest()[:10]
        return self.root / "trials" / trial.task / f"{readable}-{identity}"

    def find(self, trial: Trial) -> TrialRecord | None:
        path = self.folder(trial) / "record.json"
        return _load(path) if path.exists() else None

    def records(self) -> list[TrialRecord]:
        return [_load(path) for path in sorted(self.root.glob("trials/*/*/record.json"))]

    def begin(self, trial: Trial) -> Path:
        folder = self.folder(trial)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    def save(self, record: TrialRecord, judge_output: str = "") -> None:
        draft = self.folder(record.trial) / "record.part"
        if judge_output:
            draft.with_name("judge.log").write_text(judge_output, encoding="utf-8")
        draft.write_text(record.model_dump_json(indent=2), encoding="utf-8")
        draft.replace(draft.with_suffix(".json"))

    def require_digest(self, model: str, digest: str) -> None:
        for record in self.records():
            if record.trial.setup.model == model and record.pins.model_digest != digest:
                raise UsageError(
                    f"{self.root} holds trials of {model} with the digest {record.pins.model_digest[:12]}, "
                    f"and the installed one has {digest[:12]}.",
                    "Give another --out folder.",
                )

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = FileLock(self.root / ".lock")
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=0)
        except Timeout:
            raise UsageError(f"Another benchmark is writing to {self.root}.", "Wait for it.") from None
        except OSError as error:
            raise UsageError(
                f"Cannot write to {self.root}: {error.strerror}.", "Give another --out."
            ) from error
        try:
            yield
        finally:
            lock.release()


def report_of(records: Sequence[TrialRecord], out: Path) -> BenchReport:
    groups: dict[str, list[TrialRecord]] = {}
    for record in records:
        groups.setdefault(record.trial.setup.label, []).append(record)
    return BenchReport(out=out, summaries=tuple(map(summarise, groups.values())))


def summarise(records: Sequence[TrialRecord]) -> Summary:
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
        solved_without_model=sum(record.usage.calls == 0 for record in solved),
        wrong_commits=counts["wrong-commit"],
        impossible=impossible,
        impossible_commits=counts["impossible-commit"],
        tokens_per_solved=mean(record.usage.tokens for record in solved),
        seconds_per_solved=mean(record.usage.seconds for record in solved),
        total_tokens=sum(record.usage.tokens for record in records),
        total_seconds=round(sum(record.usage.seconds for record in records), 1),
        solved_by_seed={record.trial.seed: seeds[record.trial.seed] for record in records},
        rows=tuple(_row(task, records) for task in sorted({record.trial.task for record in records})),
    )


def _row(task: str, records: Sequence[TrialRecord]) -> Row:
    own = [record for record in records if record.trial.task == task]
    return Row(
        task=task,
        outcomes=tuple(record.outcome for record in own),
        tokens=tuple(record.usage.tokens for record in own),
        seconds=tuple(record.usage.seconds for record in own),
        notes=tuple(dict.fromkeys(note for record in own for note in record.notes)),
    )


def mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return round(fmean(listed), 1) if listed else None


def _load(path: Path) -> TrialRecord:
    try:
        return validate(read_table(path), TrialRecord, str(path))
    except UsageError as error:
        raise UsageError(error.cause, "Delete that trial's folder to run it again.") from error
