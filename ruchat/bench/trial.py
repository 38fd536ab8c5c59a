"""One trial: the real `ruchat agent`, in a process and a repository of its own."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pydantic import ValidationError

from ruchat.bench.judge import Grade, judge, prepare, search_path
from ruchat.bench.results import Trial
from ruchat.bench.tasks import BenchTask, Wording
from ruchat.bench.trees import git, make_repository, read_tree, trees_of
from ruchat.core.checks import SandboxSettings
from ruchat.core.data import Frozen
from ruchat.core.team import Usage

# -P: a folder named like a dependency, where the user happens to stand, must not be imported.
RUCHAT = (sys.executable, "-P", "-m", "ruchat")
GRACE_SECONDS = 60  # past its cap, a run may still finish a check and commit
_READ_SECONDS = 60


class AgentResult(Frozen):
    """The part of the agent's JSON result that a trial needs."""

    status: str
    run: str | None = None
    reason: str | None = None
    commit: str | None = None
    proof: str | None = None
    usage: Usage = Usage()


class Exercise(Protocol):
    """A task of any origin."""

    @property
    def name(self) -> str: ...

    @property
    def digest(self) -> str: ...

    @property
    def wording(self) -> Wording: ...

    def prepare(self) -> None:
        """Raises what is wrong before any time is spent on a model."""

    def attempt(self, trial: Trial, traces: Path, env: Mapping[str, str]) -> tuple[AgentResult, Grade]: ...


@dataclass(frozen=True)
class SuiteExercise:
    task: BenchTask
    sandbox: SandboxSettings

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def digest(self) -> str:
        return self.task.digest

    @property
    def wording(self) -> Wording:
        return self.task.wording

    def prepare(self) -> None:
        prepare([self.task])

    def attempt(self, trial: Trial, traces: Path, env: Mapping[str, str]) -> tuple[AgentResult, Grade]:
        task = self.task
        with tempfile.TemporaryDirectory(prefix="ruchat-trial-", ignore_cleanup_errors=True) as folder:
            repo = make_repository(Path(folder, "repo"), trees_of(task).given)
            result = run_agent(repo, task.goal, trial, traces, {**env, "PATH": search_path(task)})
            delivered = read_tree(repo, result.commit) if result.commit else None
        return result, judge(task, delivered, self.sandbox)


def run_agent(
    repo: Path, goal: str, trial: Trial, traces: Path, env: Mapping[str, str], replies: Path | None = None
) -> AgentResult:
    started = time.monotonic()
    in_time = run_for(
        _command(goal, trial, repo, replies),
        trial.setup.max_seconds + GRACE_SECONDS,
        env=env,
        stdout=traces / "result.json",
        stderr=traces / "stderr.log",
    )
    seconds = round(time.monotonic() - started, 1)
    result = _read(traces / "result.json") or _from_journal(repo, traces, env, in_time)
    _keep_traces(repo, result, traces, env)
    return result.model_copy(update={"usage": result.usage.model_copy(update={"seconds": seconds})})


def run_for(
    argv: Sequence[str],
    seconds: float,
    *,
    env: Mapping[str, str],
    stdout: Path,
    stderr: Path,
    cwd: Path | None = None,
) -> bool:
    """False when the program had to be killed. Its process group never outlives this call."""
    with stdout.open("wb") as output, stderr.open("ab") as log:
        process = subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=log, process_group=0
        )
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    return True


def _command(goal: str, trial: Trial, repo: Path, replies: Path | None) -> list[str]:
    setup = trial.setup
    options = ["-C", str(repo), "--json", "--team", setup.team, "--seed", str(trial.seed)]
    options += ["--replies", str(replies)] if replies else ["-m", setup.model]
    options += ["--max-seconds", str(setup.max_seconds)]
    if setup.profile:
        options += ["--profile", setup.profile]
    return [*RUCHAT, "agent", *options, "--", goal]


def _read(path: Path) -> AgentResult | None:
    try:
        return AgentResult.model_validate_json(path.read_bytes())
    except ValidationError:
        return None


def _from_journal(repo: Path, traces: Path, env: Mapping[str, str], in_time: bool) -> AgentResult:
    """A run that printed no result has still spent tokens, and may have committed."""
    _show(repo, ["last", "--json"], traces / "result.json", env)
    known = _read(traces / "result.json") or AgentResult(status="")
    status, cause = ("crashed", "printed no result") if in_time else ("timeout", "was killed past its cap")
    return known.model_copy(update={"status": status, "reason": f"The agent {cause}."})


def _show(repo: Path, arguments: Sequence[str], target: Path, env: Mapping[str, str]) -> None:
    argv = [*RUCHAT, "runs", "show", *arguments, "-C", str(repo)]
    run_for(argv, _READ_SECONDS, env=env, stdout=target, stderr=target.with_name("stderr.log"))


def _keep_traces(repo: Path, result: AgentResult, traces: Path, env: Mapping[str, str]) -> None:
    if result.commit:
        diff = git(repo, "diff", "--no-color", "--no-ext-diff", f"{result.commit}^", result.commit)
        (traces / "change.diff").write_bytes(diff)
    if result.run:
        _show(repo, [result.run, "--transcript"], traces / "transcript.txt", env)
    if (journal := repo / ".git/ruchat/state.db").exists():
        with closing(sqlite3.connect(journal)) as database, suppress(sqlite3.DatabaseError):
            database.execute("PRAGMA wal_checkpoint")  # a killed run's last events are only in the log
        shutil.copy(journal, traces)
