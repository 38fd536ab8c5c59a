"""One command to run, and what is known about each kind of runner."""

import posixpath
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Role = Literal["tests", "required", "compare", "example"]

PYTHON = (".py", ".pyi")
SCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")


@dataclass(frozen=True)
class Runner:
    suffixes: tuple[str, ...] = ()  # of the files that it tests
    selects: Literal["files", "folders", "names", "nothing"] = "nothing"
    compiles: bool = False  # so its time says little about the next run's


RUNNERS = {
    "pytest": Runner(PYTHON, "files"),
    "unittest": Runner(PYTHON, "files"),
    "cargo": Runner((".rs",), "names", compiles=True),
    "go": Runner((".go",), "folders", compiles=True),
    "node": Runner(SCRIPT, "files"),
    "npm": Runner(SCRIPT),
    "shell": Runner(),
}


@dataclass(frozen=True)
class Check:
    name: str
    line: str  # for the shell
    role: Role = "tests"
    runner: Runner = RUNNERS["shell"]
    folder: str = ""
    everything: tuple[str, ...] = ()  # the arguments that ask for the whole suite
    problem: str = ""  # why it cannot start, with the remedy

    @property
    def is_required(self) -> bool:
        return self.role in ("required", "example")

    def command(self, selection: Sequence[str] = ()) -> str:
        return f"{self.line} {shlex.join(selection or self.everything)}".strip()

    def holds(self, path: str) -> bool:
        inside = not self.folder or path.startswith(self.folder + "/")
        return inside and path.endswith(self.runner.suffixes)

    def relative(self, path: str) -> str:
        return posixpath.relpath(path, self.folder or ".")


@dataclass(frozen=True)
class Limits:
    total: float
    test: float  # for one test
    silence: float  # for a command that prints nothing
