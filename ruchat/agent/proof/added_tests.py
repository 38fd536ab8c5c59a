"""Proof by the tests that a change adds: they fail on the old code, and pass on the new."""

from collections.abc import Sequence

from ruchat.agent.tools.tool import Workbench
from ruchat.core.repository import is_test_path
from ruchat.core.symbols import Syntax
from ruchat.edits.changes import Change
from ruchat.edits.guards.suites import Suite, checks_of, lost, read_suite
from ruchat.edits.paths import is_test_data

_RUST_TESTS = "#[cfg(test)]"


async def proving_tests(bench: Workbench, changes: Sequence[Change]) -> list[str]:
    """Their ids. A test that has only come to expect something else proves nothing."""
    tests = {each.path: data for each in changes if (data := _with_old_code(each)) != each.before}
    changed = [each for each in changes if each.path in tests]
    grown = [name.rpartition(".")[2] for each in changed for name in _grown_tests(each, bench.syntax)]
    has_new_cases = any(_gains_cases(each, bench.syntax) for each in changed)
    if not (grown or has_new_cases):
        return []
    tree, baseline = bench.worktree.tree, await bench.baseline()
    bench.worktree.restore(bench.base_tree)
    bench.worktree.write(tests)
    old_code, paths = bench.worktree.tree, [path for path, data in tests.items() if data is not None]
    async with bench.checker.added_tests(bench.base_tree, baseline, tree, paths) as added:
        mended = await added.mended(old_code, tree) if old_code != tree else []
    known = {id for each in baseline.results for id in each.passed}
    has_new_data = any(is_test_data(each.path) for each in changed) and has_new_cases
    return [id for id in mended if id not in known or has_new_data or any(name in id for name in grown)]


def _with_old_code(change: Change) -> bytes | None:
    """Rust keeps code and tests in one file."""
    if is_test_path(change.path):
        return change.data
    if change.path.endswith(".rs") and not change.created and _RUST_TESTS in change.new:
        code, tests = change.old.partition(_RUST_TESTS)[0], change.new.partition(_RUST_TESTS)[1:]
        return "".join([code, *tests]).encode()
    return change.before


def _suites(change: Change, syntax: Syntax) -> list[Suite]:
    return [read_suite(change.path, text, syntax) for text in (change.old, change.new)]


def _grown_tests(change: Change, syntax: Syntax) -> list[str]:
    """Those that are new, or assert or list more than they did."""
    old, new = (each.tests for each in _suites(change, syntax))
    added = [name for name in new if name not in old] * (len(new) > len(old))
    pairs = ((name, old[name], body) for name, body in new.items() if name in old)
    return added + [
        name
        for name, was, now in pairs
        if len(checks_of(now)) > len(checks_of(was)) or len(lost(now, was)) > len(lost(was, now))
    ]


def _gains_cases(change: Change, syntax: Syntax) -> bool:
    """In a data file, or in a table outside the tests."""
    if change.created or is_test_data(change.path):
        return len(change.data or b"") > len(change.before or b"")
    was, now = (sum(map(len, (*each.helpers.values(), each.rest))) for each in _suites(change, syntax))
    return now > was
