"""A run of the checks that a model asks for. It informs, and judges nothing."""

import posixpath
from collections.abc import Collection, Sequence

from ruchat.checks.check import Check, candidate_limits, first_limits
from ruchat.checks.environment import Environment
from ruchat.core.checks import Baseline, CheckResult
from ruchat.core.text import clip, some_of

FAILURES_SHOWN = 8
DETAIL_CHARACTERS = 1_500


async def rehearse(
    environment: Environment, tree: str, baseline: Baseline, tests: Sequence[str], targets: Collection[str]
) -> str:
    """Each of `tests` is a file or a folder, with or without `::` and a test's name."""
    before = {result.name: result for result in baseline.results}
    chosen = [(check, selection) for check in environment.checks if (selection := _selection(check, tests))]
    reports = ["The runner cannot pick out those tests, so all ran."] * bool(
        tests and environment.checks and not chosen
    )
    for check, selection in chosen or [(check, []) for check in environment.checks]:
        old, timeout = before.get(check.name), environment.settings.timeout
        limits = candidate_limits(check, old, timeout) if old else first_limits(timeout)
        result = await environment.run(tree, check, limits, selection)
        reports.append(_report(result, old or result, targets, is_chosen=bool(selection)))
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


def _report(result: CheckResult, before: CheckResult, targets: Collection[str], *, is_chosen: bool) -> str:
    """Several old failures that are no targets, and were not asked for, are only named."""
    old = {each.id for each in before.failures} | set(before.excused)
    unrelated = [each.id for each in result.failures if each.id in old and each.id not in targets]
    unrelated *= len(unrelated) > 2 and not is_chosen
    failures = sorted(
        (each for each in result.failures if each.id not in unrelated), key=lambda each: each.id in old
    )
    known = {*old, *before.passed}
    groups = {
        "Failed before, and pass now": [id for id in result.passed if id in old],
        "New, and pass": [id for id in result.passed if id not in known and before.passed],
        "Failed before your change too (run one by name to see why)": unrelated,
    }
    counts = f", {len(result.passed)} pass, {len(result.failures)} fail" * bool(
        result.passed or any(each.kind == "test" for each in result.failures)
    )
    details = [
        f"\n{each.id}{' (it failed before your change too)' * (each.id in old)}\n"
        + clip(each.detail or each.summary, DETAIL_CHARACTERS)
        for each in failures[:FAILURES_SHOWN]
    ]
    return "\n".join(
        [
            f"{result.name}: {result.status}{counts}",
            *result.warnings,
            *(f"{title}: {some_of(ids)}." for title, ids in groups.items() if ids),
            *details,
            *[f"\nAnd {len(failures) - FAILURES_SHOWN} more."] * (len(failures) > FAILURES_SHOWN),
        ]
    )
