"""What the journal costs: recording an event, and listing the runs of a long history.

The events are those of a real scripted run. Exits 1 if a target is missed.

    python -m benchmarks.journal
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.repositories import RUCHAT, commit_all, cost, median_seconds
from ruchat.agent.recorder import Recorder
from ruchat.core.context import Context
from ruchat.runs.history import History

FEW, MANY = 10, 10_000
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


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        first_run(root := Path(folder))
        record_copies(root, range(1, FEW))
        few = median_seconds(root, RUCHAT, "runs", "list")
        milliseconds = record_copies(root, range(FEW, MANY))
        many = median_seconds(root, RUCHAT, "runs", "list")
    print(f"an event: {milliseconds:.2f} ms\nruns list: {few:.3f} s with {FEW}, {many:.3f} s with {MANY:,}")
    return int(milliseconds >= MOST_MILLISECONDS or many > 2 * few)


if __name__ == "__main__":
    sys.exit(main())
