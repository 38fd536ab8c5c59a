"""Import statements as data, and writing one where, and how, the file's author would."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ruchat.code.grammar import (
    TextEdit,
    enclosing,
    field_text,
    first_line,
    is_comment,
    is_docstring,
    last_line,
    nodes,
    root_of,
    splice,
    text_of,
)
from ruchat.code.languages import family_of
from ruchat.code.references import code_only
from ruchat.code.sources import ImportSource
from ruchat.core.text import regex

if TYPE_CHECKING:
    from tree_sitter import Node

_IMPORT = regex(r"(import|from|(pub )?use|extern crate)\b|(const|let|var)\b[^=]*=\s*require\(")
_LEADS_FILE = regex(r"#!|//!|/\*!|['\"]use \w+['\"]|from __future__ |package ")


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


class ImportEntry(NamedTuple):
    imported: Imported
    node: Node
    statement: Node


def with_import(
    path: str, text: str, source: ImportSource, uses: Sequence[Node], *, prefers_esm: bool
) -> str:
    root = root_of(path, text)
    match family_of(path):
        case "python":
            return _python(text, root, source)
        case "javascript":
            return _javascript(path, text, root, source, prefers_esm)
        case "rust":
            return _rust(text, root, source, uses)
        case _:
            return _go(text, root, source.module)


def without_go_imports(path: str, text: str, modules: Collection[str]) -> str:
    lines = text.split("\n")
    doomed: set[int] = set()
    for declaration in root_of(path, text).children:
        specs = _go_specs(declaration)
        unused = [spec for spec in specs if _go_path(spec) in modules]
        if unused and unused == specs:
            end = last_line(declaration)
            doomed.update(range(declaration.start_point[0], end + (lines[end : end + 1] == [""])))
        elif len({spec.start_point[0] for spec in specs}) == len(specs):
            doomed.update(spec.start_point[0] for spec in unused)
    kept = "\n".join(line for row, line in enumerate(lines) if row not in doomed)
    return re.sub(r"(?m)^import \(\n+([^)]*?)\n+\)", r"import (\n\1\n)", kept) if doomed else text


def _python(text: str, root: Node, source: ImportSource) -> str:
    imports = leading_imports(root)
    for node in imports:
        names = node.children_by_field_name("name")
        if source.name and names and field_text(node, "module_name") == source.module:
            return with_name_listed(text, names, source.name)
    line = f"from {source.module} import {source.name}" if source.name else f"import {source.module}"
    peers = [
        n
        for n in imports
        if (text_of(n).split()[1].split(".")[0] in sys.stdlib_module_names) == source.is_standard
    ]
    if peers:
        later = [node for node in peers if _python_order(text_of(node)) > _python_order(line)]
        return with_lines(text, later[0].start_point[0] if later else last_line(peers[-1]), [line])
    if imports and source.is_standard:
        return with_lines(text, imports[0].start_point[0], [line, ""])
    return (
        with_lines(text, last_line(imports[-1]), ["", line])
        if imports
        else with_first_import(text, root, line)
    )


def _python_order(statement: str) -> tuple[bool, bool, str]:
    keyword, module, *_ = statement.split()
    return module.startswith("."), keyword == "from", module


def _javascript(path: str, text: str, root: Node, source: ImportSource, prefers_esm: bool) -> str:
    imports, code = leading_imports(root), code_only(path, text)
    for node in imports:
        if source.name and re.search(rf"""['"](node:)?{re.escape(source.module)}['"]\)?;?$""", text_of(node)):
            braces = next((n for n in nodes(node) if n.type in ("named_imports", "object_pattern")), None)
            if braces and braces.named_children and not re.search(r"^import type|\.\.\.", text_of(node)):
                return with_name_listed(text, braces.named_children, source.name)
    is_esm = re.search(r"^(import|export)\s", code, re.MULTILINE) or (
        prefers_esm and not re.search(r"\brequire\(|\bexports\b", code)
    )
    sample = "\n".join(map(text_of, imports)) or text
    quote = "'" if sample.count("'") > sample.count('"') else '"'
    is_bare = re.search(
        r"""['"](fs|path|os|util|assert|crypto|events|http)['"]\)?;?$""", sample, re.MULTILINE
    )
    module = f"{quote}{'node:' if source.is_standard and not is_bare else ''}{source.module}{quote}"
    bound = f"{{ {source.name} }}" if source.name else source.module
    if is_esm and not source.name and re.search(r"\.[cm]?tsx?$", path) and source.module != "assert":
        bound = f"* as {bound}"  # a default import would need esModuleInterop
    line = f"import {bound} from {module}" if is_esm else f"const {bound} = require({module})"
    line += ";" if re.search(r";$", sample, re.MULTILINE) else ""
    if not imports:
        return with_first_import(text, root, line)
    return with_lines(
        text, imports[0].start_point[0] if source.is_standard else last_line(imports[-1]), [line]
    )


