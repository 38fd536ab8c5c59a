"""Runs another agent on the benchmark's tasks, with the same model, cap and judge as ruchat's trials."""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.meter import Meter
from benchmarks.repositories import environment_with
from ruchat.bench.harness import Served, identify, load, outage, require_unchanged
from ruchat.bench.judge import judge, prepare
from ruchat.bench.results import Results, Setup, Trial, TrialRecord, summarise
from ruchat.bench.tasks import BenchTask, load_suite
from ruchat.bench.trees import Tree, bench_cache, git, make_repository, read_tree, trees_of
from ruchat.bench.trial import run_for
from ruchat.config.layers import load_settings
from ruchat.config.settings import Settings
from ruchat.core.errors import BackendError, RuchatError, UsageError

MOST_WINDOW = 16_384  # more than these tasks fill within their cap


@dataclass(frozen=True)
class Job:
    programs: Path  # of the peer's own environment
    task: BenchTask
    trial: Trial
    window: int
    home: Path
    settings: Settings


@dataclass(frozen=True)
class Peer:
    name: str
    package: str
    version: str
    command: Callable[[Job], list[str]]

    def install(self, folder: Path) -> Path:
        return environment_with(folder, f"{self.package}=={self.version}")


def outside_the_peer(module: str, *arguments: str) -> list[str]:
    """A command that runs one of these modules with ruchat's Python and the user's own folders."""
    own = [f"{key}={value}" for key, value in os.environ.items() if key.startswith(("HOME", "XDG_"))]
    root = Path(__file__).resolve().parents[1]
    return ["env", *own, f"PYTHONPATH={root}", sys.executable, "-P", "-m", module, *arguments]


def files_of(repo: Path) -> Tree:
    git(repo, "add", "--all", "--", ".", ":!.aider*")
    return read_tree(repo, git(repo, "write-tree").decode().strip())


def peer_environment(home: Path, url: str) -> dict[str, str]:
    dropped = ("AIDER_", "MSWEA_", "OLLAMA_", "GIT_")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(dropped) and not name.upper().endswith(("_PROXY", "_API_KEY"))
    }
    return kept | {
        "HOME": str(home),
        "PATH": os.pathsep.join([str(home / "bin"), os.environ.get("PATH", os.defpath)]),
        "SHELL": "/bin/sh",
        "BROWSER": "true",
        "OLLAMA_API_BASE": url,
        "http_proxy": url,
        "https_proxy": url,
        "no_proxy": "127.0.0.1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "HF_HUB_OFFLINE": "1",
        "PYTHONUNBUFFERED": "1",
    }


def run_trial(
    peer: Peer,
    programs: Path,
    task: BenchTask,
    trial: Trial,
    served: Served,
    settings: Settings,
    results: Results,
) -> TrialRecord:
    trees, traces = trees_of(task), results.begin(trial).resolve()
    options = settings.options.model_dump(exclude_none=True) | {
        "num_ctx": _window(served),
        "seed": trial.seed,
    }
    with tempfile.TemporaryDirectory(prefix="peer-trial-") as folder:
        repo, home = make_repository(Path(folder, "repo"), trees.given), Path(folder, "home")
        home.mkdir()
        argv = peer.command(Job(programs, task, trial, _window(served), home, settings))
        with Meter(settings.host, options) as meter:
            started = time.monotonic()
            in_time = run_for(
                argv,
                trial.setup.max_seconds,
                env=peer_environment(home, meter.url),
                stdout=traces / "stdout.log",
                stderr=traces / "stderr.log",
                cwd=repo,
            )
            seconds = time.monotonic() - started
        (repo / ".git/index.lock").unlink(missing_ok=True)  # the kill may have left one
        changed = files_of(repo)
        (traces / "change.diff").write_bytes(git(repo, "diff", "--cached", "--no-color", "--no-ext-diff"))
    (traces / "traffic.json").write_text(
        json.dumps({"chats": meter.chats, "refused": meter.refused}, indent=1)
    )
    if meter.failure:
        raise outage(meter.failure)
    if not meter.chats or b"litellm.APIConnectionError" in (traces / "stdout.log").read_bytes():
        raise UsageError(
            f"{peer.name} could not talk to the model on {task.name}.", f"Read its logs in {traces}."
        )
    require_unchanged(settings, served.facts)
    # Whatever is on disk at the cap counts as its answer.
    verdict = judge(task, None if changed == trees.given else changed, settings.sandbox)
    record = TrialRecord(
        trial=trial,
        pins=served.pins(f"{peer.name} {peer.version}"),
        outcome=verdict.outcome,
        status="finished" if in_time else "timeout",
        usage=meter.usage(seconds),
    )
    results.save(record, verdict.output)
    return record


