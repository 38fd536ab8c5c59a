"""Names that a change leaves undefined: removed and still used, or brought in and never defined."""

import builtins
import posixpath
import re
import symtable
import warnings
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from ruchat.code.index import CodeIndex
from ruchat.code.languages import family_of
from ruchat.code.references import EVERYTHING, Binding, code_only
from ruchat.code.resolver import FILE_SCOPED
from ruchat.code.scopes import Scopes
from ruchat.code.words import identifiers
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex

_EXPECTS_FAILURE = regex(r"\s*(try\b|with .*(raises|Raises|suppress)|if .*(hasattr|typeof))")
_MAX_REEXPORTS = 6

_INJECTED = {"_", "reveal_type", "WindowsError", "get_ipython"}


class Use(NamedTuple):
    name: str
    path: str
    line: int


class Removals:
    """`changed` gives each changed file's path after the change, by its path before."""

    def __init__(self, before: CodeIndex, after: CodeIndex, changed: Mapping[str, str]) -> None:
        self._before, self._after = before, after
        self._changed = {old: new for old, new in changed.items() if family_of(old) and old in before.paths}
        self._origins = {new: old for old, new in self._changed.items()}
        self._code = cache(lambda index, path: code_only(path, index.text(path)))
        self._scopes = cache(lambda index, path: Scopes(path, index.text(path)))

    @cached_property
    def definitions(self) -> list[Symbol]:
        """Those that their file no longer has."""
        return [
            symbol
            for old, new in self._changed.items()
            if (kept := {each.name for each in self._after.symbols(new)}) is not None
            for symbol in self._before.symbols(old)
            if symbol.name not in kept and symbol.kind != "lines" and not symbol.is_test
        ]

    def uses(self) -> list[Use]:
        gone = [old for old in self._changed if old not in self._after.paths]
        names = {each.name for each in self.definitions if "." not in each.name}
        names |= {each.name for old in gone for each in self._before.symbols(old) if each.kind != "lines"}
        for old, new in self._changed.items():
            names |= self._before.resolver.bindings(old).keys() - self._after.resolver.bindings(new).keys()
            names |= self._exports(self._before, old) - self._exports(self._after, new)
        words = identifiers(
            " ".join([*names, *(step for path in gone for step in path.rpartition(".")[0].split("/")[-2:])])
        )
        users = {*(self._after.search("uses", words) if words else ()), *self._origins}
        found = [
            use
            for path in sorted(users)
            if path in self._after.paths and family_of(path) in FILE_SCOPED and (names or gone)
            for use in (*self._through_imports(path, names), *self._unbound(path, names))
        ]
        for symbol in self.definitions:
            if family_of(symbol.path) not in FILE_SCOPED:
                found += self._across_files(symbol)
            elif symbol.kind == "method":
                found += self._of_member(symbol)
        return [use for use in dict.fromkeys(found) if not self._is_allowed_for(use)]

    def _through_imports(self, path: str, names: set[str]) -> Iterator[Use]:
        origin, before, after = self._origins.get(path, path), self._before.resolver, self._after.resolver
        for binding in self._after.resolver.imports(path):
            was = before.module_file(origin, binding.module) or before.module_file(path, binding.module)
            now = after.module_file(path, binding.module)
            inner = posixpath.join(binding.module, binding.name)
            if was and not now and not self._is_folder(was):
                yield self._import_of(path, was, posixpath.basename(binding.module))
            elif (binding.name and was and now and self._loses(was, now, binding.name)) or (
                binding.name
                and not now
                and before.module_file(origin, inner)
                and not after.module_file(path, inner)
            ):
                yield self._import_of(path, binding.name, binding.name)
            elif binding.local != EVERYTHING:
                yield from self._through_module(path, binding)
            elif was and now and family_of(path) == "python":
                lost = {
                    name
                    for name in names
                    if self._loses(was, now, name) and not self._provides(self._after, path, name)
                }
                yield from self._unbound_uses(path, lost)

    def _through_module(self, path: str, binding: Binding) -> Iterator[Use]:
        """Chains such as `module.name` and `package.module.name`."""
        modules = [each for each in self._after.resolver.imported(path, binding) if isinstance(each, str)]
        for node in self._scopes(self._after, path).names.get(binding.local, []) if modules else ():
            scopes = self._scopes(self._after, path)
            declaration = scopes.declaration(node) if scopes.is_plain(node) else None
            if not declaration or (
                not re.search("import|require", self._after.lines(path)[declaration.start_point[0]])
                and scopes.scope(declaration) != scopes.root
            ):
                continue
            line = self._after.lines(path)[node.start_point[0]].encode()[node.end_point[1] :].decode()
            chain = re.match(r"((?:\.\w+)*)(\s*=[^=])?", line)
            steps = chain[1].split(".")[1 : -1 if chain[2] else None] if chain else []
            module: str | None = modules[0]
            for name in steps:
                if module and module in self._before.paths and self._loses(module, module, name):
                    yield Use(name, path, node.start_point[0] + 1)
                inside = self._after.resolver.exported(module, name) if module else []
                module = next((each for each in inside if isinstance(each, str)), None)

    def _unbound(self, path: str, names: set[str]) -> Iterator[Use]:
        """A file's uses of what it had itself."""
        if old := self._origins.get(path):
            had = self._scopes(self._before, old)
            own = {
                name
                for name in names
                if had.visible(name, had.root.children[0] if had.root.children else had.root)
            }
            if family_of(path) == "python":
                own = {
                    name
                    for name in own
                    if not self._provides(self._after, path, name) and name not in dir(builtins)
                }
                listed = re.search(r"(?ms)^__all__\b[^=]*= *[\[(].*?[\])]", self._after.text(path))
                for name in sorted(own & set(re.findall(r"""['"](\w+)['"]""", listed[0] if listed else ""))):
                    yield Use(name, path, self._line_of(path, rf"""['"]{name}['"]"""))
            else:  # an import may have become a global, such as `URL`, or the runner's `test`
                own -= {
                    each.local
                    for each in self._before.resolver.imports(old)
                    if not each.module.startswith(".") and not self._is_unused_global(each)
                }
            yield from self._unbound_uses(path, own)

    def _is_unused_global(self, binding: Binding) -> bool:
        return not binding.name and binding.local not in ("process", "console", "crypto", "fetch", "test")

    def _unbound_uses(self, path: str, names: set[str]) -> Iterator[Use]:
        unbound = self._scopes(self._after, path).unbound() if names else {}
        for name in sorted(names & unbound.keys()):
            yield from (Use(name, path, node.start_point[0] + 1) for node in unbound[name])

    def _of_member(self, member: Symbol) -> Iterator[Use]:
        """Only where the source shows the class, since any object may have a method of this name."""
        owner, name = member.name.rpartition(".")[0], member.short_name
        path = self._changed[member.path]
        kind = next(
            (each for each in self._after.symbols(path) if each.name == owner and each.kind == "class"), None
        )
        if kind is None or self._may_have(kind, name):
            return
        for user in self._after.search("uses", [name]):
            code, short = self._code(self._after, user), re.escape(kind.short_name)
            if not re.search(rf"\.{re.escape(name)}\b", code):
                continue
            is_known = kind in self._after.resolver.exported(user, kind.short_name)
            for found in re.finditer(rf"(?<![\w.])(\w+)(\([^()]*\))?\.{re.escape(name)}\b(?! *=[^=])", code):
                line = code.count("\n", 0, found.start()) + 1
                holder = self._after.at(user, line)
                own = holder and self._after.resolver.owner(holder)
                if found[1] in ("self", "cls", "this"):
                    is_use = bool(
                        own and kind in self._after.resolver.lineage(own) and not self._may_have(own, name)
                    )
                else:
                    above = "\n".join(code.split("\n")[holder.start - 1 if holder else 0 : line])
                    values = re.findall(rf"\b{found[1]}(?:: *| *= *(?:new )?)(\w+(?:\([^()]*\)\.)?)", above)
                    is_use = is_known and (
                        found[1] == kind.short_name or (not found[2] and values[-1:] == [short])
                    )
                if is_use:
                    yield Use(member.name, user, line)

    def _may_have(self, kind: Symbol, name: str) -> bool:
        """Whether it is inherited, assigned or made up on demand. A library's base may bring anything."""
        lineage = self._after.resolver.lineage(kind)
        known = {each.short_name for each in lineage} | {
            "class",
            "object",
            "ABC",
            "abc",
            "export",
            "default",
            "extends",
        }
        for each in lineage:
            lines = self._code(self._after, each.path).split("\n")
            code = "\n".join(lines[each.start - 1 : each.end])
            bases = re.search(rf"class {each.short_name}\b([^:{{]*)", code)
            is_assigned = re.search(rf"(?m)(^\s*|\.){name} *(:|=[^=])|__getattr__", code)
            if is_assigned or (bases and identifiers(bases[1]) - known):
                return True
        return name in self._after.resolver.members(kind) or name.startswith("__")

    def _across_files(self, symbol: Symbol) -> Iterator[Use]:
        """In the languages whose names are seen across a package or program."""
        name = symbol.short_name
        if symbol.kind == "method" or any(
            family_of(each.path) == family_of(symbol.path) for each in self._after.find(name)
        ):
            return
        for user in self._before.callers(symbol):
            path = self._changed.get(user.path, user.path)
            if name in self._after.resolver.bindings(path) and name not in self._before.resolver.bindings(
                user.path
            ):
                continue  # it now comes from a library
            for each in (each for each in self._after.symbols(path) if each.name == user.name):
                lines = self._after.resolver.code(each).split("\n")
                unchanged = set(self._before.resolver.code(user).split("\n"))
                for number, line in enumerate(lines, each.start):
                    if line in unchanged and name in identifiers(line):
                        yield Use(name, path, number)

    def _loses(self, was: str, now: str, name: str) -> bool:
        is_touched = (
            was in self._changed
            or was.endswith("__init__.py")
            or EVERYTHING in self._before.resolver.bindings(was)
        )
        return (
            is_touched
            and self._provides(self._before, was, name)
            and not self._provides(self._after, now, name)
        )

    def _provides(self, index: CodeIndex, path: str, name: str, depth: int = 0) -> bool:
        """Whether a module may have the name. In doubt it does."""
        if family_of(path) == "python":
            scopes = self._scopes(index, path)
            first = scopes.root.children[:1]
            if first and any(scopes.visible(each, first[0]) for each in (name, "__getattr__")):
                return True
            if "globals" in scopes.names or (
                path.endswith("__init__.py") and index.resolver.module_file(path, f"./{name}")
            ):
                return True
        elif re.search(rf"\b{re.escape(name)}\b|module\.exports = (?!\{{)", self._code(index, path)):
            return True
        globs = (
            index.resolver.module_file(path, each.module)
            for each in index.resolver.bindings(path).get(EVERYTHING, [])
        )
        return any(
            not each or (depth < _MAX_REEXPORTS and self._provides(index, each, name, depth + 1))
            for each in globs
        )

    def _exports(self, index: CodeIndex, path: str) -> set[str]:
        """The names assigned at the top, under an `if` or `try` too, or on `exports`."""
        return set(re.findall(r"(?m)^(?: {4})?(?:exports\.)?(\w+) *= ", self._code(index, path)))

    def _is_folder(self, module: str) -> bool:
        """A Python package works without its `__init__.py`."""
        folder = module.removesuffix("__init__.py")
        return folder != module and any(
            path.startswith(folder) and path.endswith(".py") for path in self._after.paths
        )

    def _import_of(self, path: str, name: str, word: str) -> Use:
        return Use(
            name,
            path,
            self._line_of(
                path, rf"^(?=.*\b(import|from|require)\b).*{re.escape(word)}|^\s+{re.escape(word)}\b"
            ),
        )

    def _line_of(self, path: str, pattern: str) -> int:
        return next(
            (number for number, line in enumerate(self._after.lines(path), 1) if re.search(pattern, line)), 1
        )

    def _is_allowed_for(self, use: Use) -> bool:
        """Whether the code expects that the name may be missing."""
        return any(map(_EXPECTS_FAILURE.match, self._after.lines(use.path)[max(use.line - 2, 0) : use.line]))


def undefined_names(old: str, new: str) -> list[str]:
    before, after = _free_names(old), _free_names(new)
    if before is None or after is None or "import *" in new or "globals()" in new:
        return []
    if after <= before:
        return []
    excused = " ".join(re.findall(r"(?m)^.*# *(?:noqa|type: *ignore).*|^.*\n.*NameError.*\n.*", new))
    names = after - before - set(re.findall(r"\w+", excused)) - _INJECTED
    return sorted(name for name in names if not hasattr(builtins, name) and not name.startswith("__"))


def _free_names(source: str) -> set[str] | None:
    """None for code that this Python cannot read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tables = [symtable.symtable(source, "", "exec")]
    except (SyntaxError, ValueError, RecursionError):
        return None
    for table in tables:
        tables += table.get_children()
    names = [
        name for table in tables for name in table.get_symbols() if table is tables[0] or name.is_global()
    ]
    bound = {name.get_name() for name in names if name.is_assigned() or name.is_imported()}
    return {name.get_name() for name in names if name.is_referenced()} - bound
