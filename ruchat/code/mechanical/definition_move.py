"""Moving a top-level definition to another file: the steps that all languages share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from ruchat.code.index import CodeIndex
from ruchat.code.mechanical.statements import Entry, Imported, replacement
from ruchat.code.mechanical.top_level import Block, TopLevel
from ruchat.code.mechanical.trees import enclosing, slot, splice
from ruchat.core.errors import UsageError

if TYPE_CHECKING:
    from tree_sitter import Node

BY_HAND = "Move it with edit_file and write_file instead."
_BODIES = ("function_definition", "statement_block")
_ASSIGNED = (
    "assignment_expression.left",
    "augmented_assignment_expression.left",
    "update_expression.argument",
)


class DefinitionMove(ABC):
    def __init__(self, index: CodeIndex, path: str, name: str, to: str) -> None:
        self.index, self.path, self.name, self.to = index, path, name, to
        self.source = TopLevel(path, index.text(path))
        self.target = TopLevel(to, index.text(to))
        self.blocks = self.source.declaring(name)
        self.needs = sorted({each for block in self.blocks for each in block.uses} - {name})
        self.texts = {path: self.source.text, to: self.target.text}

    @abstractmethod
    def entries(self, root: Node) -> list[Entry]:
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
    def remove(self, path: str, is_doomed: Callable[[Entry], bool]) -> None: ...

    @abstractmethod
    def carry_out(self) -> None: ...

    def changes(self) -> dict[str, str]:
        self._check()
        self.carry_out()
        problems = self.index.syntax.problems
        for path, text in self.texts.items():
            if len(problems(path, text)) > len(problems(path, self.index.text(path))):
                raise UsageError(f"Moving `{self.name}` would break the syntax of {path}.", BY_HAND)
        return {path: text for path, text in self.texts.items() if text != self.index.text(path)}

    def top_level(self, path: str) -> TopLevel:
        return TopLevel(path, self.texts[path])

    def imports(self, file: TopLevel, name: str) -> list[Entry]:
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
