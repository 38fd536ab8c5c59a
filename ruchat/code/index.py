"""One tree's symbols, who uses whom, and what a test may run.

A value's type is seldom written down, so `x.total` counts for the `total` of every class that the
walk has met, and of no other class unless none of those has one.
"""

import heapq
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import count
from pathlib import Path

from ruchat.code.catalog import Catalog, in_tests, owner_of, position, window
from ruchat.code.languages import family_of, language_of
from ruchat.code.resolver import FILE_SCOPED, Resolver, Uses, conftests, is_built_in
from ruchat.code.words import identifiers
from ruchat.core.checks import Failure
from ruchat.core.repository import Files, is_test_path
from ruchat.core.symbols import Symbol, Syntax
from ruchat.core.text import clip, regex

MAX_REACHED = 1500
_CALL = 0.8
_UNSEEN_CALL = 0.45
_FRAME_WEIGHT = 0.6
_RUN_IMPLICITLY = regex(
    r"__\w+__|operator\W.*|~\w+|fmt|eq|cmp|partial_cmp|from|from_str|default|drop|deref|next|add|sub|mul|div"
    r"|neg|index|String|Error|Len|Less|Swap|toString|toJSON|equals|hashCode|compareTo|iterator|\[Symbol.*"
)
_DISPATCHES = regex(r"getattr\(self,|\bthis\[")
_SETS_UP = regex(r"def set_?up|autouse\s*=\s*True|@Before", re.IGNORECASE)

_INDEX_FILES = ("__init__", "index", "mod", "lib")
_COMMENT = regex(r"\s*(//|/\*|\*|#(?!\s*define)|@)")


