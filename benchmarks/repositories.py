"""What the benchmarks share: making a repository, and timing a command in it."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

RUCHAT = str(Path(sys.executable).with_name("ruchat"))
IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "ruchat"), ("EMAIL", "ruchat@example.com"))
}
_METER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", os.waitstatus_to_exitcode(status), time.perf_counter() - began, usage.ru_maxrss)
"""


def commit_all(root: Path) -> None:
    """Does nothing to a folder that is a repository already."""
    if not (root / ".git").exists():
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", root.name, "--no-gpg-sign"]):
            subprocess.run(
                ["git", "-c", "gc.auto=0", *command], cwd=root, env=os.environ | IDENTITY, check=True
            )


def generate(root: Path, files: int, functions_each: int) -> Path:
    for number in range(files):
        path = root / f"package{number // 100}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        functions = (
            f"def step_{number}_{n}(order):\n    total = order.price * {n}\n    return total + {number}\n"
            for n in range(functions_each)
        )
        path.write_text("\n\n".join(functions))
    commit_all(root)
    return root


def environment_with(folder: Path, *packages: str) -> Path:
    """The programs of a virtual environment that is made at first need."""
    programs = folder.resolve() / "bin"
    if not programs.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        try:
            subprocess.run([programs / "python", "-m", "pip", "install", "--quiet", *packages], check=True)
        except BaseException:
            shutil.rmtree(folder)
            raise
    return programs


def cost(
    root: Path, *command: str, env: Mapping[str, str] | None = None, exits: int = 0
) -> tuple[float, float]:
    """Its seconds, and the peak memory in MB of its largest process."""
    # Linux starts a child's peak at its parent's size, so a small process stands between.
    done = subprocess.run(
        [sys.executable, "-ISc", _METER, *command], cwd=root, env=env, input=b"", capture_output=True
    )
    code, seconds, peak = done.stdout.split()[-3:]
    if int(code) != exits:
        sys.exit(f"{' '.join(command)} failed.\n{done.stderr.decode(errors='replace')[-2000:]}")
    return float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def median_seconds(root: Path, *command: str) -> float:
    return statistics.median(cost(root, *command)[0] for _ in range(9))
