"""Definitions, imports and syntax errors, for every language with a grammar."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ruchat.code.definitions import definitions
from ruchat.code.grammar import first_line, is_comment, is_docstring, last_line, matches, parse, text_of, walk
from ruchat.code.languages import language_of
from ruchat.code.python_syntax import python_problems
from ruchat.core.symbols import Import, Symbol, SyntaxProblem

if TYPE_CHECKING:
    from tree_sitter import Node


class TreeSitterSyntax:
    def language(self, path: str) -> str | None:
        language = language_of(path)
        return language.name if language else None

    def definitions(self, path: str, text: str) -> Sequence[Symbol]:
        language = language_of(path)
        return definitions(language, path, text) if language else []

    def imports(self, path: str, text: str) -> Sequence[Import]:
        language = language_of(path)
        found = matches(language, text) if language else []
        nodes = {node.start_byte: node for _, captures in found for node in captures.get("import", [])}
        return [
            Import(text=text_of(node).rstrip(), start=first_line(node), end=last_line(node))
            for _, node in sorted(nodes.items())
        ]

    def problems(self, path: str, text: str) -> Sequence[SyntaxProblem]:
        language = language_of(path)
        if language is None:
            return []
        root = parse(language, text).root_node
        if language.name == "python":
            return python_problems(text, root)
        nodes = walk(root, lambda node: node.has_error and not node.is_error)
        return [_problem(node) for node in nodes if _is_fault(node)]

    def tokens(self, path: str, text: str) -> Sequence[str] | None:
        language = language_of(path)
        if language is None:
            return None

        def is_prose(node: Node) -> bool:
            if language.name == "python" and is_docstring(node):
                return True
            return is_comment(node) or node.type == "line_continuation"

        root = parse(language, text).root_node
        nodes = walk(root, lambda node: not is_prose(node) and not _is_literal(node))
        return [token for node in nodes if not is_prose(node) and (token := _token(node))]


def _is_fault(node: Node) -> bool:
    # A missing token that the grammar hides shows only as an error with no faulty child.
    return node.is_error or (node.has_error and not any(child.has_error for child in node.children))


def _problem(node: Node) -> SyntaxProblem:
    near = text_of(node).strip().partition("\n")[0][:40]
    message = f"missing `{node.type}`" if node.is_missing else f"cannot parse `{near}`"
    return SyntaxProblem(line=first_line(node), message=message)


def _is_literal(node: Node) -> bool:
    return "string" in node.type and node.type != "concatenated_string"


def _token(node: Node) -> str:
    if _is_literal(node):
        return text_of(node)
    if node.child_count == 0:
        return " ".join(text_of(node).split()) if node.type == "jsx_text" else text_of(node).strip()
    # Where layout carries meaning, it shows in which statements a block holds.
    if node.type == "block":
        return f"<{sum(not (child.is_extra or is_docstring(child)) for child in node.named_children)}>"
    return "<statement>" if node.type.endswith("_statement") else ""
