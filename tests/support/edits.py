"""Replies, and what they do to an in-memory tree."""

import tempfile
from pathlib import Path

from ruchat.code.index import CodeIndex
from ruchat.code.syntax import TreeSitterSyntax
from ruchat.core.checks import Baseline, CheckResult, Failure
from ruchat.core.symbols import Symbol
from ruchat.core.work import Refusal, Scope
from ruchat.edits.changes import Change, check_size, with_moves
from ruchat.edits.document import RefusedError
from ruchat.edits.guards.whole_change import Overlay, guard_change
from ruchat.edits.patch import Patch, build_patch
from tests.support.repos import MemoryFiles

SYNTAX = TreeSitterSyntax()

CALC = "def add(a, b):\n    return a - b\n\n\ndef double(n):\n    return n * 2\n"
FIXED = CALC.replace("a - b", "a + b")
ADD = "def add(a, b):\n    return a + b\n"


def block(search, replace, path=""):
    search, replace = (text + "\n" * bool(text) for text in (search, replace))
    return f"{path}\n<<<<<<< SEARCH\n{search}=======\n{replace}>>>>>>> REPLACE\n"


def fence(code, language="python", path=""):
    return f"{path}\n```{language}\n{code}```\n"


def attempt(reply, files, *, planned=None, focus=None, **scope):
    """`focus` is a Symbol, or the name of a definition in the first file."""
    if isinstance(focus, str):
        path, text = next(iter(files.items()))
        focus = next(symbol for symbol in SYNTAX.definitions(path, text) if symbol.name == focus)
    scope = Scope(files=tuple(planned or files), focus=focus, **scope)
    return build_patch(reply, MemoryFiles(files), scope, SYNTAX)


def judged(reply, files, *, passing=(), failing=(), is_draft=False, **options):
    """The reply as a whole change. `passing` and `failing` are the ids of the baseline's tests."""
    patch = attempt(reply, files, **options)
    if isinstance(patch, Refusal):
        return patch
    before = MemoryFiles(files)
    changes = with_moves([Change.of(path, before.read(path), data) for path, data in patch.changes.items()])
    scope = Scope(files=(), **{key: options[key] for key in options.keys() - {"planned", "focus"}})
    try:
        check_size(changes, scope.limits, SYNTAX)
    except RefusedError as error:
        return error.refusal
    failures = [Failure(id=id, check="tests", summary="", test_path=id.partition("::")[0]) for id in failing]
    result = CheckResult(name="tests", command="", status="failed", passed=passing, failures=failures)
    with tempfile.TemporaryDirectory() as cache:
        indexes = (CodeIndex(each, SYNTAX, Path(cache)) for each in (before, Overlay(before, patch.changes)))
        return guard_change(changes, *indexes, scope, Baseline(results=[result]), is_draft=is_draft)


def patched(reply, files, **options):
    patch = attempt(reply, files, **options)
    assert isinstance(patch, Patch), patch
    return {path: data if data is None else data.decode() for path, data in patch.changes.items()}


def edited(reply, text, path="calc.py", **options):
    changes = patched(reply, {path: text}, **options)
    assert list(changes) == [path]
    return changes[path]


def refused(reply, files, **options):
    refusal = judged(reply, files, **options)
    assert isinstance(refusal, Refusal), refusal
    return refusal


def place(path, start, end, name="", kind="lines"):
    return Symbol(path=path, name=name, kind=kind, start=start, body=start, end=end)
