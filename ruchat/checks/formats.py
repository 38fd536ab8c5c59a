"""Reads what many tools share: JUnit XML, the probes' records, TAP, and compilers' and linters' findings."""

import difflib
import json
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ruchat.checks.reading import CheckRun, Reading, diff_sides, gist, hang_message, plain
from ruchat.core.checks import Failure, FailureKind, Location
from ruchat.core.data import Frozen
from ruchat.core.repository import is_test_path
from ruchat.core.text import regex

RECORDS = "records.jsonl"
JUNIT_MB = 32  # for all the reports of one check

_MISSING = regex(r"No module named '([\w.]+)'|Cannot find (?:module|package) '([^./#][^']*)'")
_NO_FIXTURE = regex(r"fixture '(\w+)' not found")
_NODE_HANG = regex(r"^ruchat: hang in (.*)$", re.M)
_NODE_TEST = regex(r"""\b(?:test|it)\(\s*(['"`])(.+?)\1""")
_MANIFEST = regex(r"(^|/)(pyproject\.toml|setup\.(py|cfg)|requirements[^/]*\.txt|Pipfile)$")
_POINT = regex(r"^ *(not )?ok \d+(?: -)? ?(.*?)(?: +# *((?i:skip|todo))\b.*| # time=.*)?$", re.M)
_FORMS = tuple(
    regex(form, re.M)
    for form in (
        r"^(?P<file>[^\s:][^:\n]*):(?P<line>\d+)(?::\d+)?:? (?!note:)(?P<message>\S.*)",
        r"^\[ERROR\] (?P<file>[^\s\[][^:\n]*):\[(?P<line>\d+),\d+\] (?P<message>.+)",  # Maven
        r"^e: (?P<file>(?:file://)?[^:\n]+):(?P<line>\d+):\d+ (?P<message>.+)",  # kotlinc
        r"^(?P<file>[^\s(][^(\n]*)\((?P<line>\d+),\d+\): (?P<message>.+)",  # tsc
        r"^(?P<message>\S.*)\n +--> (?P<file>.+?):(?P<line>\d+):\d+",  # rustc, ruff
        r"^(?:[Ww]ould reformat:?|\[warn\]|Diff in) (?P<file>.+?)(?:(?::| at line )\d+:)?$",
        r"^(?P<file>\S+\.\w+)$(?!\n +\d+:\d+ )",  # a bare list of unformatted files
    )
)
_STYLISH = regex(r"^(\S.*)\n((?: +\d+:\d+ .*\n?)+)", re.M)  # eslint
_STACK = regex(r"^Traceback |^ +at \S.*:\d+", re.M)


def read_junit(run: CheckRun, globs: Sequence[str], holding: bytes = b"") -> Reading | None:
    if not (files := run.take_reports(globs, holding)):
        return None
    from defusedxml.ElementTree import ParseError, parse

    reading, room, run.is_reported = Reading(), JUNIT_MB << 20, True
    for file in files:
        try:
            if (room := room - file.stat().st_size) < 0:
                raise ValueError(f"the reports are larger than {JUNIT_MB} MB")
            suites = [parse(file).getroot()]  # refuses entities, which can fill the memory or read a file
            for suite in suites:
                suites += suite.findall("testsuite")
                for element in suite.findall("testcase"):
                    _read_case(run, reading, element, suite)
        except (OSError, ValueError, LookupError, ParseError) as error:
            if not run.timed_out:  # which would explain it
                said = f"the report {file.name} cannot be read: {error}"
                reading.failures.append(run.failure(run.check.name, said, kind="check", hides=""))
    return reading


def _read_case(run: CheckRun, reading: Reading, element: Any, suite: Any) -> None:
    from junitparser import TestCase

    case, path = TestCase.fromelem(element), run.path(element.get("file") or suite.get("file"))
    group, name = case.classname or suite.get("name"), case.name or ""
    path = path or run.source_of(group or "")
    title = "::".join(dict.fromkeys(filter(None, [group, name])))
    id = run.numbered(f"{path}::{title}" if path else run.qualified(title))
    reading.slowest = max(reading.slowest, min(case.time or 0, 3600))
    if case.is_failure or case.is_error:
        message = "\n".join(each.message for each in case.result if each.message)
        text = plain("\n".join(each.text or "" for each in case.result)[:20_000])
        if not text.strip() and case.system_out:  # as CTest has it
            text, message = plain(case.system_out[-20_000:]), "" if message == "Failed" else message
        function = re.split(r"[(\[]", name)[0].strip() or None
        said = message or gist(text)
        reading.failures.append(run.failure(id, said, run.frames(text), path=path, name=function))
    else:
        is_skipped = case.is_skipped or element.get("status") in ("notrun", "disabled")
        (reading.skipped if is_skipped else reading.passed).append(id)


