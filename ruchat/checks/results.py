"""Turns a finished command, or a goal's example, into a CheckResult, and that into words."""

import re
import shlex
from collections.abc import Collection, Sequence

from ruchat.checks.formats import is_third_party, read_diagnostics, read_records, read_tap
from ruchat.checks.reading import CheckRun, Reading, gist, hang_message
from ruchat.checks.runner import Check, Runner
from ruchat.core.checks import CheckResult, Example, Failure
from ruchat.core.errors import CannotCheckError
from ruchat.core.text import clip, regex, some_of

OUTPUT_LENGTH, DETAIL_CHARACTERS, FAILURES_SHOWN = 6000, 1500, 8
COMPLAINT = "example failed: "  # as the probes print it
_UNWRITTEN = regex("has no attribute|No module named|argument|not export|not a function|Cannot find module")
PROGRAMS = {
    "python": '"${RUCHAT_PYTHON:-python3}" -m ruchat_probe.example',
    "javascript": 'node "$RUCHAT_PROBE/example.cjs"',
}
_NOT_INSTALLED = regex(
    r"^.*: (?:command )?not found$|^\S+: No module named \S+$|^make.*: \S+: No such file or directory$"
    r"|^error: Failed to spawn: .*|^ImportError: Couldn't import Django",
    re.M,
)
_REMEDY = "Install the project's dependencies in the checkout, or set `setup` or `link` in ruchat.toml."


def check_for(example: Example) -> Check:
    line = f"{PROGRAMS[example.language]} {shlex.quote(example.model_dump_json())}"
    return Check(example.name, line, "example")


def is_unmet(example: Example, before: CheckResult) -> bool:
    """One that holds already may describe the bug, and one that cannot be run may be shorthand."""
    _, is_stuck, why = before.output.partition(f"{COMPLAINT}cannot run ")
    is_runnable = not is_stuck or (example.is_new and _UNWRITTEN.search(why) is not None)
    return before.status == "failed" and is_runnable


def unstarted(check: Check, problem: str, output: str = "") -> CheckResult:
    return CheckResult(
        name=check.name,
        command=check.command(),
        required=check.is_required,
        status="broken",
        failures=(Failure(id=check.name, check=check.name, summary=problem, kind="check", hides=""),),
        output=output,
        warnings=(f"{check.name} cannot start: {problem}",),
    )


def cannot_check(result: CheckResult) -> CannotCheckError:
    blocked = (
        f"{result.name} cannot pass: {each.line}" for each in result.failures if each.id in result.blocked
    )
    cause = result.warnings[0] if result.status == "broken" else next(blocked)
    return CannotCheckError(cause, result.hints or [cause.rpartition(". ")[2]])


def unprepared(check: Check, setup: CheckRun) -> CheckResult:
    tail = setup.output[-4000:]
    said = setup.clean(gist(tail)).partition("\n")[0] or f"status {setup.exit_code}"
    problem = f"the setup command `{setup.check.line}` failed ({said[:200]}). Correct `setup`."
    return unstarted(check, problem, setup.clean(tail)).model_copy(
        update={"may_be_the_bug": bool(setup.frames(tail))}
    )


def interpret(run: CheckRun, runners: Sequence[Runner]) -> CheckResult:
    check, finished, failed = run.check, run.finished, run.exit_code != 0
    output = run.clean(clip(run.output, OUTPUT_LENGTH))
    reading = Reading(lists_passes=False) if check.role == "example" else _read(run, runners)
    if problem := reading.problem or _missing_tool(run, reading, runners):
        return unstarted(check, problem, output)
    failures = {failure.id: failure for failure in reversed(reading.failures)}
    # A runner may fail where the user's command goes on to succeed; the command has the last word.
    kept = list(failures.values())[::-1] if failed or check.role == "tests" else []
    passed = tuple(dict.fromkeys(id for id in reading.passed if id not in failures))
    empty = not (passed or kept or finished.ended_by) and _ran_nothing(run, reading, runners)
    unexplained = not kept or (finished.ended_by and all(failure.hides != "" for failure in kept))
    if failed and unexplained and (not empty or check.is_required):
        kept.append(_whole_check(run))
    is_cut = run.timed_out or reading.cut_short
    return CheckResult(
        name=check.name,
        command=check.command(),
        required=check.is_required,
        status="timeout" if is_cut else "failed" if kept else "empty" if empty else "passed",
        passed=passed,
        skipped=tuple(dict.fromkeys(reading.skipped)),
        failures=tuple(kept),
        output=output,
        seconds=finished.seconds,
        slowest=reading.slowest,
        lists_passes=reading.lists_passes,
        cut_short=reading.cut_short,
    )


