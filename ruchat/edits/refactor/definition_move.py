"""Moving a top-level definition to another file: the steps that all languages share."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import TYPE_CHECKING

from ruchat.code.grammar import (
    ancestors,
    enclosing,
    field_text,
    is_comment,
    is_docstring,
    last_line,
    nodes,
    root_of,
    slot,
    splice,
    text_of,
)
from ruchat.code.index import CodeIndex
from ruchat.code.scopes import Scopes
from ruchat.core.errors import UsageError
from ruchat.core.text import regex
from ruchat.edits.refactor.importing import Imported, ImportEntry, code_children, replacement, without_rows
from ruchat.edits.refactor.python_imports import STATEMENTS

if TYPE_CHECKING:
    from tree_sitter import Node

_FUNCTION = regex(r"function|lambda|method")
_ENDS_FILE = regex(r"if __name__ ==|(module\.)?exports\b|export default \w+;?$")
_HEADS_FILE = regex(r"#!|#.*coding[:=]|.*(Copyright|SPDX-|@license|@ts-(no)?check)|///", re.DOTALL)
_TAKES_TYPES = regex(r"\b(cast|TypeVar|NewType)$")

BY_HAND = "Move it with edit_file and write_file instead."
_BODIES = ("function_definition", "statement_block")
_ASSIGNED = (
    "assignment_expression.left",
    "augmented_assignment_expression.left",
    "update_expression.argument",
)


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
            elif not enclosing(node, *STATEMENTS):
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


class DefinitionMove(ABC):
    def __init__(self, index: CodeIndex, path: str, name: str, to: str) -> None:
        self.index, self.path, self.name, self.to = index, path, name, to
        self.source = TopLevel(path, index.text(path))
        self.target = TopLevel(to, index.text(to))
        self.blocks = self.source.declaring(name)
        self.needs = sorted({each for block in self.blocks for each in block.uses} - {name})
        self.texts = {path: self.source.text, to: self.target.text}

    @abstractmethod
    def entries(self, root: Node) -> list[ImportEntry]:
        """The imports that bind a name in a file."""

    @abstractmethod
    def origin(self, path: str, imported: Imported) -> str:
        """The same for two imports of the same thing, however they spell it."""

    @abstractmethod
    def link(self, path: str, other: str, name: str) -> Imported:
        """How one of the two files imports a name from the other."""

    @abstractmethod
    def carried(self, imported: Imported) -> Imported:
        """An import of the source, as the target must spell it."""

    @abstractmethod
    def add(self, path: str, imported: Imported) -> None: ...

    @abstractmethod
    def remove(self, path: str, is_doomed: Callable[[ImportEntry], bool]) -> None: ...

    @abstractmethod
    def carry_out(self) -> None: ...

    def changes(self) -> dict[str, str]:
        self._check()
        self.carry_out()
        for path, text in self.texts.items():
            if self.index.breaks(path, text):
                raise UsageError(f"Moving `{self.name}` would break the syntax of {path}.", BY_HAND)
        return {path: text for path, text in self.texts.items() if text != self.index.text(path)}

    def top_level(self, path: str) -> TopLevel:
        return TopLevel(path, self.texts[path])

    def imports(self, file: TopLevel, name: str) -> list[ImportEntry]:
        found = (entry for entry in self.entries(file.root) if entry.imported.local == name)
        return [entry for entry in found if file.scopes.scope(entry.node) == file.root]

    def cut(self) -> None:
        source = self.top_level(self.path)
        self.texts[self.path] = source.without(source.declaring(self.name))

    def drop_import_in_target(self) -> None:
        target, own = self.top_level(self.to), self._meaning(self.source, self.name)
        found = [entry for entry in self.entries(target.root) if self.origin(self.to, entry.imported) in own]
        found += self.imports(target, self.name)
        aliases = {entry.imported.local for entry in found if target.scopes.scope(entry.node) == target.root}
        doomed = {entry.imported for entry in found if entry.imported.local in {*aliases, self.name}}
        uses = (use for alias in aliases for use in target.uses(alias) if use.type != "string_content")
        self.texts[self.to] = splice(target.text, [replacement(use, self.name) for use in uses])
        self.remove(self.to, lambda entry: entry.imported in doomed)

    def supply(self, name: str, *, is_type: bool = False) -> None:
        """Gives the target a name that the definition uses."""
        wanted = [self.carried(entry.imported) for entry in self.imports(self.source, name)]
        wanted = wanted or [self.link(self.to, self.path, name)._replace(is_type=is_type)]
        target = self.top_level(self.to)
        present = [entry.imported for entry in self.imports(target, name)]
        if present and all(each.is_type for each in present) and not all(each.is_type for each in wanted):
            self.remove(self.to, lambda entry: entry.imported in present)
        elif target.declaring(name):  # `import a.b` still adds to `import a.c`
            known = {each.module for each in present if not each.name}
            wanted = [each for each in wanted if known and not each.name and each.module not in known]
            wanted = [each for each in wanted if not each.alias]
        for imported in wanted:
            self.add(self.to, imported)

    def drop_unused_imports(self, kept: Collection[str] = ()) -> set[str]:
        source = self.top_level(self.path)
        unused = {name for name in self.needs if name not in kept and not source.uses(name)}
        doomed = {entry.imported for name in unused for entry in self.imports(source, name)}
        self.remove(self.path, lambda entry: entry.imported in doomed and not enclosing(entry.node, *_BODIES))
        return {imported.local for imported in doomed}

    def _check(self) -> None:
        name, path = self.name, self.path
        if imports := self.imports(self.source, name):
            origin = imports[0].imported.module
            raise UsageError(
                f"{path} only imports `{name}`, from `{origin}`.", "Name the file that defines it."
            )
        if not self.blocks:
            raise self._not_found()
        if others := sorted({each for block in self.blocks for each in block.declares} - {name}):
            raise UsageError(f"The statement that sets `{name}` also sets `{others[0]}`.", BY_HAND)
        staying = [block for block in self.source.blocks if block not in self.blocks]
        if any(a.node.start_point[0] == b.node.end_point[0] for a, b in _pairs(self.blocks, staying)):
            raise UsageError(f"`{name}` shares a line with another statement.", BY_HAND)
        for blocks, names in ((staying, [name]), (self.blocks, self.needs)):
            for each in filter(self.source.declaring, names):
                if any(slot(use) in _ASSIGNED for block in blocks for use in block.uses.get(each, [])):
                    raise UsageError(f"`{each}` would be assigned to from another file.", BY_HAND)
        for each in (name, *self.needs):
            if self.target.declaring(each) and not self._is_same(each):
                raise UsageError(
                    f"{self.to} already has a different `{each}`"
                    + ("." if each == name else f" from the one that `{name}` uses."),
                    "Rename or remove one of the two first, or choose another file.",
                )

    def _is_same(self, name: str) -> bool:
        if self._meaning(self.source, name) & self._meaning(self.target, name):
            return True
        ours, theirs = (file.source(file.declaring(name)) for file in (self.source, self.target))
        return name != self.name and ours == theirs and not self.imports(self.source, name)  # as for a logger

    def _meaning(self, file: TopLevel, name: str) -> set[object]:
        imports = [entry.imported for entry in self.imports(file, name)]
        origins = {self.origin(file.path, each) for each in imports}
        other = self.to if file.path == self.path else self.path
        origins = origins or {self.origin(other, self.link(other, file.path, name))}
        return {*origins, *self.index.resolver.exported(file.path, name)}

    def _not_found(self) -> UsageError:
        members = (s for s in self.index.symbols(self.path) if self.name in (s.name, s.short_name))
        if member := next((symbol for symbol in members if "." in symbol.name), None):
            owner = member.name.partition(".")[0]
            return UsageError(f"`{self.name}` is part of `{owner}`.", f"Move `{owner}`, or use edit_file.")
        declared = (name for block in self.source.blocks for name in sorted(block.declares))
        imported = {entry.imported.local for entry in self.entries(self.source.root)}
        names = ", ".join([name for name in dict.fromkeys(declared) if name not in imported][:40])
        return UsageError(
            f"{self.path} has no top-level function, class or constant `{self.name}`.",
            f"Give one of these names: {names}." if names else BY_HAND,
        )


def _pairs(ours: Sequence[Block], theirs: Sequence[Block]) -> list[tuple[Block, Block]]:
    return [pair for one in ours for other in theirs for pair in ((one, other), (other, one))]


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
