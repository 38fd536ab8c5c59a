"""Renaming definitions together with their references, in code and in doctests, or not at all."""

from __future__ import annotations

import builtins
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ruchat.code.catalog import owner_of
from ruchat.code.grammar import (
    TextEdit,
    ancestors,
    enclosing,
    field_text,
    first_line,
    is_comment,
    is_docstring,
    splice,
    text_of,
    walk,
)
from ruchat.code.index import CodeIndex, is_constructor
from ruchat.code.languages import family_of
from ruchat.code.resolver import FILE_SCOPED
from ruchat.code.scopes import Scopes
from ruchat.code.sources import PREDEFINED
from ruchat.core.intent import Rename
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex
from ruchat.edits.refactor.uses import DefinitionUses, MemberUses, is_export_key

if TYPE_CHECKING:
    from tree_sitter import Node

_TEXT = ("string", "string_literal", "preproc_arg")
_TAKES_A_NAME = regex(r"(.*\.)?(getattr|hasattr|setattr|object|spyOn|method)")


def renamed(index: CodeIndex, renames: Sequence[Rename]) -> dict[str, str]:
    """The new texts; nothing if any one of the renames is in doubt."""
    if min(len({each.new for each in renames}), len({each.old for each in renames})) < len(renames):
        return {}
    edits: dict[str, list[TextEdit]] = {}
    for rename in renames:
        target = _target(index, rename)
        found = (
            _edits(index, target, rename.new) if target and not _is_taken(index, target, rename.new) else {}
        )
        if not found:
            return {}
        for path, more in found.items():
            edits.setdefault(path, []).extend(more)
    texts = {path: splice(index.text(path), each) for path, each in edits.items()}
    return {} if any(index.breaks(path, text) for path, text in texts.items()) else texts


def _target(index: CodeIndex, rename: Rename) -> Symbol | None:
    *route, name = rename.old.split(".")

    def is_at(symbol: Symbol, place: str) -> bool:
        steps = {*posixpath.splitext(symbol.path)[0].split("/"), owner_of(symbol)}
        return place in steps or f"/{symbol.path}".endswith(f"/{place.removeprefix('./')}")

    found = [
        symbol
        for symbol in index.find(name)
        if not is_constructor(symbol)
        and all(is_at(symbol, place) for place in [*route, rename.place, rename.home] if place)
    ]
    if len({(symbol.path, symbol.name) for symbol in found}) != 1 or (route and index.named(rename.old)):
        return None
    is_its_file = found[0].path.endswith(".java") and posixpath.basename(found[0].path) == f"{name}.java"
    return None if is_its_file else found[0]  # Java would need the file renamed too


def _is_taken(index: CodeIndex, target: Symbol, new: str) -> bool:
    family = family_of(target.path)
    if family == "go" and new[0].isupper() < target.short_name[0].isupper():
        return True  # other packages would lose sight of it
    if kind := index.resolver.owner(target):
        return new in index.resolver.members(kind) or _has_field(index, kind, new)
    return any(
        other.name == target.name.removesuffix(target.short_name) + new
        and family_of(other.path) == family
        and (
            other.path == target.path
            or family == "c"
            or (family in ("go", "java") and posixpath.dirname(other.path) == posixpath.dirname(target.path))
        )
        for other in index.find(new)
    )


def _has_field(index: CodeIndex, kind: Symbol, name: str) -> bool:
    if family_of(kind.path) in ("rust", "java"):  # a field and a method may share a name
        return False
    scopes = Scopes(kind.path, index.text(kind.path))
    return any(kind.start <= first_line(n) <= kind.end and not scopes.is_plain(n) for n in scopes.names[name])


def _edits(index: CodeIndex, target: Symbol, new: str) -> Mapping[str, list[TextEdit]]:
    old = target.short_name
    paths = [path for path in index.search("uses", [old]) if family_of(path) == family_of(target.path)]
    files = {path: Scopes(path, index.text(path)) for path in paths if old in index.text(path)}
    is_member = target.kind == "method" or (
        target.kind == "variable" and index.resolver.owner(target) is not None
    )
    uses = MemberUses(index, target, files) if is_member else DefinitionUses(index, target)
    edits = {}
    for path, scopes in files.items():
        verdicts = {node: uses.means(path, scopes, node) for node in scopes.names[old]}
        meant = [node for node, verdict in verdicts.items() if verdict]
        if None in verdicts.values() or (not is_member and _collides(scopes, meant, new)):
            return {}
        is_visible = any(is_member or scopes.is_plain(node) for node in meant)
        holds_it = partial(_holds, index, uses, path, target)
        offsets = _offsets_in_prose(scopes.root, path, target, is_visible=is_visible, holds_it=holds_it)
        found = [TextEdit(at, at + len(old.encode()), new) for at in offsets]
        if found := found + [TextEdit(n.start_byte, n.end_byte, _spelling(n, old, new)) for n in meant]:
            edits[path] = found
    return edits if target.path in edits else {}


