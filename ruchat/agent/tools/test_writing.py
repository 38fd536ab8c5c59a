"""Where a new test goes, and whether it really fails."""

import posixpath
import re
from itertools import count
from textwrap import indent
from typing import ClassVar

from ruchat.agent.tools.tool import Tool, Workbench
from ruchat.code.words import spelt_out
from ruchat.core.checks import Baseline, Failure
from ruchat.core.data import Frozen
from ruchat.core.repository import is_test_path
from ruchat.core.symbols import Symbol
from ruchat.core.text import split_lines
from ruchat.core.work import Refusal
from ruchat.edits.document import indent_of
from ruchat.goal.facts import ERROR

SAMPLE_LINES = 25
MOST_FILES, MOST_TESTS = 5, 40


class TestBrief(Frozen):
    path: str
    language: str
    code: str  # what is to be tested
    sample: str  # the start of one of the project's test files
    start: str  # how the new file begins, where that is known
    needs_sample: bool = False  # even where the test is begun
    container: str = ""  # the line that opens the class in which the test belongs
    is_beside_others: bool = False  # the file exists, and the sample is one of its tests


class BriefTest(Tool[TestBrief | Refusal]):
    name: ClassVar = "brief_test"
    subject: Symbol | None
    is_for_a_report: bool = False

    async def run(self, bench: Workbench) -> TestBrief | Refusal:
        subject, given = self.subject, bench.spec.files
        if not bench.spec.checks.enabled:
            return Refusal(kind="exhausted", message="The checks are turned off.")
        if subject is None:
            return Refusal(kind="exhausted", message="The goal points at no code. Name the function.")
        if self.is_for_a_report and (neighbour := _nearest_test(bench, subject, await bench.baseline())):
            return _beside(bench, subject, neighbour)
        given = () if self.is_for_a_report else given  # outside the fence, it still guides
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


def _nearest_test(bench: Workbench, subject: Symbol, baseline: Baseline) -> Symbol | None:
    """A short one that gets to the subject most directly, in a file that the checks are known to run."""
    index, running = bench.index, {id.partition("::")[0] for each in baseline.results for id in each.passed}
    affected = index.affected_tests([subject.path])
    affected = [path for path in affected if path in running] or affected
    paths = [path for path in affected[:MOST_FILES] if path != subject.path]
    tests = [each for path in paths or [subject.path] for each in index.symbols(path) if each.is_test]
    tests = [each for each in tests if each.kind in ("function", "method")]
    tests.sort(key=lambda test: subject.short_name not in index.source(test))

    def merit(test: Symbol) -> tuple[float, bool, int]:
        return (
            index.reach_of(test).get(subject, 0),
            subject.short_name in index.source(test),
            test.start - test.end,
        )

    return max(tests[:MOST_TESTS], key=merit, default=None)


def _beside(bench: Workbench, subject: Symbol, test: Symbol) -> TestBrief:
    """The subject's body is left out, or a small model would expect what that does."""
    index, language = bench.index, bench.syntax.language(test.path) or ""
    source, name = index.source(test), spelt_out(subject.short_name)
    opener = re.search(r"\b(it|test)\(", source)
    title = f"{name} as reported"
    starts = {
        "python": f"def test_{title.replace(' ', '_')}({'self' * (test.kind == 'method')}):",
        "go": f"func Test{title.title().replace(' ', '')}(t *testing.T) {{",
        "rust": f"#[test]\nfn {title.replace(' ', '_')}() {{",
    }
    start = starts.get(language, f'{opener[1]}("{title}", () => {{' if opener else "")
    body = "".join(index.lines(test.path)[test.body - 1 : test.end])
    # Shown the values of a test, a small model copies them. So the call is begun for it instead.
    call = (
        re.match(rf"[^\n]*?\b{re.escape(subject.short_name)}\(", body) if subject.kind == "function" else None
    )
    owner = index.resolver.owner(test) if language == "python" else None
    header = "".join(index.lines(subject.path)[subject.start - 1 : subject.body - 1][:SAMPLE_LINES])
    return TestBrief(
        path=test.path,
        language=language,
        code=header or index.signature(subject),
        sample="".join(split_lines(source)[:SAMPLE_LINES]),
        start=indent(start, indent_of(source)) + (f"\n{call[0]}" if call and start else ""),
        container=f"{index.signature(owner)}\n" if owner else "",
        needs_sample=not call,
        is_beside_others=True,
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
    path: str = ""  # of a test that has to fail for the reason that the goal reports

    async def run(self, bench: Workbench) -> tuple[Failure, ...] | str:
        tree, before = bench.worktree.tree, await bench.baseline()
        passed = {id for result in before.results for id in result.passed}
        if self.path:
            async with bench.checker.added_tests(bench.base_tree, before, tree, [self.path]) as added:
                new = tuple(await added.failures_on(tree))
        else:
            known = {each.id for each in before.failures}
            new = tuple(
                each for each in (await bench.checker.baseline(tree)).failures if each.id not in known
            )
        if self.path and (astray := [each for each in new if not _is_as_reported(each, bench.spec.goal)]):
            return f"It fails for a reason of its own: {astray[0].line}"
        if broken := [each for each in new if each.id in passed or each.kind == "dependency"]:
            return f"It breaks the suite: {broken[0].line}"
        if not self.may_not_load and (unloaded := [each for each in new if each.kind == "load"]):
            return f"It does not run: {unloaded[0].line}"
        bench.repository.keep(bench.spec.id, tree)
        return new or "It passes already, or no check runs it."


def _is_as_reported(failure: Failure, goal: str) -> bool:
    """A failed assertion, or an error in the project's code, of the type that the goal names if any."""
    raised, reported = ERROR.match(failure.summary), set(ERROR.findall(goal))
    if not raised or raised[0].startswith("Assert"):
        return True
    is_inside = any(not is_test_path(each.path) for each in failure.locations)
    return is_inside and (not reported or raised[0] in reported)
