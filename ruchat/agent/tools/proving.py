"""Weighing a candidate that breaks no check: by the Intent, the report's calls, added tests and behaviour."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from ruchat.agent.tools.tool import Workbench
from ruchat.core.checks import GOAL, Failure, Judgement, Observation, Snippet
from ruchat.core.intent import Intent, Reproduction
from ruchat.core.repository import is_test_path
from ruchat.core.symbols import Symbol
from ruchat.edits.changes import Change
from ruchat.edits.guards.suites import checks_of, lost, read_suite
from ruchat.edits.paths import is_test_data
from ruchat.goal.fulfilment import Comparison
from ruchat.goal.inputs import known_calls, varied
from ruchat.goal.reports import failure_of, is_mended

ENOUGH_INPUTS = 8
_RUST_TESTS = "#[cfg(test)]"


def off_the_goal(judgement: Judgement, why: str) -> Judgement:
    return judgement.failing(Failure(id=GOAL, check=GOAL, summary=why, kind="check"))


def doubted(judgement: Judgement, why: str) -> Judgement:
    return judgement.model_copy(update={"doubt": judgement.doubt or why})


@dataclass
class Weighing:
    """Of the workbench's present tree."""

    bench: Workbench
    intent: Intent
    is_strict: (
        bool  # the model is so weak that a change with no visible effect is more likely wrong than right
    )

    @cached_property
    def _changes(self) -> list[Change]:
        return self.bench.changes_since(self.bench.base_tree)

    @cached_property
    def _code(self) -> Comparison:
        before = self.bench.index_with({each.path: each.before for each in self._changes})
        paths = [each.path for each in self._changes]
        return Comparison(before, self.bench.index, paths, self.bench.spec.goal, self.intent)

    def by_names(self, judgement: Judgement) -> Judgement:
        is_due = self.intent.renames or judgement.evidence != "fixed"  # else the tests have decided
        fault = next(self._code.unmet(), "") if is_due and (self.intent.new_names or self.intent.gone) else ""
        return off_the_goal(judgement, fault) if fault else judgement

    def by_cause(self, judgement: Judgement) -> Judgement:
        if self.intent.kind not in ("fix", "checks") or not (helper := self._code.bypassed()):
            return judgement
        why = f"The change stops calling `{helper.name}`. If the fault lies there, its other callers keep it."
        return doubted(judgement, why).model_copy(update={"bypassed": helper})

    async def by_calls(self, judgement: Judgement, reproductions: Sequence[Reproduction]) -> Judgement:
        calls = [(each, each.snippet) for each in reproductions if each.snippet]
        seen = [(each, (await self.bench.observe([snippet]))[0]) for each, snippet in calls]
        unmet = [(each, new) for each, new in seen if not is_mended(each, new)]
        for each, new in unmet:
            if each.is_binding:
                return judgement.failing(failure_of(each, new))
            is_no_better = new is None or new.error or (each.old and new.outcome == each.old.outcome)
            if self.is_strict and is_no_better and len(unmet) == len(seen):
                return off_the_goal(judgement, failure_of(each, new).summary)
        if unmet:
            return doubted(judgement, f"{failure_of(*unmet[0]).summary}.")
        shown = [each.failure.id for each, _ in seen if each.is_conclusive]
        return judgement.proven("example", shown) if shown and judgement.evidence != "fixed" else judgement

    async def by_added_tests(self, judgement: Judgement) -> Judgement:
        bench, tree = self.bench, self.bench.worktree.tree
        tests = {each.path: data for each in self._changes if (data := _tests_alone(each)) != each.before}
        if not any(self._adds_a_test(each) for each in self._changes if each.path in tests):
            return judgement
        baseline = await bench.baseline()
        bench.worktree.restore(bench.base_tree)
        bench.worktree.write(tests)
        old_code, paths = bench.worktree.tree, [path for path, data in tests.items() if data is not None]
        async with bench.checker.added_tests(bench.base_tree, baseline, tree, paths) as added:
            mended = await added.mended(old_code, tree) if old_code != tree else []
        mended = [
            id for id in mended if self._is_new(id, {id for each in baseline.results for id in each.passed})
        ]
        return judgement.proven("written", mended).model_copy(update={"doubt": ""}) if mended else judgement

    def _adds_a_test(self, change: Change) -> bool:
        if change.deleted or change.created or is_test_data(change.path):
            return len(change.data or b"") > len(change.before or b"")
        old, new = (read_suite(change.path, text, self.bench.syntax) for text in (change.old, change.new))
        was, now = (
            sum(map(len, (*each.tests.values(), *each.helpers.values(), each.rest))) for each in (old, new)
        )
        return now > was or len(new.tests) > len(old.tests) or bool(self._grown(change))

    def _grown(self, change: Change) -> list[str]:
        """The tests that are new, or assert or list more than they did."""
        old, new = (
            read_suite(change.path, text, self.bench.syntax).tests for text in (change.old, change.new)
        )
        return [
            name
            for name, body in new.items()
            if (len(new) > len(old) and name not in old)
            or len(checks_of(body)) > len(checks_of(old.get(name, body)))
            or len(lost(body, old.get(name, body))) > len(lost(old.get(name, body), body))
        ]

    def _is_new(self, id: str, passed_before: set[str]) -> bool:
        """A test that has only come to expect something else proves nothing."""
        grown = (name.rpartition(".")[2] for each in self._changes for name in self._grown(each))
        has_new_data = any(is_test_data(each.path) for each in self._changes)
        return id not in passed_before or has_new_data or any(name in id for name in grown)

    async def by_behaviour(self, judgement: Judgement) -> Judgement:
        """For a bug fix with no proof."""
        code, goal = self._code, self.bench.spec.goal
        if why := code.unrelated():
            return off_the_goal(judgement, why)
        if not code.rewritten or not (
            known := known_calls(code.before, [was for was, _ in code.rewritten], goal)
        ):
            return judgement
        old_text = "".join(code.before.text(path) for path in code.code_paths)
        new_text = "".join(code.after.source(now) for _, now in code.rewritten)
        common = varied(known, f"{goal}\n{_bodies(code, 0)}\n{old_text}")  # the same for every candidate
        inputs = list(dict.fromkeys([*common, *varied(known, _bodies(code, 1) or new_text)]))
        old, new = await self.bench.observe(inputs, self.bench.base_tree), await self.bench.observe(inputs)
        pairs = [(was, now) for was, now in zip(old, new, strict=True) if was and not was.error]
        if len(pairs) < ENOUGH_INPUTS:
            return judgement
        results = [(each.text, _result(now)) for each, was, now in zip(common, old, new, strict=False) if was]
        judgement = judgement.model_copy(
            update={"behaviour": hashlib.sha256(repr(results).encode()).hexdigest()}
        )
        if not code.is_within_functions or any(
            _result(a) != _result(b) for a, b in zip(old, new, strict=True)
        ):
            return judgement
        why = f"The old and the new code give the same results for all {len(pairs)} inputs that were tried."
        if not self._ran_every_new_line(inputs[0], new):
            return judgement if inputs[0].language == "python" else doubted(judgement, why)
        is_sure = self.is_strict or all(self._is_rearranged(*pair) for pair in code.rewritten)
        return off_the_goal(judgement, f"{why} Change what it does.") if is_sure else doubted(judgement, why)

    def _ran_every_new_line(self, snippet: Snippet, seen: Sequence[Observation | None]) -> bool:
        ran = {(each.path, each.line) for one in seen if one for each in one.lines}
        for was, now in self._code.rewritten:
            old, new = (
                self._code.before.source(was).split("\n"),
                self._code.after.resolver.code(now).split("\n"),
            )
            edits = SequenceMatcher(None, old, self._code.after.source(now).split("\n"), autojunk=False)
            fresh = [
                n
                for tag, _, _, a, b in edits.get_opcodes()
                if tag != "equal"
                for n in range(a, max(b, a + 1))
            ]
            lines = (
                now.start + n
                for n in fresh
                if re.search(r"\w", re.sub(r"\belse\b", "", "".join(new[n : n + 1])))
            )
            if any((now.path, line) not in ran for line in lines):
                return False
        return snippet.language == "python"

    def _is_rearranged(self, was: Symbol, now: Symbol) -> bool:
        """Whether it has the operators, constants and calls that it had."""

        def vocabulary(source: str) -> Counter[str]:
            code = re.sub(r"(?s:\"\"\".*?\"\"\")|#.*|->.*:|(?<=\w): \w+", "", source)
            return Counter(
                re.findall(
                    r"\w+(?=\()|(?<=\.)\w+|\d+|'.*?'|\".*?\"|[-+*/%<>]=?|[=!]=|\b(?:not|and|or|i[fns]|for)\b",
                    code,
                )
            )

        return vocabulary(self._code.before.source(was)) == vocabulary(self._code.after.source(now))


def _bodies(code: Comparison, side: int) -> str:
    index = (code.before, code.after)[side]
    return "".join(
        line
        for pair in code.rewritten
        for line in index.lines(pair[side].path)[pair[side].body - 1 : pair[side].end]
    )


def _result(seen: Observation | None) -> tuple[str, str] | None:
    return (seen.outcome, seen.effects) if seen else None


def _tests_alone(change: Change) -> bytes | None:
    """The file with its old code and its new tests. Rust keeps both in one."""
    if is_test_path(change.path):
        return change.data
    if change.path.endswith(".rs") and not change.created and _RUST_TESTS in change.new:
        return (
            change.old.partition(_RUST_TESTS)[0] + "".join(change.new.partition(_RUST_TESTS)[1:])
        ).encode()
    return change.before