def _read(run: CheckRun, runners: Sequence[Runner]) -> Reading:
    """One command may start several runners, so every reader has a look."""
    found = [read_records(run)]
    found += [runner.read(run) for runner in sorted(runners, key=lambda each: each is not run.check.runner)]
    readings = list(filter(None, [*found, None if run.is_reported else read_tap(run)]))
    if run.exit_code and not any(reading.failures for reading in readings) and not run.timed_out:
        readings += filter(None, [read_diagnostics(run)])
    return Reading(
        passed=[id for reading in readings for id in reading.passed],
        skipped=[id for reading in readings for id in reading.skipped],
        failures=[failure for reading in readings for failure in reading.failures],
        slowest=max((reading.slowest for reading in readings), default=0.0),
        lists_passes=bool(readings) and all(reading.lists_passes for reading in readings),
        cut_short=any(reading.cut_short for reading in readings),
        problem=next((reading.problem for reading in readings if reading.problem), ""),
    )


def _missing_tool(run: CheckRun, reading: Reading, runners: Sequence[Runner]) -> str:
    has_run = run.exit_code == 0 or reading.passed or any(f.kind != "dependency" for f in reading.failures)
    if has_run or run.check.role == "example":  # which may name a module that is still to be written
        return ""
    said = gist(run.output[-OUTPUT_LENGTH:])
    if reading.failures:
        cause = reading.failures[0].summary
    elif missing := _NOT_INSTALLED.search(run.output[-OUTPUT_LENGTH:]):
        cause = missing[0]
    elif run.exit_code in (126, 127) or is_third_party(run, said, []):
        cause = said.partition("\n")[0]
    elif not (cause := next(filter(None, (runner.why_unstarted(run) for runner in runners)), "")):
        return ""
    return f"{run.clean(cause).strip()[:200]}. {_REMEDY}"


def _ran_nothing(run: CheckRun, reading: Reading, runners: Sequence[Runner]) -> bool:
    if reading.lists_passes and run.exit_code in (0, *(each.no_tests_status for each in runners)):
        return True
    return any(each.no_tests and re.search(each.no_tests, run.output, re.M) for each in runners)


def _whole_check(run: CheckRun) -> Failure:
    tail, finished = run.output[-20_000:], run.finished
    if run.timed_out:
        message = hang_message()
    elif finished.ended_by:
        message = f"ended at the sandbox's limit on {finished.ended_by}"
    elif run.check.role == "example":
        message = tail.rpartition(COMPLAINT)[2]
    else:
        message = gist(tail) or f"exited with status {finished.exit_code}"
    return run.failure(run.check.name, message, run.frames(tail)[-8:], kind="check", hides="")


def report(result: CheckResult, before: CheckResult, targets: Collection[str], *, is_chosen: bool) -> str:
    """For a model. Several old failures that are no targets, and were not asked for, are only named."""
    old = {each.id for each in before.failures} | set(before.excused)
    if not (result.required or is_chosen):  # the user, too, is told of these only by a warning
        counted = tuple(f for f in result.failures if f.kind != "dependency" or f.id not in before.excused)
        is_clean = result.status == "failed" and result.failures and not counted
        result = result.model_copy(
            update={"failures": counted, "status": "passed" if is_clean else result.status}
        )
    unrelated = [each.id for each in result.failures if each.id in old and each.id not in targets]
    unrelated *= len(unrelated) > 2 and not is_chosen
    failures = sorted((f for f in result.failures if f.id not in unrelated), key=lambda f: f.id in old)
    known = {*old, *before.passed}
    groups = {
        "Failed before, and pass now": [id for id in result.passed if id in old],
        "New, and pass": [id for id in result.passed if id not in known and before.passed],
        "Failed before your change too (run one by name to see why)": unrelated,
    }
    has_tests = bool(result.passed) or any(each.kind == "test" for each in result.failures)
    counts = f", {len(result.passed)} pass, {len(result.failures)} fail" * has_tests
    lines = [f"{result.name}: {result.status}{counts}", *result.warnings]
    lines += [f"{title}: {some_of(ids)}." for title, ids in groups.items() if ids]
    for each in failures[:FAILURES_SHOWN]:
        lines.append(f"\n{each.id}{' (it failed before your change too)' * (each.id in old)}")
        lines.append(clip(each.detail or each.summary, DETAIL_CHARACTERS))
    lines += [f"\nAnd {len(failures) - FAILURES_SHOWN} more."] * (len(failures) > FAILURES_SHOWN)
    return "\n".join(lines)
