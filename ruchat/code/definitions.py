"""From a query's matches to qualified symbols."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ruchat.code.grammar import first_line, is_comment, is_docstring, last_line, matches, text_of
from ruchat.code.languages import Language
from ruchat.core.files import is_test_path
from ruchat.core.regex import regex
from ruchat.core.symbols import Symbol, SymbolKind

if TYPE_CHECKING:
    from tree_sitter import Node

_ROLES = ("function", "class", "variable", "test", "scope")
_NOT_AN_OWNER = regex(r"^(module\.exports|module|exports|this|window|globalThis)\b\.?|\.prototype$")
_DECORATION = regex(r"<.*>|\[.*\]|[&*]|'\w+|\b(mut|dyn)\b|\s", re.DOTALL)


@dataclass(frozen=True)
class _Found:
    role: str
    node: Node
    callable: Node
    name: str
    owner: str


@dataclass(frozen=True)
class _Container:
    role: str
    end_byte: int
    name: str
    is_type: bool
    is_test: bool


def definitions(language: Language, path: str, text: str) -> list[Symbol]:
    symbols: list[Symbol] = []
    around: list[_Container] = []
    for found in _found(language, text):
        while around and around[-1].end_byte <= found.node.start_byte:
            around.pop()
        parent = around[-1] if around else None
        if parent and _is_local(found, parent):
            continue
        outer = _outermost(language, found.node)
        first = _first_attached(language, outer)
        name = ".".join(part for part in (parent and parent.name, found.owner, found.name) if part)
        is_test = _is_test(language, path, found, first) or bool(parent and parent.is_test)
        is_type = found.role == "class" or bool(found.owner)
        around.append(_Container(found.role, found.node.end_byte, name, is_type, is_test))
        if found.role != "scope":
            symbol = Symbol(
                path=path,
                name=name,
                kind=_kind(found, parent),
                start=first_line(first),
                body=_body_line(found.callable),
                end=last_line(outer),
                is_test=is_test,
            )
            symbols.append(symbol)
    return symbols


def _found(language: Language, text: str) -> list[_Found]:
    by_node: dict[int, _Found | None] = {}
    for _, captures in sorted(matches(language, text), key=lambda match: match[0]):
        if "import" in captures:  # `const x = require(…)` is no variable
            by_node.update(dict.fromkeys(child.id for child in captures["import"][0].children))
            continue
        role = next(role for role in _ROLES if role in captures)
        node = captures[role][0]
        name = _name(role, captures["name"][0]) if "name" in captures else ""
        owner = _owner(text_of(captures["owner"][0])) if "owner" in captures else ""
        if role != "test" and "::" in name:
            qualifier, _, name = name.rpartition("::")
            owner = _owner(qualifier)
        if name or role == "scope":
            by_node.setdefault(node.id, _Found(role, node, captures.get("callable", [node])[0], name, owner))
    found = [item for item in by_node.values() if item]
    return sorted(found, key=lambda item: (item.node.start_byte, -item.node.end_byte))


def _name(role: str, node: Node) -> str:
    if role == "test":
        text = text_of(node)
        return re.sub(r"\\(['\"`\\])", r"\1", text[1:-1]) if node.type.endswith("string") else text
    while node.type.endswith("declarator") and node.named_children:
        node = node.child_by_field_name("declarator") or node.named_children[-1]
    return text_of(node)


def _owner(text: str) -> str:
    return _NOT_AN_OWNER.sub("", _DECORATION.sub("", text)).rpartition("::")[2]


def _is_local(found: _Found, parent: _Container) -> bool:
    if found.node.parent and found.node.parent.type == "type_definition":
        return True  # the struct in `typedef struct a {…} a;`
    return parent.role in ("function", "test") or (parent.role == "variable" and found.role != "function")


def _kind(found: _Found, parent: _Container | None) -> SymbolKind:
    if found.role == "class":
        return "class"
    if found.role == "variable":
        return "variable"
    return "method" if found.owner or (parent and parent.is_type) else "function"


def _outermost(language: Language, node: Node) -> Node:
    while (parent := node.parent) and parent.type in language.wrappers:
        if any(child.type == "(" or (child.type == node.type and child != node) for child in parent.children):
            break
        node = parent
    return node


def _first_attached(language: Language, node: Node) -> Node:
    """The first of the attributes and comments that sit directly above a node."""
    while before := node.prev_named_sibling:
        is_attribute = before.type in ("attribute_item", "decorator")
        if not is_attribute and not (language.name != "python" and _documents(before, node)):
            break
        node = before
    return node


def _documents(comment: Node, node: Node) -> bool:
    earlier = comment.prev_named_sibling
    return (
        is_comment(comment)
        and last_line(comment) >= first_line(node) - 1
        and not (earlier and last_line(earlier) == first_line(comment))
        and not text_of(comment).startswith(("//!", "/*!"))
    )


def _is_test(language: Language, path: str, found: _Found, first: Node) -> bool:
    if found.role == "test":
        return True
    if language.test_attribute:
        marks = [child for child in found.node.children if child.type == "modifiers"]
        node: Node | None = first
        while node and node.end_byte <= found.node.start_byte:
            marks.append(node)
            node = node.next_named_sibling
        if any(re.search(language.test_attribute, text_of(mark)) for mark in marks if not is_comment(mark)):
            return True
    named_so = bool(language.test_name and re.match(language.test_name, found.name))
    return named_so and found.role != "variable" and is_test_path(path)


def _body_line(node: Node) -> int:
    body = node.child_by_field_name("body")
    if body is None:
        return first_line(node)
    if body.child_count and body.children[0].type == "{":
        shares_line = body.child_count > 1 and first_line(body.children[1]) == first_line(body)
        return first_line(body) + (0 if shares_line and not is_comment(body.children[1]) else 1)
    colon = next((child for child in node.children if child.type == ":"), None)
    if colon is None or (body.child_count and first_line(body) == first_line(colon)):
        return first_line(body)
    has_docstring = body.child_count and is_docstring(body.children[0])
    return last_line(body.children[0] if has_docstring else colon) + 1
