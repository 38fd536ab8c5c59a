"""`python -m unittest`, reporting to the recorder.

With `--files`, it loads exactly those. With `--through`, a script or a module runs the tests, as Django's do.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import runpy
import sys
import time
import unittest
from pathlib import Path
from typing import Any

from .recorder import ONLY, Hang, describe, record, record_stray_import, watched

_now = time.monotonic


def identify(test: Any) -> dict[str, Any]:
    if type(test).__name__ == "_FailedTest":
        return {"id": test._testMethodName, "kind": "load", "hides": "own"}
    fixture = re.fullmatch(r"\w+ \((.+)\)", test.id())  # such as "setUpClass (module.Class)"
    if fixture:
        return {"id": fixture[1], "kind": "load", "hides": "own"}
    file = getattr(sys.modules.get(type(test).__module__), "__file__", None)
    return {"id": test.id(), "file": file, "name": test.id().rpartition(".")[2]}


class ReportingResult(unittest.TextTestResult):
    def startTest(self, test: Any) -> None:
        super().startTest(test)
        record(outcome="running", **identify(test))
        self.began = _now()
        self.watch = contextlib.ExitStack()
        self.watch.enter_context(watched(**identify(test)))

    def stopTest(self, test: Any) -> None:
        if hasattr(self, "watch"):
            self.watch.close()
            record(outcome="over", seconds=_now() - self.began, **identify(test))
        super().stopTest(test)

    def note_failure(self, test: Any, err: Any) -> None:
        fields = {**identify(test), **describe(err[1])}
        if type(test).__name__ == "_FailedTest":  # the loader keeps the real error only as text
            text = str(err[1]).strip()
            fields["frames"] = [(file, int(n)) for file, n in re.findall(r'File "(.+)", line (\d+)', text)]
            fields["message"] = text.rpartition("\n")[2]
        record(outcome="failed", **fields)

    def addError(self, test: Any, err: Any) -> None:
        self.note_failure(test, err)
        super().addError(test, err)

    def addFailure(self, test: Any, err: Any) -> None:
        self.note_failure(test, err)
        super().addFailure(test, err)

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.note_failure(test, err)
        super().addSubTest(test, subtest, err)

    def addSuccess(self, test: Any) -> None:
        record(outcome="passed", **identify(test))
        super().addSuccess(test)

    def addSkip(self, test: Any, reason: str) -> None:
        record(outcome="skipped", **identify(test))
        super().addSkip(test, reason)

    def addUnexpectedSuccess(self, test: Any) -> None:
        record(outcome="failed", message="passed, but is marked as an expected failure", **identify(test))
        super().addUnexpectedSuccess(test)


class ReportingRunner(unittest.TextTestRunner):
    resultclass = ReportingResult  # type: ignore[assignment]

    def run(self, test: Any) -> Any:
        return super().run(unittest.TestSuite(chosen(test)) if ONLY else test)


def chosen(test: Any) -> list[Any]:
    if isinstance(test, unittest.BaseTestSuite):
        return [each for inner in test for each in chosen(inner)]
    return [test] if identify(test).get("name") in ONLY else []


def load(file: str) -> unittest.TestSuite | None:
    path = Path(file).absolute()
    top = path.parent
    while (top / "__init__.py").exists() and top != Path.cwd():
        top = top.parent
    if str(top) not in sys.path:
        sys.path.insert(0, str(top))
    name = ".".join(path.relative_to(top).with_suffix("").parts)
    if name in sys.modules and sys.modules[name].__file__ != str(path):
        name = ".".join(Path(file).with_suffix("").parts)  # another folder has a file of this name
    module = {"id": name, "file": str(path), "hides": "own"}
    try:
        with watched(**module):
            suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(name))
    except unittest.SkipTest:
        suite = unittest.TestSuite()
    except (Exception, SystemExit, Hang) as error:  # noqa: BLE001 (whatever the project's code raises is the result)
        record(outcome="failed", **{"kind": "load", **describe(error), **module})
        return None
    record(outcome="over", **module)
    return suite


def run_through(argv: list[str]) -> int:
    unittest.TextTestRunner.resultclass = ReportingResult  # type: ignore[assignment]
    sys.argv, name = argv, argv[0]
    try:
        if name.endswith(".py"):
            sys.path[0] = str(Path(name).absolute().parent)
            runpy.run_path(name, run_name="__main__")
        else:
            runpy.run_module(name, run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if isinstance(stop.code, str):
            raise
        return int(stop.code or 0)
    return 0


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["--files"]:
        suites = [load(file) for file in arguments[1:]]
        result = ReportingRunner(buffer=True).run(
            unittest.TestSuite(suite for suite in suites if suite is not None)
        )
        code = int(not result.wasSuccessful() or any(suite is None for suite in suites))
    elif arguments[:1] == ["--through"]:
        code = run_through(arguments[1:])
    else:
        try:
            code = int(not unittest.main(None, argv=["unittest", *arguments], testRunner=ReportingRunner))
        except SystemExit as stop:
            code = int(stop.code or 0)
    record_stray_import()
    record(outcome="end")
    return code


if __name__ == "__main__":
    os.environ.pop("RUCHAT_REPORT", None)  # a runner that a test starts is not part of this suite
    sys.exit(main(sys.argv[1:]))