def _window(served: Served) -> int:
    return min(served.facts.affordable_window, MOST_WINDOW)


def run_all(peer: Peer, arguments: argparse.Namespace) -> list[TrialRecord]:
    settings = load_settings(None)
    tasks = [
        task for task in load_suite(arguments.suite, arguments.task, arguments.split) if task.spec.possible
    ]
    if not tasks:
        raise UsageError("All these tasks are impossible ones.", "Choose others.")
    served = identify(settings, arguments.model)
    setup = Setup(model=served.facts.name, team=peer.name.lower(), max_seconds=arguments.max_seconds)
    results, records, ready = Results(arguments.out), [], False
    with results.locked():
        for folder in (results, Results(arguments.bench)):
            folder.require_digest(setup.model, served.facts.digest)
        prepare(tasks)
        for task in tasks:
            trial = Trial(task=task.name, task_digest=task.digest, setup=setup, seed=arguments.seed)
            record = results.find(trial)
            if record is None:
                programs = peer.install(
                    arguments.environment or bench_cache() / f"{setup.team}-{peer.version}"
                )
                if not ready:
                    load(settings, served.facts, _window(served))
                record = run_trial(peer, programs, task, trial, served, settings, results)
                ready = record.status != "timeout"  # else the server may still be busy with its prompt
            print(record.line, file=sys.stderr)
            records.append(record)
    return records


def comparison(peer: Sequence[TrialRecord], bench: Sequence[TrialRecord]) -> str:
    """One table for each ruchat setup that ran the same tasks with the same model, cap and seed."""

    def key(trial: Trial) -> tuple[object, ...]:
        return (trial.task, trial.task_digest, trial.seed, trial.setup.model, trial.setup.max_seconds)

    theirs = {key(record.trial): record for record in peer}
    pairs: dict[str, list[tuple[TrialRecord, TrialRecord]]] = {}
    for ours in bench:
        if match := theirs.get(key(ours.trial)):
            pairs.setdefault(ours.trial.setup.label, []).append((ours, match))
    total, name = summarise(peer), peer[0].pins.agent
    parts = [f"{name} solved {total.solved} of {total.possible}."]
    parts += [f"ruchat ({label}) against {name}\n\n{_table(found)}" for label, found in pairs.items()]
    if not pairs:
        parts.append("The bench folder has no trial of these tasks with the same model, cap and seed.")
    return "\n\n".join(parts)


def _table(pairs: Sequence[tuple[TrialRecord, TrialRecord]]) -> str:
    def cell(record: TrialRecord) -> str:
        return f"{record.outcome}, {record.usage.tokens} tokens, {record.usage.seconds:.0f} s"

    rows: list[Sequence[object]] = [("Task", "ruchat", pairs[0][1].pins.agent), ("---",) * 3]
    rows += [(ours.trial.task, cell(ours), cell(theirs)) for ours, theirs in pairs]
    sides = [summarise(side) for side in zip(*pairs, strict=True)]
    rows.append((f"Solved, of {len(pairs)}", *(side.solved for side in sides)))
    rows.append(("Wrong changes", *(side.wrong_commits for side in sides)))
    if both := [pair for pair in pairs if all(record.outcome == "solved" for record in pair)]:
        sides = [summarise(side) for side in zip(*both, strict=True)]
        where = f"a task, on the {len(both)} that both solve"
        rows.append((f"Tokens {where}", *(side.tokens_per_solved for side in sides)))
        rows.append((f"Seconds {where}", *(side.seconds_per_solved for side in sides)))
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def main(peer: Peer, description: str | None) -> int:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("suite", nargs="?", type=Path, help="a folder of tasks; else the built-in suite")
    parser.add_argument("-m", "--model")
    parser.add_argument("--task", action="append", default=[], metavar="GLOB")
    parser.add_argument("--split", choices=("tune", "held-out"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--max-seconds", type=float, default=240)
    parser.add_argument("--bench", type=Path, default=Path("ruchat-bench"), help="ruchat's trials")
    parser.add_argument("--out", type=Path, default=Path(f"{peer.name.lower()}-bench"), help="its trials")
    parser.add_argument("--environment", type=Path, help="where it is, or is to be, installed")
    arguments = parser.parse_args()
    try:
        if arguments.out.resolve() == arguments.bench.resolve():
            raise UsageError("--out and --bench are the same folder.", f"Give {peer.name} one of its own.")
        print(comparison(run_all(peer, arguments), Results(arguments.bench).records()))
    except RuchatError as error:
        print(error, file=sys.stderr)
        return 4 if isinstance(error, BackendError) else 2
    return 0
