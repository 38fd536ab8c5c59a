"""Pointing a Python file at the new places of modules and definitions."""

from __future__ import annotations

import keyword
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import groupby
from typing import TYPE_CHECKING

from ruchat.code.grammar import TextEdit, enclosing, field_text, nodes, slot, splice, text_of
from ruchat.code.index import CodeIndex
from ruchat.code.scopes import Scopes
from ruchat.core.errors import UsageError
from ruchat.core.text import regex
from ruchat.edits.refactor.importing import Imported, ImportEntry, indent_of, leading_imports, replacement
from ruchat.edits.refactor.python_imports import (
    STATEMENTS,
    absolute,
    added,
    entries,
    import_root,
    in_order,
    listed_in_all,
    locate,
    place_of,
    prefixes,
    relative,
    removed,
    spelt,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_DOTTED = regex(r"\w+(?:\.\w+)*(?=(?::[\w.]+)?$)")
_LOADER = regex(r"\b(?:import_module|__import__|importorskip|find_spec|run_module)$")
_PATCHER = regex(r"\b(?:patch(?:\.\w+)?|[gs]etattr|delattr|hasattr|spy)$")


class Relocation:
    def __init__(
        self, index: CodeIndex, places: Mapping[str, str], paths: Collection[str], kept: Collection[str] = ()
    ) -> None:
        self.index = index
        self.places = places  # from old to new
        self.paths = paths  # after the move
        self.kept = kept  # old places that still hold their name, which is where a test must patch it
        self._modules = {each for p in index.paths if p.endswith(".py") for each in prefixes(place_of(p))}
        self.modules_after = {each for p in paths if p.endswith(".py") for each in prefixes(place_of(p))}

    def head(self, place: str) -> str:
        """The part of a place that has moved, if any."""
        known = next((each for each in prefixes(place) if each in self.places or each in self._modules), "")
        return known if known in self.places else ""

    def moved(self, place: str) -> str:
        head = self.head(place)
        return self.places[head] + place.removeprefix(head) if head else place

    def is_shadowed(self, place: str) -> bool:
        """As after `from .parse import parse`, when the package's `parse` is no longer the module."""
        folder, name = posixpath.split(place)
        bindings = self.index.resolver.bindings(posixpath.join(folder, "__init__.py")).get(name, [])
        return place in self._modules and any(each.module.endswith(f"/{name}") for each in bindings)

    def spelling(self, place: str, root: str | None, importer: str) -> str:
        if root is None:
            dotted = relative(self.paths, place, importer)
        else:
            dotted = absolute(self.paths, place, self.moved(root[:-1]) + "/" if root else "")
        for step in filter(None, dotted.removesuffix("*").split(".")):
            if not step.isidentifier() or keyword.iskeyword(step):
                raise UsageError(f"Python cannot import `{step}`.", "Choose a name that is an identifier.")
        return dotted

    def renamed_imports(self, path: str, new_path: str) -> dict[str, str]:
        """The places of the names that a file's imports bind anew, for those who reach through the file."""
        user = _User(self, path, new_path, self.index.text(path))
        names = ((entry.imported.local, user.retargeted(entry).local) for entry in user.entries)
        return {f"{place_of(path)}/{old}": f"{place_of(new_path)}/{new}" for old, new in names if old != new}

    def rewritten(self, path: str, new_path: str, text: str) -> str:
        return _User(self, path, new_path, text).rewritten()


class _User:
    def __init__(self, move: Relocation, path: str, new_path: str, text: str) -> None:
        self.move, self.path, self.new_path, self.text = move, path, new_path, text
        self.scopes = Scopes(path, text)
        self.entries = entries(self.scopes.root)
        self.edits: list[TextEdit] = []
        self.doomed: set[Imported] = set()
        self.wanted: dict[Node, dict[Imported, None]] = defaultdict(dict)  # by the statement next to them
        self.needed: set[Imported] = set()  # overrules `doomed`: the same import may stand in several places
        self.present: set[Imported] = set()

    def rewritten(self) -> str:
        changes = {entry: self.retargeted(entry) for entry in self.entries}
        self.present = set(changes.values())
        for entry, new in changes.items():
            self._follow_uses(entry, new)
        late = []
        for statement, group in groupby(self.entries, lambda entry: entry.statement):
            late += self._restate(statement, {entry: changes[entry] for entry in group})
        for statement, imports in self.wanted.items():
            late += self._add(statement, imports)
        self._follow_strings()
        text = splice(self.text, self.edits)
        for imported in dict.fromkeys(late):
            text = added(self.path, text, imported)
        if doomed := self.doomed - self.needed:
            text = removed(self.path, text, lambda entry: entry.imported in doomed)
        return text if text == self.text else in_order(self.path, self.text, text)

    def _locate(self, imported: Imported) -> tuple[str, str | None] | None:
        return locate(self.move.index, self.path, imported.dotted)

    def retargeted(self, entry: ImportEntry) -> Imported:
        old = entry.imported
        if (found := self._locate(old)) is None:
            return old
        place, root = found
        new = self.move.moved(place)
        if old.name and self.move.is_shadowed(place):
            new = posixpath.join(self.move.moved(posixpath.dirname(place)), old.name)
        if new == place and (root is not None or self.path == self.new_path):
            return old
        dotted = self.move.spelling(new, root, self.new_path)
        if not old.name and (old.alias or "." in old.module):
            return old._replace(module=dotted)
        result = _import_of(dotted)._replace(alias=old.alias, is_type=old.is_type)
        if result.local != old.local and not self._can_rename(entry, result.local):
            return result._replace(alias=old.local)
        return result

    def _can_rename(self, entry: ImportEntry, name: str) -> bool:
        scope = self.scopes.scope(entry.node)
        rivals = [n for n in self.scopes.names[entry.imported.local] if self.scopes.declaration(n) == n]
        return self._is_free(name) and all(
            enclosing(node, *STATEMENTS) for node in rivals if self.scopes.scope(node) == scope
        )

    def _is_free(self, name: str) -> bool:
        is_imported = any(entry.imported.local == name for entry in self.entries)
        return not is_imported and not any(map(self._is_use, self.scopes.names[name]))

    def _is_use(self, node: Node) -> bool:
        return self.scopes.is_plain(node) and not enclosing(node, *STATEMENTS)

    def _uses(self, entry: ImportEntry) -> list[Node]:
        scope = self.scopes.scope(entry.node)
        uses = filter(self._is_use, self.scopes.names[entry.imported.local])
        return [
            use for use in uses if (at := self.scopes.declaration(use)) and self.scopes.scope(at) == scope
        ]

    def _follow_uses(self, entry: ImportEntry, new: Imported) -> None:
        old = entry.imported
        if (found := self._locate(old)) is None or (old.name and self.move.is_shadowed(found[0])):
            return
        bound, root = found
        is_dotted = not old.name and not old.alias and "." in old.module
        if is_dotted:
            bound = f"{root}{old.local}"
        uses, left = self._uses(entry), 0
        for use in uses:
            if not self._follow_chain(entry, use, bound, root):
                left += 1
                if new.local != old.local and not is_dotted:
                    self.edits.append(replacement(use, new.local))
                elif new.local != old.local and self.move.head(bound):
                    self.edits.append(replacement(use, self._spelling(self.move.moved(bound), root)))
                elif all(each.local != old.local for each in self.present):
                    self.wanted[entry.statement][Imported(old.local, is_type=old.is_type)] = None
        quoted = [
            node for node in self._quoted(old.local) if not self._follow_quoted(entry, node, bound, root)
        ]
        listed = [node for node in listed_in_all(self.scopes.root) if text_of(node) == old.local]
        if new.local != old.local and not is_dotted:
            starts = [node.start_byte for node in listed + quoted]
            self.edits += [TextEdit(at, at + len(old.local.encode()), new.local) for at in starts]
        elif (uses or self._quoted(old.local)) and not (left or listed or quoted) and new == old:
            is_left = not is_dotted or found[0] in map(posixpath.dirname, self.move.places)
            self.doomed |= {old} if is_left else set()
        elif new == old and left:
            self.needed.add(old)

    def _quoted(self, name: str) -> list[Node]:
        """The name in annotations such as `"util.Kind"`."""
        strings = (node for node in nodes(self.scopes.root) if node.type == "string_content")
        return [n for n in strings if text_of(n).startswith(f"{name}.") and enclosing(n, "type")]

    def _follow_quoted(self, entry: ImportEntry, node: Node, bound: str, root: str | None) -> bool:
        local, *steps = re.split(r"[^\w.]", text_of(node))[0].split(".")
        head = self.move.head("/".join([bound, *steps]))
        if len(head) <= len(bound) or self.move.head(bound):
            return False
        end = node.start_byte + len((local + head.removeprefix(bound)).encode())
        self.edits.append(TextEdit(node.start_byte, end, self._name(entry, head, root, with_member=True)))
        return True

    def _follow_chain(self, entry: ImportEntry, use: Node, bound: str, root: str | None) -> bool:
        """Respells `name.a.b` where it is `a` or `b` that moved."""
        chain = {bound: use}
        place, node = bound, use
        while slot(node) == "attribute.object" and node.parent:
            node = node.parent
            place += "/" + field_text(node, "attribute")
            chain[place] = node
        patched = _patched_name(node)
        head = self.move.head(f"{place}/{patched}" if patched else place)
        if len(head) <= len(bound) or (self.move.is_shadowed(head) and head == place):
            return False
        if head not in chain and head in self.move.kept:
            return False
        if self.move.places[head] == self.move.moved(bound) + head.removeprefix(bound):
            return False  # it moves with its package
        self.edits.append(replacement(chain.get(head, node), self._name(entry, head, root, head in chain)))
        return True

    def _name(self, entry: ImportEntry, head: str, root: str | None, with_member: bool) -> str:
        new = self.move.places[head]
        module = new if new in self.move.modules_after else posixpath.dirname(new)
        member = new.removeprefix(module).replace("/", ".") if with_member else ""
        if member and module == place_of(self.new_path):
            return member[1:]
        return self._reach(entry, module, root) + member

    def _reach(self, entry: ImportEntry, module: str, root: str | None) -> str:
        """How the file can name a module, which is imported in the manner of the entry if need be."""
        dotted, old = self._spelling(module, root), entry.imported
        if not dotted.strip("."):  # a package cannot be imported by dots alone
            dotted = absolute(self.move.paths, module, None)
        is_plain = not old.name and not old.alias
        new = (Imported(dotted) if is_plain else _import_of(dotted))._replace(is_type=old.is_type)
        is_known = any(each.local == new.local and not each.name for each in self.present) and is_plain
        if new not in self.present and not is_known and not self._is_free(new.local):
            new = new._replace(alias=f"{posixpath.basename(module)}_module")
        self.needed.add(new)
        places = [each.statement.parent for each in self.entries if self.retargeted(each) == new]
        if self.scopes.root not in places and entry.statement.parent not in places:
            self.wanted[entry.statement][new] = None
        return new.alias or new.name or new.module

    def _spelling(self, place: str, root: str | None) -> str:
        return self.move.spelling(place, root, self.new_path)

    def _add(self, statement: Node, imports: Collection[Imported]) -> list[Imported]:
        """Next to a statement. Returns instead what is to join the imports at the file's top."""
        if statement in leading_imports(self.scopes.root):
            return list(imports)
        indent = indent_of(self.text, statement)
        gap = "; " if indent.strip() else f"\n{indent}"
        lines = "".join(spelt(each) + gap for each in imports)
        self.edits.append(TextEdit(statement.start_byte, statement.start_byte, lines))
        return []

    def _restate(self, statement: Node, changes: Mapping[ImportEntry, Imported]) -> list[Imported]:
        """Edits a statement in place where it can. Returns what is to join the imports at the file's top."""
        changed = {entry: new for entry, new in changes.items() if new != entry.imported}
        if not changed:
            return []
        leading = leading_imports(self.scopes.root)
        origins = {new.module if new.name else "" for new in changes.values()}
        module = statement.child_by_field_name("module_name")
        others = {field_text(each, "module_name") for each in leading if each != statement} - {""}
        joins = statement in leading and bool(origins & others) and module is not None
        joins = joins and _is_alone(statement, leading) and all(new.name != "*" for new in changed.values())
        if len(origins) == 1 and bool(module) == all(origins) and not joins:
            self.edits += [replacement(entry.node, new.item) for entry, new in changed.items()]
            self.edits += [replacement(module, *origins)] if module else []
            return []
        if len(changes) == 1 and not joins:
            self.edits.append(replacement(statement, spelt(*changed.values())))
            return []
        self.doomed.update(entry.imported for entry in changed)
        return self._add(statement, changed.values())

    def _follow_strings(self) -> None:
        """As in `patch("shop.util.total")`, `import_module("util")` and `"shop.cli:main"`."""
        for node in nodes(self.scopes.root):
            if node.type != "string_content" or not (match := _DOTTED.match(text_of(node))):
                continue
            callee = field_text(enclosing(node, "call"), "function")
            is_first = node.parent is not None and node.parent.prev_named_sibling is None
            is_module = is_first and bool(
                _LOADER.search(callee) or re.search(r"\bpatch(\.multiple)?$", callee)
            )
            is_patch = is_first and "." in match[0] and _PATCHER.search(callee) is not None
            place, root = locate(self.move.index, self.path, match[0]) or ("", None)
            head = self.move.head(place)
            if not head or head in self.move.kept or enclosing(node, "type"):
                continue
            if is_module or is_patch or self._is_qualified(head, place, root or "", text_of(node)):
                dotted = self._spelling(self.move.moved(place), root)
                self.edits.append(TextEdit(node.start_byte, node.start_byte + len(match[0].encode()), dotted))

    def _is_qualified(self, head: str, place: str, root: str, string: str) -> bool:
        """Whether a string is too exact to be anything else, such as a file's name or a key."""
        if root != import_root(self.move.index.paths, place) or not re.search("[.:]", string):
            return False
        folder, name = posixpath.split(place)
        files = (f"{folder}.py", f"{folder}/__init__.py")
        return place == head or any(self.move.index.resolver.exported(file, name) for file in files)


def _import_of(dotted: str) -> Imported:
    """The import that binds the last of the names."""
    module, dot, name = dotted.rpartition(".")
    return Imported(module if module.strip(".") else module + dot, name) if dot else Imported(name)


def _is_alone(statement: Node, leading: Collection[Node]) -> bool:
    """False where the file's style is one statement for each name."""
    module = field_text(statement, "module_name")
    return sum(field_text(each, "module_name") == module for each in leading) == 1


def _patched_name(node: Node) -> str:
    """The `name` of `patch.object(node, "name")`."""
    after = node.next_named_sibling
    if slot(node) != "argument_list" or not after or after.type != "string":
        return ""
    return text_of(after)[1:-1] if _PATCHER.search(field_text(enclosing(node, "call"), "function")) else ""
