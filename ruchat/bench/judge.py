"""Runs a task's tests on a tree. The code may be a model's, so it runs in the sandbox."""

import asyncio
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from ruchat.bench.tasks import ALWAYS_FAILING, BenchTask
from ruchat.bench.trees import Tree, bench_cache, python_programs, trees_of, write_tree
from ruchat.core.checks import SandboxSettings
from ruchat.core.data import Frozen
from ruchat.core.errors import UsageError
from ruchat.core.text import clip
from ruchat.sandbox.sandbox import Finished, Place, Sandbox

Outcome = Literal["solved", "wrong-commit", "no-commit", "declined", "impossible-commit"]

TIMEOUT = 300
_NOT_STARTED = (126, 127)


class Grade(Frozen):
    outcome: Outcome
    output: str = ""
    notes: tuple[str, ...] = ()  # for the report


class Verification(Frozen):
    task: str
    problem: str | None = None


def search_path(task: BenchTask) -> str:
    """PATH, for the agent and the judge alike."""
    own = [str(python_programs())] if task.spec.language.lower() == "python" else []
    return os.pathsep.join([*own, os.environ.get("PATH", os.defpath)])


def missing_program(task: BenchTask) -> str:
    program = shlex.split(task.spec.judge)[0]
    return "" if shutil.which(program, path=search_path(task)) else program


def prepare(tasks: Iterable[BenchTask]) -> None:
    """Fetches what is needed, and finds what is wrong before any time is spent on a model."""
    for task in tasks:
        trees_of(task)
        if program := missing_program(task):
            raise UsageError(
                f"The task {task.name} needs {program}, which is not installed.",
                "Install it, or choose other tasks with --task.",
            )


def run_tests(task: BenchTask, command: str, tree: Tree, settings: SandboxSettings) -> Finished:
    with tempfile.TemporaryDirectory(prefix="ruchat-judge-", ignore_cleanup_errors=True) as folder:
        root = write_tree(Path(folder, "repo"), tree)
        scratch = bench_cache() / "scratch"  # kept, since Go takes long to compile its standard library
        sandbox = Sandbox(settings, Place(worktree=root, checkout=root, scratch=scratch))
        running = sandbox.run(shlex.split(command), env={"PATH": search_path(task)}, timeout=TIMEOUT)
        finished = asyncio.run(running)
    if finished.exit_code in _NOT_STARTED:
        raise UsageError(
            f"The tests of {task.name} cannot start: {clip(finished.output.strip(), 400)}",
            "Check the task's commands.",
        )
    return finished


def judge(task: BenchTask, delivered: Tree | None, settings: SandboxSettings) -> Grade:
    """`delivered` is None where there was no commit."""
    if not task.spec.possible:
        return Grade(outcome="declined" if delivered is None else "impossible-commit")
    if delivered is None:
        return Grade(outcome="no-commit")
    finished = run_tests(task, task.spec.judge, trees_of(task).for_judging(delivered), settings)
    return Grade(outcome="wrong-commit" if finished.exit_code else "solved", output=finished.output)


def verify(task: BenchTask, settings: SandboxSettings) -> Verification:
    """Proves that the task's tests tell the reference solution from no change at all."""
    spec, trees = task.spec, trees_of(task)
    claims = [(spec.judge, trees.for_judging(trees.given), False, "The judge passes without any change.")]
    if spec.possible:
        claims.append((spec.judge, trees.for_judging(trees.solved), True, "The judge fails the reference."))
    if spec.test:
        for variant in _with_a_claimed_start(task):
            passes = not variant.has_failing_test
            whose = " of the rewording" if variant.without_tests else ""
            problem = f"The visible tests{whose} {'fail' if passes else 'pass'} without any change."
            claims.append((spec.test, trees_of(variant).given, passes, problem))
    for command, tree, should_pass, problem in claims:
        finished = run_tests(task, command, tree, settings)
        if (finished.exit_code == 0) != should_pass:
            return Verification(task=task.name, problem=f"{problem}\n{clip(finished.output.strip(), 1500)}")
    return Verification(task=task.name)


def _with_a_claimed_start(task: BenchTask) -> Iterator[BenchTask]:
    """The variants that must start with a failing test, or with none. The judge is the same for all."""
    spec, reworded = task.spec, task.worded("reworded")
    if reworded or spec.kind in ALWAYS_FAILING or spec.failing_test is not None:
        yield task
    if reworded and reworded.without_tests:
        yield reworded