def _rust(text: str, root: Node, source: ImportSource, uses: Sequence[Node]) -> str:
    line = f"use {source.module}::{source.name};"
    modules = {enclosing(use, "mod_item") for use in uses}
    if None not in modules:  # only inline modules need it
        bodies = [body for module in modules if module and (body := module.child_by_field_name("body"))]
        firsts = [body.named_children[0] for body in bodies]
        return splice(
            text, [TextEdit(n.start_byte, n.start_byte, f"{line}\n{' ' * n.start_point[1]}") for n in firsts]
        )
    imports = leading_imports(root)
    if not imports:
        return with_first_import(text, root, line)
    later = [node for node in imports if text_of(node).startswith("use ") and text_of(node) > line]
    return with_lines(text, later[0].start_point[0] if later else last_line(imports[-1]), [line])


def _go(text: str, root: Node, module: str) -> str:
    declaration = next(
        (node for node in root.children if _go_specs(node) and '"C"' not in text_of(node)), None
    )
    if declaration is None:
        return with_first_import(text, root, f'import "{module}"')
    specs = _go_specs(declaration)
    if specs[0].start_point[0] == declaration.start_point[0]:
        listed = sorted([*((_go_path(spec), text_of(spec)) for spec in specs), (module, f'"{module}"')])
        block = "import (\n" + "".join(f"\t{spec}\n" for _, spec in listed) + ")"
        return splice(text, [TextEdit(declaration.start_byte, declaration.end_byte, block)])
    group = [spec for at, spec in enumerate(specs) if spec.start_point[0] == specs[0].start_point[0] + at]
    later = [spec for spec in group if _go_path(spec) > module]
    return with_lines(text, later[0].start_point[0] if later else last_line(group[-1]), [f'\t"{module}"'])


def _go_specs(node: Node) -> list[Node]:
    return (
        [each for each in nodes(node) if each.type == "import_spec"]
        if node.type == "import_declaration"
        else []
    )


def _go_path(spec: Node) -> str:
    return field_text(spec, "path")[1:-1]


def leading_imports(root: Node) -> list[Node]:
    """Those above all other code: a later one may come after the first use."""
    found = []
    for node in root.named_children:
        if _IMPORT.match(text_of(node)) and not _LEADS_FILE.match(text_of(node)):
            found.append(node)
        elif not _is_preamble(node):
            break
    return found


def _is_preamble(node: Node) -> bool:
    return is_comment(node) or is_docstring(node) or _LEADS_FILE.match(text_of(node)) is not None


def with_first_import(text: str, root: Node, line: str) -> str:
    """Below the file's own heading, and above any comment that belongs to the first definition."""
    lines, row = text.split("\n"), 0
    for node in root.named_children:
        if not _is_preamble(node):
            break
        stands_apart = not "".join(lines[last_line(node) : last_line(node) + 1]).strip()
        is_directive = _LEADS_FILE.match(text_of(node)) or re.match(r"#.*coding[:=]", text_of(node))
        if not is_comment(node) or is_directive or (stands_apart and not text_of(node).startswith("///")):
            row = last_line(node)
    rest = "\n".join(lines[row:]).lstrip("\n")
    gap = "\n\n" if root.type == "module" and re.match(r"(#.*\n)*(def |class |async |@)", rest) else "\n"
    return "\n".join([*lines[:row], *([""] if row else []), line, gap + rest])


def with_name_listed(text: str, names: Sequence[Node], name: str) -> str:
    names = [node for node in names if not is_comment(node)]
    anchor = next((node for node in names if text_of(node) > name), names[-1])
    before = text.encode()[: anchor.start_byte].rpartition(b"\n")[2].decode()
    gap = " " if before.strip() else f"\n{before}"
    if text_of(anchor) > name:
        return splice(text, [TextEdit(anchor.start_byte, anchor.start_byte, f"{name},{gap}")])
    return splice(text, [TextEdit(anchor.end_byte, anchor.end_byte, f",{gap}{name}")])


def with_lines(text: str, row: int, new: Sequence[str]) -> str:
    lines = text.split("\n")
    return "\n".join([*lines[:row], *new, *lines[row:]])


def replacement(node: Node, text: str) -> TextEdit:
    return TextEdit(node.start_byte, node.end_byte, text)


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
        return splice(text, [TextEdit(node.start_byte, node.end_byte + following.end(), "")])
    return (before.rstrip(b" \t").removesuffix(b",").removesuffix(b";") + after).decode()
