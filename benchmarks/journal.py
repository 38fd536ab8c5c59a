"""What the journal costs: recording an event, and listing and tidying the runs of a long history.

The events are those of a real scripted run. Exits 1 if a target is missed.

    python -m benchmarks.journal
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.repositories import RUCHAT, commit_all, cost, median_seconds
from ruchat.agent.recorder import Recorder
from ruchat.core.context import Context
from ruchat.git.repository import Repository, run_refs
from ruchat.runs.history import History

FEW, SOME, MANY = 10, 1000, 10_000
MOST_MILLISECONDS = 2


def first_run(root: Path) -> None:
    (root / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (root / "replies.json").write_text(json.dumps({"Worker": ["```\ndef add(a, b):\n    return a + b\n```"]}))
    commit_all(root)
    cost(root, RUCHAT, "agent", "Fix add", "--check", "grep -qF + calc.py", "--replies", "replies.json")


def record_copies(root: Path, numbers: range) -> float:
    """Milliseconds for each event, with one transaction for each."""
    with History.open(root) as history:
        record = history.record("last")
        (opening, *events), began = record.events, time.perf_counter()
        for number in numbers:
            spec = record.context.spec.model_copy(update={"id": f"{number:06}"})
            recorder = Recorder(history.journal, Context.start(spec))
            for event in (opening.model_copy(update={"spec": spec}), *events):
                recorder.record(event)
    return 1000 * (time.perf_counter() - began) / (len(numbers) * len(record.events))


def collect(root: Path) -> tuple[float, float]:
    """Seconds for `runs gc` while every run keeps a tree, and for `runs list`."""
    repository, seconds = Repository.discover(root), []
    tree = repository.git.tree_of("HEAD")
    for _ in range(5):
        repository.update_refs(*(f"update {run_refs(f'{n:06}')}{tree}\0{tree}\0" for n in range(1, SOME)))
        seconds.append(cost(root, RUCHAT, "runs", "gc")[0])
    return statistics.median(seconds), median_seconds(root, RUCHAT, "runs", "list")


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        first_run(root := Path(folder))
        record_copies(root, range(1, FEW))
        few = median_seconds(root, RUCHAT, "runs", "list")
        record_copies(root, range(FEW, SOME))
        collecting, listing = collect(root)
        milliseconds = record_copies(root, range(SOME, MANY))
        many = median_seconds(root, RUCHAT, "runs", "list")
    print(f"an event: {milliseconds:.2f} ms\nruns list: {few:.3f} s with {FEW}, {many:.3f} s with {MANY:,}")
    print(f"runs gc: {collecting:.3f} s with {SOME:,}, {collecting / listing:.1f} times runs list")
    return int(milliseconds >= MOST_MILLISECONDS or many > 2 * few or collecting > 3 * listing)


if __name__ == "__main__":
    sys.exit(main())
