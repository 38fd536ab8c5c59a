"""From a name in the source to the definition that it means."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ruchat.code.catalog import Catalog, in_tests, owner_of, window
from ruchat.code.languages import family_of
from ruchat.code.references import EVERYTHING, Binding, Reference, bindings, code_only, references
from ruchat.code.words import identifiers
from ruchat.core.symbols import Symbol

# Here a name must be imported from one file. Elsewhere it is seen across a package, crate or program.
FILE_SCOPED = ("python", "javascript")
_SELF = ("self", "cls", "this", "Self")
_MAX_REEXPORTS = 6
_MAX_AMBIGUITY = 3
_BUILT_IN_METHODS = {name for kind in (str, list, dict, set) for name in dir(kind)} | identifiers(
    "push length len map filter slice has set size next iter new clone is_empty contains to_string toString "
    "read write close match test equal trim includes unwrap Error String"
)
_JS_ENDINGS = (".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".mts", ".cts")


Place = Symbol | str  # a definition, or the path of a module


class Uses(NamedTuple):
    symbols: tuple[Symbol, ...]
    attributes: tuple[str, ...]  # asked of values whose type the source does not show


class Resolver:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.bindings = cache(self._bindings)
        self.uses = cache(self._uses)
        self.loose_uses = cache(self._loose_uses)
        self.members = cache(self._members)
        self.guess = cache(self._guess)
        self.module_file = cache(lambda importer, module: _module_file(catalog, importer, module))
        self._code = cache(lambda path: code_only(path, catalog.text(path)).split("\n"))
        self._names = cache(lambda path: identifiers("\n".join(self._code(path))))
        self._defined = cache(self._definitions_by_name)
        self._visible = cache(self._visible_across_files)

    def imports(self, path: str) -> list[Binding]:
        return [binding for each in self.bindings(path).values() for binding in each]

    def imported_files(self, path: str) -> Iterator[str]:
        for binding in self.imports(path):
            for module in (binding.module, posixpath.join(binding.module, binding.name).rstrip("/")):
                if found := self.module_file(path, module):
                    yield found

    def code(self, symbol: Symbol) -> str:
        """A symbol's own code: no comments, no strings, and none of a class's methods."""
        lines = self._code(symbol.path)[symbol.start - 1 : symbol.end]
        if symbol.kind == "class":
            for inner in self.catalog.symbols(symbol.path):
                if symbol.start < inner.start and inner.end <= symbol.end:
                    first, last = inner.start - symbol.start, inner.end - symbol.start + 1
                    lines[first:last] = [""] * (last - first)
        return "\n".join(lines)

    def _loose_uses(self, path: str) -> Uses:
        """What a file uses outside its definitions, imports aside."""
        lines = list(self._code(path))
        for symbol in self.catalog.symbols(path):
            if symbol.kind != "lines":
                lines[symbol.start - 1 : symbol.end] = [""] * (symbol.end - symbol.start + 1)
        imports = (
            r"^[ \t]*(?:from .*)?(?:import|use)\b[^\n({]*(?:[({][^)}]*.)?|(?:\{[^{}]*\}|\w+) = require\b"
        )
        return self.resolve(window(path, 1, 0), re.sub(imports, "", "\n".join(lines), flags=re.MULTILINE))

    def resolve(self, user: Symbol, code: str) -> Uses:
        symbols: list[Symbol] = []
        attributes: list[str] = []
        for reference in references(code):
            places, rest = self._follow(user, reference)
            symbols += [place for place in places if isinstance(place, Symbol) and place != user]
            attributes += rest
        return Uses(tuple(dict.fromkeys(symbols)), tuple(dict.fromkeys(attributes)))

    def owner(self, symbol: Symbol) -> Symbol | None:
        """The class that a member belongs to."""
        name = owner_of(symbol)
        if not name or (symbol.is_test and family_of(symbol.path) == "javascript"):
            return None
        found = self._defined(symbol.path).get(name) or self._lookup(symbol.path, name)
        return next((place for place in found if isinstance(place, Symbol) and place.kind == "class"), None)

    def lineage(self, kind: Symbol) -> list[Symbol]:
        """A class, then the classes that it extends."""
        found = [kind]
        for each in found:
            header = "\n".join(self._code(each.path)[each.start - 1 : max(each.body - 1, each.start)])
            for reference in references(header):
                places = self._lookup(each.path, reference.names[0])
                for name in reference.names[1:]:
                    places = [p for at in places if isinstance(at, str) for p in self.exported(at, name)]
                found += [p for p in places if isinstance(p, Symbol) and p.kind == "class" and p not in found]
        return found

    def exported(self, path: str, name: str, depth: int = 0) -> Sequence[Place]:
        """What a module means by a name, through any re-exports."""
        if own := [s for s in self._defined(path).get(name, []) if s.name == name and not s.is_test]:
            return own
        if depth < _MAX_REEXPORTS:
            imported = self.bindings(path)
            for binding in [*imported.get(name, []), *imported.get(EVERYTHING, [])]:
                wanted = binding._replace(name=name) if binding.local == EVERYTHING else binding
                if found := self.imported(path, wanted, depth + 1):
                    return found
        inner = self.module_file(path, f"./{name}") if path.endswith("__init__.py") else None
        return [inner] if inner else []

    def imported(self, path: str, binding: Binding, depth: int = 0) -> Sequence[Place]:
        module = self.module_file(path, binding.module)
        if binding.name in ("", "default"):
            return [module, *self._default_export(module)] if module else []
        if module and (found := self.exported(module, binding.name, depth)):
            return found
        inner = self.module_file(path, posixpath.join(binding.module, binding.name))
        return [inner] if inner else []

    def _bindings(self, path: str) -> dict[str, list[Binding]]:
        found: dict[str, list[Binding]] = {}
        for binding in bindings(path, self.catalog.text(path)):
            found.setdefault(binding.local, []).append(binding)
        return found

    def _definitions_by_name(self, path: str) -> dict[str, list[Symbol]]:
        found: dict[str, list[Symbol]] = {}
        for symbol in self.catalog.symbols(path):
            found.setdefault(symbol.short_name, []).append(symbol)
        return found

    def _uses(self, symbol: Symbol) -> Uses:
        return self.resolve(symbol, self.code(symbol))

    def _members(self, kind: Symbol) -> dict[str, list[Symbol]]:
        """By short name, inherited ones included."""
        found: dict[str, list[Symbol]] = {}
        for each in self.lineage(kind):
            scattered = family_of(each.path) in ("go", "rust", "c")
            paths = self.catalog.search("defines", [each.short_name]) if scattered else [each.path]
            for symbol in (symbol for path in paths for symbol in self.catalog.symbols(path)):
                if owner_of(symbol) == each.short_name and self.owner(symbol) in (each, None):
                    found.setdefault(symbol.short_name, []).append(symbol)
        return found

    def _follow(self, user: Symbol, reference: Reference) -> tuple[list[Place], Sequence[str]]:
        """The places along a chain of names, and the names left once the trail is lost."""
        first, *rest = reference.names
        if first in _SELF and rest:
            own = self._own_members(user, rest[0])
            return list(own), rest
        current = self._start(user, reference)
        if not current and first in self.bindings(user.path) and family_of(user.path) in FILE_SCOPED:
            return [], []  # a library's
        if not current and rest and first and family_of(user.path) not in FILE_SCOPED:
            return self._follow_package(user, reference)
        return self._descend(current, rest)

    def _descend(self, current: Sequence[Place], rest: Sequence[str]) -> tuple[list[Place], Sequence[str]]:
        places = list(current)
        for at, name in enumerate(rest):
            inner = [found for place in current for found in self._inside(place, name)]
            if not inner:
                return places, rest[at:]
            current = inner
            places += inner
        return places, []

    def _follow_package(self, user: Symbol, reference: Reference) -> tuple[list[Place], Sequence[str]]:
        names = reference.names
        for at in range(1, len(names)):
            if found := self._visible(user.path, names[at], names[at - 1]):
                return self._descend(found, names[at + 1 :])
        return [], [] if names[0] in self.bindings(user.path) else names[1:]

    def _inside(self, place: Place, name: str) -> Sequence[Place]:
        return self.exported(place, name) if isinstance(place, str) else self.members(place).get(name, [])[:1]

    def _own_members(self, user: Symbol, name: str) -> Sequence[Symbol]:
        kind = user if user.kind == "class" else self.owner(user)
        if kind:
            return self.members(kind).get(name, [])[:1]
        return [s for s in self._defined(user.path).get(name, []) if owner_of(s) == owner_of(user)]

    def _start(self, user: Symbol, reference: Reference) -> Sequence[Place]:
        name, family = reference.names[0], family_of(user.path)
        if not name:
            return []
        if (family in ("java", "c") or user.kind == "class") and (own := self._own_members(user, name)):
            return own
        is_likely_local = name.islower() and not (reference.called and len(reference.names) == 1)
        if family not in FILE_SCOPED and is_likely_local:
            return [s for s in self._defined(user.path).get(name, []) if s.kind != "method"]
        return self._lookup(user.path, name) or (self._fixture(user.path, name) if in_tests(user) else [])

    def _lookup(self, path: str, name: str) -> Sequence[Place]:
        return self.exported(path, name) if family_of(path) in FILE_SCOPED else self._visible(path, name, "")

    def _fixture(self, path: str, name: str) -> Sequence[Place]:
        found = (self._defined(conftest).get(name) for conftest in conftests(self.catalog, path))
        return next(filter(None, found), [])

    def _default_export(self, path: str) -> Sequence[Symbol]:
        if family_of(path) != "javascript":
            return []
        pattern = r"(?:export default|module\.exports =)(?: (?:async|function\*?|class|new))* (\w+)"
        named = re.search(pattern, "\n".join(self._code(path)))
        names = (named[1] if named else "", "default", "exports")  # the last two stand for anonymous ones
        return next(filter(None, map(self._defined(path).get, names)), [])

    def _visible_across_files(self, path: str, name: str, package: str) -> Sequence[Symbol]:
        """Of the definitions with this name, those that the qualifier, imports and folders favour."""
        family, imported = family_of(path), self.bindings(path)
        binding = imported.get(package or name, [Binding("", "")])[0]
        name = name if package else binding.name or name
        route = {*binding.module.split("/"), binding.name, package} - {""}
        globs = {part for each in imported.get(EVERYTHING, []) for part in each.module.split("/")}

        def is_visible(symbol: Symbol) -> bool:
            if family_of(symbol.path) != family or (symbol.kind == "method" and not binding.local):
                return False
            if in_tests(symbol) and symbol.path != path and family == "rust" and not (route | globs):
                return False
            if package:
                at_root = "/" not in symbol.path or symbol.path.endswith("lib.rs")
                is_crate = at_root and (family == "rust" or "/" in binding.module)
                return bool(route & _route_to(symbol)) or (is_crate and package not in ("std", "core"))
            return family != "go" or bool(globs) or posixpath.dirname(symbol.path) == posixpath.dirname(path)

        def favour(symbol: Symbol) -> tuple[int, ...]:
            steps = _route_to(symbol)
            return (
                len(route & steps),
                symbol.path == path,
                len(globs & steps),
                shared_folders(symbol.path, path),
            )

        if binding.module.partition("/")[0] in ("std", "java"):
            return []
        found = [symbol for symbol in self.catalog.find(name) if is_visible(symbol)]
        best = max(map(favour, found), default=())
        return [symbol for symbol in found if favour(symbol) == best][:_MAX_AMBIGUITY]

    def _guess(self, path: str, attribute: str) -> Sequence[Symbol]:
        """The methods that `something.attribute` may mean in a file."""
        found = [
            symbol
            for symbol in self.catalog.find(attribute)
            if symbol.kind == "method"
            and family_of(symbol.path) == family_of(path)
            and (symbol.path == path or not in_tests(symbol))
        ]
        mentioned = [symbol for symbol in found if owner_of(symbol) in self._names(path)]
        if mentioned:
            return [
                s for s in mentioned if self.owner(s) in (None, *self._lookup(path, owner_of(s)))
            ] or mentioned
        return found if len(found) <= _MAX_AMBIGUITY and not is_built_in(attribute) else []


def is_built_in(method: str) -> bool:
    """Whether standard strings and collections have a method of this name."""
    return method in _BUILT_IN_METHODS


def _route_to(symbol: Symbol) -> set[str]:
    return {*posixpath.splitext(symbol.path)[0].split("/"), *symbol.name.split(".")[:-1]}


def conftests(catalog: Catalog, path: str) -> list[str]:
    """The conftest.py files that apply to a file, nearest first."""
    found = catalog.named("conftest.py") if path.endswith(".py") else []
    return sorted((c for c in found if path.startswith(c.removesuffix("conftest.py"))), key=len, reverse=True)


def _module_file(catalog: Catalog, importer: str, module: str) -> str | None:
    """The Python or JavaScript file that a module's name stands for."""
    is_python = family_of(importer) == "python"
    is_relative = module.startswith(".")
    base = posixpath.normpath(posixpath.join(posixpath.dirname(importer), module)) if is_relative else module
    if is_python:
        names = [f"{base}.py", f"{base}/__init__.py"]
    else:
        base = re.sub(r"^[@~#]/|\.[cm]?[jt]sx?$", "", base)
        names = [f"{base}{index}{ending}" for index in ("", "/index") for ending in _JS_ENDINGS]
        names += [f"{base}/{folder}/index{ending}" for folder in ("src", "lib") for ending in _JS_ENDINGS]
    if is_relative:
        return next((name for name in map(posixpath.normpath, names) if name in catalog.paths), None)
    found = [
        path
        for name in names
        for path in catalog.named(name)
        # A package's own modules are not importable by their bare names.
        if path == name or f"{path.removesuffix(name)}__init__.py" not in catalog.paths
    ]
    return max(found, key=lambda path: (shared_folders(path, importer), -len(path)), default=None)


def shared_folders(one: str, other: str) -> int:
    pairs = list(zip(one.split("/")[:-1], other.split("/")[:-1], strict=False))
    return next((number for number, (left, right) in enumerate(pairs) if left != right), len(pairs))
