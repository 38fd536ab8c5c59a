"""Runs one check on the base tree, and remembers the result."""

import hashlib
import json
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from ruchat.checks.environment import Environment, first_limits
from ruchat.checks.results import unstarted
from ruchat.checks.runner import Check
from ruchat.checks.selection import unsteady
from ruchat.core.checks import CheckResult
from ruchat.sandbox.variables import inherited

_HANGING = "was interrupted as hanging. If it is only slow, give --check-timeout."
KEEP_SECONDS = 7 * 24 * 3600


async def baseline_of(environment: Environment, tree: str, check: Check, cache: Path) -> CheckResult:
    """With the hints of today, since the user's files and variables change while a result is kept."""
    result = await _remembered(environment, tree, check, cache)
    obstacles = environment.obstacles(check, result)
    hints = {id: each.hint for id, each in obstacles.items() if each.hint}
    links = tuple(sorted({each.link for each in obstacles.values()} - {""}))
    notes = {"hints": tuple(dict.fromkeys(hints.values())), "blocked": tuple(hints), "wants": links}
    if hints and not result.passed and len(hints) == len(result.failures) and result.status != "broken":
        result = unstarted(check, f"{result.failures[0].summary.rstrip('.')}.", result.output)
    return _explained(result).model_copy(update=notes)


async def _remembered(environment: Environment, tree: str, check: Check, cache: Path) -> CheckResult:
    file = cache / "baselines" / f"{_key(environment, tree, check)}.json"
    with suppress(OSError, ValidationError):
        return CheckResult.model_validate_json(file.read_bytes())
    result = await _measure(environment, tree, check)
    if result.status not in ("broken", "timeout"):  # these may be over by the next run
        with suppress(OSError):
            _store(file, result)
    return result


def _key(environment: Environment, tree: str, check: Check) -> str:
    settings, toolchain, sandbox = environment.settings, environment.toolchain, environment.toolchain.sandbox
    parts = [
        (tree, check.name, check.folder, check.command(), check.role, settings.setup, settings.timeout),
        (toolchain.checkout, toolchain.fingerprint(), sandbox.settings, sandbox.contained, settings.repeats),
        inherited(os.environ, sandbox.settings.pass_env, sandbox.settings.network),
        max(file.stat().st_mtime_ns for file in Path(__file__).parent.rglob("*.py")),  # ruchat's own readers
    ]
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()


def _store(file: Path, result: CheckResult) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    partial.write_text(result.model_dump_json(), encoding="utf-8")
    partial.replace(file)
    for old in file.parent.iterdir():
        if time.time() - old.stat().st_mtime > KEEP_SECONDS:
            old.unlink()


async def _measure(environment: Environment, tree: str, check: Check) -> CheckResult:
    limits = first_limits(environment.settings.timeout)
    result = await environment.run(tree, check, limits)
    if result.cut_short and not environment.settings.timeout:
        # A runner may limit a whole package, not a test, and this one was still making progress.
        limits = replace(limits, test=600, silence=660)
        result = await environment.run(tree, check, limits)
    doubtful = [failure for failure in result.failures if failure.kind in ("test", "check")]

    async def passing(selection: Sequence[str]) -> set[str]:
        again = await environment.run(tree, check, limits, selection)
        return {f.id for f in doubtful if f.id in again.passed or again.status == "passed"}

    flaky = await unsteady(check, result, doubtful, passing, environment.settings)
    return result.model_copy(update={"excused": tuple(sorted(flaky))})


def _explained(result: CheckResult) -> CheckResult:
    """Sets aside the failures that no patch is to blame or to thank for."""
    flaky = set(result.excused)
    lacking = [failure for failure in result.failures if failure.kind == "dependency"]
    excused = flaky | {failure.id for failure in lacking}
    failures = tuple(failure for failure in result.failures if failure.id not in excused)
    warnings = [*result.warnings, *(f"{id} is flaky, so it proves nothing." for id in sorted(flaky))]
    warnings += [f"{f.id} cannot run: {f.summary}. Install the project's dependencies." for f in lacking]
    if result.status == "empty":
        warnings.append(f"{result.name} ran no tests. Give a command with --check.")
    if result.status == "timeout" or any(failure.kind == "hang" for failure in failures):
        warnings.append(f"{result.name} {_HANGING}")
    status = "passed" if result.status == "failed" and not failures else result.status
    failures = () if result.status == "broken" and not result.required else failures
    notes = {"excused": tuple(sorted(excused)), "warnings": tuple(warnings)}
    return result.model_copy(update={"status": status, "failures": failures, **notes})
