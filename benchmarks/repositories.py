"""What the benchmarks share: making a repository, and timing a command in it."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

RUCHAT = str(Path(sys.executable).with_name("ruchat"))
IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "ruchat"), ("EMAIL", "ruchat@example.com"))
}


def commit_all(root: Path) -> None:
    """Does nothing to a folder that is a repository already."""
    if not (root / ".git").exists():
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", root.name, "--no-gpg-sign"]):
            subprocess.run(["git", *command], cwd=root, env=os.environ | IDENTITY, check=True)


def cost(root: Path, *command: str) -> tuple[float, float]:
    """Its seconds, and its peak memory in MB."""
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    return time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def median_seconds(root: Path, *command: str) -> float:
    return statistics.median(cost(root, *command)[0] for _ in range(9))
