"""Import statements as data, and cutting pieces out of a file without leaving holes."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from ruchat.code.grammar import first_line, is_comment, last_line
from ruchat.code.mechanical.trees import Edit, splice

if TYPE_CHECKING:
    from tree_sitter import Node


class Imported(NamedTuple):
    module: str  # as spelt
    name: str = ""  # empty for the module itself
    alias: str = ""
    is_type: bool = False  # for the type checker only

    @property
    def local(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]

    @property
    def dotted(self) -> str:
        return self.module + ("." if self.name and not self.module.endswith(".") else "") + self.name

    @property
    def item(self) -> str:
        """As it stands in a list of imports."""
        return (self.name or self.module) + (f" as {self.alias}" if self.alias else "")


class Entry(NamedTuple):
    imported: Imported
    node: Node
    statement: Node


def replacement(node: Node, text: str) -> Edit:
    return Edit(node.start_byte, node.end_byte, text)


def code_children(node: Node) -> list[Node]:
    return [child for child in node.named_children if not is_comment(child)]


def indent_of(text: str, node: Node) -> str:
    """What stands before a node on its line."""
    return text.encode()[node.start_byte - node.start_point[1] : node.start_byte].decode()


def without_rows(text: str, start: int, end: int) -> str:
    """The wider of the gaps above and below the rows stays."""
    lines = text.split("\n")
    above, below = "".join(f"{line}\n" for line in lines[:start]), "\n".join(lines[end:])
    head, tail = above.rstrip("\n"), below.lstrip("\n")
    if not head or not tail:
        return f"{head}\n" if head else tail
    return head + "\n" * max(len(above) - len(head), len(below) - len(tail) + 1) + tail


def without_node(text: str, node: Node) -> str:
    """Cuts a statement or an item of a list, with its separator, and its line if it has one to itself."""
    source = text.encode()
    before, after = source[: node.start_byte], source[node.end_byte :]
    if not indent_of(text, node).strip() and re.match(rb"[ \t]*[,;]?[ \t]*((#|//).*)?(\n|$)", after):
        return without_rows(text, first_line(node) - 1, last_line(node))
    if following := re.match(rb"[ \t]*[,;][ \t]*(?=\S)", after):
        return splice(text, [Edit(node.start_byte, node.end_byte + following.end(), "")])
    return (before.rstrip(b" \t").removesuffix(b",").removesuffix(b";") + after).decode()
