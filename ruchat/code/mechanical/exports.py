"""What a JavaScript or TypeScript file exports, and adding to that in its own style."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ruchat.code.grammar import is_comment, text_of
from ruchat.code.mechanical.trees import Edit, field_text, root_of, splice
from ruchat.code.references import code_only

if TYPE_CHECKING:
    from tree_sitter import Node


def is_exported(path: str, text: str, name: str) -> bool:
    """Under its own name: a default export does not count."""
    word = rf"{re.escape(name)}(?![\w$])"
    declared = r"(?:(?:async|abstract|declare|function\*?|class|const|let|var|interface|type|enum)\s+)+"
    if re.search(rf"\bexports\.{word}\s*=|\bexport\s+{declared}{word}", code_only(path, text)):
        return True
    listing = _listing(root_of(path, text))
    items = listing.named_children if listing else []
    return any((field_text(item, "alias", "key", "name") or text_of(item)) == name for item in items)


def with_export(path: str, text: str, name: str) -> str:
    """Unchanged where the file has no named exports to go by."""
    root, code = root_of(path, text), code_only(path, text)
    declaration = next((node for node in root.named_children if _declares(node, name)), None)
    if declaration is None or is_exported(path, text, name):
        return text
    listing = _listing(root)
    is_hoisted = "function" in declaration.type
    if listing and (
        listing.type == "export_clause" or is_hoisted or declaration.end_byte < listing.start_byte
    ):
        return splice(text, [_appended(listing, name)])
    if re.search(r"^(export|import)\s", code, re.MULTILINE):
        return splice(text, [Edit(declaration.start_byte, declaration.start_byte, "export ")])
    style = re.search(r"^((?:module\.)?exports)\.\w+\s*=", code, re.MULTILINE)
    if not style and not listing:
        return text
    end = ";" if re.search(r";$", code, re.MULTILINE) else ""
    return (
        f"{text.rstrip()}\n{style[1] if style and not listing else 'module.exports'}.{name} = {name}{end}\n"
    )


def _declares(node: Node, name: str) -> bool:
    if node.type in ("lexical_declaration", "variable_declaration"):
        return [field_text(child, "name") for child in node.named_children] == [name]
    return node.type.endswith("_declaration") and field_text(node, "name") == name


def _listing(root: Node) -> Node | None:
    """The braces of `module.exports = {…}` or `export {…}`."""
    for statement in reversed(root.named_children):
        for node in statement.named_children:
            if node.type == "export_clause" and not re.match(
                r"export type|.*\bfrom\b", text_of(statement), re.S
            ):
                return node
            value = node.child_by_field_name("right")
            if value and value.type == "object" and field_text(node, "left") == "module.exports":
                return value
    return None


def _appended(listing: Node, name: str) -> Edit:
    items = [item for item in listing.named_children if not is_comment(item)]
    if not items:
        return Edit(listing.start_byte + 1, listing.start_byte + 1, f" {name} ")
    last = items[-1]
    gap = " " if last.start_point[0] == listing.start_point[0] else "\n" + _indent(listing, last)
    return Edit(last.end_byte, last.end_byte, f",{gap}{name}")


def _indent(listing: Node, item: Node) -> str:
    line = text_of(listing).split("\n")[item.start_point[0] - listing.start_point[0]]
    return line[: len(line) - len(line.lstrip())]
