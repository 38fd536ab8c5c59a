"""Tells honest changes to tests from those that only make them easier to pass."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ruchat.core.files import is_test_path
from ruchat.core.regex import regex
from ruchat.core.symbols import Symbol, Syntax
from ruchat.edits.changes import Change
from ruchat.edits.document import lines_of, text_of
from ruchat.edits.outline import COMMENT
from ruchat.edits.paths import basename
from ruchat.edits.permissions import Permissions, mentions
from ruchat.edits.refusal import RefusedError, excerpt

_SKIP = regex(
    r"\b(skip(if|If|Unless|Test|Now|f)?|Skip(Test|Now|f)?|xfail|importorskip|expectedFailure"
    r"|GTEST_SKIP)\b ?[(:]"
    r"|mark\.(skip|xfail)|@(unittest\.)?(skip|expectedFailure|Disabled|Ignore)|raise (unittest\.)?SkipTest"
    r"|\.(only|todo|failing)\(|\b(todo|only): ?true|\b(xit|xtest|xdescribe|fit|fdescribe)\(['\"`]|__test__"
    r"|#!?\[(ignore|should_panic|cfg\((?!test\)))|//go:build|\b(sys\.exit|os\._exit"
    r"|process\.exit|os\.Exit)\(0?\)"
)
_ESCAPE = regex(
    r"^(return\b|except\b|if (False|0)\b|if \(?false\b)|\bcatch\b|\bsuppress\(|\brecover\(\)", re.M
)
_ASSERTION = regex(
    r"\b(debug_)?assert|\bexpect\(|\b(EXPECT|ASSERT)_|\braises\(|\bt\.(Error|Fatal|Fail|is|equal|deepEqual)"
    r"|\brequire\.[A-Z]|\.should\b|\bfail\(|\bpanic!"
)
_FAILURE = regex(r"t\.(Error|Fatal|Fail)")
_TEST_MARK = regex(r"cfg\(test\)|#\[(\w+::)*test\b|@Test\b")
_VACUOUS = regex(
    r"\bassert\w*(\.ok)?!?[ (]+(True|true|1)\)?;?$|\bor (True|1)\b|\|\| ?true\b|expect\(true\)"
    r"|assert (?P<left>.{1,80}) == (?P=left)$|(?:[eE]qual|_eq!)\((?P<first>.{1,80}), (?P=first)\)",
    re.M,
)
_CHECKER = regex(r"(?i)assert|expect|raises|approx|^to[A-Z]|equal|^ok$|^(not|is|in|or|and|if)$")
_TOKEN = regex(r"\"(?:\\.|[^\"\\])*\"|'(?:\\.|[^'\\])*'|[\w.]+|[=!<>]=+|\S")
_EXACT = regex(r"==|[eE]qual\b|Equals\b|_eq!|_EQ\b|\.toBe\(|\bis (?!not)")
_EXAMPLE = regex(r"(?m)^[ \t]*(//[/!].*\bassert.*|>>> .*\n.*)")
_CONSTANTS = ("True", "False", "None", "true", "false", "null", "nil", "undefined")


@dataclass(frozen=True)
class _Suite:
    tests: dict[str, list[str]]  # the statements of each test
    rest: list[str]  # the other statements, without the imports
    helpers: set[str]


def altered_tests(changes: Sequence[Change], goal: Permissions, syntax: Syntax) -> tuple[str, ...]:
    """The existing tests that no longer check just what they did. Refuses those that check less."""
    suites = {
        change: (_suite(change.path, change.old, syntax), _suite(change.path, change.new, syntax))
        for change in changes
    }
    fixes_code = any(not is_test_path(change.path) and not old.tests for change, (old, _) in suites.items())
    bends_to_code = goal.wants_green or (goal.is_repair and not fixes_code)
    arrivals = [
        body for old, new in suites.values() for name, body in new.tests.items() if name not in old.tests
    ]
    altered: list[str] = []
    for change, (old, new) in suites.items():
        if _changes_the_setting(change, syntax):
            altered.append(change.path)
        if change.created:
            continue
        for name, before in old.tests.items():
            after = new.tests.get(name) or _successor(before, arrivals)
            if fault := _fault(before, after, goal, bends_to_code):
                raise _refusal(f"{fault} `{name}` in {change.path}", before)
            if after is None or _is_altered(before, after):
                altered.append(name.rpartition(".")[2] if " " not in name else name)
        if old.tests or is_test_path(change.path):
            remains = new.rest if change.data is not None or old.tests else None
            gone = set(old.tests) - set(new.tests)
            if not gone and (fault := _fault(old.rest, remains, goal, bends_to_code, in_test=False)):
                raise _refusal(f"{fault} the tests in {change.path}", _lost(old.rest, new.rest))
            if _lost(old.rest, new.rest) or _is_shadowed(change, old, new):
                altered.append(change.path)
    return tuple(dict.fromkeys(altered))


def _changes_the_setting(change: Change, syntax: Syntax) -> bool:
    """Whether tests that read as before may now run other code, or examples expect something else."""
    if change.created:
        return basename(change.path) == "conftest.py"
    if _lost(_EXAMPLE.findall(change.old), _EXAMPLE.findall(change.new)):
        return True
    if not is_test_path(change.path):
        return False
    old, new = (
        " ".join(each.text for each in syntax.imports(change.path, text)) for text in (change.old, change.new)
    )
    return bool(set(re.findall(r"\w+", old)) - set(re.findall(r"\w+", new)))


def _refusal(what: str, lines: Sequence[str]) -> RefusedError:
    shown = f"\n{excerpt(lines, 0, 6)}" if lines else ""
    message = f"The edit {what}, which the goal does not ask for. Keep the tests, and change the code.{shown}"
    return RefusedError("weakens_tests", message)


def _suite(path: str, text: str, syntax: Syntax) -> _Suite:
    lines, symbols = lines_of(text), syntax.definitions(path, text)
    tests: dict[str, list[str]] = defaultdict(list)
    taken = {index for item in syntax.imports(path, text) for index in range(item.start - 1, item.end)}
    for symbol in symbols:
        if _is_test(symbol):
            # A second definition of a name hides the first, except where names are only titles.
            earlier = tests[symbol.name] if " " in symbol.name or not path.endswith(".py") else []
            tests[symbol.name] = earlier + _statements(lines[symbol.start - 1 : symbol.end])
            taken.update(range(symbol.start - 1, symbol.end))
    first = 0
    if not is_test_path(path):  # Rust keeps its tests at the end of the file that they test.
        first = next((index for index, line in enumerate(lines) if "cfg(test)" in line), len(lines))
    rest = _statements([lines[index] for index in range(first, len(lines)) if index not in taken])
    return _Suite(dict(tests), rest, {symbol.short_name for symbol in symbols if not _is_test(symbol)})


def _is_test(symbol: Symbol) -> bool:
    return symbol.is_test and symbol.kind in ("function", "method")


def _statements(lines: Sequence[str]) -> list[str]:
    """Lines without comments and layout. An assertion that spans several becomes one."""
    statements: list[str] = []
    depth = 0
    for line in lines:
        text = " ".join(re.sub(r"\s(#|//) [^'\"]*$", "", line).split())
        if not text or (COMMENT.match(text) and not text.startswith("//go:")):
            continue
        if depth > 0 and text[0] in ")]":
            statements[-1] = statements[-1].removesuffix(",") + text
        elif depth > 0:
            statements[-1] += " " * statements[-1].endswith(",") + text
        elif statements and statements[-1].startswith("if ") and (failure := _FAILURE.match(text)):
            statements[-1] += f" {failure[0]}"  # Go asserts with a condition; the message is no part of it
            continue
        else:
            statements.append(text)
        if depth > 0 or _ASSERTION.search(text):
            depth += sum(
                (token in "([") - (token in ")]") for token in _TOKEN.findall(text) if len(token) == 1
            )
            depth = max(depth, 0)
    return statements


def _successor(before: Sequence[str], arrivals: Sequence[list[str]]) -> list[str] | None:
    """The same test under another name, or in another file."""
    expected = _expectations(before)
    same = (body for body in arrivals if len(body) == len(before) and _checks(body) == _checks(before))
    alike = (
        body for body in arrivals if expected and len(body) == len(before) and _expectations(body) == expected
    )
    return next(same, None) or next(alike, None)


def _fault(
    before: Sequence[str],
    after: Sequence[str] | None,
    goal: Permissions,
    bends_to_code: bool,
    in_test: bool = True,
) -> str | None:
    old, new = text_of(before), text_of(after or [])
    if before == after or goal.removes_test(old):
        return None
    tests_what_goes = any(
        goal.removes(name) for name in set(re.findall(r"(\w{3,})\(", old)) if not mentions(new, name)
    )
    if after is None:
        return None if tests_what_goes else "deletes"
    if _grows(_SKIP, old, new) or _grows(_TEST_MARK, new, old):
        return "skips"
    if _grows(_VACUOUS, old, new) or (in_test and _grows(_ESCAPE, old, new)):
        return "disarms"
    if goal.edits_tests or tests_what_goes:
        return None
    was, now = _checks(before), _checks(after)
    if len(now) < len(was):
        return "removes an assertion from"
    if _grows(_EXACT, text_of(now), text_of(was)):
        return "loosens an assertion of"
    if bends_to_code and _expectations(before) - _expectations(after):
        return "changes what is expected by"
    if goal.wants_green and _literals(was) - _literals(now):
        return "changes the input of"
    return None


def _grows(pattern: re.Pattern[str], old: str, new: str) -> bool:
    return len(pattern.findall(new)) > len(pattern.findall(old))


def _checks(statements: Sequence[str]) -> list[str]:
    return [statement for statement in statements if _ASSERTION.search(statement)]


def _literals(statements: Sequence[str]) -> Counter[str]:
    tokens = _TOKEN.findall(" ".join(statements))
    return Counter(token.replace("'", '"') for token in tokens if token[0] in "'\"0123456789")


def _expectations(statements: Sequence[str]) -> Counter[tuple[str, ...]]:
    return Counter(map(_expectation, _checks(statements)))


def _expectation(assertion: str) -> tuple[str, ...]:
    """What a new call site keeps of an assertion: all but names, and the arguments of the code under test."""
    kept: list[str] = []
    hidden = 0
    for token in _TOKEN.findall(assertion):
        if hidden:
            hidden += (token == "(") - (token == ")")
        elif token == "(" and kept[-1:] == ["_"]:
            hidden = 1
        elif (
            re.match(r"\.?[^\W\d]", token)
            and token not in _CONSTANTS
            and not _CHECKER.search(token.rpartition(".")[2] if "assert" not in token else token)
        ):
            kept += [] if kept[-1:] == ["_"] else ["_"]
        elif token not in (":", ";", "&"):
            kept.append(token.replace("'", '"'))
    return tuple(kept)


def _lost(before: Sequence[str], after: Sequence[str]) -> list[str]:
    return list(Counter(before) - Counter(after))


def _is_altered(before: Sequence[str], after: Sequence[str]) -> bool:
    """Anything but added assertions counts, since what a test sets up decides what it asserts."""
    gained = _lost(after, before)
    return (
        bool(_lost(before, after)) or len(_checks(gained)) < len(gained) or (not gained and before != after)
    )


def _is_shadowed(change: Change, old: _Suite, new: _Suite) -> bool:
    """Whether the test file now brings its own version of something that it used."""
    patched = any(re.match(r"\w+(\.\w+)+ = ", statement) for statement in _lost(new.rest, old.rest))
    return patched or any(mentions(change.old, name) for name in new.helpers - old.helpers)
