"""A file's top-level statements: what each declares and needs, and where another one fits among them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import TYPE_CHECKING

from ruchat.code.grammar import is_comment, is_docstring, last_line, text_of
from ruchat.code.mechanical.scopes import Scopes
from ruchat.code.mechanical.statements import code_children, without_rows
from ruchat.code.mechanical.trees import ancestors, enclosing, field_text, nodes, root_of, slot
from ruchat.core.regex import regex

if TYPE_CHECKING:
    from tree_sitter import Node

_IMPORTS = ("import_statement", "import_from_statement", "future_import_statement")
_FUNCTION = regex(r"function|lambda|method")
_ENDS_FILE = regex(r"if __name__ ==|(module\.)?exports\b|export default \w+;?$")
_HEADS_FILE = regex(r"#!|#.*coding[:=]|.*(Copyright|SPDX-|@license|@ts-(no)?check)|///", re.DOTALL)
_TAKES_TYPES = regex(r"\b(cast|TypeVar|NewType)$")


@dataclass(eq=False)
class Block:
    node: Node
    start: int  # rows, with the comments above it
    end: int
    declares: set[str] = field(default_factory=set)
    uses: dict[str, list[Node]] = field(default_factory=lambda: defaultdict(list))

    def needs_at_once(self) -> set[str]:
        """The names that it looks up when the file is loaded."""
        return {name for name, uses in self.uses.items() if not all(map(_is_deferred, uses))}


class TopLevel:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        self.scopes = Scopes(path, text)
        self.root = self.scopes.root
        blocks = {node: self._block(node) for node in code_children(self.root)}
        self.blocks = list(blocks.values())
        for name, node in self._names():
            block = blocks[[node, *ancestors(node)][-2]]
            is_string = node.type == "string_content"
            declaration = self.scopes.visible(name, node) if is_string else self.scopes.declaration(node)
            if declaration is not None and self.scopes.scope(declaration) != self.root:
                continue
            if declaration == node or self._also_declares(node):
                block.declares.add(name)
            elif not enclosing(node, *_IMPORTS):
                block.uses[name].append(node)

    def declaring(self, name: str) -> list[Block]:
        return [block for block in self.blocks if name in block.declares]

    def uses(self, name: str) -> list[Node]:
        return [use for block in self.blocks for use in block.uses.get(name, [])]

    def source(self, blocks: Sequence[Block]) -> str:
        lines, pieces = self.text.split("\n"), []
        for block, following in zip(blocks, [*blocks[1:], None], strict=True):
            gap = lines[block.end : following.start] if following else []
            pieces += lines[block.start : block.end] + (["", ""] if any(gap) else gap)
        return "\n".join(pieces) + "\n"

    def without(self, blocks: Sequence[Block]) -> str:
        text = self.text
        for block in reversed(blocks):
            text = without_rows(text, block.start, block.end)
        return text

    def with_code(self, code: str) -> str:
        """At the end, or above its first user together with what it needs itself."""
        new = TopLevel(self.path, code).blocks
        names = {name for block in new for name in block.declares}
        stops = (b for b in self.blocks if _ENDS_FILE.match(text_of(b.node)) or _runs_with(b, names))
        first = next(stops, None)
        if first and first.declares:  # above its overloads too
            first = next(block for block in self.blocks if block.declares & first.declares)
        row = first.start if first else self.text.count("\n") + 1
        needed = self._needed({name for block in new for name in block.uses}, names)
        ahead = [block for block in needed if block.start >= row]
        lines = self.without(ahead).split("\n")
        pieces = ["\n".join(lines[:row]), *(self.source([b]) for b in ahead), code, "\n".join(lines[row:])]
        return reduce(self._joined, (piece.strip("\n") for piece in pieces if piece.strip())) + "\n"

    def _joined(self, above: str, below: str) -> str:
        neighbours = (
            code_children(root_of(self.path, above))[-1:] + code_children(root_of(self.path, below))[:1]
        )
        is_wide = any(node.type.endswith("_definition") for node in neighbours)  # as PEP 8 has it
        return above + "\n" * (2 + is_wide) + below

    def _needed(self, wanted: set[str], names: Collection[str]) -> list[Block]:
        """What the wanted names lead to, except for what cannot be loaded before the new names are."""
        waiting = set(names)
        for block in self.blocks:
            if block.needs_at_once() & waiting:
                waiting |= block.declares
        found: set[Block] = set()
        while more := {b for b in self.blocks if b.declares & wanted - waiting} - found:
            found |= more
            wanted = {name for block in more for name in block.uses}
        return [block for block in self.blocks if block in found]

    def _block(self, node: Node) -> Block:
        first, last = node, node
        while (above := first.prev_sibling) and self._describes(above, first):
            first = above
        after = node.next_named_sibling
        if self.scopes.family == "python" and after and is_docstring(after):
            last = after if after.start_point[0] == last_line(node) else node
        return Block(node, first.start_point[0], last_line(last))

    def _describes(self, comment: Node, node: Node) -> bool:
        if not is_comment(comment) or (comment.start_point[1] or _HEADS_FILE.match(text_of(comment))):
            return False
        is_documentation = text_of(comment).startswith("/**") and comment.prev_sibling is not None
        return node.start_point[0] - last_line(comment) <= is_documentation

    def _names(self) -> Iterator[tuple[str, Node]]:
        for name, found in self.scopes.names.items():
            yield from ((name, node) for node in found if self.scopes.is_plain(node) and not _is_label(node))
        for node in nodes(self.root) if self.scopes.family == "python" else ():
            if node.type == "string_content" and _is_quoted_type(node):
                yield from ((name, node) for name in re.findall(r"(?<![\w.'\"])[^\W\d]\w*", text_of(node)))

    def _also_declares(self, node: Node) -> bool:
        """An overload in TypeScript, a `type` statement in Python, or an assignment to a `global`."""
        alias = enclosing(node, "type_alias_statement")
        if alias and node.start_byte == alias.named_children[0].start_byte:
            return True
        is_assigned = slot(node) in ("assignment.left", "augmented_assignment.left")
        return is_assigned or slot(node) == "function_signature.name"


def _runs_with(block: Block, names: Collection[str]) -> bool:
    is_listing = re.match(r"export (type )?\{", text_of(block.node))
    return not is_listing and any(name in block.uses for name in names)


def _is_label(node: Node) -> bool:
    """A name in an export list that is not one of the file's own."""
    is_foreign = field_text(enclosing(node, "export_statement"), "source")
    return bool(is_foreign) or slot(node) == "export_specifier.alias"


def _is_deferred(use: Node) -> bool:
    places = (slot(each) for each in (use, *ancestors(use)))
    return use.type in ("string_content", "type_identifier") or any(
        place.endswith(".body") and _FUNCTION.search(place) for place in places
    )


def _is_quoted_type(node: Node) -> bool:
    around = enclosing(node, "subscript", "generic_type", "call")
    head = text_of(around.children[0]) if around else ""
    if head.endswith("Literal"):
        return False
    if around and around.type == "call":
        is_bound = field_text(enclosing(node, "keyword_argument"), "name") == "bound"
        return bool(_TAKES_TYPES.search(head)) and (is_bound or head.endswith("cast"))
    return enclosing(node, "type") is not None or head.rpartition(".")[2].istitle()
