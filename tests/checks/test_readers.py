"""Runners that are not installed here, from the shape of their real output."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ruchat.checks.reading import CheckRun
from ruchat.checks.results import interpret
from ruchat.checks.runner import Check
from ruchat.checks.runners import all_runners
from ruchat.sandbox.sandbox import Finished
from tests.support.repos import MemoryFiles

FILES = MemoryFiles({"a.js": "one\ntwo\n", "test/a.js": "first\nsecond\n", "src/lib.rs": "fn adds() {}\n"})
MOCHA = """not ok 1 sums deep
  Expected values to be strictly deep-equal:
  + actual - expected
  
    [
  +   -1
  -   3
    ]
      at Context.<anonymous> (test/a.js:2:22)
ok 2 sums zero
ok 3 sums later # SKIP -
1..3
"""  # noqa: W293
QUIET_CARGO = """
running 1 test
.
test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s

running 0 tests

test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s
"""


def read(output, role="tests", code=1, reports=Path("/absent")):
    run = CheckRun(
        Check("check", "command", role), Finished(code, output, 0.1), reports, FILES, [Path("/my repo")]
    )
    return interpret(run, all_runners())


def test_mocha():
    result = read(MOCHA)
    assert (result.passed, result.skipped) == (("sums zero",), ("sums later",))
    assert [(f.summary, f.test_path) for f in result.failures] == [
        ("expected [ 3 ], got [ -1 ]", "test/a.js")
    ]


def test_jest(tmp_path):
    message = (
        "Error: \x1b[2mexpect(a).toBe(b)\n\nExpected: 3\nReceived: -1\n    at f (/my repo/test/a.js:2:9)"
    )
    test = {"title": "adds", "ancestorTitles": ["sums"], "status": "failed", "failureMessages": [message]}
    file = {"name": "/my repo/test/a.js", "status": "failed", "assertionResults": [test]}
    (tmp_path / "jest.json").write_text(json.dumps({"testResults": [file]}))
    (failure,) = read("", reports=tmp_path).failures
    assert (failure.id, failure.summary) == ("test/a.js::sums > adds", "expected 3, got -1")
    assert failure.detail.startswith("test/a.js:2: second")


def test_quiet_cargo_passes_without_naming_its_tests():
    assert read(QUIET_CARGO, "required", code=0).status == "passed"


@pytest.mark.parametrize(
    "form",
    [
        "a.js:{}:1: error: wrong\n",
        "a.js({},1): error TS2322: wrong\n",
        "F401 wrong\n --> a.js:{}:8\n",
        "/my repo/a.js\n  {}:7  error  wrong  no-undef\n",
        "Diff in /my repo/a.js:{}:\n",
    ],
)
def test_a_finding_keeps_its_id_when_it_moves(form):
    (first,), (second,) = (read(form.format(line), "compare").failures for line in (1, 2))
    assert (first.id, first.kind, first.locations[0].path) == (second.id, "diagnostic", "a.js")


PIECES = [
    *(MOCHA + QUIET_CARGO).split("\n"),
    *("test adds ... ", "test adds ... FAILED", "---- adds stdout ----", "error: could not compile"),
    *("=== RUN   TestA", "--- FAIL: TestA (0.00s)", "panic: no", "FAIL\tcalc\t0.1s", "FAILED a.py::b"),
    *("a.js:0: x", "a.js:99999: x", 'File "a.js", line 1', "Traceback", "/\0:1:", "file:///%00:1:"),
]


@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=20)),
    st.sampled_from(["tests", "required", "compare"]),
)
def test_a_command_that_fails_is_never_read_as_passing(lines, role):
    result = read("\n".join(lines), role)
    assert result.status != "passed"
    assert all("\n" not in f.summary and f.detail.count("\n") < 12 for f in result.failures)
