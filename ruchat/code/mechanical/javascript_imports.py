"""Reading, adding and removing the imports of JavaScript and TypeScript, with `require` and `export from`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ruchat.code.grammar import last_line, text_of
from ruchat.code.mechanical.importing import first_import, insert, joined, leading_imports
from ruchat.code.mechanical.specifiers import specifiers
from ruchat.code.mechanical.statements import Entry, Imported, code_children, without_node
from ruchat.code.mechanical.trees import enclosing, field_text, nodes, root_of, slot

if TYPE_CHECKING:
    from tree_sitter import Node

_LISTS = ("named_imports", "export_clause", "object_pattern")


def entries(root: Node) -> list[Entry]:
    return [entry for specifier in specifiers(root) for entry in entries_at(specifier)]


def entries_at(specifier: Node) -> list[Entry]:
    """None where the statement is of a form that cannot be rewritten."""
    module, string = text_of(specifier), specifier.parent
    if string and string.parent and slot(string) in ("import_statement.source", "export_statement.source"):
        return list(_declared(module, string.parent))
    call, declarator = enclosing(specifier, "call_expression"), enclosing(specifier, "variable_declarator")
    if call is None or declarator is None or field_text(call, "function") != "require":
        return []
    statement, target = declarator.parent, declarator.named_children[0]
    if statement is None or call.parent != declarator or len(code_children(statement)) > 1:
        return []
    if target.type == "identifier":
        return [Entry(Imported(module, "", text_of(target)), target, statement)]
    items = [(re.fullmatch(r"([\w$]+)(?:: *([\w$]+))?", text_of(n)), n) for n in code_children(target)]
    found = [Entry(Imported(module, match[1], match[2] or ""), n, statement) for match, n in items if match]
    return found if len(found) == len(items) else []


def _declared(module: str, statement: Node) -> Iterator[Entry]:
    for node in nodes(statement):
        is_type = any(child.type == "type" for child in (*statement.children, *node.children))
        if node.type in ("import_specifier", "export_specifier"):
            name, alias = field_text(node, "name"), field_text(node, "alias")
        elif node.type == "namespace_import":
            name, alias = "*", text_of(node.named_children[0])
        elif node.type == "identifier" and slot(node) == "import_clause":
            name, alias = "default", text_of(node)
        else:
            continue
        yield Entry(Imported(module, name, alias, is_type), node, statement)


def keyword_of(statement: Node) -> str:
    return {"import_statement": "import", "export_statement": "export"}.get(statement.type, "const")


def _item(imported: Imported, keyword: str) -> str:
    return imported.item.replace(" as ", ": ") if keyword == "const" else imported.item


def spelt(imported: Imported, keyword: str, sample: str) -> str:
    """With the quotes and semicolons of a sample."""
    quoted = re.search(r"""(?:from |require\()(['"])""", sample)
    quote = quoted[1] if quoted else "'" if sample.count("'") > sample.count('"') else '"'
    module, end = quote + imported.module + quote, ";" if re.search(r";$", sample, re.MULTILINE) else ""
    bound = f"{{ {_item(imported, keyword)} }}"
    if keyword == "const":
        return f"const {bound if imported.name else imported.alias} = require({module}){end}"
    bound = {"default": imported.alias, "*": imported.item}.get(imported.name, bound)
    return f"{keyword}{' type' * imported.is_type} {bound} from {module}{end}"


def added(path: str, text: str, imported: Imported, keyword: str, sample: str) -> str:
    root = root_of(path, text)
    peers = [e for e in entries(root) if keyword_of(e.statement) == keyword and e.statement.parent == root]
    for entry in peers if imported.name not in ("", "*", "default") else ():
        listing, is_type = entry.node.parent, any(c.type == "type" for c in entry.statement.children)
        is_alike = (entry.imported.module, is_type) == (imported.module, imported.is_type)
        if is_alike and listing and listing.type in _LISTS:
            return joined(text, listing.named_children, _item(imported, keyword))
    line = spelt(imported, keyword, sample)
    relative = [entry.statement for entry in peers if entry.imported.module.startswith(".")]
    if relative and not imported.module.startswith("."):  # packages come first
        return insert(text, relative[0].start_point[0], [line])
    if above := [entry.statement for entry in peers if keyword == "export"] or leading_imports(root):
        return insert(text, last_line(above[-1]), [line])
    return first_import(text, root, line).rstrip("\n") + "\n"


def removed(path: str, text: str, is_doomed: Callable[[Entry], bool]) -> str:
    while entry := next(filter(is_doomed, found := entries(root_of(path, text))), None):
        node = entry.node
        if sum(each.statement == entry.statement for each in found) == 1:
            node = entry.statement
        elif node.parent and node.parent.type in _LISTS and len(code_children(node.parent)) == 1:
            node = node.parent
        text = without_node(text, node)
    return text