class ProbeRecord(Frozen):
    outcome: str
    id: str | None = None  # where the runner's id is not "file::title"
    file: str | None = None
    title: str = ""
    name: str | None = None
    kind: FailureKind = "test"
    hides: str | None = None  # "own" or "all"
    message: str = ""
    frames: tuple[tuple[str, int | None], ...] = ()
    trace: str = ""
    seconds: float = 0.0
    failing: bool = False
    lines: dict[str, tuple[int | None, ...]] = {}


def records(reports: Path) -> Iterator[ProbeRecord]:
    if (reports / RECORDS).is_file():
        with (reports / RECORDS).open(encoding="utf-8", errors="replace") as report:
            for line in report:
                try:
                    # The round trip replaces lone surrogates, which Python and node allow in a message.
                    text = json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace")
                    yield ProbeRecord.model_validate_json(text)
                except ValueError:  # the last line of a process that was killed
                    continue


def read_records(run: CheckRun) -> Reading | None:
    reading = Reading()
    running: dict[str, ProbeRecord] = {}
    for record in records(run.reports):
        run.is_reported, id = True, _id(run, record)
        reading.slowest = max(reading.slowest, record.seconds)
        running.pop(id, None)
        match record.outcome:
            case "running":
                running[id] = record
            case "passed":
                reading.passed.append(id)
            case "skipped":
                reading.skipped.append(id)
            case "failed":
                reading.failures.append(_failure(run, record))
            case "stray":
                reading.problem = (
                    f"The tests import {id} from the checkout, not from the patched copy. "
                    "Install bubblewrap, or install the project with `pip install -e .`."
                )
    reading.failures += [_failure(run, _unfinished(run, record)) for record in running.values()]
    return reading if run.is_reported else None


def _id(run: CheckRun, record: ProbeRecord) -> str:
    if record.id:
        return run.qualified(record.id)
    file = record.file and (run.inside(record.file) or Path(record.file).name)
    return "::".join(part for part in (file, record.title) if part) or run.check.name


def _unfinished(run: CheckRun, record: ProbeRecord) -> ProbeRecord:
    crash = {"kind": "test", "message": "the test process died here"}
    return record.model_copy(update={"hides": "all", **({"kind": "hang"} if run.timed_out else crash)})


def _failure(run: CheckRun, record: ProbeRecord) -> Failure:
    id, path = _id(run, record), run.path(record.file)
    locations = run.frames(record.trace) or run.locate((file, line or 1) for file, line in record.frames)
    kind, name, message = record.kind, record.name, record.message or gist(record.trace)
    if hang := _NODE_HANG.search(record.trace):
        kind, message, name = "hang", hang[1], _enclosing_test(run, locations, path)
    if kind == "hang":
        message = hang_message(message)
    elif (kind == "load" and is_third_party(run, message, locations)) or _lacks_a_plugin(run, message):
        kind = "dependency"
    hides = {"own": id, "all": ""}.get(record.hides or "")
    return run.failure(id, message, locations, kind=kind, hides=hides, path=path, name=name)


def _lacks_a_plugin(run: CheckRun, message: str) -> bool:
    """A pytest fixture that none of the project's tests define."""
    if not (fixture := _NO_FIXTURE.fullmatch(message)):
        return False
    tests = [path for path in run.paths if path.endswith(".py") and is_test_path(path)]
    return not run.defining(rf"def {fixture[1]}\(|name=[\"']{fixture[1]}[\"']", tests)


def _enclosing_test(run: CheckRun, locations: list[Location], path: str | None) -> str | None:
    at = next((at for at in locations if at.path == path), None)
    tests = _NODE_TEST.findall("\n".join(run.lines(at.path)[: at.line])) if at else []
    return tests[-1][1] if tests else None


