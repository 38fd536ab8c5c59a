"""Whether a name in the source means one definition or member. None stands for "cannot tell"."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ruchat.code.catalog import owner_of, window
from ruchat.code.grammar import enclosing, field_text, first_line, member_after, qualifier, slot, text_of
from ruchat.code.index import CodeIndex
from ruchat.code.languages import family_of
from ruchat.code.resolver import is_built_in
from ruchat.code.scopes import Scopes
from ruchat.code.words import IDENTIFIER, identifiers
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex

if TYPE_CHECKING:
    from tree_sitter import Node

_LOADED = regex(r"""\(?(?:await )?(?:require|import)\(['"](.+)['"]\)\)?""")
_EXPORTS = ("exports", "module.exports")

_TYPES = identifiers(
    "class_definition class_declaration abstract_class_declaration interface_declaration enum_declaration "
    "record_declaration impl_item trait_item type_spec class_specifier struct_specifier"
)
_DECLARES = regex(
    r"(function_definition|method_definition|(abstract_)?method_signature|function(_signature)?_item|const_item"
    r"|method_declaration|method_elem|public_field_definition)\.name|field_definition\.property"
    r"|function_declarator\.declarator"
)
_DATA = (
    "pair.key",
    "object_pattern",
    "pair_pattern.key",
    "field_declaration.name",
    "property_signature.name",
)
_SELF = ("self", "cls", "this", "Self", "super", "super()")
_TYPE_NAME = regex(r"(?:[:&*(\s]|new |mut )*(?:[a-z_]\w*(?:\.|::))*(?:New(?=[A-Z]))?([A-Z]\w*)")
_BUILT_IN_VALUE = regex(r"""[\[{"'`]|vec!|std::|(?:new )?(?:list|dict|set|str|open|Map|Set|Vec|String)\b""")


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
            imported = [b for b in self._index.resolver.imports(path) if b.module == package]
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


class MemberUses:
    """A method is renamed together with those that it overrides or is overridden by."""

    def __init__(self, index: CodeIndex, target: Symbol, files: Mapping[str, Scopes]) -> None:
        self._index, self._target, self._name = index, target, target.short_name
        found = [(path, scopes, node) for path, scopes in files.items() for node in scopes.names[self._name]]
        declared = [(path, node) for path, scopes, node in found if self._declares(scopes, node)]
        bases: dict[str, set[str]] = {}
        for path, node in declared:
            owner = self._owner(path, node)
            bases.setdefault(owner, set()).update(self._lineage(owner), [_trait(node)])
        contracts = {self._owner(path, node) for path, node in declared if slot(node) == "method_elem.name"}
        self._kin = {owner_of(target), *(bases if contracts else ())}  # Go implements interfaces implicitly
        for _ in bases:
            self._kin |= {b for each in bases.values() if each & self._kin for b in each & bases.keys()}
        self._is_contested = (
            bool(bases.keys() - self._kin)
            or is_built_in(self._name)
            or any(_is_data(node) for _, scopes, node in found if scopes.family not in ("rust", "java"))
        )
        self._is_fixed = (self._name.startswith("__") and self._name.endswith("__")) or any(
            _overrides_a_library(node, self._kin)
            for path, node in declared
            if self._owner(path, node) in self._kin
        )
        self._is_fixed |= any(len(self._classes(owner)) > 1 for owner in self._kin)

    def means(self, path: str, scopes: Scopes, node: Node) -> bool | None:
        if self._is_fixed:
            return None
        if self._declares(scopes, node):
            return self._owner(path, node) in self._kin
        is_method, receiver = self._target.kind == "method", qualifier(node)
        if receiver:
            is_field = scopes.family in ("rust", "java") and is_method and not _is_invoked(node)
            return not is_field and self._receives(path, scopes, receiver)
        if scopes.family == "python":  # as in `@name.setter`
            declared = scopes.declaration(node) if scopes.is_plain(node) else None
            return (
                declared is not None
                and self._declares(scopes, declared)
                and self.means(path, scopes, declared)
            )
        if scopes.family not in ("java", "c") or (is_method and not _is_invoked(node)):
            return False
        declared = None if is_method else scopes.declaration(node)
        if declared and scopes.scope(declared).type != "class_body":
            return False
        imported = self._index.resolver.bindings(path).get(self._name, [])
        owners = [binding.module.rpartition("/")[2] for binding in imported] or [self._owner(path, node)]
        return any(map(self._is_kin, owners)) or (
            None if scopes.family == "java" and not self._is_contested else False
        )

    def _declares(self, scopes: Scopes, node: Node) -> bool:
        if not _DECLARES.fullmatch(slot(node)):
            return False
        if scopes.family == "python":
            return scopes.scope(node).type == "class_definition"
        return scopes.family == "go" or enclosing(node, *_TYPES) is not None

    def _owner(self, path: str, node: Node) -> str:
        if around := enclosing(node, *_TYPES):
            return "".join(IDENTIFIER.findall(field_text(around, "name", "type"))[:1])
        symbol = self._index.at(path, first_line(node))
        return owner_of(symbol) if symbol else ""

    def _classes(self, name: str) -> list[Symbol]:
        return [symbol for symbol in self._index.find(name) if symbol.kind == "class"] if name else []

    def _lineage(self, name: str) -> set[str]:
        return {
            name,
            *(b.short_name for kind in self._classes(name) for b in self._index.resolver.lineage(kind)),
        }

    def _is_kin(self, name: str) -> bool:
        return bool(self._lineage(name) & self._kin)

    def _receives(self, path: str, scopes: Scopes, receiver: Node) -> bool | None:
        spelt = text_of(receiver)
        if spelt in _SELF and self._is_kin(self._owner(path, receiver)):
            return True
        origin = self._owner(path, receiver) if spelt in _SELF else _origin(scopes, receiver)
        kind = _TYPE_NAME.match(origin)
        is_direct = not re.search(r"\)\s*\.\w+", origin)  # a further call may give any type
        if kind and is_direct and self._classes(kind[1]):
            if self._is_kin(kind[1]):
                return True
            if self._is_contested:
                return False
        if is_direct and (_BUILT_IN_VALUE.match(origin) or self._is_library(path, scopes, origin)):
            return False
        return None if self._is_contested else True

    def _is_library(self, path: str, scopes: Scopes, origin: str) -> bool:
        first = "".join(IDENTIFIER.findall(origin.removeprefix("new "))[:1])
        resolver = self._index.resolver
        imported = resolver.bindings(path).get(first, [])
        if scopes.family in ("python", "javascript"):
            is_wrapper = first in ("Optional", "Annotated", "Any", "copy", "replace")
            return bool(imported) and not is_wrapper and not any(resolver.imported(path, b) for b in imported)
        return scopes.family == "java" and any(binding.module.startswith("java/") for binding in imported)


def _origin(scopes: Scopes, receiver: Node) -> str:
    """The type that a receiver was declared with, or the value that it was given, or else its own text."""
    if receiver.type == "identifier":
        declared = scopes.declaration(receiver)
    elif field := re.fullmatch(r"(?:self|this)(?:\.|->)(\w+)", text_of(receiver)):
        same = [n for n in scopes.names[field[1]] if enclosing(n, *_TYPES) == enclosing(receiver, *_TYPES)]
        declared = next((n.parent for n in same if n.parent and slot(n.parent).endswith(".left")), None)
    else:
        declared = None
    statement = declared.parent if declared else None
    if statement and statement.type in ("expression_list", "variable_declarator", "init_declarator"):
        value, statement = field_text(statement, "value"), statement.parent
        written = field_text(statement, "type", "right")
        return value if written in ("", "var", "auto") else written
    if statement and statement.type.startswith("for"):
        return ""
    return field_text(statement, "type", "right", "value") or text_of(receiver)


def _trait(node: Node) -> str:
    return "".join(
        IDENTIFIER.findall(field_text(enclosing(node, "impl_item"), "trait").partition("<")[0])[-1:]
    )


def _overrides_a_library(node: Node, kin: set[str]) -> bool:
    head = text_of(node.parent or node).partition("(")[0]
    return _trait(node) not in ("", *kin) or ("@Override" in head and len(kin) == 1)


def _is_data(node: Node) -> bool:
    holder = node.parent if qualifier(node) and node.parent else node
    is_assigned = slot(holder).endswith(".left") and holder != node
    in_class = (
        holder == node and slot(node) == "assignment.left" and not enclosing(node, "function_definition")
    )
    return slot(node) in _DATA or is_assigned or in_class


def _is_invoked(node: Node) -> bool:
    after = node.next_sibling or (node.parent.next_sibling if node.parent else None)
    is_path = node.prev_sibling is not None and node.prev_sibling.type == "::"
    return is_path or (after is not None and text_of(after).startswith(("(", "::")))
