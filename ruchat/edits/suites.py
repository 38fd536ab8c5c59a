"""Reads a file of tests as statements: those of each test, of each helper, and the rest."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ruchat.core.files import is_test_path
from ruchat.core.regex import regex
from ruchat.core.symbols import Symbol, Syntax
from ruchat.edits.changes import Change
from ruchat.edits.document import lines_of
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
