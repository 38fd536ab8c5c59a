"""What a test may run, and how directly.

A value's type is seldom written down, so `x.total` counts for the `total` of every class that the
walk has met, and of no other class unless none of those has one.
"""

import heapq
import re
from collections.abc import Mapping
from itertools import count

from ruchat.code.catalog import in_tests
from ruchat.code.languages import language_of
from ruchat.code.resolver import Resolver, Uses, conftests, is_built_in
from ruchat.core.regex import regex
from ruchat.core.symbols import Symbol

MAX_REACHED = 1500
_CALL = 0.8
_UNSEEN_CALL = 0.45
_RUN_IMPLICITLY = regex(
    r"__\w+__|operator\W.*|~\w+|fmt|eq|cmp|partial_cmp|from|from_str|default|drop|deref|next|add|sub|mul|div"
    r"|neg|index|String|Error|Len|Less|Swap|toString|toJSON|equals|hashCode|compareTo|iterator|\[Symbol.*"
)
_DISPATCHES = regex(r"getattr\(self,|\bthis\[")
_SETS_UP = regex(r"def set_?up|autouse\s*=\s*True|@Before", re.IGNORECASE)


def is_constructor(symbol: Symbol) -> bool:
    language = language_of(symbol.path)
    *_, owner, name = ["", *symbol.name.split(".")]
    return name == owner or bool(language and name in language.constructors)


class Walk:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._reached: dict[Symbol, float] = {}
        self._queue: list[tuple[float, int, Symbol]] = []
        self._order = count()
        self._asked: dict[str, tuple[float, str]] = {}  # attribute: its weight, and the file that asked
        self._offered: dict[str, list[Symbol]] = {}

    def run(self, roots: Mapping[Symbol, float]) -> dict[Symbol, float]:
        """Each symbol with a weight: 1 for what a test calls itself, less with every step."""
        for root, weight in roots.items():
            self._push(root, weight)
            if root.is_test:
                self._set_up(root)
        self._drain()
        for attribute, (weight, path) in list(self._asked.items()):
            if attribute not in self._offered:
                for symbol in self._resolver.guess(path, attribute):
                    self._push(symbol, weight * _CALL)
        self._drain()
        return self._reached

    def _set_up(self, test: Symbol) -> None:
        resolver = self._resolver
        self._use(resolver.loose_uses(test.path), test.path, _UNSEEN_CALL)
        kind = resolver.owner(test)
        members = [s for named in resolver.members(kind).values() for s in named] if kind else []
        paths = [test.path, *conftests(resolver.catalog, test.path)]
        functions = [s for path in paths for s in resolver.catalog.symbols(path) if s.kind == "function"]
        for symbol in [*members, *functions]:
            is_helper = not symbol.short_name.startswith("test") and in_tests(symbol)
            if is_helper and _SETS_UP.search(resolver.code(symbol)):
                self._push(symbol, _CALL)

    def _push(self, symbol: Symbol, weight: float) -> None:
        if symbol not in self._reached:
            heapq.heappush(self._queue, (-weight, next(self._order), symbol))

    def _drain(self) -> None:
        while self._queue and len(self._reached) < MAX_REACHED:
            negated, _, symbol = heapq.heappop(self._queue)
            if symbol not in self._reached:
                weight = self._reached[symbol] = -negated
                is_free = in_tests(symbol) or symbol.kind in ("variable", "lines")
                self._use(self._resolver.uses(symbol), symbol.path, weight if is_free else weight * _CALL)
                if symbol.kind == "class" and not symbol.is_test:
                    self._meet(symbol, weight)
                elif symbol.kind == "method" and _DISPATCHES.search(self._resolver.code(symbol)):
                    self._dispatch(symbol, weight)

    def _dispatch(self, method: Symbol, weight: float) -> None:
        """A visitor picks a method by a computed name, which usually has a fixed prefix."""
        kind = self._resolver.owner(method)
        prefixes = tuple(re.findall(r"""["'`](\w{3,})""", self._resolver.catalog.source(method)))
        for name, members in self._resolver.members(kind).items() if kind else []:
            if name.startswith(prefixes):
                self._push(members[0], weight * _UNSEEN_CALL)

    def _use(self, uses: Uses, path: str, weight: float) -> None:
        for symbol in uses.symbols:
            self._push(symbol, weight)
        for attribute in uses.attributes:
            if attribute not in self._asked or self._asked[attribute][0] < weight:
                doubt = _CALL if is_built_in(attribute) and weight < 1 else 1
                self._asked[attribute] = (weight * doubt, path)
                for member in self._offered.get(attribute, []):
                    self._push(member, weight * doubt)

    def _meet(self, kind: Symbol, weight: float) -> None:
        for name, members in self._resolver.members(kind).items():
            self._offered.setdefault(name, []).extend(members)
            for member in members:
                if name in self._asked:
                    self._push(member, min(self._asked[name][0], weight / _CALL))
                if is_constructor(member):
                    self._push(member, weight * _CALL)
                elif _RUN_IMPLICITLY.fullmatch(name) and not _is_called_by_name(member):
                    self._push(member, weight * _UNSEEN_CALL)


def _is_called_by_name(member: Symbol) -> bool:
    """`add` and `next` stand for operators and loops in Rust alone."""
    return member.short_name.isalpha() and member.short_name.islower() and not member.path.endswith(".rs")