def is_third_party(run: CheckRun, message: str, locations: list[Location]) -> bool:
    """Whether a missing module is one to install, rather than a typo or one that is still to be written."""
    missing = _MISSING.search(message.partition("\n")[0])
    if not missing or missing[2]:
        return bool(missing)
    top = missing[1].partition(".")[0]
    own = {part.removesuffix(".py") for path in run.paths if path.endswith(".py") for part in path.split("/")}
    if top in own:
        return False
    manifests = [path for path in run.paths if _MANIFEST.search(path)]
    if run.defining(rf"(?i)(^|[\"']){top.replace('_', '[-_]')}\s*([<>=~!\[;]|[\"'],|[\"']\]|$)", manifests):
        return True
    to_be_written = f"test_{top}" in own and all(is_test_path(at.path) for at in locations)
    known = own | sys.stdlib_module_names
    return not (to_be_written or difflib.get_close_matches(top, known, cutoff=0.85))


def read_tap(run: CheckRun) -> Reading | None:
    if not re.search(r"^(TAP version \d+|1\.\.\d+)$", run.output, re.M):
        return None
    before, *parts = _POINT.split(run.output)
    reading, group = Reading(), ""
    from_tape = "\n# pass  " in run.output
    for index in range(0, len(parts), 4):
        failed, name, directive, after = parts[index : index + 4]
        # tape names assertions, under a comment that names the test.
        group = [group, *re.findall(r"^# (.+)", before, re.M)][-1] if from_tape else ""
        id, before = run.numbered(run.qualified(f"{group} > {name}" if group else name)), after
        if directive:
            reading.skipped.append(id)
        elif not failed:
            reading.passed.append(id)
        elif "subtestsFailed" not in after:
            block = textwrap.dedent(re.split(r"(?m)^\S", after)[0])
            reading.failures.append(
                run.failure(id, _tap_message(block), run.frames(block), name=group or name)
            )
    return reading if parts else None


def _tap_field(block: str, *names: str) -> str:
    found = re.search(rf"^( *)(?:{'|'.join(names)}):(?: [|>]-?)?(.*(?:\n\1 +.*)*)", block, re.M)
    return " ".join(found[2].split()) if found else ""


def _tap_message(block: str) -> str:
    expected, actual = _tap_field(block, "expected", "wanted"), _tap_field(block, "actual", "found")
    if expected and actual:
        return f"expected {expected[:90]}, got {actual[:90]}"
    if sides := re.search(r"\(- actual, \+ expected\).*\n +- (.*)\n +\+ (.*)", block):  # ava
        return f"expected {sides[2][:90]}, got {sides[1][:90]}"
    said = _tap_field(block, "message", "error") if block.lstrip().startswith("---") else ""
    said = said.strip("'") or _tap_field(block, "details")
    return said or diff_sides(block) or re.sub(r":\n\s*", ": ", block.strip(), count=1)


def read_diagnostics(run: CheckRun) -> Reading | None:
    """Their ids ignore line numbers."""
    role = run.check.role
    if _STACK.search(run.output) and "COMPILATION ERROR" not in run.output:
        return None
    reading = Reading(lists_passes=False)
    for file, line, message in dict.fromkeys(_findings(run.output)):
        locations = run.locate([(file, line)])
        # Other lines of a test suite hold values, which would give one failure ever new ids.
        if locations and (
            role != "tests" or re.match(r"(fatal )?error\b", message) or file.endswith((".java", ".kt"))
        ):
            stable = re.sub(r"\b(lines? |:)\d+|\(\d+ ?[>/] ?\d+.*?\)", "", run.clean(message))
            id = run.numbered(f"{run.check.name}: {locations[0].path}: {stable[:200]}")
            kind: FailureKind = "diagnostic" if role == "compare" else "load"
            hides = None if role == "compare" else ""
            reading.failures.append(run.failure(id, message, locations, kind=kind, hides=hides))
    return reading if reading.failures else None


def _findings(output: str) -> Iterator[tuple[str, str, str]]:
    for form in _FORMS:
        for found in form.finditer(output):
            parts = found.groupdict()
            yield parts["file"], parts.get("line", "1"), parts.get("message", "is not formatted")
    for file, block in _STYLISH.findall(output):
        for line, message in re.findall(r"(\d+):\d+ +(.*)", block):
            yield file, line, " ".join(message.split())
