"""Reads the records that the probes write from inside pytest, unittest and node's runner."""

import difflib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from ruchat.checks.reading import Reading, Run, gist, hang_message
from ruchat.core.checks import Failure, FailureKind, Location
from ruchat.core.data import Frozen
from ruchat.core.repository import is_test_path
from ruchat.core.text import regex

REPORT = "records.jsonl"

_MISSING = regex(r"No module named '([\w.]+)'|Cannot find (?:module|package) '([^./#][^']*)'")
_NODE_HANG = regex(r"^ruchat: hang in (.*)$", re.M)
_NODE_TEST = regex(r"""\b(?:test|it)\(\s*(['"`])(.+?)\1""")
_MANIFEST = regex(r"(^|/)(pyproject\.toml|setup\.(py|cfg)|requirements[^/]*\.txt|Pipfile)$")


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
    lines: dict[str, tuple[int | None, ...]] = Field(default_factory=dict)


def records(reports: Path) -> Iterator[ProbeRecord]:
    if (reports / REPORT).is_file():
        with (reports / REPORT).open(encoding="utf-8", errors="replace") as report:
            for line in report:
                try:
                    # The round trip replaces lone surrogates, which Python and node allow in a message.
                    text = json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace")
                    yield ProbeRecord.model_validate_json(text)
                except ValueError:  # the last line of a process that was killed
                    continue


def read(run: Run) -> Reading | None:
    reading, seen = Reading(), False
    running: dict[str, ProbeRecord] = {}
    for record in records(run.reports):
        seen, id = True, _id(run, record)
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
                reading.failures.append(failure(run, record))
            case "stray":
                reading.problem = (
                    f"The tests import {id} from the checkout, not from the patched copy. "
                    "Install bubblewrap, or install the project with `pip install -e .`."
                )
    reading.failures += [failure(run, _unfinished(run, record)) for record in running.values()]
    return reading if seen else None


def _id(run: Run, record: ProbeRecord) -> str:
    if record.id:
        return run.qualified(record.id)
    file = record.file and (run.inside(record.file) or Path(record.file).name)
    return "::".join(part for part in (file, record.title) if part) or run.check.name


def _unfinished(run: Run, record: ProbeRecord) -> ProbeRecord:
    crash = {"kind": "test", "message": "the test process died here"}
    return record.model_copy(update={"hides": "all", **({"kind": "hang"} if run.timed_out else crash)})


def failure(run: Run, record: ProbeRecord) -> Failure:
    id, path = _id(run, record), run.path(record.file)
    locations = run.frames(record.trace) or run.locate((file, line or 1) for file, line in record.frames)
    kind, name, message = record.kind, record.name, record.message or gist(record.trace)
    if hang := _NODE_HANG.search(record.trace):
        kind, message, name = "hang", hang[1], _enclosing_test(run, locations, path)
    if kind == "hang":
        message = hang_message(message)
    elif kind == "load" and is_third_party(run, message, locations):
        kind = "dependency"
    hides = {"own": id, "all": ""}.get(record.hides or "")
    return run.failure(id, message, locations, kind=kind, hides=hides, path=path, name=name)


def _enclosing_test(run: Run, locations: list[Location], path: str | None) -> str | None:
    at = next((at for at in locations if at.path == path), None)
    tests = _NODE_TEST.findall("\n".join(run.lines(at.path)[: at.line])) if at else []
    return tests[-1][1] if tests else None


def is_third_party(run: Run, message: str, locations: list[Location]) -> bool:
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
    return not to_be_written and not difflib.get_close_matches(
        top, own | sys.stdlib_module_names, cutoff=0.85
    )
