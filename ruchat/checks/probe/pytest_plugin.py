"""Reports pytest's results to the recorder, and on request the lines that its tests run."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Generator
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

import pytest

from .recorder import ONLY, describe, is_own, record, record_stray_import, watched

if TYPE_CHECKING:  # Python 3.8 cannot evaluate this
    Wrapper = Generator[None, Any, None]

WIDTH = 84
FAILING, PASSING, SECONDS = 20, 80, 15  # how much is traced


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Wrapper:
    if "PYTEST_CURRENT_TEST" in os.environ:  # a test that runs pytest itself
        yield
        return
    plugins = early_config.pluginmanager
    plugins.register(Reporter())
    if "RUCHAT_COVER" in os.environ:
        plugins.register(Tracer(os.environ["RUCHAT_COVER"]))
        rivals = {"xdist": "-n0", "pytest_cov": "--no-cov"}
        args.extend(flag for name, flag in rivals.items() if plugins.hasplugin(name))
    with watched(title="conftest.py", hides="all"):
        outcome = yield
    record(outcome="over", title="conftest.py")
    if outcome.excinfo and hasattr(outcome.excinfo[1], "path"):
        error = outcome.excinfo[1]
        cause = describe(error.__cause__ or error.__context__ or error)
        record(outcome="failed", file=str(error.path), hides="all", **{"kind": "load", **cause})


def identify(node: Any) -> dict[str, Any]:
    title = node.nodeid.partition("::")[2]
    name = getattr(node, "originalname", None) or title.partition("[")[0].rpartition("::")[2]
    return {"file": file_of(node), "title": title, "name": name or None}


def shown(value: object) -> str:
    try:
        return repr(value)
    except Exception:  # noqa: BLE001 (a broken __repr__ must not change the test's result)
        return type(value).__name__


def side_by_side(left: str, op: str, right: str) -> str:
    """Long values are cut to the part around their first difference."""
    start = 0
    if op == "==" and max(len(left), len(right)) > WIDTH:
        shortest = min(len(left), len(right))
        shared = next((n for n in range(shortest) if left[n] != right[n]), shortest)
        start = max(shared - WIDTH // 2, 0)
    left, right = (
        "..." * bool(start) + side[start : start + WIDTH] + "..." * (len(side) > start + WIDTH)
        for side in (left, right)
    )
    return f"assert {left} {op} {right}"


class Reporter:
    def __init__(self) -> None:
        self.comparison = ""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        if isinstance(collector, pytest.Module):
            with watched(hides="own", **identify(collector)):
                yield
            record(outcome="over", **identify(collector))
        else:
            yield

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if not ONLY or identify(item)["name"] in ONLY]

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        if report.when == "collect":
            error = call.excinfo.value
            if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
                error = error.__cause__ or error.__context__ or error
            fields = {"kind": "load", **describe(error), **identify(node)}
            record(outcome="failed", hides="own" if node.nodeid.strip(".") else "all", **fields)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self, item: Any) -> Wrapper:
        record(outcome="running", **identify(item))
        self.comparison = ""
        with watched(**identify(item)):
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: Any) -> Wrapper:
        with watched(**identify(item)):
            yield

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        # pytest's own first line shortens each side to about thirty characters.
        self.comparison = side_by_side(shown(left), op, shown(right))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Wrapper:
        report = (yield).get_result()
        report.sections = [(title, text[-4000:]) for title, text in report.sections]
        if report.failed:
            record(outcome="failed", **self.explain(call, report), **identify(item))
        else:
            outcome = report.outcome if report.skipped or report.when == "call" else "over"
            if report.when != "setup" or report.skipped or report.duration > 1:
                record(outcome=outcome, seconds=report.duration, **identify(item))

    def explain(self, call: Any, report: Any) -> dict[str, Any]:
        if call.excinfo is None:
            return {"message": str(report.longrepr)[:4000]}
        fields = describe(call.excinfo.value)
        message = fields["message"].replace("AssertionError: assert ", "assert ", 1)
        first, _, rest = message.partition("\n")
        if first.startswith("assert ") and "..." in first and self.comparison and "(" not in first[:8]:
            message = f"{self.comparison}\n{rest}"
        elif first.startswith("AssertionError: ") and rest.startswith("assert "):
            message = message.replace("\n", "; ", 1)
        elif call.excinfo.typename == "FixtureLookupError":
            message = f"fixture {call.excinfo.value.argname!r} not found"
        elif call.excinfo.typename == "DocTestFailure":
            failure = call.excinfo.value
            message = f"{failure.example.source.strip()} gave {failure.got.strip()}, "
            message += f"expected {failure.example.want.strip()}"
        return {**fields, "message": message}

    def pytest_sessionfinish(self) -> None:
        record_stray_import()
        record(outcome="end")


def spread(items: list[Any], count: int) -> list[Any]:
    return items if len(items) <= count else [items[n * len(items) // count] for n in range(count)]


def file_of(item: Any) -> str:
    return str(getattr(item, "path", None) or item.fspath)


class Tracer:
    """Runs the failing tests and a sample of the others."""

    def __init__(self, request: str) -> None:
        self.wanted = set(json.loads(Path(request).read_text(encoding="utf-8")))
        self.deadline = 0.0
        self.outcomes: set[str] = set()

    def is_wanted(self, item: Any) -> bool:
        return file_of(item) + "::" + item.nodeid.partition("::")[2] in self.wanted

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        failing = [item for item in items if self.is_wanted(item)]
        files = {file_of(item) for item in failing}
        others = [item for item in items if not self.is_wanted(item)]
        # Neighbours run nearly the same lines, so they tell the most.
        near = spread([item for item in others if file_of(item) in files], PASSING * 3 // 4)
        far = spread([item for item in others if file_of(item) not in files], PASSING - len(near))
        items[:] = spread(failing, FAILING) + near + far
        self.deadline = time.monotonic() + SECONDS

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.outcomes.add(report.outcome)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Wrapper:
        lines: dict[str, set[int]] = {}

        def on_line(frame: FrameType, event: str, _arg: object) -> Any:
            if event == "line":
                lines[frame.f_code.co_filename].add(frame.f_lineno)
            return on_line

        def on_call(frame: FrameType, _event: str, _arg: object) -> Any:
            if not is_own(frame.f_code.co_filename):
                return None
            lines.setdefault(frame.f_code.co_filename, set())
            return on_line

        self.outcomes = set()
        sys.settrace(on_call)
        yield
        sys.settrace(None)
        failing = self.is_wanted(item) and "failed" in self.outcomes
        if failing or self.outcomes == {"passed"}:
            record(outcome="covered", failing=failing, lines={file: sorted(lines[file]) for file in lines})
        if time.monotonic() > self.deadline:
            item.session.shouldstop = "enough lines were recorded"
