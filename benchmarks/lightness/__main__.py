"""ruchat's own cost beside other harnesses. All talk to one instant stand-in server, so no model is timed.

    python -m benchmarks.lightness [start] [edit] [flow] [scale] [--peers FOLDER]

Each peer is installed into a virtual environment of its own. Figures are medians, after a warm-up.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.aider_comparison import AIDER, AIDER_FLAGS, furnish_home
from benchmarks.lightness.flow import CRITICS, GOAL
from benchmarks.lightness.stand_in import MODEL, StandIn
from benchmarks.peers import peer_environment
from benchmarks.repositories import IDENTITY, RUCHAT, commit_all, cost, environment_with, generate

HERE = Path(__file__).parent
LANGGRAPH = ("langgraph", "langgraph-checkpoint-sqlite", "langchain-ollama")
PROJECT = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "import unittest\nfrom calc import add\n\n\nclass Add(unittest.TestCase):\n"
    "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n",
    ".gitignore": ".aider*\n__pycache__\n",
}
TEAM = {
    "roles": {"Architect": {"ask": "always"}},
    "critics": {"side-effects": {"enabled": False}}
    | {name: {"task": task} for name, task in CRITICS.items()},
}
NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    questions: float = 0
    tokens: float = 0


def compare(title: str, rivals: dict[str, Callable[[], Cost]], rounds: int = 7) -> None:
    """The rivals take turns, so that a busy moment slows them all."""
    samples = [[measure() for measure in rivals.values()] for _ in range(rounds + 1)][1:]
    print(f"\n{title}")
    for name, costs in zip(rivals, zip(*samples, strict=True), strict=True):
        each = Cost(*map(statistics.median, zip(*costs, strict=True)))
        asked = f"  {each.questions:.0f} calls, {each.tokens:,.0f} prompt tokens" * bool(each.questions)
        print(f"  {name:<28}{each.seconds:7.3f} s {each.megabytes:5.0f} MB{asked}", flush=True)


@dataclass
class Bench:
    folder: Path
    peers: Path
    server: StandIn

    def to_commit(self, *command: object, objections: int = 0) -> Cost:
        """On a new repository, so no state, worktree or baseline is warm."""
        root = Path(tempfile.mkdtemp(dir=self.folder))
        for name, text in PROJECT.items():
            (root / name).write_text(text)
        commit_all(root)
        self.server.begin(objections)
        env = peer_environment(self.folder / "home", self.server.url) | IDENTITY | NO_TELEMETRY
        measured = cost(root, *map(str, command), env=env | {"OLLAMA_HOST": self.server.url})
        landed = subprocess.check_output(["git", "log", "--all", "-p", "--", "calc.py"], cwd=root, text=True)
        if f"+    return {'b + a' if objections else 'a + b'}" not in landed:
            sys.exit(f"{command[0]} did not commit the change.")
        return Cost(*measured, self.server.questions, self.server.tokens)

    def start(self) -> None:
        commands = {"import typer": (sys.executable, "-c", "import typer")}
        commands |= {f"ruchat {flag}": (RUCHAT, flag) for flag in ("--version", "--help")}
        compare(
            "Start", {name: partial(self._plain, self.folder, *each) for name, each in commands.items()}, 21
        )

    def edit(self) -> None:
        tests = [sys.executable, "-m", "unittest"]
        furnish_home(self.folder / "home", MODEL.name, MODEL.window, 0, tests)
        flags = [flag for flag in AIDER_FLAGS.split() if flag != "--no-auto-commits"]
        aider = [
            AIDER.install(self.peers / "aider") / "aider",
            *flags,
            "--model",
            f"ollama_chat/{MODEL.name}",
            "-m",
            GOAL,
        ]
        ours = [RUCHAT, "agent", GOAL, "--file", "calc.py"]
        rivals = {
            "ruchat, no tests": [*ours, "--no-check"],
            "Aider, no tests": [*aider, "calc.py"],
            "ruchat, with tests": [*ours, "--check", shlex.join(tests)],
            "Aider, with tests": [*aider, "--test-cmd", "run-tests", "--auto-test", "calc.py"],
        }
        compare("One edit", {name: partial(self.to_commit, *each) for name, each in rivals.items()})
        trace = self.folder / "git.trace"
        self.to_commit("env", f"GIT_TRACE={trace}", *rivals["ruchat, with tests"])
        print(f"  ruchat, with tests, starts git {trace.read_text().count('trace: built-in: git')} times")

    def flow(self) -> None:
        (team := self.folder / "team.json").write_text(json.dumps(TEAM))
        rivals = {"ruchat": [RUCHAT, "agent", GOAL, "--file", "calc.py", "--no-check", "--team", team]}
        for name, packages in (("langgraph", LANGGRAPH), ("crewai", ["crewai"])):
            python = environment_with(self.peers / name, *packages) / "python"
            rivals[name] = [python, HERE / f"with_{name}.py", self.server.url, MODEL.name]
        compare(
            "The flow", {name: partial(self.to_commit, *each, objections=1) for name, each in rivals.items()}
        )

    def scale(self) -> None:
        for files in (20, 10_000, 100_000):
            root = generate(self.folder / str(files), files, functions_each=3)
            subprocess.run(["git", "repack", "-adq"], cwd=root, check=True)
            rivals = {"to the first request": partial(self._first_request, root)}
            compare(f"{files:,} files", rivals | {"git status": partial(self._plain, root, "git", "status")})
            shutil.rmtree(root)

    def _plain(self, root: Path, *command: str) -> Cost:
        return Cost(*cost(root, *command))

    def _first_request(self, root: Path) -> Cost:
        """The server refuses it, which ends the run, so the memory too is that up to this point."""
        self.server.begin(objections=0, refuses=True)
        began = time.perf_counter()
        command = (RUCHAT, "agent", "Make step_7_1 ignore a negative price", "--no-check")
        megabytes = cost(
            root, *command, env=os.environ | IDENTITY | {"OLLAMA_HOST": self.server.url}, exits=2
        )[1]
        return Cost(self.server.first_asked - began, megabytes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["start", "edit", "flow", "scale"])
    parser.add_argument("--peers", type=Path, help="keep the peers' environments here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, StandIn() as stand_in:
        os.environ |= {f"XDG_{kind}_HOME": f"{name}/{kind.lower()}" for kind in ("CACHE", "CONFIG", "DATA")}
        Path(name, "home").mkdir()
        for part in arguments.parts:
            getattr(Bench(Path(name), arguments.peers or Path(name), stand_in), part)()
