"""Whether a name in the source means one member of a type. None stands for "cannot tell"."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ruchat.code.catalog import owner_of
from ruchat.code.grammar import first_line, text_of
from ruchat.code.index import CodeIndex
from ruchat.code.mechanical.scopes import Scopes
from ruchat.code.mechanical.trees import enclosing, field_text, qualifier, slot
from ruchat.code.resolver import is_built_in
from ruchat.core.regex import regex
from ruchat.core.symbols import Symbol
from ruchat.core.words import IDENTIFIER, identifiers

if TYPE_CHECKING:
    from tree_sitter import Node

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
