"""unittest, run through a probe. Its output is read only where the probe cannot get in."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from ruchat.checks.reading import CheckRun, Reading, gist
from ruchat.checks.runner import PYTHON, PYTHON_TEST, Check, Project, Runner
from ruchat.checks.runners.pytest import TEST_FILE, python_projects
from ruchat.core.text import regex

_STARTED = regex(r"(\bpython[\d.]*(?: -[BuW]\w*)* -m) unittest\b")
_FAILED = regex(r"^={70}\n(?:FAIL|ERROR): (\w+) \(([\w.]+)\).*\n((?:(?!={70}|Ran \d+ test).*\n)*)", re.M)


class Unittest(Runner):
    name = in_recipe = "unittest"
    command = '"$RUCHAT_PYTHON" -m ruchat_probe.unittest_main --files'
    suffixes = PYTHON
    order = 15
    takes_files = True
    no_tests = "^Ran 0 tests"
    test_words = ("unittest",)

    def detect(self, project: Project) -> Iterator[Check]:
        for folder, _, paths in python_projects(project):
            if any(check.folder == folder and check.runner.suffixes == PYTHON for check in project.suites):
                continue  # spares reading every test
            tests = filter(PYTHON_TEST.search, paths)
            if cases := {path for path in tests if re.search("TestCase|unittest", project.text(path))}:
                files = [path for path in paths if path in cases or TEST_FILE.search(path)]
                yield self.suite(folder, everything=(posixpath.relpath(p, folder or ".") for p in files))

    def names_in(self, path: str, text: str) -> list[str]:
        return [Path(path).stem]

    def instrument(self, line: str, imports: Path) -> str:
        return _STARTED.sub(r"\1 ruchat_probe.unittest_main", line)

    def read(self, run: CheckRun) -> Reading | None:
        reading = Reading(lists_passes=False)
        for name, holder, body in () if run.is_reported else _FAILED.findall(run.output):
            if "_FailedTest" in holder:
                id = run.qualified(name)
                reading.failures.append(run.failure(id, gist(body), run.frames(body), kind="load", hides=""))
            else:
                id = run.qualified(f"{holder.removesuffix('.' + name)}.{name}")
                reading.failures.append(run.failure(id, gist(body), run.frames(body), name=name))
        return reading if reading.failures else None
