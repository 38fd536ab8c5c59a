"""Matches the way a person names a test to the ids that runners give."""

import posixpath
import re

from ruchat.core.checks import Baseline
from ruchat.core.regex import regex

_SEPARATOR = regex(r"::| > |[./]")


def resolve_test(baseline: Baseline, given: str) -> tuple[str, ...]:
    """The ids of the failures that `given` names: a full id, a file or folder, or a name."""
    failures = baseline.failures
    given = given.strip()
    if any(failure.id == given for failure in failures):
        return (given,)
    named = tuple(f.id for f in failures if given == f.test_name or names_test(given, f.id, f.test_path))
    if named or "::" not in given:
        return named
    # The test's file does not load, so the test itself has no result.
    return tuple(f.id for f in failures if f.hides and given.removeprefix("./").startswith(f.hides))


def names_test(given: str, id: str, path: str | None = None) -> bool:
    if not given:
        return False
    as_path = posixpath.normpath(given)
    if f"/{as_path}/" in f"/{path or id.partition('::')[0]}/":
        return True
    wanted, parts = _parts(given.removeprefix("./")), _parts(id)
    if "[" in given and given.partition("[")[2] != id.partition("[")[2]:
        return False
    # In order but with gaps, so that "test_a.py::test_b" finds "tests/test_a.py::Class::test_b".
    rest = iter(parts)
    return all(part in rest for part in wanted)


def _parts(name: str) -> list[str]:
    return _SEPARATOR.split(re.sub(r"\[.*| #\d+$", "", name))