def _holds(
    index: CodeIndex, uses: DefinitionUses | MemberUses, path: str, target: Symbol, expression: str
) -> bool:
    if isinstance(uses, MemberUses):
        return expression.rpartition(".")[2] == owner_of(target)
    if uses.is_in_module(path, expression):
        return True
    module = index.resolver.module_file(
        path, expression.replace(".", "/")
    )  # as in `patch("shop.cart.total")`
    return module is not None and target in index.resolver.exported(module, target.short_name)


def _collides(scopes: Scopes, meant: Sequence[Node], new: str) -> bool:
    plain = [node for node in meant if scopes.is_plain(node)]
    if any(scopes.visible(new, node) for node in plain):
        return True
    is_predefined = (
        hasattr(builtins, new) if scopes.family == "python" else new in PREDEFINED.get(scopes.family, ())
    )
    return bool(plain) and scopes.family in FILE_SCOPED and is_predefined and new in scopes.unbound()


def _spelling(node: Node, old: str, new: str) -> str:
    """`{ old }` keeps its key, unless that key is the export."""
    return (
        f"{old}: {new}" if node.type == "shorthand_property_identifier" and not is_export_key(node) else new
    )


def _offsets_in_prose(
    root: Node, path: str, target: Symbol, *, is_visible: bool, holds_it: Callable[[str], bool]
) -> Iterator[int]:
    """Byte offsets. `is_visible`: the file knows the target by name. `holds_it`: `expression.name` is it."""
    name = re.escape(target.short_name)
    for node in walk(root, lambda node: not is_comment(node) and node.type not in _TEXT):
        if (is_comment(node) or node.type in _TEXT) and target.short_name in (text := text_of(node)):
            for pattern in _patterns(node, path, target, is_visible, holds_it):
                for found in re.finditer(
                    pattern.replace("NAME", rf"\b(?P<name>{name})\b"), text, re.MULTILINE
                ):
                    yield node.start_byte + len(text[: found.start("name")].encode())


def _patterns(
    node: Node, path: str, target: Symbol, is_visible: bool, holds_it: Callable[[str], bool]
) -> Iterator[str]:
    text, name = text_of(node), target.short_name
    use = r"(?<=\.)NAME" if target.kind == "method" else r"(?<!\.)NAME"
    if is_comment(node) or (node.parent and is_docstring(node.parent)):
        if path == target.path and target.start <= first_line(node) <= target.end:
            is_word = name.isalpha() and name.lstrip(name[0]).islower()  # may be plain English
            yield r"(?:`|\A// )NAME" if is_word else "NAME"
            yield r"NAME(?=\()"
        if is_visible and (">>>" in text or text.startswith(("///", "//!", "/**"))):
            yield rf"{use}(?=[(`]|::|;$)"
            yield r">>>.*\bimport .*NAME"
            yield rf">>> .*{use}(?=[.,)]|$)"
    elif node.type == "preproc_arg":
        yield from [rf'^[^"]*?{use}', rf"{use}(?=\()"] if is_visible else []
    elif is_visible and target.kind != "method" and _is_code(node):
        yield use
    elif is_visible and path.endswith(".rs") and target.kind == "variable" and enclosing(node, "token_tree"):
        yield r"(?<!\{)\{NAME(?=[:}])"
    elif (call := enclosing(node, "call", "call_expression")) and (arguments := node.parent):
        function = field_text(call, "function")
        if text[1:-1] == name and _TAKES_A_NAME.fullmatch(function):
            yield from ["NAME"] if holds_it(text_of(arguments.named_children[0])) else []
        elif function.endswith(("patch", "setattr")) and text[1:-1].endswith(f".{name}"):
            yield from [r"NAME(?=.$)"] if holds_it(text[1:-1].removesuffix(f".{name}")) else []


def _is_code(string: Node) -> bool:
    """An entry of `__all__`, or a quoted annotation."""
    statement = enclosing(string, "expression_statement")
    if statement and re.match(r"__all__\b", text_of(statement)):
        return True
    holders = [each for each in ancestors(string) if each.type == "type"]
    return bool(holders) and not re.search("Literal|Annotated", text_of(holders[-1]))
