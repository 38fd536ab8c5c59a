"""Definitions, imports and syntax errors, for every language with a grammar."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ruchat.code.grammar import first_line, is_comment, is_docstring, last_line, matches, parse, text_of, walk
from ruchat.code.languages import Language, language_of
from ruchat.core.repository import is_test_path
from ruchat.core.symbols import Import, Symbol, SymbolKind, SyntaxProblem
from ruchat.core.text import regex

if TYPE_CHECKING:
    from tree_sitter import Node

_ROLES = ("function", "class", "variable", "test", "scope")
_MOST_ATTACHED = 300
_NOT_AN_OWNER = regex(r"^(module\.exports|module|exports|this|window|globalThis)\b\.?|\.prototype$")
_DECORATION = regex(r"<.*>|\[.*\]|[&*]|'\w+|\b(mut|dyn)\b|\s", re.DOTALL)


class TreeSitterSyntax:
    def language(self, path: str) -> str | None:
        language = language_of(path)
        return language.name if language else None

    def definitions(self, path: str, text: str) -> Sequence[Symbol]:
        language = language_of(path)
        return _definitions(language, path, text) if language else []

    def imports(self, path: str, text: str) -> Sequence[Import]:
        language = language_of(path)
        found = matches(language, text) if language else []
        nodes = {node.start_byte: node for _, captures in found for node in captures.get("import", [])}
        return [
            Import(text=text_of(node).rstrip(), start=first_line(node), end=last_line(node))
            for _, node in sorted(nodes.items())
        ]

    def problems(self, path: str, text: str) -> Sequence[SyntaxProblem]:
        language = language_of(path)
        if language is None:
            return []
        root = parse(language, text).root_node
        if language.name == "python":
            return _python_problems(text, root)
        nodes = walk(root, lambda node: node.has_error and not node.is_error)
        return [_problem(node) for node in nodes if _is_fault(node)]

    def tokens(self, path: str, text: str) -> Sequence[str] | None:
        language = language_of(path)
        if language is None:
            return None

        def is_prose(node: Node) -> bool:
            if language.name == "python" and is_docstring(node):
                return True
            return is_comment(node) or node.type == "line_continuation"

        root = parse(language, text).root_node
        if text.strip() and not root.child_count:
            return None
        nodes = walk(root, lambda node: not is_prose(node) and not _is_literal(node))
        return [token for node in nodes if not is_prose(node) and (token := _token(node))]


@dataclass(frozen=True)
class _Found:
    role: str
    node: Node
    callable: Node
    name: str
    owner: str


@dataclass(frozen=True)
class _Container:
    role: str
    end_byte: int
    name: str
    is_type: bool
    is_test: bool


def _definitions(language: Language, path: str, text: str) -> list[Symbol]:
    symbols: list[Symbol] = []
    around: list[_Container] = []
    for found in _found(language, text):
        while around and around[-1].end_byte <= found.node.start_byte:
            around.pop()
        parent = around[-1] if around else None
        if parent and _is_local(found, parent):
            continue
        outer = _outermost(language, found.node)
        first = _first_attached(language, outer)
        name = ".".join(part for part in (parent and parent.name, found.owner, found.name) if part)
        is_test = _is_test(language, path, found, first) or bool(parent and parent.is_test)
        is_type = found.role == "class" or bool(found.owner)
        around.append(_Container(found.role, found.node.end_byte, name, is_type, is_test))
        if found.role != "scope":
            symbol = Symbol(
                path=path,
                name=name,
                kind=_kind(found, parent),
                start=first_line(first),
                body=_body_line(found.callable),
                end=last_line(outer),
                is_test=is_test,
            )
            symbols.append(symbol)
    return symbols


def _found(language: Language, text: str) -> list[_Found]:
    by_node: dict[int, _Found | None] = {}
    for _, captures in sorted(matches(language, text), key=lambda match: match[0]):
        if "import" in captures:  # `const x = require(…)` is no variable
            by_node.update(dict.fromkeys(child.id for child in captures["import"][0].children))
            continue
        role = next(role for role in _ROLES if role in captures)
        node = captures[role][0]
        name = _name(role, captures["name"][0]) if "name" in captures else ""
        owner = _owner(text_of(captures["owner"][0])) if "owner" in captures else ""
        if role != "test" and "::" in name:
            qualifier, _, name = name.rpartition("::")
            owner = _owner(qualifier)
        if name or role == "scope":
            by_node.setdefault(node.id, _Found(role, node, captures.get("callable", [node])[0], name, owner))
    found = [item for item in by_node.values() if item]
    return sorted(found, key=lambda item: (item.node.start_byte, -item.node.end_byte))


def _name(role: str, node: Node) -> str:
    if role == "test":
        text = text_of(node)
        return re.sub(r"\\(['\"`\\])", r"\1", text[1:-1]) if node.type.endswith("string") else text
    while node.type.endswith("declarator") and node.named_children:
        node = node.child_by_field_name("declarator") or node.named_children[-1]
    return text_of(node)


def _owner(text: str) -> str:
    return _NOT_AN_OWNER.sub("", _DECORATION.sub("", text)).rpartition("::")[2]


def _is_local(found: _Found, parent: _Container) -> bool:
    if found.node.parent and found.node.parent.type == "type_definition":
        return True  # the struct in `typedef struct a {…} a;`
    return parent.role in ("function", "test") or (parent.role == "variable" and found.role != "function")


def _kind(found: _Found, parent: _Container | None) -> SymbolKind:
    if found.role == "class":
        return "class"
    if found.role == "variable":
        return "variable"
    return "method" if found.owner or (parent and parent.is_type) else "function"


def _outermost(language: Language, node: Node) -> Node:
    while (parent := node.parent) and parent.type in language.wrappers:
        if any(child.type == "(" or (child.type == node.type and child != node) for child in parent.children):
            break
        node = parent
    return node


def _first_attached(language: Language, node: Node) -> Node:
    """The first of the attributes and comments that sit directly above a node."""
    for _ in range(_MOST_ATTACHED):  # each step back takes as long as all that lies before
        if not (before := node.prev_named_sibling):
            break
        is_attribute = before.type in ("attribute_item", "decorator")
        if not is_attribute and not (language.name != "python" and _documents(before, node)):
            break
        node = before
    return node


def _documents(comment: Node, node: Node) -> bool:
    earlier = comment.prev_named_sibling
    return (
        is_comment(comment)
        and last_line(comment) >= first_line(node) - 1
        and not (earlier and last_line(earlier) == first_line(comment))
        and not text_of(comment).startswith(("//!", "/*!"))
    )


def _is_test(language: Language, path: str, found: _Found, first: Node) -> bool:
    if found.role == "test":
        return True
    if language.test_attribute:
        marks = [child for child in found.node.children if child.type == "modifiers"]
        node: Node | None = first
        while node and node.end_byte <= found.node.start_byte:
            marks.append(node)
            node = node.next_named_sibling
        if any(re.search(language.test_attribute, text_of(mark)) for mark in marks if not is_comment(mark)):
            return True
    named_so = bool(language.test_name and re.match(language.test_name, found.name))
    return named_so and found.role != "variable" and is_test_path(path)


def _body_line(node: Node) -> int:
    body = node.child_by_field_name("body")
    if body is None:
        return first_line(node)
    if body.child_count and body.children[0].type == "{":
        shares_line = body.child_count > 1 and first_line(body.children[1]) == first_line(body)
        return first_line(body) + (0 if shares_line and not is_comment(body.children[1]) else 1)
    colon = next((child for child in node.children if child.type == ":"), None)
    if colon is None or (body.child_count and first_line(body) == first_line(colon)):
        return first_line(body)
    has_docstring = body.child_count and is_docstring(body.children[0])
    return last_line(body.children[0] if has_docstring else colon) + 1


def _python_problems(text: str, root: Node) -> list[SyntaxProblem]:
    """The project may run on a newer Python than ruchat, so newer syntax gets a second chance."""
    problem = _compile(text) and _compile(_in_older_syntax(text, root))
    return [problem] if problem else []


def _compile(text: str) -> SyntaxProblem | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text.removeprefix("\ufeff"), "<source>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return SyntaxProblem(line=error.lineno or 1, message=error.msg)
    except ValueError as error:
        return SyntaxProblem(line=1, message=str(error))
    except (RecursionError, MemoryError):
        return SyntaxProblem(line=1, message="nested too deeply")
    return None


def _in_older_syntax(text: str, root: Node) -> str:
    source = text.encode(errors="replace")
    pieces: list[bytes] = []
    done = 0
    for node in walk(root, lambda node: _stand_in(node) is None):
        if (stand_in := _stand_in(node)) is not None:
            pieces += [source[done : node.start_byte], stand_in.encode()]
            done = node.end_byte
    return b"".join([*pieces, source[done:]]).decode(errors="replace")


def _stand_in(node: Node) -> str | None:
    """Old syntax that fills as many lines as a piece of new syntax."""
    newlines = node.end_point[0] - node.start_point[0]
    match node.type:
        case "string" if not node.has_error and {"f", "t"} & set(text_of(node.children[0]).lower()):
            return ' """' + "\n" * newlines + '""" '
        case "type_alias_statement" if not node.has_error:
            return "pass" + "\n" * newlines
        case "type_parameter" if node.parent and node.parent.type.endswith("_definition"):
            return " \\\n" * newlines
        case "," if node.parent and node.parent.type == "except_clause":
            return " or "
    return None


def _is_fault(node: Node) -> bool:
    # A missing token that the grammar hides shows only as an error with no faulty child.
    return node.is_error or (node.has_error and not any(child.has_error for child in node.children))


def _problem(node: Node) -> SyntaxProblem:
    near = text_of(node).strip().partition("\n")[0][:40]
    message = f"missing `{node.type}`" if node.is_missing else f"cannot parse `{near}`"
    return SyntaxProblem(line=first_line(node), message=message)


def _is_literal(node: Node) -> bool:
    return "string" in node.type and node.type != "concatenated_string"


def _token(node: Node) -> str:
    if _is_literal(node):
        return text_of(node)
    if node.child_count == 0:
        return " ".join(text_of(node).split()) if node.type == "jsx_text" else text_of(node).strip()
    # Where layout carries meaning, it shows in which statements a block holds.
    if node.type == "block":
        return f"<{sum(not (child.is_extra or is_docstring(child)) for child in node.named_children)}>"
    return "<statement>" if node.type.endswith("_statement") else ""
