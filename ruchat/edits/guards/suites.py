"""Reads a file of tests as statements, and tells where the new ones ask less than the old."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ruchat.core.repository import is_test_path
from ruchat.core.symbols import Symbol, Syntax
from ruchat.core.text import regex
from ruchat.edits.changes import Change
from ruchat.edits.document import lines_of, text_of
from ruchat.edits.imports import imported_names
from ruchat.edits.outline import COMMENT

ASSERTION = regex(
    r"\b(debug_)?assert|\bexpect\(|\b(EXPECT|ASSERT)_|\b(raises|warns)\(|\bt\.(Error|Fatal|Fail|is|equal|deepEqual)"
    r"|\brequire\.[A-Z]|\.should\b|\bfail\(|\bpanic!"
)
TOKEN = regex(r"\"(?:\\.|[^\"\\])*\"|'(?:\\.|[^'\\])*'|[\w.]+|[=!<>]=+|\S")
_FAILURE = regex(r"t\.(Error|Fatal|Fail)")
_DOCSTRING = regex(r"""(?:(?<=:\n)|\A)\s*r?("{3}|'{3}).*?\1""", re.S)
_IMPLICIT = regex(
    r"(?i)^(set_?up|tear_?down|pytestmark|__test__|TestMain$|pytest_(generate|runtest|fixture))"
)

Statements = list[str]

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


@dataclass(frozen=True)
class Suite:
    tests: dict[str, Statements]
    helpers: dict[str, Statements]  # a class has only what lies between its members
    variables: set[str]  # of the helpers
    imports: dict[str, str]  # for each name, the statement that would bring it in alone
    rest: Statements

    def users(self, names: Collection[str]) -> set[str]:
        """The tests that depend on any of these helpers or names, through other helpers too."""
        words = {name: words_of(body) for name, body in self.helpers.items()} if names else {}
        reached = set(names)
        while more := {name for name in words if words[name] & _short(reached)} - reached:
            reached |= more
        # Set-up code applies to a whole class or file, with no test naming it.
        around = {name.rpartition(".")[0] for name in reached if self.is_implicit(name)} | reached
        return {
            name
            for name, body in self.tests.items()
            if around and (words_of(body) & _short(reached) or {"", name.rpartition(".")[0]} & around)
        }

    def is_implicit(self, helper: str) -> bool:
        return bool(_IMPLICIT.match(helper.rpartition(".")[2])) or "autouse" in words_of(
            self.helpers.get(helper, [])
        )


@dataclass(frozen=True)
class Revision:
    change: Change
    old: Suite
    new: Suite


def read_suite(path: str, text: str, syntax: Syntax) -> Suite:
    first = 0
    if not is_test_path(path):  # Rust keeps its tests at the end of the file that they test.
        first = text.partition("cfg(test)")[0].count("\n") if "cfg(test)" in text else len(text)
    if first == len(text) or not syntax.language(path):
        return Suite({}, {}, set(), {}, statements_of(lines_of(text)[first:]))
    symbols = [symbol for symbol in syntax.definitions(path, text) if symbol.end > first]
    imports = [item for item in syntax.imports(path, text) if item.end > first]
    if path.endswith(".py"):
        text = _DOCSTRING.sub(lambda found: "\n" * found[0].count("\n"), text)
    left = dict(list(enumerate(lines_of(text), 1))[first:])

    def take(start: int, end: int) -> Statements:
        return statements_of([left.pop(number) for number in range(start, end + 1) if number in left])

    for item in imports:
        take(item.start, item.end)
    tests: dict[str, Statements] = defaultdict(list)
    for symbol in filter(_is_test, symbols):
        # In Python a second definition of a name hides the first. Elsewhere names may be only titles.
        earlier = [] if path.endswith(".py") else tests[symbol.name]
        tests[symbol.name] = earlier + take(symbol.start, symbol.end)
    helpers: dict[str, Statements] = defaultdict(list)
    for symbol in reversed(symbols):
        if not _is_test(symbol) and (body := take(symbol.start, symbol.end)):
            helpers[symbol.name] += body
    variables = {symbol.name for symbol in symbols if symbol.kind == "variable"}
    names = imported_names(imports, syntax.language(path) or "")
    return Suite(dict(tests), dict(helpers), variables, names, statements_of(list(left.values())))


def words_of(statements: Sequence[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(statements)))


def checks_of(statements: Sequence[str]) -> Statements:
    return [statement for statement in statements if ASSERTION.search(statement)]


def lost(before: Sequence[str], after: Sequence[str]) -> Statements:
    return list(Counter(before) - Counter(after))


def reads_alike(before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether they differ at most as a formatter would have them."""
    old, new = (
        re.sub(r"[\s;]|,(?=\s*[)\]}])", "", "".join(side)).replace("'", '"') for side in (before, after)
    )
    return old == new


def statements_of(lines: Sequence[str]) -> list[str]:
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
        if depth > 0 or ASSERTION.search(text):
            depth += sum(
                (token in "([") - (token in ")]") for token in TOKEN.findall(text) if len(token) == 1
            )
            depth = max(depth, 0)
    return statements


def _short(names: Collection[str]) -> set[str]:
    return {name.rpartition(".")[2] for name in names}


def _is_test(symbol: Symbol) -> bool:
    is_helper = symbol.path.endswith(".py") and not symbol.short_name.startswith("test")
    return symbol.is_test and not is_helper and symbol.kind in ("function", "method")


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
