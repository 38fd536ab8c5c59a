"""Reading, adding and removing Python's imports, and the places that their dotted names stand for."""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING

from ruchat.code.grammar import ancestors, field_text, last_line, nodes, root_of, splice, text_of
from ruchat.code.index import CodeIndex
from ruchat.code.sources import ImportSource
from ruchat.code.words import identifiers
from ruchat.edits.refactor.importing import (
    Imported,
    ImportEntry,
    code_children,
    indent_of,
    leading_imports,
    replacement,
    with_first_import,
    with_import,
    with_lines,
    with_name_listed,
    without_node,
)

if TYPE_CHECKING:
    from tree_sitter import Node

STATEMENTS = ("import_statement", "import_from_statement", "future_import_statement")


def entries(root: Node) -> list[ImportEntry]:
    found = []
    for statement in (node for node in nodes(root) if node.type in STATEMENTS):
        is_future = statement.type == "future_import_statement"
        module = "__future__" if is_future else field_text(statement, "module_name")
        is_type = is_for_types(statement)
        for item in statement.children_by_field_name("name") or code_children(statement)[-1:]:
            name, alias = field_text(item, "name") or text_of(item), field_text(item, "alias")
            imported = Imported(module or name, name if module else "", alias, is_type)
            found.append(ImportEntry(imported, item, statement))
    return found


def is_for_types(node: Node) -> bool:
    return any(each.type == "block" and _is_guard(each.parent) for each in ancestors(node))


def _is_guard(node: Node | None) -> bool:
    return field_text(node, "condition").endswith("TYPE_CHECKING")


def spelt(imported: Imported) -> str:
    return f"from {imported.module} import {imported.item}" if imported.name else f"import {imported.item}"


def added(path: str, text: str, imported: Imported) -> str:
    root = root_of(path, text)
    if imported.is_type:
        return _added_for_types(path, text, imported)
    if imported.module == "__future__":
        futures = [node for node in root.children if node.type == "future_import_statement"]
        line = spelt(imported)
        return (
            with_lines(text, last_line(futures[-1]), [line])
            if futures
            else with_first_import(text, root, line)
        )
    is_standard = imported.module.partition(".")[0] in sys.stdlib_module_names
    module, name = (imported.module, imported.item) if imported.name else (imported.item, "")
    return with_import(path, text, ImportSource(module, name, is_standard=is_standard), [], prefers_esm=False)


def _added_for_types(path: str, text: str, imported: Imported) -> str:
    root = root_of(path, text)
    guard = next(filter(_is_guard, root.children), None)
    if block := guard and guard.child_by_field_name("consequence"):
        for node in block.children:
            names = node.children_by_field_name("name")
            if imported.name and names and field_text(node, "module_name") == imported.module:
                return with_name_listed(text, names, imported.item)
        first = code_children(block)[0]
        return with_lines(text, first.start_point[0], [indent_of(text, first) + spelt(imported)])
    if not any(entry.imported.local == "TYPE_CHECKING" for entry in entries(root)):
        text = added(path, text, Imported("typing", "TYPE_CHECKING"))
    root = root_of(path, text)
    last = (leading_imports(root) or [entries(root)[0].statement])[-1]
    return with_lines(text, last_line(last), ["", "if TYPE_CHECKING:", f"    {spelt(imported)}"])


def removed(path: str, text: str, is_doomed: Callable[[ImportEntry], bool]) -> str:
    while entry := next(filter(is_doomed, entries(root_of(path, text))), None):
        statement, block = entry.statement, entry.statement.parent
        if len(statement.children_by_field_name("name")) > 1:
            text = without_node(text, entry.node)
        elif block is None or block.type != "block" or len(code_children(block)) > 1:
            text = without_node(text, statement)
        elif block.parent and _is_guard(block.parent) and not field_text(block.parent, "alternative"):
            text = without_node(text, block.parent)
            if len(re.findall(r"\bTYPE_CHECKING\b", text)) == 1:
                text = removed(path, text, lambda each: each.imported.local == "TYPE_CHECKING")
        else:
            text = splice(text, [replacement(statement, "pass")])
    return text


