"""A run of the checks that a model asks for. It informs, and judges nothing."""

import posixpath
from collections.abc import Sequence

from ruchat.core.checks import Baseline, CheckResult
from ruchat.core.text import clip
from ruchat.workspace.checks.check import Check
from ruchat.workspace.checks.limits import candidate_limits, first_limits
from ruchat.workspace.checks.rig import Rig

FAILURES_SHOWN = 8
DETAIL_CHARACTERS = 1_500


async def rehearse(rig: Rig, tree: str, baseline: Baseline, tests: Sequence[str]) -> str:
    """Each of `tests` is a file or a folder, with or without `::` and a test's name."""
    before = {result.name: result for result in baseline.results}
    chosen = [(check, selection) for check in rig.checks if (selection := _selection(check, tests))]
    reports = []
    for check, selection in chosen or [(check, []) for check in rig.checks]:
        old, timeout = before.get(check.name), rig.settings.timeout
        limits = candidate_limits(check, old, timeout) if old else first_limits(timeout)
        reports.append(_report(await rig.run(tree, check, limits, selection), old))
    return "\n\n".join(reports) or "There are no checks."


def _selection(check: Check, tests: Sequence[str]) -> list[str]:
    selection = []
    for test in tests:
        path, separator, name = test.partition("::")
        is_folder = not posixpath.splitext(path)[1]
        if not check.holds(f"{path}/x{''.join(check.runner.suffixes[:1])}" if is_folder else path):
            continue
        if check.runner.selects == "files":
            selection.append(f"./{check.relative(path)}" + (separator + name) * ("pytest" in check.name))
        elif check.runner.selects == "folders":
            selection.append(f"./{check.relative(path if is_folder else posixpath.dirname(path) or '.')}")
        elif check.runner.selects == "names" and name.isidentifier():
            selection.append(name)
    return selection


def _report(result: CheckResult, before: CheckResult | None) -> str:
    old = {each.id for each in before.failures} | set(before.excused) if before else set()
    failures = sorted(result.failures, key=lambda each: each.id in old)
    counts = f", {len(result.passed)} pass, {len(failures)} fail" * bool(result.passed)
    details = [
        f"\n{each.id}{' (it failed before your change too)' * (each.id in old)}\n"
        + clip(each.detail or each.summary, DETAIL_CHARACTERS)
        for each in failures[:FAILURES_SHOWN]
    ]
    more = [f"\nAnd {len(failures) - FAILURES_SHOWN} more."] * (len(failures) > FAILURES_SHOWN)
    return "\n".join([f"{result.name}: {result.status}{counts}", *result.warnings, *details, *more])
