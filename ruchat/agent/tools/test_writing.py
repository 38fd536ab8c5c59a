"""Where a new test goes, and whether it really fails."""

import posixpath
import re
from itertools import count
from typing import ClassVar

from ruchat.agent.tools.tool import Tool, Workbench
from ruchat.core.checks import Failure
from ruchat.core.data import Frozen
from ruchat.core.repository import is_test_path
from ruchat.core.symbols import Symbol
from ruchat.core.text import split_lines
from ruchat.core.work import Refusal

SAMPLE_LINES = 25


class TestBrief(Frozen):
    path: str
    language: str
    code: str  # what is to be tested
    sample: str  # the start of one of the project's test files
    start: str  # how the new file begins, where that is known


class BriefTest(Tool[TestBrief | Refusal]):
    name: ClassVar = "brief_test"
    subject: Symbol | None

    async def run(self, bench: Workbench) -> TestBrief | Refusal:
        subject, given = self.subject, bench.spec.files
        if not bench.spec.checks.enabled:
            return Refusal(kind="exhausted", message="The checks are turned off.")
        if subject is None:
            return Refusal(kind="exhausted", message="The goal points at no code. Name the function.")
        suffix = posixpath.splitext(subject.path)[1]
        tests = (*bench.index.affected_tests([subject.path]), *bench.worktree.blobs())
        model = next((p for p in tests if p.endswith(suffix) and _is_a_test_file(p)), "")
        path = next(filter(is_test_path, given), "") if given else _free_path(bench, subject, model)
        if not path:
            return Refusal(kind="out_of_scope", message="Name a test file with one more --file.")
        if suffix == ".rs" and not any(each.endswith("src/lib.rs") for each in bench.worktree.blobs()):
            return Refusal(
                kind="exhausted", message="A test file cannot reach a crate that has no src/lib.rs."
            )
        is_blank_python = suffix == ".py" and path not in bench.worktree.blobs()
        runs_classes = any(each.name.startswith("unittest") for each in (await bench.baseline()).results)
        return TestBrief(
            path=path,
            language=bench.syntax.language(subject.path) or "",
            code=bench.index.source(subject) if subject.start <= subject.end else "",
            sample="".join(split_lines((model and bench.text(model)) or "")[:SAMPLE_LINES]),
            start=_python_start(subject, runs_classes) if is_blank_python else "",
        )


def _is_a_test_file(path: str) -> bool:
    return is_test_path(path) and posixpath.basename(path) not in ("conftest.py", "__init__.py")


def _free_path(bench: Workbench, subject: Symbol, model: str) -> str:
    """A file of its own, named and placed so that the project's runner finds it."""
    word, suffix = (
        re.sub(r"\W+", "_", subject.short_name).strip("_").lower(),
        posixpath.splitext(subject.path)[1],
    )
    home, near = posixpath.dirname(subject.path), posixpath.dirname(model or subject.path)
    folder, name = {
        ".py": (near, "test_{}"),
        ".go": (home, "{}_test"),
        ".rs": (f"/{subject.path}".rpartition("/src/")[0][1:] + "/tests", "{}"),
    }.get(suffix, (near, "{}.spec" if ".spec." in model else "{}.test"))
    names = (name.format(word + f"_{number}" * (number > 1)) + suffix for number in count(1))
    taken = {posixpath.basename(path) for path in bench.worktree.blobs()}  # pytest wants unique file names
    return posixpath.join(folder, next(each for each in names if each not in taken)).lstrip("/")


def _python_start(subject: Symbol, runs_classes: bool) -> str:
    module = re.sub(r"^(.*/)?src/|(/__init__)?\.py$", "", subject.path).replace("/", ".")
    imports, test = (
        f"from {module} import {subject.name.partition('.')[0]}\n\n\n",
        f"test_{subject.short_name}",
    )
    if runs_classes:
        return f"import unittest\n\n{imports}class GoalTest(unittest.TestCase):\n    def {test}(self):"
    return f"{imports}def {test}():"


class NewFailures(Tool[tuple[Failure, ...] | str]):
    """What fails on the present tree and did not before, or why the new test shows nothing."""

    name: ClassVar = "new_failures"
    effect: ClassVar = "execute"
    may_not_load: bool  # since what it tests does not exist yet

    async def run(self, bench: Workbench) -> tuple[Failure, ...] | str:
        tree, before = bench.worktree.tree, await bench.baseline()
        after = await bench.checker.baseline(tree)
        passed = {id for result in before.results for id in result.passed}
        known = {each.id for each in before.failures}
        new = tuple(each for each in after.failures if each.id not in known)
        if broken := [each for each in new if each.id in passed or each.kind == "dependency"]:
            return f"It breaks the suite: {broken[0].line}"
        if not self.may_not_load and (unloaded := [each for each in new if each.kind == "load"]):
            return f"It does not run: {unloaded[0].line}"
        bench.repository.keep(bench.spec.id, tree)
        return new or "It passes already, or no check runs it."
