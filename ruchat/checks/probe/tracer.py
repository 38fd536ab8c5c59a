"""Records the lines that the failing tests and a sample of the others run."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Generator
from pathlib import Path
from types import FrameType
from typing import Any

import pytest

from .recorder import is_own, record

FAILING, PASSING, SECONDS = 20, 80, 15


def spread(items: list[Any], count: int) -> list[Any]:
    return items if len(items) <= count else [items[n * len(items) // count] for n in range(count)]


def file_of(item: Any) -> str:
    return str(getattr(item, "path", None) or item.fspath)


class Tracer:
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
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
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