class CodeIndex(Catalog):
    def __init__(self, files: Files, syntax: Syntax, cache_dir: Path, start: str = "") -> None:
        super().__init__(files, syntax, cache_dir, start)
        self.resolver = Resolver(self)
        self._walk = cache(lambda roots: _Walk(self.resolver).run(dict(roots)))

    def callees(self, symbol: Symbol) -> list[Symbol]:
        """The definitions that a symbol uses directly: functions, types and constants."""
        return self._definitions_of(symbol, self.resolver.uses(symbol))

    def _definitions_of(self, symbol: Symbol, uses: Uses) -> list[Symbol]:
        known = {found.short_name for found in uses.symbols}
        unknown = [attribute for attribute in uses.attributes if attribute not in known]
        guessed = [found for attribute in unknown for found in self.resolver.guess(symbol.path, attribute)]
        return [found for found in dict.fromkeys([*uses.symbols, *guessed]) if found != symbol]

    def callers(self, symbol: Symbol) -> list[Symbol]:
        """The definitions that use a symbol directly, tests included."""
        kind = self.resolver.owner(symbol) if is_constructor(symbol) else None
        targets = {symbol, kind or symbol}
        names = {target.short_name for target in targets}
        found = []
        for path in self.search("uses", identifiers(" ".join(names))):
            imported = self.resolver.imports(path)
            spellings = names | {binding.local for binding in imported if binding.name in names}
            spellings |= self._default_aliases(path, symbol)
            found += [
                user
                for user in self.symbols(path)
                if user not in targets
                and not (user.kind == "lines" and family_of(path) == "c")  # a prototype is no call
                and targets.intersection(self._used_under(user, spellings))
            ]
        return found

    def _used_under(self, user: Symbol, spellings: set[str]) -> list[Symbol]:
        """A symbol's callees on the lines that hold one of the spellings."""
        lines = [line for line in self.resolver.code(user).split("\n") if any(s in line for s in spellings)]
        return self._definitions_of(user, self.resolver.resolve(user, "\n".join(lines))) if lines else []

    def test_of(self, failure: Failure) -> Symbol | None:
        frames = [self.at(location.path, location.line) for location in failure.locations]
        running = [frame for frame in frames if frame and frame.is_test and frame.kind != "class"]
        named = self._tests_named(failure.test_name, failure.test_path) if failure.test_name else []
        likely = [test for test in named if test in running] or named or running
        return _best_fit(likely, failure.id)

    def test_with_id(self, test_id: str) -> Symbol | None:
        """The test behind an id, as any of the common runners spells it."""
        path, _, rest = test_id.partition("::")
        spelt = rest if path in self.paths else test_id
        plain = re.sub(r"\[.*\]$| \(.*\)$", "", spelt)
        for name in (spelt.rpartition(" > ")[2], *reversed(re.split(r"::|[.:/ ]", plain)[-2:])):
            if found := self._tests_named(name, path if path in self.paths else None):
                return _best_fit(found, test_id)
        return None

    def reach(self, failure: Failure) -> set[Symbol]:
        """Everything that a failing test may run."""
        return {symbol for symbol in self.closeness(failure) if symbol.kind != "lines"}

    def closeness(self, failure: Failure) -> Mapping[Symbol, float]:
        """What a failure reaches, with 1 for what its test calls directly and less with every step."""
        frames = (self.at(location.path, location.line) for location in failure.locations)
        roots = {frame: _FRAME_WEIGHT for frame in frames if frame}
        if test := self.test_of(failure):
            roots[test] = 1.0
        else:
            paths = [failure.test_path or "", *(location.path for location in failure.locations)]
            for path in filter(is_test_path, paths):
                roots[window(path, 1, len(self.lines(path)))] = 1.0
        return self._walk(tuple(roots.items()))

    def reach_of(self, symbol: Symbol) -> Mapping[Symbol, float]:
        return self._walk(((symbol, 1.0),))

    def affected_tests(self, paths: Iterable[str]) -> list[str]:
        """The files with tests that depend on any of the paths, the most direct first."""
        affected = list(dict.fromkeys(paths))
        seen = set(affected)
        for path in affected:
            fresh = [user for user in self._dependents(path, seen) if user not in seen]
            affected += fresh
            seen.update(fresh)
        return [path for path in affected if self._holds_tests(path)]

    def outline(self, path: str) -> str:
        """A file's signatures, one a line, with members indented."""
        symbols = [symbol for symbol in self.symbols(path) if symbol.kind != "lines"]
        classes = [symbol for symbol in symbols if symbol.kind == "class"]
        return "".join(
            "  " * sum(kind.start < symbol.start <= kind.end for kind in classes)
            + self.signature(symbol)
            + "\n"
            for symbol in symbols
        )

    def signature(self, symbol: Symbol) -> str:
        """On one line, without documentation or decorators."""
        lines = self.lines(symbol.path)[symbol.start - 1 : symbol.end]
        code = self.resolver.code(symbol).split("\n")
        declares = (
            at
            for at, line in enumerate(lines[: symbol.body - symbol.start + 1])
            if symbol.short_name in code[at] and not _COMMENT.match(line)
        )
        first = next(declares, max(min(symbol.body - symbol.start - 1, len(lines) - 1), 0))
        head = lines[first : max(symbol.body - symbol.start, first + 1)]
        if symbol.path.endswith(".py") and symbol.kind != "variable":
            ends = (at for at in range(len(head)) if code[first + at].rstrip().endswith(":"))
            head = head[: max(ends, default=0) + 1]
        joined = " ".join("".join(head).split()).replace("( ", "(").replace(", )", ")").removesuffix(" {")
        return clip(joined, 240).partition("\n")[0]

    def _default_aliases(self, user: str, symbol: Symbol) -> set[str]:
        """The names under which a file imports a module's default export."""
        whole = (binding for binding in self.resolver.imports(user) if binding.name in ("", "default"))
        return {b.local for b in whole if self.resolver.module_file(user, b.module) == symbol.path}

    def _tests_named(self, name: str, path: str | None) -> list[Symbol]:
        symbols = self.symbols(path) if path and path in self.paths else self.find(name)
        tests = [symbol for symbol in symbols if in_tests(symbol) and symbol.kind in ("function", "method")]
        exact = [test for test in tests if name in (test.name, test.short_name)]
        return exact or [test for test in tests if test.is_test and name.endswith(f" {test.name}")]

    def _holds_tests(self, path: str) -> bool:
        is_script = is_test_path(path) and re.search("test|spec", posixpath.basename(path), re.IGNORECASE)
        if is_script and family_of(path) and not path.endswith("conftest.py"):
            return path in self.paths
        return any(symbol.is_test for symbol in self.symbols(path))

    def _dependents(self, path: str, known: set[str]) -> Sequence[str]:
        folder, name = posixpath.split(path)
        if name == "conftest.py":
            return sorted(other for other in self.paths if other.startswith(folder) and is_test_path(other))
        if family_of(path) not in FILE_SCOPED:
            names = {symbol.short_name for symbol in self.symbols(path) if not symbol.is_test}
            users = [user for user in self.search("uses", names) if user not in known]
            return [user for user in users if self._uses_file(user, path)]
        stem = name.partition(".")[0]
        spelt = identifiers(posixpath.basename(folder) if stem in _INDEX_FILES else stem)
        nearby: set[str] = set()
        if stem in _INDEX_FILES:  # may be imported as "." or ".."
            nearby = {other for other in self.paths if other.startswith(folder) and family_of(other)}
        users = sorted({*self.search("uses", spelt), *nearby} - known)
        return [user for user in users if path in self.resolver.imported_files(user)]

    def _uses_file(self, user: str, path: str) -> bool:
        return any(used.path == path for symbol in self.symbols(user) for used in self.callees(symbol))


def is_constructor(symbol: Symbol) -> bool:
    language = language_of(symbol.path)
    *_, owner, name = ["", *symbol.name.split(".")]
    return name == owner or bool(language and name in language.constructors)


class _Walk:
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


def _best_fit(tests: Sequence[Symbol], test_id: str) -> Symbol | None:
    """Among tests of one name, the one whose class and path the id spells."""
    spelt = identifiers(test_id)
    return min(
        tests,
        key=lambda test: (owner_of(test) not in spelt, -len(spelt & identifiers(test.path)), position(test)),
        default=None,
    )
