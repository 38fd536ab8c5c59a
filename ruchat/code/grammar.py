"""tree-sitter, loaded on first use, and reading and rewriting its trees."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from ruchat.code.languages import Language, language_of

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node

MAX_SCANNED_BYTES = 50_000_000  # a scanner may read on to the end of a file from each of its lines
MAX_PARSE_SECONDS = 10
_ALWAYS_QUICK = 10_000  # bytes
_CHUNK = 1024

Match = tuple[int, dict[str, list["Node"]]]


@cache
def _grammar(language: Language) -> tree_sitter.Language:
    from tree_sitter import Language as Grammar

    module, _, function = language.grammar.partition(":")
    return Grammar(getattr(import_module(module), function)())


@cache
def _query(language: Language) -> tree_sitter.Query:
    from tree_sitter import Query

    return Query(_grammar(language), language.query)


@lru_cache(maxsize=4)
def parse(language: Language, text: str) -> tree_sitter.Tree:
    """A text that is past the limits gets the tree of an empty one."""
    from tree_sitter import Parser

    # The C grammars need a newline to end a directive.
    source = (text if text.endswith("\n") else text + "\n").encode(errors="replace")
    parser, deadline, room = (
        Parser(_grammar(language)),
        time.monotonic() + MAX_PARSE_SECONDS,
        MAX_SCANNED_BYTES,
    )
    if len(source) <= _ALWAYS_QUICK:
        return parser.parse(source)

    def read(offset: int, _point: object) -> bytes:
        nonlocal room
        room = room - _CHUNK if time.monotonic() < deadline else -1
        return source[offset : offset + _CHUNK] if room >= 0 else b""

    tree = parser.parse(read)
    return parser.parse(source, tree) if room >= 0 else parser.parse(b"")  # so that nodes know their text


@lru_cache(maxsize=4)
def matches(language: Language, text: str) -> list[Match]:
    from tree_sitter import QueryCursor

    return QueryCursor(_query(language)).matches(parse(language, text).root_node)


def walk(root: Node, enter: Callable[[Node], bool]) -> Iterator[Node]:
    """Nodes in source order. Not recursive, since generated code nests deeper than Python's stack."""
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        if enter(node):
            stack.extend(reversed(node.children))


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def first_line(node: Node) -> int:
    return node.start_point[0] + 1


def last_line(node: Node) -> int:
    row, column = node.end_point
    return row + 1 if column else max(row, first_line(node))


def is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def is_docstring(node: Node) -> bool:
    return (
        node.type == "expression_statement"
        and node.child_count == 1
        and node.children[0].type in ("string", "concatenated_string")
    )


class TextEdit(NamedTuple):
    start: int  # in bytes
    end: int
    text: str


def splice(text: str, edits: Iterable[TextEdit]) -> str:
    source = text.encode()
    for edit in sorted(set(edits), reverse=True):
        source = source[: edit.start] + edit.text.encode() + source[edit.end :]
    return source.decode()


def root_of(path: str, text: str) -> Node:
    language = language_of(path)
    if language is None:
        raise ValueError(f"{path} has no grammar")
    return parse(language, text).root_node


def nodes(root: Node) -> Iterator[Node]:
    return walk(root, lambda _: True)


def is_name(node: Node) -> bool:
    return node.child_count == 0 and "identifier" in node.type


def ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield parent
        node = parent


def enclosing(node: Node, *types: str) -> Node | None:
    return next((each for each in ancestors(node) if each.type in types), None)


def slot(node: Node) -> str:
    """Where a node sits: `parent.field`, or the parent's type alone."""
    parent = node.parent
    if parent is None:
        return ""
    cursor = parent.walk()
    cursor.goto_first_child_for_byte(node.start_byte)
    while cursor.node != node and cursor.goto_next_sibling():
        pass
    return f"{parent.type}.{cursor.field_name}" if cursor.field_name else parent.type


def field_text(node: Node | None, *fields: str) -> str:
    """The text of the first of the fields that a node has."""
    found = (node.child_by_field_name(field) for field in fields) if node else ()
    return next((text_of(child) for child in found if child), "")


def qualifier(node: Node) -> Node | None:
    """The `a` of `a.name`, `a->name` or `a::name`; inside a macro's arguments, its last token."""
    before = node.prev_sibling
    if before and before.type in (".", "::", "->", "?.", "optional_chain"):
        is_arrow = before.type == "->" and node.type != "field_identifier"
        return None if is_arrow else before.prev_sibling
    return None


def member_after(node: Node) -> str:
    """The `b` of `name.b` or `name::b`."""
    after = node.next_sibling
    return text_of(after.next_sibling) if after and after.type in (".", "::") and after.next_sibling else ""
