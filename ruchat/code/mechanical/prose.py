"""A name's uses where the grammar sees only text: doctests, doc comments, and strings that are code."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ruchat.code.grammar import first_line, is_comment, is_docstring, text_of, walk
from ruchat.code.mechanical.trees import ancestors, enclosing, field_text
from ruchat.core.regex import regex
from ruchat.core.symbols import Symbol

if TYPE_CHECKING:
    from tree_sitter import Node

_TEXT = ("string", "string_literal", "preproc_arg")
_TAKES_A_NAME = regex(r"(.*\.)?(getattr|hasattr|setattr|object|spyOn|method)")


def mentions(
    root: Node, path: str, target: Symbol, *, is_visible: bool, holds_it: Callable[[str], bool]
) -> Iterator[int]:
    """Byte offsets. `is_visible`: the file knows the target by name. `holds_it`: `expression.name` is it."""
    name = re.escape(target.short_name)
    for node in walk(root, lambda node: not is_comment(node) and node.type not in _TEXT):
        if (is_comment(node) or node.type in _TEXT) and target.short_name in (text := text_of(node)):
            for pattern in _patterns(node, path, target, is_visible, holds_it):
                for found in re.finditer(
                    pattern.replace("NAME", rf"\b(?P<name>{name})\b"), text, re.MULTILINE
                ):
                    yield node.start_byte + len(text[: found.start("name")].encode())


def _patterns(
    node: Node, path: str, target: Symbol, is_visible: bool, holds_it: Callable[[str], bool]
) -> Iterator[str]:
    text, name = text_of(node), target.short_name
    use = r"(?<=\.)NAME" if target.kind == "method" else r"(?<!\.)NAME"
    if is_comment(node) or (node.parent and is_docstring(node.parent)):
        if path == target.path and target.start <= first_line(node) <= target.end:
            is_word = name.isalpha() and name.lstrip(name[0]).islower()  # may be plain English
            yield r"(?:`|\A// )NAME" if is_word else "NAME"
            yield r"NAME(?=\()"
        if is_visible and (">>>" in text or text.startswith(("///", "//!", "/**"))):
            yield rf"{use}(?=[(`]|::|;$)"
            yield r">>>.*\bimport .*NAME"
            yield rf">>> .*{use}(?=[.,)]|$)"
    elif node.type == "preproc_arg":
        yield from [rf'^[^"]*?{use}', rf"{use}(?=\()"] if is_visible else []
    elif is_visible and target.kind != "method" and _is_code(node):
        yield use
    elif is_visible and path.endswith(".rs") and target.kind == "variable" and enclosing(node, "token_tree"):
        yield r"(?<!\{)\{NAME(?=[:}])"
    elif (call := enclosing(node, "call", "call_expression")) and (arguments := node.parent):
        function = field_text(call, "function")
        if text[1:-1] == name and _TAKES_A_NAME.fullmatch(function):
            yield from ["NAME"] if holds_it(text_of(arguments.named_children[0])) else []
        elif function.endswith(("patch", "setattr")) and text[1:-1].endswith(f".{name}"):
            yield from [r"NAME(?=.$)"] if holds_it(text[1:-1].removesuffix(f".{name}")) else []


def _is_code(string: Node) -> bool:
    """An entry of `__all__`, or a quoted annotation."""
    statement = enclosing(string, "expression_statement")
    if statement and re.match(r"__all__\b", text_of(statement)):
        return True
    holders = [each for each in ancestors(string) if each.type == "type"]
    return bool(holders) and not re.search("Literal|Annotated", text_of(holders[-1]))