def in_order(path: str, old: str, new: str) -> str:
    """Sorts each group of the imports at a file's top again, if all were sorted before."""
    if any(group != sorted(group, key=_order) for group in _groups(path, old)):
        return new
    lines = new.split("\n")
    for group in _groups(path, new):
        rows = (lines[node.start_point[0] : last_line(node)] for node in sorted(group, key=_order))
        lines[group[0].start_point[0] : last_line(group[-1])] = [line for each in rows for line in each]
    return "\n".join(lines)


def _groups(path: str, text: str) -> list[list[Node]]:
    groups: list[list[Node]] = []
    for node in leading_imports(root_of(path, text)):
        if node.start_point[1] or node.type not in STATEMENTS or text_of(node).endswith("*"):
            return []  # here the order matters, or lines are shared
        if not groups or last_line(groups[-1][-1]) != node.start_point[0]:
            groups.append([])
        groups[-1].append(node)
    return groups


def _order(statement: Node) -> tuple[bool, bool, int, str]:
    keyword, module, *_ = text_of(statement).split()
    dots = len(module) - len(module.lstrip("."))
    return dots > 0, keyword == "from", -dots, module.lower()


def listed_in_all(root: Node) -> list[Node]:
    """The contents of the strings in `__all__`."""
    statements = (node for node in root.children if text_of(node).startswith("__all__"))
    return [node for statement in statements for node in nodes(statement) if node.type == "string_content"]


def place_of(path: str) -> str:
    return posixpath.splitext(path)[0].removesuffix("/__init__")


def prefixes(place: str) -> Iterator[str]:
    """The place itself, then each folder above it."""
    while place:
        yield place
        place = posixpath.dirname(place)


def locate(index: CodeIndex, importer: str, dotted: str) -> tuple[str, str | None] | None:
    """The place that a name means, and the folder that it counts from unless it is relative."""
    steps = dotted.lstrip(".").replace(".", "/")
    if dots := len(dotted) - len(dotted.lstrip(".")):
        folder = importer.split("/")[:-dots]
        return "/".join([*folder, steps]).strip("/"), None
    for module in prefixes(steps):
        if (file := index.resolver.module_file(importer, module)) is None:
            continue
        if module in sys.stdlib_module_names and not _uses_any(index, importer, file):
            return None
        root = place_of(file).removesuffix(module)
        return root + steps, root
    return None


def _uses_any(index: CodeIndex, user: str, path: str) -> bool:
    """Tells a module of the project from its namesake in the standard library."""
    return bool(identifiers(index.text(user)) & {symbol.name for symbol in index.symbols(path)})


def import_root(paths: Collection[str], place: str) -> str:
    """The folder that has to be on Python's path, with its slash."""
    packages = [folder for folder in prefixes(place) if f"{folder}/__init__.py" in paths]
    if packages:
        return packages[-1].removesuffix(posixpath.basename(packages[-1]))
    return next((f"{folder}/" for folder in prefixes(place) if posixpath.basename(folder) == "src"), "")


def absolute(paths: Collection[str], place: str, root: str | None) -> str:
    """Counted from the root that the importer used before, where that still leads there."""
    usual = import_root(paths, place)
    if root is None or not place.startswith(root) or (usual.endswith("src/") and len(usual) > len(root)):
        root = usual
    return place.removeprefix(root).replace("/", ".")


def relative(paths: Collection[str], place: str, importer: str) -> str:
    """Absolute after all, where the two share no package."""
    folder = posixpath.dirname(importer)
    shared = posixpath.commonpath([folder, place])
    if len(shared) <= len(import_root(paths, place)) and "__init__.py" not in paths:
        return absolute(paths, place, None)
    steps = posixpath.relpath(f"/{place}", f"/{folder}").split("/")
    return "." * (steps.count("..") + 1) + ".".join(step for step in steps if step.strip("."))
