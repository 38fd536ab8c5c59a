"""tree-sitter, loaded on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING

from ruchat.code.languages import Language

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node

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
    from tree_sitter import Parser

    # The C grammars need a newline to end a directive.
    source = text if text.endswith("\n") else text + "\n"
    return Parser(_grammar(language)).parse(source.encode(errors="replace"))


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
