"""Whether a name in the source means one top-level definition. None stands for "cannot tell"."""

from __future__ import annotations

import posixpath
import re
from typing import TYPE_CHECKING

from ruchat.code.catalog import window
from ruchat.code.grammar import first_line, text_of
from ruchat.code.index import CodeIndex
from ruchat.code.languages import family_of
from ruchat.code.mechanical.scopes import Scopes
from ruchat.code.mechanical.sources import imports_of
from ruchat.code.mechanical.trees import enclosing, field_text, member_after, qualifier, slot
from ruchat.core.regex import regex
from ruchat.core.symbols import Symbol
from ruchat.core.words import identifiers

if TYPE_CHECKING:
    from tree_sitter import Node

_LOADED = regex(r"""\(?(?:await )?(?:require|import)\(['"](.+)['"]\)\)?""")
_EXPORTS = ("exports", "module.exports")


class DefinitionUses:
    def __init__(self, index: CodeIndex, target: Symbol) -> None:
        self._index, self._target, self._name = index, target, target.short_name
        self._rivals = [
            other
            for other in index.find(self._name)
            if other.kind != "method"
            and family_of(other.path) == family_of(target.path)
            and (other.path, other.name) != (target.path, target.name)
        ]

    def means(self, path: str, scopes: Scopes, node: Node) -> bool | None:
        match scopes.family:
            case "python":
                return self._in_python(path, scopes, node)
            case "javascript":
                return self._in_javascript(path, scopes, node)
            case "go":
                return self._in_go(path, scopes, node)
            case _:
                return self._in_program(path, scopes, node)

    def is_in_module(self, path: str, expression: str) -> bool:
        """Whether `expression.name` is the definition."""
        if expression in _EXPORTS:
            return self._offers(path)
        if loaded := _LOADED.fullmatch(expression):
            return self._offers(self._index.resolver.module_file(path, loaded[1]))
        if not re.fullmatch(r"[\w.]+", expression):
            return False
        found = self._index.resolver.resolve(window(path, 1, 0), f"{expression}.{self._name}(").symbols
        return found[-1:] == (self._target,)

    def _offers(self, module: str | None) -> bool:
        return module is not None and self._target in self._index.resolver.exported(module, self._name)

    def _in_python(self, path: str, scopes: Scopes, node: Node) -> bool | None:
        if statement := enclosing(node, "import_from_statement", "import_statement"):
            is_item = node.parent and slot(node.parent) in (
                "import_from_statement.name",
                "aliased_import.name",
            )
            source = field_text(statement, "module_name")
            dots = len(source) - len(source.lstrip("."))
            module = ("./" + "../" * (dots - 1) if dots else "") + source[dots:].replace(".", "/")
            return bool(is_item and source) and self._offers(self._index.resolver.module_file(path, module))
        if owner := qualifier(node):
            return self.is_in_module(path, text_of(owner))
        if not scopes.is_plain(node):
            return False
        declared = scopes.declaration(node)
        if declared is None:
            return self._offers(path)
        if enclosing(declared, "import_from_statement", "import_statement"):
            return self._in_python(path, scopes, declared)
        if self._target.path.endswith("conftest.py") or "fixture" in self._index.source(self._target):
            return None  # a fixture is used by naming a parameter after it
        return path == self._target.path and scopes.scope(declared) == scopes.root

    def _in_javascript(self, path: str, scopes: Scopes, node: Node) -> bool | None:
        place = slot(node)
        if owner := qualifier(node):
            return self.is_in_module(path, text_of(owner))
        if place in ("import_specifier.alias", "export_specifier.alias"):
            return False
        if source := field_text(enclosing(node, "import_statement", "export_statement"), "source"):
            module = self._index.resolver.module_file(path, source[1:-1])
            return place.endswith("specifier.name") and self._offers(module)
        if place in ("object_pattern", "pair_pattern.key"):
            return self.is_in_module(path, field_text(enclosing(node, "variable_declarator"), "value"))
        if place in ("pair.key", "method_definition.name"):
            return is_export_key(node) and self._offers(path)
        if not scopes.is_plain(node):
            return False
        declared = scopes.declaration(node)
        if declared is None:
            return None  # perhaps a global of a browser script
        if slot(declared) in ("import_specifier.name", "object_pattern"):
            return self._in_javascript(path, scopes, declared)
        is_own = scopes.scope(declared) == scopes.root or (
            slot(declared) in ("function_expression.name", "class.name") and self._holds(path, declared)
        )
        return path == self._target.path and is_own

    def _in_go(self, path: str, scopes: Scopes, node: Node) -> bool | None:
        folder = posixpath.dirname(self._target.path)
        if owner := qualifier(node):
            manifest = next((m for m in self._index.named("go.mod") if folder.startswith(m[:-7])), "")
            project = re.search(
                r"^module (\S+)", self._index.text(manifest) if manifest else "", re.MULTILINE
            )
            inner = folder.removeprefix(posixpath.dirname(manifest))
            package = f"{project[1]}/{inner.lstrip('/')}".rstrip("/") if project else None
            imported = [b for b in imports_of(self._index, path) if b.module == package]
            names = {b.local for b in imported} | identifiers(self._package() if imported else "")
            return text_of(owner) in names and scopes.declaration(owner) is None
        is_key = node.parent is not None and slot(node.parent) == "keyed_element.key"
        if is_key and self._target.kind == "variable":
            return None  # a field's name, or a constant as a map's key
        if is_key or node.type == "package_identifier" or not scopes.is_plain(node):
            return False
        declared = scopes.declaration(node)
        return posixpath.dirname(path) == folder and (
            declared is None or scopes.scope(declared) == scopes.root
        )

    def _package(self) -> str:
        return "".join(re.findall(r"^package (\w+)", self._index.text(self._target.path), re.MULTILINE)[:1])

    def _in_program(self, path: str, scopes: Scopes, node: Node) -> bool | None:
        """Rust, Java, C and C++, where a name is seen far from its file."""
        owner, before = qualifier(node), node.prev_sibling
        if node.type == "field_identifier" or (
            owner and before and before.type != "::" and scopes.family != "java"
        ):
            return False
        if scopes.family == "rust" and self._target.kind == "function" and _is_module(node):
            return False
        if owner and not self._is_route(text_of(owner)):
            return False
        if not owner:
            declared = scopes.declaration(node)
            listing = enclosing(declared or node, "use_declaration")
            if listing and re.search(r"\buse (std|core|alloc)::", text_of(listing)):
                return False
            is_local = declared and not listing and scopes.scope(declared) != scopes.root
            if not scopes.is_plain(node) or (
                declared and is_local and not self._holds(path, declared, head=True)
            ):
                return False
            inside = self._index.at(path, first_line(node))
            if scopes.family == "c" and inside and inside.kind == "method":
                kind = self._index.resolver.owner(inside)
                if kind and kind != self._target and self._name in self._index.resolver.members(kind):
                    return False
        return self._wins(path, node) if self._rivals else True

    def _is_route(self, expression: str) -> bool:
        last = re.split(r"::|\.", expression)[-1]
        if family_of(self._target.path) == "c":
            return (
                re.search(rf"\bnamespace [\w:]*\b{re.escape(last)}\b", self._index.text(self._target.path))
                is not None
            )
        is_type = last[:1].isupper() or not last.isidentifier()
        return not is_type and not expression.startswith(("std::", "core::", "java."))

    def _wins(self, path: str, node: Node) -> bool | None:
        if self._holds(path, node):
            return True
        homes = {rival.path for rival in self._rivals}
        if family_of(path) == "rust" and not enclosing(node, "use_declaration"):
            owner = qualifier(node)
            code = f"{text_of(owner)}::{self._name}(" if owner else f"{self._name}("
            found = self._index.resolver.resolve(window(path, 1, 0), code).symbols
            same = [symbol for symbol in found if symbol.short_name == self._name]
            return same[0] == self._target if len(same) == 1 else None
        if family_of(path) == "rust":
            spelt = identifiers(text_of(enclosing(node, "use_declaration") or node))
            named = {p for p in {*homes, self._target.path} if posixpath.basename(p)[:-3] in spelt}
            return self._target.path in named if len(named) == 1 else None
        return path == self._target.path if (path in homes) != (path == self._target.path) else None

    def _holds(self, path: str, node: Node, *, head: bool = False) -> bool:
        target = self._target
        is_inside = path == target.path and target.start <= first_line(node) <= target.end
        return is_inside and (not head or slot(node).endswith("_item.name"))


def is_export_key(node: Node) -> bool:
    """Whether a name is a key of `module.exports = {…}`."""
    listing = enclosing(node, "object")
    return listing is not None and field_text(listing.parent, "left") == "module.exports"


def _is_module(node: Node) -> bool:
    return slot(node) == "mod_item.name" or member_after(node)[:1] not in ("", "<")
