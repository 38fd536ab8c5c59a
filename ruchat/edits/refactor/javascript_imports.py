"""Rewriting JavaScript's imports and exports, and the strings by which they, and C, name other files."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from ruchat.code.grammar import (
    TextEdit,
    enclosing,
    field_text,
    last_line,
    nodes,
    root_of,
    slot,
    splice,
    text_of,
)
from ruchat.code.index import CodeIndex
from ruchat.code.languages import family_of
from ruchat.code.references import code_only, export_listing, is_exported
from ruchat.core.text import regex
from ruchat.edits.refactor.importing import (
    Imported,
    ImportEntry,
    code_children,
    leading_imports,
    replacement,
    with_first_import,
    with_lines,
    with_name_listed,
    without_node,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_LOADER = regex(
    r"import|require(\.resolve)?|import\.meta\.resolve|(jest|vi)\.\w*([mM]ock|Actual)\w*|proxyquire"
)
_ALIAS = regex(r"[@~#]/")
_COMPILED = {".ts": ".js", ".tsx": ".js", ".mts": ".mjs", ".cts": ".cjs"}
_ENDING = regex(r"(\.d)?\.(?:[cm]?[jt]sx?|json)$")

_LISTS = ("named_imports", "export_clause", "object_pattern")


def specifiers(root: Node) -> Iterator[Node]:
    """The contents of the strings that name a module or a header."""
    for node in nodes(root):
        string = node.parent if node.type in ("string_fragment", "string_content") else None
        if string is None or string.named_child_count > 1:
            continue
        is_argument = slot(string) == "arguments" and string.prev_named_sibling is None
        if slot(string).endswith((".source", "preproc_include.path")) or (
            is_argument and _LOADER.fullmatch(field_text(enclosing(string, "call_expression"), "function"))
        ):
            yield node


def file_of(index: CodeIndex, importer: str, specifier: str) -> str | None:
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(importer), specifier))
    if family_of(importer) == "c":
        found = [beside] if beside in index.paths else index.named(specifier)
        return found[0] if len(found) == 1 else None
    if not specifier.startswith("."):  # a bare name is a package's
        is_local = _ALIAS.match(specifier) or specifier.startswith("src/")
        return index.resolver.module_file(importer, specifier) if is_local else None
    stem = _ENDING.sub("", beside)
    exact = (beside, index.resolver.module_file(importer, specifier), f"{beside}.json", f"{stem}.d.ts")
    return next((path for path in exact if path in index.paths), None)


def respelt(specifier: str, file: str, new_file: str, new_importer: str) -> str:
    """Names the new file in the manner in which the specifier named the old one."""
    written, target = posixpath.splitext(specifier)[1], new_file
    if not file.endswith(written) and written in _COMPILED.values():
        ending = posixpath.splitext(new_file)[1]
        target = _ENDING.sub(_COMPILED.get(ending, ending), new_file)
    elif not written or not file.endswith(written):
        target = _ENDING.sub("", new_file)
        if posixpath.basename(target) == "index" and posixpath.basename(specifier) != "index":
            target = posixpath.dirname(target)
    if not specifier.startswith("."):
        alias = specifier[:2] if _ALIAS.match(specifier) else ""
        root = f"/{file}".rpartition(f"/{_ENDING.sub('', specifier.removeprefix(alias))}")[0]
        if f"/{target}".startswith(f"{root}/"):
            return alias + f"/{target}".removeprefix(f"{root}/")
    steps = posixpath.relpath(f"/{target}", f"/{posixpath.dirname(new_importer)}")
    return steps if re.match(r"\.\.?(/|$)", steps) or family_of(new_importer) == "c" else f"./{steps}"


def with_specifiers(index: CodeIndex, path: str, new_path: str, text: str, moves: Mapping[str, str]) -> str:
    """A text of `path`, as it must read at `new_path` once the files have moved."""
    edits = []
    for node in specifiers(root_of(path, text)):
        old = text_of(node)
        if (file := file_of(index, path, old)) is None or (file not in moves and path == new_path):
            continue
        new_file = moves.get(file, file)
        is_beside = posixpath.join(posixpath.dirname(path), old) == file and family_of(path) == "c"
        manner = f"./{old}" if is_beside else old
        new = respelt(manner, file, new_file, new_path)
        if new != respelt(manner, file, file, path):
            edits.append(replacement(node, new))
    return splice(text, edits)


def entries(root: Node) -> list[ImportEntry]:
    return [entry for specifier in specifiers(root) for entry in entries_at(specifier)]


def entries_at(specifier: Node) -> list[ImportEntry]:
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
        return [ImportEntry(Imported(module, "", text_of(target)), target, statement)]
    items = [(re.fullmatch(r"([\w$]+)(?:: *([\w$]+))?", text_of(n)), n) for n in code_children(target)]
    found = [
        ImportEntry(Imported(module, match[1], match[2] or ""), n, statement) for match, n in items if match
    ]
    return found if len(found) == len(items) else []


def _declared(module: str, statement: Node) -> Iterator[ImportEntry]:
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
        yield ImportEntry(Imported(module, name, alias, is_type), node, statement)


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
            return with_name_listed(text, listing.named_children, _item(imported, keyword))
    line = spelt(imported, keyword, sample)
    relative = [entry.statement for entry in peers if entry.imported.module.startswith(".")]
    if relative and not imported.module.startswith("."):  # packages come first
        return with_lines(text, relative[0].start_point[0], [line])
    if above := [entry.statement for entry in peers if keyword == "export"] or leading_imports(root):
        return with_lines(text, last_line(above[-1]), [line])
    return with_first_import(text, root, line).rstrip("\n") + "\n"


def removed(path: str, text: str, is_doomed: Callable[[ImportEntry], bool]) -> str:
    while entry := next(filter(is_doomed, found := entries(root_of(path, text))), None):
        node = entry.node
        if sum(each.statement == entry.statement for each in found) == 1:
            node = entry.statement
        elif node.parent and node.parent.type in _LISTS and len(code_children(node.parent)) == 1:
            node = node.parent
        text = without_node(text, node)
    return text


def with_export(path: str, text: str, name: str) -> str:
    """Unchanged where the file has no named exports to go by."""
    root, code = root_of(path, text), code_only(path, text)
    declaration = next((node for node in root.named_children if _declares(node, name)), None)
    if declaration is None or is_exported(path, text, name):
        return text
    listing = export_listing(root)
    is_hoisted = "function" in declaration.type
    if listing and (
        listing.type == "export_clause" or is_hoisted or declaration.end_byte < listing.start_byte
    ):
        return splice(text, [_appended(listing, name)])
    if re.search(r"^(export|import)\s", code, re.MULTILINE):
        return splice(text, [TextEdit(declaration.start_byte, declaration.start_byte, "export ")])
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


def _appended(listing: Node, name: str) -> TextEdit:
    items = code_children(listing)
    if not items:
        return TextEdit(listing.start_byte + 1, listing.start_byte + 1, f" {name} ")
    last = items[-1]
    gap = " " if last.start_point[0] == listing.start_point[0] else "\n" + _indent(listing, last)
    return TextEdit(last.end_byte, last.end_byte, f",{gap}{name}")


def _indent(listing: Node, item: Node) -> str:
    line = text_of(listing).split("\n")[item.start_point[0] - listing.start_point[0]]
    return line[: len(line) - len(line.lstrip())]
