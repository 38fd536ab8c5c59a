"""The ways in which a test's new statements can ask less than its old ones."""

import re
from collections import Counter
from collections.abc import Sequence

from ruchat.core.regex import regex
from ruchat.edits.document import text_of
from ruchat.edits.suites import TOKEN, checks_of, lost

SKIP = regex(
    r"(?<![\w.])(skip(If|Unless)?|SkipTest|xfail|importorskip|GTEST_SKIP)\(|\b(skip|todo|only): ?(true|['\"])"
    r"|\b(pytest|unittest|self|this|[tb]|ctx|context|it|test|describe|suite)(\.\w+)?"
    r"\.([sS]kip\w*|xfail|importorskip|only|todo|failing|expectedFailure)\b"
    r"|mark\.(skip|xfail)|@(skip|expectedFailure|Disabled|Ignore)|\bskip: ?(?!false|\d)"
    r"|\b(xit|xtest|xdescribe|fit|fdescribe)\(['\"`]|__test__|#!?\[(ignore|should_panic|cfg\((?!test\)))"
    r"|//go:build|\b(os\._exit|os\.Exit)\(0?\)|^(sys|process)\.exit\(0?\)",
    re.M,
)
CONDITIONAL = regex(r"skip[iI]f\b|skipUnless|importorskip|xfail\((?!\)|reason|strict|raises|['\"])\S")
_ESCAPE = regex(
    r"^(return;?$|if (False|0)\b|if \(?false\b)|(^except|\bsuppress\()\W*(AssertionError|Exception)?\W*$",
    re.M,
)
_MAY_ESCAPE = regex(r"^(return|except)\b|\bcatch\b|\bsuppress\(|\brecover\(\)", re.M)
_TEST_MARK = regex(r"cfg\(test\)|#\[(\w+::)*test\b|@Test\b")
_VACUOUS = regex(
    r"\bassert\w*(\.ok)?!?[ (]+(True|true|1)\)?;?$|\bor (True|1)\b|\|\| ?true\b|expect\(true\)"
    r"|assert (?P<left>.{1,80}) == (?P=left)$|(?:[eE]qual|_eq!)\((?P<first>.{1,80}), (?P=first)\)",
    re.M,
)
_CHECKER = regex(r"(?i)assert|expect|raises|approx|^to[A-Z]|equal|^ok$|^(not|is|in|or|and|if)$")
_EXACT = regex(r"==|[eE]qual\b|Equals\b|_eq!|_EQ\b|\.toBe\(|\bis (?!not)")
_CONSTANTS = ("True", "False", "None", "true", "false", "null", "nil", "undefined")


def disabling(before: Sequence[str], after: Sequence[str], *, in_test: bool = True) -> str | None:
    """How a test no longer checks anything, as a verb."""
    old, new = text_of(before), text_of(after)
    if _grows(SKIP, old, new) or _grows(_TEST_MARK, new, old):
        return "skips"
    if _grows(_VACUOUS, old, new) or (in_test and _grows(_ESCAPE, old, new)):
        return "disarms"
    return None


def bending(before: Sequence[str], after: Sequence[str], *, in_test: bool = True) -> str | None:
    """How a test still runs, but accepts what it did not, as a verb."""
    was, now = checks_of(before), checks_of(after)
    if in_test and _grows(_MAY_ESCAPE, text_of(before), text_of(after)):
        return "disarms"
    if len(now) < len(was):
        return "removes an assertion from"
    if _grows(_EXACT, text_of(now), text_of(was)):
        return "loosens an assertion of"
    if expectations_of(before) - expectations_of(after):
        return "changes what is expected by"
    if literals_of(_untitled(before)) - literals_of(_untitled(after)):
        return "changes the input of"
    return None


def only_adds(before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether it gains only assertions or cases, since what a test sets up decides what it asserts."""
    gained = lost(after, before)
    harmless = {*checks_of(gained), *(each for each in cases_of(after) if not each.startswith("@"))}
    return bool(gained) and not lost(before, after) and harmless.issuperset(gained)


def cases_of(statements: Sequence[str]) -> Sequence[str]:
    """The table above a parametrised test."""
    opens = (index for index, each in enumerate(statements) if re.search(r"^(async )?(def|fn) |\]\)\(", each))
    return statements[: next(opens, 0)]


def _untitled(statements: Sequence[str]) -> list[str]:
    return [
        each for each in statements if not re.match(r"(test|it|describe)(\.only|\.concurrent)?\(.*\{$", each)
    ]


def _grows(pattern: re.Pattern[str], old: str, new: str) -> bool:
    return len(pattern.findall(new)) > len(pattern.findall(old))


def literals_of(statements: Sequence[str]) -> Counter[str]:
    tokens = TOKEN.findall(" ".join(statements))
    return Counter(token.replace("'", '"') for token in tokens if token[0] in "'\"0123456789")


def expectations_of(statements: Sequence[str]) -> Counter[tuple[str, ...]]:
    return Counter(map(_expectation, checks_of(statements)))


def _expectation(assertion: str) -> tuple[str, ...]:
    """What a new call site keeps of an assertion: all but names, and the arguments of the code under test."""
    kept: list[str] = []
    hidden = 0
    for token in TOKEN.findall(assertion):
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
