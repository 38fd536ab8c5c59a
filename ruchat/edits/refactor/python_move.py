"""Moving a definition between two Python modules."""

from __future__ import annotations

import builtins
import posixpath
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from ruchat.code.grammar import enclosing, root_of, text_of
from ruchat.code.languages import family_of
from ruchat.core.errors import UsageError
from ruchat.edits.refactor import python_imports
from ruchat.edits.refactor.definition_move import BY_HAND, Block, DefinitionMove, TopLevel
from ruchat.edits.refactor.importing import Imported, ImportEntry
from ruchat.edits.refactor.python_imports import (
    import_root,
    is_for_types,
    listed_in_all,
    locate,
    place_of,
    spelt,
)
from ruchat.edits.refactor.python_users import Relocation

if TYPE_CHECKING:
    from tree_sitter import Node


class PythonMove(DefinitionMove):
    def entries(self, root: Node) -> list[ImportEntry]:
        return python_imports.entries(root)

    def origin(self, path: str, imported: Imported) -> str:
        dotted = imported.dotted if imported.name or imported.alias else imported.local
        return (locate(self.index, path, dotted) or (dotted,))[0]

    def link(self, path: str, other: str, name: str) -> Imported:
        return Imported(self._in_place.spelling(place_of(other), self._root, path), name)

    def carried(self, imported: Imported) -> Imported:
        line = self._in_place.rewritten(self.path, self.to, spelt(imported))
        return self.entries(root_of(self.to, line))[0].imported._replace(is_type=imported.is_type)

    def add(self, path: str, imported: Imported) -> None:
        self.texts[path] = python_imports.added(path, self.texts[path], imported)

    def remove(self, path: str, is_doomed: Callable[[ImportEntry], bool]) -> None:
        self.texts[path] = python_imports.removed(path, self.texts[path], is_doomed)

    def carry_out(self) -> None:
        self.cut()
        source = self.top_level(self.path)
        kept = self._public(source)
        stays = self.name in kept or bool(source.uses(self.name))
        self.drop_import_in_target()
        self._paste(self.blocks)
        self._supply_all()
        gone = self._drop_fallbacks(kept) | self.drop_unused_imports(kept | self._fallback_names)
        if stays:
            is_type = self.name not in kept and self._are_types(source.uses(self.name))
            self.add(self.path, self.link(self.path, self.to, self.name)._replace(is_type=is_type))
        self._follow({self.name, *gone}, stays=stays)
        for file in (self.source, self.target):
            self.texts[file.path] = python_imports.in_order(file.path, file.text, self.texts[file.path])

    def _check(self) -> None:
        for block in self.blocks:
            for name, uses in block.uses.items():
                if name != self.name and any(enclosing(use, "global_statement") for use in uses):
                    raise UsageError(f"`{self.name}` uses the global variable `{name}`.", BY_HAND)
        if any(enclosing(use, "global_statement") for use in self.source.uses(self.name)):
            raise UsageError(f"Functions change `{self.name}` as a global variable.", BY_HAND)
        super()._check()

    def _paste(self, blocks: list[Block]) -> None:
        code = self._in_place.rewritten(self.path, self.to, self.source.source(blocks))
        self.texts[self.to] = self.top_level(self.to).with_code(code)

    def _supply_all(self) -> None:
        needs = set(self.needs)
        for block in self._fallbacks:
            if not any(map(self.target.declaring, block.declares)):
                self._paste([block])
                needs |= block.uses.keys()
        for name in sorted(needs - self._fallback_names):
            if self.source.declaring(name):
                uses = [use for block in self.blocks for use in block.uses.get(name, [])]
                nodes = (n for n in self.source.scopes.names[name] if self.source.scopes.declaration(n) == n)
                is_type = all(map(is_for_types, nodes)) or (bool(uses) and self._are_types(uses))
                self.supply(name, is_type=is_type)
        is_unknown = any(not self.source.declaring(n) and not hasattr(builtins, n) for n in needs)
        present = [entry.imported for entry in self.entries(self.target.root)]
        for imported in (entry.imported for entry in self.entries(self.source.root)):
            is_needed = imported.module == "__future__" or (is_unknown and imported.name == "*")
            if is_needed and self.carried(imported) not in present:
                self.add(self.to, self.carried(imported))

    @cached_property
    def _fallbacks(self) -> list[Block]:
        """The `try` and `if` statements that choose between imports, which only make sense whole."""
        found = {
            block
            for name in self.needs
            for entry in self.imports(self.source, name)
            if entry.statement.parent != self.source.root and not entry.imported.is_type
            for block in self.source.declaring(name)
        }
        return sorted(found, key=lambda block: block.start)

    @property
    def _fallback_names(self) -> set[str]:
        return {name for block in self._fallbacks for name in block.declares}

    def _drop_fallbacks(self, kept: set[str]) -> set[str]:
        gone: set[str] = set()
        for names in (block.declares for block in self._fallbacks):
            source = self.top_level(self.path)
            blocks = [block for block in source.blocks if block.declares & names]
            users = [block for block in source.blocks if block.uses.keys() & names and block not in blocks]
            if not users and not names & kept:
                self.texts[self.path] = source.without(blocks)
                self.needs += [name for block in blocks for name in block.uses]
                gone |= names
        return gone

    def _are_types(self, uses: list[Node]) -> bool:
        """Whether nothing looks the name up at run time, so that it need not close a circle of imports."""
        is_lazy = any(entry.imported[:2] == ("__future__", "annotations") for entry in self._own_entries)
        return all(
            use.type == "string_content"
            or is_for_types(use)
            or (is_lazy and enclosing(use, "type") and _is_in_plain_function(use))
            for use in uses
        )

    def _public(self, source: TopLevel) -> set[str]:
        """The names that the source offers on purpose."""
        names = {text_of(node) for node in listed_in_all(source.root)}
        imports = [entry.imported for entry in self._own_entries]
        if self.path.endswith("__init__.py") and not names:
            own = [each.local for each in imports if each.name and locate(self.index, self.path, each.module)]
            names = {name for name in (self.name, *own) if not name.startswith("_")}
        return names | {each.alias for each in imports if each.alias == each.name}

    def _follow(self, names: set[str], *, stays: bool) -> None:
        old, new = place_of(self.path), place_of(self.to)
        places = {f"{old}/{name}": f"{new}/{name}" for name in names}
        move = Relocation(self.index, places, self._in_place.paths, [f"{old}/{self.name}"] * stays)
        for path in self.index.search("uses", names):
            if family_of(path) == "python" and path != self.path:
                self.texts[path] = move.rewritten(path, path, self.texts.get(path, self.index.text(path)))
        for path in self.index.search("uses", [posixpath.basename(old)]):
            if family_of(path) == "python" and path not in (self.path, self.to) and not stays:
                self._follow_wildcard(path, move)

    def _follow_wildcard(self, path: str, move: Relocation) -> None:
        text = self.texts.get(path, self.index.text(path))
        if "import *" not in text or self.name.startswith("_") or listed_in_all(self.source.root):
            return
        user = TopLevel(path, text)
        if user.declaring(self.name) or not (user.uses(self.name) or path.endswith("__init__.py")):
            return
        for imported in (entry.imported for entry in self.entries(user.root) if entry.imported.name == "*"):
            place, root = locate(self.index, path, imported.module) or ("", None)
            if place == place_of(self.path):
                self.texts[path] = text
                self.add(path, Imported(move.spelling(place_of(self.to), root, path), self.name))

    @cached_property
    def _own_entries(self) -> list[ImportEntry]:
        return self.entries(self.source.root)

    @cached_property
    def _in_place(self) -> Relocation:
        return Relocation(self.index, {}, {*self.index.paths, self.to})

    @cached_property
    def _root(self) -> str | None:
        """The folder that the project's imports of the source count from; None to write relative ones."""
        place, folder = place_of(self.path), posixpath.dirname(self.path)
        own = (entry.imported for entry in (*self._own_entries, *self.entries(self.target.root)))
        if any(imported.module.startswith(".") for imported in own):
            return None
        for user in self.index.search("uses", [posixpath.basename(place)]):
            for binding in self.index.resolver.imports(user) if family_of(user) == "python" else ():
                steps = posixpath.join(binding.module, binding.name).rstrip("/")
                found = None if steps.startswith(".") else locate(self.index, user, steps.replace("/", "."))
                if found and place in (found[0], posixpath.dirname(found[0])):
                    return found[1]
        is_package = f"{folder}/__init__.py" in self.index.paths
        return import_root(self.index.paths, place) if is_package or not folder else f"{folder}/"


def _is_in_plain_function(use: Node) -> bool:
    """A decorator or a class may evaluate annotations."""
    function = enclosing(use, "function_definition")
    return bool(function and function.parent and function.parent.type != "decorated_definition")
