"""pytest, which a probe joins. Its output is read only where the probe cannot get in."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ruchat.checks.reading import CheckRun, Reading, gist
from ruchat.checks.runner import PYTHON, PYTHON_MANIFESTS, Check, Project, Runner, python_folders, within
from ruchat.core.text import regex

TEST_FILE = regex(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")

_PROBE = "ruchat_probe.pytest_plugin"
NEEDS_PYTEST = regex(r"^\s*(import|from) pytest\b|^(async )?def test|^class Test\w*(\(\))?:", re.M)
_FAILED = regex(r"^(?:FAILED|ERROR) (\S+\.py)((?:::[^\s\[]+)(?:\[.*?\])?)?(?: - (.*))?$", re.M)
_SECTION = regex(r"^_+ (?:ERROR (?:collecting|at \w+ of) )?(.+?) _+\n((?:(?!_+ .+ _+$|={5}).*\n)*)", re.M)


class Pytest(Runner):
    name = module = "pytest"
    command = f'"$RUCHAT_PYTHON" -m pytest -p {_PROBE} --tb=short --maxfail=0 --continue-on-collection-errors'
    suffixes = PYTHON
    order = 10
    takes_files = takes_ids = True
    in_recipe = r"pytest|\b[tn]ox\b"
    no_tests = "no tests ran"
    no_tests_status = 5
    traces = r"\.py::"
    test_words = ("pytest",)

    def detect(self, project: Project) -> Iterator[Check]:
        for folder, inner, paths in python_projects(project):
            is_there = project.can_import(folder, self.module)
            collectable = any(map(TEST_FILE.search, paths)) or (_is_configured(project, folder) and not inner)
            if collectable and (is_there or self.needs_module(project, folder)):
                apart = (posixpath.relpath(each, folder or ".") for each in inner)
                line = self.command + "".join(f" --ignore={shlex.quote(each)}" for each in apart)
                problem = "" if is_there else "pytest is not installed. Install it in the project's .venv."
                yield replace(self.suite(folder, line), problem=problem)

    def needs_module(self, project: Project, folder: str) -> bool:
        tests = (path for path in project.paths if within(path, folder) and TEST_FILE.search(path))
        return _is_configured(project, folder) or any(NEEDS_PYTEST.search(project.text(p)) for p in tests)

    def variables(self, check: Check, cache: Path, offline: bool) -> dict[str, str]:
        return {"CI": ""} if "pytest" in check.line else {}  # it would print whole diffs, for minutes

    def instrument(self, line: str, imports: Path) -> str:
        # As an installed plugin, the probe joins pytest however a command starts it.
        metadata = imports / "ruchat_probe-1.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: ruchat-probe\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[pytest11]\n{_PROBE} = {_PROBE}\n")
        return line

    def read(self, run: CheckRun) -> Reading | None:
        if run.is_reported:
            return None
        reading = Reading(lists_passes=False)
        sections = dict(_SECTION.findall(run.output))
        for file, title, said in _FAILED.findall(run.output):
            body = sections.get(title[2:].replace("::", ".") or file, "")
            message = "\n".join(re.findall(r"^E +(.*)", body, re.M)) or said
            path, name = run.path(file), title.partition("[")[0].rpartition("::")[2] or None
            id = (path or file) + title
            failure = run.failure(id, gist(message), run.frames(body), path=path, name=name)
            reading.failures.append(failure.model_copy(update={} if title else {"kind": "load", "hides": ""}))
        return reading if reading.failures else None

    def why_unstarted(self, run: CheckRun) -> str:
        if run.exit_code not in (3, 4) or "pytest" not in run.check.line:  # its own error, or a bad option
            return ""
        errors = (line for line in run.output.split("\n")[::-1] if "error" in line.lower())
        return next(errors, gist(run.output[-6000:])) or f"pytest exited with status {run.exit_code}"


def python_projects(project: Project) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each folder, the projects inside it, and the paths that are its own."""
    folders = python_folders(project)
    taken = [check.folder for check in project.suites if check.runner.suffixes == PYTHON]
    for folder in folders:
        inner = sorted({other for other in (*folders, *taken) if other and within(other, folder)})
        paths = [p for p in project.paths if within(p, folder) and not any(within(p, one) for one in inner)]
        yield folder, inner, paths


def _is_configured(project: Project, folder: str) -> bool:
    return any(re.search(r"^\[(tool[.:])?pytest", project.text(folder, n), re.M) for n in PYTHON_MANIFESTS)
