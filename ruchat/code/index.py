"""One tree's symbols, and who uses whom."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from ruchat.code.catalog import Catalog, in_tests, owner_of, position, window
from ruchat.code.languages import family_of
from ruchat.code.reach import Walk, is_constructor
from ruchat.code.resolver import FILE_SCOPED, Resolver, Uses
from ruchat.core.checks import Failure
from ruchat.core.files import Files, is_test_path
from ruchat.core.regex import regex
from ruchat.core.symbols import Symbol, Syntax
from ruchat.core.text import clip
from ruchat.core.words import identifiers

_INDEX_FILES = ("__init__", "index", "mod", "lib")
_COMMENT = regex(r"\s*(//|/\*|\*|#(?!\s*define)|@)")
_FRAME_WEIGHT = 0.6


class CodeIndex(Catalog):
    def __init__(self, files: Files, syntax: Syntax, cache_dir: Path) -> None:
        super().__init__(files, syntax, cache_dir)
        self.resolver = Resolver(self)
        self._walk = cache(lambda roots: Walk(self.resolver).run(dict(roots)))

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
            imported = (binding for each in self.resolver.bindings(path).values() for binding in each)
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
        imported = (binding for each in self.resolver.bindings(user).values() for binding in each)
        whole = (binding for binding in imported if binding.name in ("", "default"))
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
        return [user for user in users if self._imports_file(user, path)]

    def _uses_file(self, user: str, path: str) -> bool:
        return any(used.path == path for symbol in self.symbols(user) for used in self.callees(symbol))

    def _imports_file(self, user: str, path: str) -> bool:
        imported = [binding for each in self.resolver.bindings(user).values() for binding in each]
        modules = {
            name for b in imported for name in (b.module, posixpath.join(b.module, b.name).rstrip("/"))
        }
        return any(self.resolver.module_file(user, module) == path for module in modules)


def _best_fit(tests: Sequence[Symbol], test_id: str) -> Symbol | None:
    """Among tests of one name, the one whose class and path the id spells."""
    spelt = identifiers(test_id)
    return min(
        tests,
        key=lambda test: (owner_of(test) not in spelt, -len(spelt & identifiers(test.path)), position(test)),
        default=None,
    )
