"""The strings by which JavaScript, TypeScript and C name other files."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from ruchat.code.grammar import text_of
from ruchat.code.index import CodeIndex
from ruchat.code.languages import family_of
from ruchat.code.mechanical.statements import replacement
from ruchat.code.mechanical.trees import enclosing, field_text, nodes, root_of, slot, splice
from ruchat.core.regex import regex

if TYPE_CHECKING:
    from tree_sitter import Node

_LOADER = regex(
    r"import|require(\.resolve)?|import\.meta\.resolve|(jest|vi)\.\w*([mM]ock|Actual)\w*|proxyquire"
)
_ALIAS = regex(r"[@~#]/")
_COMPILED = {".ts": ".js", ".tsx": ".js", ".mts": ".mjs", ".cts": ".cjs"}
_ENDING = regex(r"(\.d)?\.(?:[cm]?[jt]sx?|json)$")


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
