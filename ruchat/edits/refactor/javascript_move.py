"""Moving a definition between two files of JavaScript or TypeScript."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from ruchat.code.grammar import (
    TextEdit,
    enclosing,
    field_text,
    member_after,
    nodes,
    root_of,
    slot,
    splice,
    text_of,
)
from ruchat.code.languages import family_of
from ruchat.code.references import is_exported
from ruchat.code.scopes import Scopes
from ruchat.code.sources import javascript_module
from ruchat.core.errors import UsageError
from ruchat.core.text import regex
from ruchat.edits.refactor import javascript_imports
from ruchat.edits.refactor.definition_move import DefinitionMove, TopLevel
from ruchat.edits.refactor.importing import (
    Imported,
    ImportEntry,
    code_children,
    indent_of,
    replacement,
    without_node,
)
from ruchat.edits.refactor.javascript_imports import (
    entries_at,
    file_of,
    keyword_of,
    respelt,
    specifiers,
    spelt,
    with_export,
    with_specifiers,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_TYPE = regex(r"(export |declare )*(interface|type) ")


class JavaScriptMove(DefinitionMove):
    def entries(self, root: Node) -> list[ImportEntry]:
        return [each for each in javascript_imports.entries(root) if keyword_of(each.statement) != "export"]

    def origin(self, path: str, imported: Imported) -> str:
        file = file_of(self.index, path, imported.module) or imported.module.removeprefix("node:")
        return f"{file} {imported.name}"

    def link(self, path: str, other: str, name: str) -> Imported:
        module = javascript_module(self.index, path, other)
        if self._model:
            module = respelt(self._model, self.path, other, path)
        return Imported(module, name, is_type=self._is_type(name))

    def carried(self, imported: Imported) -> Imported:
        file = file_of(self.index, self.path, imported.module)
        return imported._replace(module=respelt(imported.module, file, file, self.to)) if file else imported

    def add(self, path: str, imported: Imported, keyword: str = "") -> None:
        keyword = keyword or ("const" if self._is_commonjs else "import")
        sample = self.index.text(path) or self.source.text
        self.texts[path] = javascript_imports.added(path, self.texts[path], imported, keyword, sample)

    def remove(self, path: str, is_doomed: Callable[[ImportEntry], bool]) -> None:
        self.texts[path] = javascript_imports.removed(path, self.texts[path], is_doomed)

    def carry_out(self) -> None:
        name, path = self.name, self.path
        if any(text_of(block.node).startswith("export default") for block in self.blocks):
            raise UsageError(f"`{name}` is the default export of {path}.", "Use move_file, or edit_file.")
        self.drop_import_in_target()
        users = self._users if is_exported(path, self.source.text, name) else []
        strays = [user for user in users if not self._follow(user)]
        is_public = bool(strays) or (is_exported(path, self.source.text, name) and self._is_entry_point)
        self._paste()
        if any(node.type.startswith("jsx_") for block in self.blocks for node in nodes(block.node)):
            self.needs.append("React")  # older builds use it without naming it
        for each in filter(self.source.declaring, self.needs):
            if not self.imports(self.source, each) and not self.target.declaring(each):
                self._export(path, each)
            self.supply(each, is_type=self._is_type(each))
        self.cut()
        if not is_public:
            self._unlist()
        self.drop_unused_imports(["React"])
        if self.top_level(path).uses(name):
            self.add(path, self.link(path, self.to, name))
        if is_public and not is_exported(path, self.texts[path], name):
            self.add(path, self.link(path, self.to, name), "export")

    def _paste(self) -> None:
        code = with_specifiers(self.index, self.path, self.to, self.source.source(self.blocks), {})
        if not self._is_commonjs:
            hidden = [b.node for b in TopLevel(self.path, code).blocks if b.node.type != "export_statement"]
            is_listed = is_exported(self.to, self.texts[self.to], self.name)
            starts = [] if is_listed else [node.start_byte for node in hidden]
            code = splice(code, [TextEdit(start, start, "export ") for start in starts])
            if is_listed:
                code = re.sub(r"(?m)^export ", "", code)
        self.texts[self.to] = self.top_level(self.to).with_code(code)
        self._export(self.to, self.name)

    def _export(self, path: str, name: str) -> None:
        text = with_export(path, self.texts[path], name)
        if not is_exported(path, text, name):
            line = (
                f"module.exports.{name} = {name}" if "exports" in text else f"module.exports = {{ {name} }}"
            )
            end = ";" if re.search(r";$", self.source.text, re.MULTILINE) else ""
            text += f"\n{line if self._is_commonjs else f'export {{ {name} }}'}{end}\n"
        self.texts[path] = text

    def _unlist(self) -> None:
        """Takes the name out of `export { … }` and `module.exports`."""
        for use in self.top_level(self.path).uses(self.name):
            item, listing = use.parent if slot(use) == "export_specifier.name" else use, None
            statement = enclosing(use, "export_statement", "expression_statement")
            if item is None or statement is None or text_of(item) != self.name:
                continue
            if re.match(r"export (type )?\{|module\.exports = \{", text_of(statement)):
                listing = (
                    item.parent if item.parent and item.parent.end_byte >= statement.end_byte - 1 else None
                )
            if listing and len(code_children(listing)) > 1:
                self.texts[self.path] = without_node(self.texts[self.path], item)
                return
            if listing or re.fullmatch(r"(module\.)?exports\.([\w$]+) = \2;?", text_of(statement)):
                self.texts[self.path] = without_node(self.texts[self.path], statement)
                return

    def _follow(self, user: str) -> bool:
        """False where the user may still reach the name through the source."""
        text = self.texts.setdefault(user, self.index.text(user))
        scopes, is_complete = Scopes(user, text), True
        edits: list[TextEdit] = []
        late: list[tuple[Imported, str]] = []
        doomed: set[Imported] = set()
        needed: set[Imported] = set()
        for specifier in self._specifiers(user, scopes.root):
            module, found = respelt(text_of(specifier), self.path, self.to, user), entries_at(specifier)
            statement = enclosing(specifier, "export_statement", "import_statement")
            if statement and re.match(r"export \* from", text_of(statement)):
                exported = Imported(module, self.name, is_type=self._is_type(self.name))
                late += [(exported, "export")] if user != self.to else []
            elif not found and not (statement and statement.type == "import_statement"):
                is_complete = False
            for entry in found:
                old, keyword = entry.imported, keyword_of(entry.statement)
                new = old._replace(module=module)
                if old.name in ("", "*"):
                    uses = [n for n in scopes.names[old.alias] if _refers_to(scopes, n, entry)]
                    meant = [use for use in uses if member_after(use) == self.name]
                    is_complete &= all(map(member_after, uses))
                    needed |= {old} if meant != uses else set()
                    if not meant:
                        continue
                    new = Imported(module, self.name, is_type=old.is_type or self._is_type(self.name))
                    if user != self.to and any(map(scopes.is_plain, scopes.names[self.name])):
                        new = new._replace(alias=f"{old.alias}_{self.name}")
                    edits += [replacement(use.parent, new.local) for use in meant if use.parent]
                    doomed.add(old)
                elif old.name == self.name:
                    doomed.add(old)
                else:
                    continue
                if user == self.to:
                    continue
                if entry.statement.parent == scopes.root:
                    late.append((new, keyword))
                else:
                    at, indent = entry.statement.start_byte, indent_of(text, entry.statement)
                    gap = " " if indent.strip() else f"\n{indent}"
                    edits.append(TextEdit(at, at, spelt(new, keyword, text) + gap))
        self.texts[user] = splice(text, edits)
        for imported, keyword in late:
            self.add(user, imported, keyword)
        self.remove(user, lambda entry: entry.imported in doomed - needed)
        return is_complete

    def _specifiers(self, user: str, root: Node) -> list[Node]:
        return [node for node in specifiers(root) if file_of(self.index, user, text_of(node)) == self.path]

    def _is_type(self, name: str) -> bool:
        blocks = self.source.declaring(name)
        return bool(blocks) and all(_TYPE.match(text_of(block.node)) for block in blocks)

    @cached_property
    def _users(self) -> list[str]:
        stem = posixpath.basename(self.path).partition(".")[0]
        paths = self.index.paths if stem == "index" else self.index.search("uses", re.findall(r"\w+", stem))
        scripts = (path for path in paths if family_of(path) == "javascript" and path != self.path)
        return [path for path in scripts if self._specifiers(path, root_of(path, self.index.text(path)))]

    @cached_property
    def _model(self) -> str:
        """How another file names the source, which shows whether the project writes endings."""
        found = (
            n for user in self._users for n in self._specifiers(user, root_of(user, self.index.text(user)))
        )
        return next((text_of(node) for node in found if text_of(node).startswith(".")), "")

    @property
    def _is_entry_point(self) -> bool:
        """Its users may be outside the repository."""
        manifests = map(self.index.text, self.index.named("package.json"))
        name = posixpath.basename(self.path)
        return name.startswith("index.") or any(f'{name}"' in manifest for manifest in manifests)

    @cached_property
    def _is_commonjs(self) -> bool:
        is_module = any(n.type in ("import_statement", "export_statement") for n in self.source.root.children)
        return not is_module and not self.path.endswith((".mjs", ".ts", ".tsx", ".mts"))


def _refers_to(scopes: Scopes, node: Node, entry: ImportEntry) -> bool:
    declaration = scopes.declaration(node) if scopes.is_plain(node) else None
    is_its_own = declaration is not None and declaration in (entry.node, *entry.node.children)
    return is_its_own and node != declaration and field_text(node.parent, "alias") != text_of(node)
