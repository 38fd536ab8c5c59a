"""A package's `test` script. jest and vitest are asked for a JSON report; mocha and ava for TAP."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import Field, ValidationError

from ruchat.checks.formats import is_third_party
from ruchat.checks.reading import CheckRun, Reading, diff_sides, gist, plain
from ruchat.checks.runner import SCRIPT, Check, Project, Runner, outermost
from ruchat.checks.runners.node import NodeTest
from ruchat.core.checks import FailureKind
from ruchat.core.data import Frozen

_REPORT = "jest.json"

# A script's last program, the arguments that make it name every test, and whether it takes files.
_PROGRAMS = (
    (r"(jest|react-scripts test)\b.*", f'--json --outputFile="$RUCHAT_REPORTS/{_REPORT}"', True),
    (r"vitest\b.*", f'--reporter=json --outputFile="$RUCHAT_REPORTS/{_REPORT}"', True),
    (r"mocha\b.*", "--reporter=tap", False),  # the last reporter wins
    (r"ava\b.*", "--tap", False),
    (r"node --test", "", True),
    (r"(?s).*", "", False),
)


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


class Npm(Runner):
    name = "npm"
    command = "npm test --silent --"
    markers = ("package.json",)
    suffixes = SCRIPT
    order = 30
    programs = ("npm",)
    in_recipe = r"\b(p?npm|yarn)\b"
    no_tests = "^No tests? (files )?found|^Error: No test files found"
    test_words = ("jest", "vitest", "mocha")

    def detect(self, project: Project) -> Iterator[Check]:
        for folder in outermost([f for f in project.folders_with(*self.markers) if _script(project, f)]):
            last = re.split(r"&&|\|\||[;|]", _script(project, folder))[-1].strip()
            last = re.sub(r"^(\w+=\S*\s+|(npx|cross-env|c8|nyc)\s+)+", "", last)
            _, arguments, takes_files = next(each for each in _PROGRAMS if re.fullmatch(each[0], last))
            check = self.suite(folder, f"{self.command} {arguments}".strip())
            yield replace(check, runner=NodeTest()) if takes_files else check

    def variables(self, check: Check, cache: Path, offline: bool) -> dict[str, str]:
        return {"npm_config_update_notifier": "false", "npm_config_offline": "true" * offline}

    def read(self, run: CheckRun) -> Reading | None:
        try:
            files = run.take_reports([f"$RUCHAT_REPORTS/{_REPORT}"])
            return _read_jest(run, _Report.model_validate_json(files[0].read_bytes())) if files else None
        except ValidationError:
            return None


def _script(project: Project, folder: str) -> str:
    try:
        script = json.loads(project.text(folder, "package.json"))["scripts"]["test"]
    except (ValueError, KeyError, TypeError):
        return ""
    return script if isinstance(script, str) and "no test specified" not in script else ""


def _read_jest(run: CheckRun, report: _Report) -> Reading:
    reading, run.is_reported = Reading(), True
    for file in report.files:
        path = run.inside(file.name) or file.name
        for test in file.tests:
            id = run.numbered(f"{path}::{' > '.join([*filter(None, test.groups), test.title])}")
            if test.status == "failed":
                text = plain("\n".join(test.messages or ()))
                failure = run.failure(id, _message(text), run.frames(text), path=path, name=test.title)
                reading.failures.append(failure)
            else:
                (reading.passed if test.status == "passed" else reading.skipped).append(id)
        if file.status == "failed" and all(test.status != "failed" for test in file.tests):
            text = re.sub(r"(?m)^ +(● Test suite failed to run)?", "", plain(file.message))
            message, frames = gist(text), run.frames(text)
            kind: FailureKind = "dependency" if is_third_party(run, message, frames) else "load"
            reading.failures.append(run.failure(path, message, frames, kind=kind, hides=path, path=path))
    return reading


def _message(text: str) -> str:
    if sides := re.search(r"^Expected[\w ]*: +(.*)\n+Received[\w ]*: +(.*)", text, re.M):
        return f"expected {sides[1][:90]}, got {sides[2][:90]}"
    return diff_sides(text) or text.replace(" // Object.is equality", "")
