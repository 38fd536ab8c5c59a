"""The smallest edits that often mend a function: one operator, bound, constant or library function."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from ruchat.code.grammar import TextEdit, ancestors, field_text, nodes, root_of, splice, text_of
from ruchat.code.languages import family_of
from ruchat.core.symbols import Symbol

if TYPE_CHECKING:
    from tree_sitter import Node

LIKELY, POSSIBLE, UNLIKELY = 1.0, 0.6, 0.3

# Each pair swaps both ways.
_OPERATORS = {
    LIKELY: "< <=, > >=, == !=, === !==, + -, += -=, and or, && ||, .. ..=",
    POSSIBLE: "< >, <= >=, == >=, == <=, === >=, === <=, * /, *= /=, * +, = +=",
    UNLIKELY: "< >=, <= >, % /, << >>, & |",
}
_PYTHON_OPERATORS = {LIKELY: "is is_not, in not_in", POSSIBLE: "/ //, * //", UNLIKELY: "% //, * **"}
_WORDS = {
    LIKELY: "min max, Min Max, any all, some every, floor ceil, Floor Ceil, True False, true false,"
    " padStart padEnd, ljust rjust, startswith endswith, startsWith endsWith, starts_with ends_with,"
    " HasPrefix HasSuffix, replace replaceAll, append extend, first last, pop shift, push unshift",
    POSSIBLE: "0 1, break continue, floor round, ceil round, int round, lower upper, toLowerCase toUpperCase,"
    " strip lstrip, strip rstrip, lstrip rstrip, trim trimStart, trim trimEnd, split rsplit, find rfind,"
    " partition rpartition, indexOf lastIndexOf, Index LastIndex, match search, match fullmatch",
}
_EXPRESSIONS = ("binary", "comparison", "boolean_operator", "assignment", "range_expression")
_NEGATIONS = ("not_operator", "unary_expression")


class Nudge(NamedTuple):
    likelihood: float
    text: str  # of the whole file


def nudges(symbol: Symbol, text: str) -> Iterator[Nudge]:
    family = family_of(symbol.path)
    if not family:
        return
    operators = _swaps(_OPERATORS, _PYTHON_OPERATORS if family == "python" else {})
    words = _swaps(_WORDS)
    for node in nodes(root_of(symbol.path, text)):
        if symbol.body <= node.start_point[0] + 1 <= symbol.end:
            for likelihood, new in _replacements(node, operators, words):
                yield Nudge(likelihood, splice(text, [TextEdit(node.start_byte, node.end_byte, new)]))


Swaps = dict[str, list[tuple[float, str]]]


def _swaps(*tables: dict[float, str]) -> Swaps:
    swaps: Swaps = {}
    for likelihood, pairs in (row for table in tables for row in table.items()):
        for pair in pairs.split(", "):
            one, other = (word.replace("_", " ") for word in pair.split())
            swaps.setdefault(one, []).append((likelihood, other))
            swaps.setdefault(other, []).append((likelihood, one))
    return swaps


def _replacements(node: Node, operators: Swaps, words: Swaps) -> Iterator[tuple[float, str]]:
    parent, parts = node.parent, node.children
    if parent and not node.is_named and any(kind in parent.type for kind in _EXPRESSIONS):
        if node.type != "=" or _is_in_a_loop(node):
            yield from operators.get(node.type, [])
    elif not parts and "string" not in node.type:
        yield from words.get(text_of(node), [])
    elif node.type in _NEGATIONS and len(parts) == 2 and parts[0].type in ("not", "!"):
        yield POSSIBLE, text_of(parts[1])
    elif "binary" in node.type and len(parts) == 3 and parts[1].type in ("+", "-"):
        if text_of(parts[2]) == "1":
            yield LIKELY, text_of(parts[0])
        elif parts[1].type == "-" and all(part.child_count == 0 for part in parts):
            yield UNLIKELY, f"{text_of(parts[2])} - {text_of(parts[0])}"
    if _is_a_bound(node):
        yield POSSIBLE, f"{text_of(node)} + 1"
        yield POSSIBLE, f"{text_of(node)} - 1"


def _is_in_a_loop(node: Node) -> bool:
    return any(each.type.startswith(("for", "while")) for each in ancestors(node))


def _is_a_bound(node: Node) -> bool:
    """An end of a slice or of Python's `range`, that has no offset yet."""
    parent = node.parent
    if parent is None or not node.is_named or node.type.endswith(("integer", "literal")):
        return False
    if text_of(node).endswith((" + 1", " - 1")):
        return False
    is_range = parent.type == "argument_list" and field_text(parent.parent, "function") == "range"
    return is_range or parent.type == "slice"
