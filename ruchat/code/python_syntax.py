"""Python's own compiler as the judge: tree-sitter forgives bad indentation and much else."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

from ruchat.code.grammar import text_of, walk
from ruchat.core.symbols import SyntaxProblem

if TYPE_CHECKING:
    from tree_sitter import Node


def python_problems(text: str, root: Node) -> list[SyntaxProblem]:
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
