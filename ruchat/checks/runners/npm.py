"""A package's `test` script, run by its own package manager.

jest and vitest are asked for a JSON report; mocha and ava for TAP."""

import json
import posixpath
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import Field, ValidationError

from ruchat.checks.formats import is_third_party
from ruchat.checks.pythons import outward
from ruchat.checks.reading import CheckRun, Reading, diff_sides, gist, plain
from ruchat.checks.runner import SCRIPT, Check, Project, Runner, outermost
from ruchat.checks.runners.node import NodeTest
from ruchat.core.checks import FailureKind
from ruchat.core.data import Frozen
from ruchat.core.text import regex

_REPORT = "jest.json"
_MANAGERS = {"npm": "npm test --silent --", "pnpm": "pnpm run test", "yarn": "yarn run test"}
_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm"}
_OF_YARN: tuple[str, ...] = (
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".pnp.data.json",
    ".yarn/cache",
    ".yarn/unplugged",
)
_OF_YARN += (".yarn/install-state.gz",)
_FANS_OUT = regex(
    r"\bpnpm\b.* (-r|--recursive|-F|--filter)\b|\b(turbo|lerna|nx)\b| (--workspaces|-ws)\b|yarn workspaces"
)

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
    markers = ("package.json",)
    suffixes = SCRIPT
    order = 30
    programs = ("npm", "pnpm", "yarn")
    in_recipe = r"\b(p?npm|yarn)\b"
    no_tests = "^No tests? (files )?found|^Error: No test files found"
    test_words = ("jest", "vitest", "mocha")

    def detect(self, project: Project) -> Iterator[Check]:
        scripted = [folder for folder in project.folders_with(*self.markers) if _script(project, folder)]
        # Each package of a workspace is read by itself, where the root's script would only start theirs.
        own = [folder for folder in scripted if not _FANS_OUT.search(_script(project, folder))]
        for folder in outermost(own or scripted):
            manager, (last, dashes) = _manager(project, folder), _last_program(project, folder, "test")
            _, arguments, takes_files = next(each for each in _PROGRAMS if re.fullmatch(each[0], last))
            check = self.suite(folder, f"{_MANAGERS[manager]}{dashes} {arguments}".strip())
            check = replace(check, name=manager + check.name.removeprefix(self.name))
            yield replace(check, runner=NodeTest()) if takes_files else check

    def links(self, project: Project) -> list[str]:
        return [
            posixpath.join(folder, name) for folder in project.folders_with("yarn.lock") for name in _OF_YARN
        ]

    def variables(self, check: Check, cache: Path, offline: bool) -> dict[str, str]:
        settings = {
            "update_notifier": "false",
            "offline": "true" * offline,
            "verify_deps_before_run": "false",
        }
        own = {f"{tool}_config_{key}": value for tool in ("npm", "pnpm") for key, value in settings.items()}
        return own | {"COREPACK_ENABLE_NETWORK": "0" * offline, "COREPACK_ENABLE_AUTO_PIN": "0"}

    def read(self, run: CheckRun) -> Reading | None:
        try:
            files = run.take_reports([f"$RUCHAT_REPORTS/{_REPORT}"])
            return _read_jest(run, _Report.model_validate_json(files[0].read_bytes())) if files else None
        except ValidationError:
            return None


def _manager(project: Project, folder: str) -> str:
    """npm runs the scripts of the others too, where they are not installed."""
    locked = (name for place in outward(folder) for lock, name in _LOCKS.items() if project.has(place, lock))
    return next((name for name in locked if shutil.which(name)), "npm")


def _last_program(project: Project, folder: str, name: str, depth: int = 0) -> tuple[str, str]:
    """Through the scripts that call one another. Each npm on the way needs a `--` to pass arguments on."""
    last = re.split(r"&&|\|\||[;|]", _script(project, folder, name))[-1].strip()
    last = re.sub(r"^(\w+=\S*\s+|(npx|cross-env|c8|nyc|(pnpm|yarn) exec)\s+)+", "", last)
    called = re.fullmatch(r"(npm|pnpm|yarn) (?:run )?([\w:-]+)", last)
    if not called or depth > 3 or not _script(project, folder, called[2]):
        return last, ""
    program, dashes = _last_program(project, folder, called[2], depth + 1)
    return program, dashes + " --" * (called[1] == "npm")


def _script(project: Project, folder: str, name: str = "test") -> str:
    try:
        script = json.loads(project.text(folder, "package.json"))["scripts"][name]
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
