"""How `task list` and `task claim` grow with the board, and a race of real workers.

python -m benchmarks.backlog [--race]
"""

import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.repositories import IDENTITY, RUCHAT, commit_all
from ruchat.backlog.board import Board
from ruchat.backlog.records import NewTask

REPEATS = 9
COMMANDS = ("task list", "task list --json", "task claim --next", "task claim t{}")


def filled(root: Path, count: int, goal: str = "Make function number {} accept an empty list") -> Path:
    root.mkdir()
    (root / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (root / "ruchat.toml").write_text("no_check = true")
    commit_all(root)
    with Board.open(root) as board, board.database.transaction():
        for number in range(count):
            board.tasks.add(NewTask(goal.format(number), f"t{number}"))
    return root


def growth(folder: Path) -> None:
    boards = {count: filled(folder / str(count), count) for count in (100, 10_000)}
    for command in COMMANDS:
        seconds: dict[int, list[float]] = {count: [] for count in boards}
        for repeat in range(REPEATS):
            for count, root in boards.items():
                began = time.perf_counter()
                words = command.format(count - 1 - repeat).split()
                subprocess.run([RUCHAT, *words], cwd=root, check=True, capture_output=True)
                seconds[count].append(time.perf_counter() - began)
        few, many = map(statistics.median, seconds.values())
        print(f"{command:<20} {few:.2f} s at 100, {many:.2f} s at 10,000: {many / few:.2f} times")


def race(folder: Path, tasks: int = 500, workers: int = 8) -> None:
    """Whole scripted runs. A worker is killed and replaced after every 25 tasks."""
    from ruchat.backlog.workers import WorkOptions, start_worker

    root, replies = filled(folder / "race", tasks, "Fix add, number {}"), folder / "replies.json"
    replies.write_text(json.dumps({"Worker": ["```python\ndef add(a, b):\n    return a + b\n```"]}))
    chance, kills, began = random.Random(1), 0, time.perf_counter()
    with Board.open(root) as board:
        tied_workers = [
            start_worker(board, WorkOptions(replies=replies), is_tied=True) for _ in range(workers)
        ]
        while any(each.process.poll() is None for each in tied_workers):
            time.sleep(0.2)
            if 25 * (kills + 1) <= board.tasks.counts().get("ready", 0) < tasks - 2 * workers:
                victim, kills = tied_workers.pop(chance.randrange(workers)), kills + 1
                os.killpg(victim.process.pid, signal.SIGKILL)
                victim.process.wait()
                tied_workers.append(start_worker(board, WorkOptions(replies=replies), is_tied=True))
        finished = Counter(
            post.task for post in board.posts.of_workers() if post.text.startswith("Now ready")
        )
        branches = board.repository.git.value("for-each-ref", "refs/heads/ruchat/").split("\n")
        print(f"{kills} kills in {time.perf_counter() - began:.0f} s: {board.tasks.counts()},")
        print(
            f"{len(branches)} branches, {sum(count > 1 for count in finished.values())} tasks finished twice"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_CACHE_HOME"] = f"{name}/cache"
        os.environ |= IDENTITY
        (race if "--race" in sys.argv else growth)(Path(name))
