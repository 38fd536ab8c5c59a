"""Reads the JSON report of jest and vitest."""

import re

from pydantic import Field, ValidationError

from ruchat.checks.reading import Reading, Run, diff_sides, gist, plain
from ruchat.checks.runners.records import is_third_party
from ruchat.core.data import Frozen

REPORT = "jest.json"


class _Test(Frozen):
    title: str
    status: str
    groups: tuple[str, ...] = Field((), alias="ancestorTitles")
    messages: tuple[str, ...] | None = Field(None, alias="failureMessages")


class _File(Frozen):
    name: str
    status: str
    message: str = ""
    tests: tuple[_Test, ...] = Field((), alias="assertionResults")


class _Report(Frozen):
    files: tuple[_File, ...] = Field(alias="testResults")


def read(run: Run) -> Reading | None:
    if not (run.reports / REPORT).is_file():
        return None
    try:
        report = _Report.model_validate_json((run.reports / REPORT).read_bytes())
    except ValidationError:
        return None
    reading = Reading()
    for file in report.files:
        path = run.inside(file.name) or file.name
        for test in file.tests:
            id = run.numbered(f"{path}::{' > '.join([*filter(None, test.groups), test.title])}")
            if test.status == "failed":
                text = plain("\n".join(test.messages or ()))
                reading.failures.append(
                    run.failure(id, _message(text), run.frames(text), path=path, name=test.title)
                )
            else:
                (reading.passed if test.status == "passed" else reading.skipped).append(id)
        if file.status == "failed" and all(test.status != "failed" for test in file.tests):
            text = re.sub(r"(?m)^ +(● Test suite failed to run)?", "", plain(file.message))
            message, frames = gist(text), run.frames(text)
            failure = run.failure(path, message, frames, kind="load", hides=path, path=path)
            missing = is_third_party(run, message, frames)
            reading.failures.append(failure.model_copy(update={"kind": "dependency"}) if missing else failure)
    return reading


def _message(text: str) -> str:
    sides = re.search(r"^Expected[\w ]*: +(.*)\n+Received[\w ]*: +(.*)", text, re.M)
    if sides:
        return f"expected {sides[1][:90]}, got {sides[2][:90]}"
    return diff_sides(text) or text.replace(" // Object.is equality", "")
