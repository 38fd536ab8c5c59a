"""Finds the code in what a model wrote: its definitions and imports, without the prose between them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ruchat.core.regex import regex
from ruchat.core.symbols import Import, Syntax
from ruchat.edits.document import text_of, trimmed
from ruchat.edits.indentation import indent_of, literal_lines, width
from ruchat.edits.outline import COMMENT, DECORATOR, Part, outline, walk
from ruchat.edits.refusal import RefusedError, excerpt

_WRAPPER = "Enclosing"
_WRAPPERS = ((f"class {_WRAPPER} {{", "}"), (f"const {_WRAPPER} = {{", "}"))
_HAS_BARE_METHODS = ("javascript", "typescript", "tsx", "java")
_CONTINUES = regex(r"\s*([)\]{}]|(else|elif|except|finally|catch|where)\b|(public|private|protected):)")
_DEFINES = regex(
    r"\s*(?:(?:export|default|async|pub(?:\(\w+\))?|public|private|protected|static|unsafe) )*"
    r"(?:(?:def|fn|func|function\*?) (?:\([^)]*\) )?(\w+) ?[(<\[]|(?:class|struct|enum|impl"
    r"|trait|interface) (\w+)"
    r"(?: ?[:({<]| (?:for|extends|implements) )|(?:const )?(?:[\w<>\[\]*:]+ ){0,3}\*?(\w+)(?: = )?\(.*\{$)"
)
_MAX_DEPTH = 3
_MAX_STATEMENTS = 2_000


@dataclass
class Snippet:
    lines: list[str] = field(default_factory=list)  # all that parsed
    parts: list[Part] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)  # neither definitions, imports nor comments
    broken: list[tuple[str, RefusedError]] = field(default_factory=list)  # definitions that do not parse
    is_clean: bool = False  # it parsed as it stands


def read_snippet(path: str, lines: Sequence[str], syntax: Syntax) -> Snippet:
    snippet = Snippet()
    lines = [
        line.encode(errors="replace").decode() if not line.isascii() else line for line in trimmed(lines)
    ]
    if lines and not indent_of(lines[0]) and _take(snippet, path, lines, syntax):
        snippet.is_clean = not any(part.needs_class for part in snippet.parts)
    elif lines:
        _salvage(snippet, path, lines, syntax, _MAX_DEPTH)
    return snippet


def as_snippet(path: str, lines: Sequence[str], syntax: Syntax) -> Snippet:
    """Lines taken as they are, whether or not they parse."""
    snippet = Snippet()
    _add(snippet, path, lines, outline(path, lines, syntax), syntax)
    return snippet


def _add(snippet: Snippet, path: str, lines: Sequence[str], parts: list[Part], syntax: Syntax) -> None:
    imports = syntax.imports(path, text_of(lines))
    spans = [(item.start - 1, item.end) for item in imports]
    spans += [(part.start - part.needs_class, part.end - part.needs_class) for part in parts]
    taken = {index for start, end in spans for index in range(start, end)}
    snippet.lines += lines
    snippet.parts += parts
    snippet.imports += imports
    snippet.statements += [
        line
        for index, line in enumerate(lines)
        if index not in taken and line.strip() and not COMMENT.match(line)
    ]


def _take(snippet: Snippet, path: str, lines: Sequence[str], syntax: Syntax) -> bool:
    if not syntax.problems(path, text_of(lines)):
        _add(snippet, path, lines, outline(path, lines, syntax), syntax)
        return True
    for opening, closing in _WRAPPERS if syntax.language(path) in _HAS_BARE_METHODS else ():
        wrapped = [opening, *lines, closing]
        if syntax.problems(path, text_of(wrapped)):
            continue
        members = [member for part in outline(path, wrapped, syntax) for member in part.members]
        for part in walk(members):
            part.symbol = part.symbol.model_copy(update={"name": part.name.removeprefix(f"{_WRAPPER}.")})
        for member in members:
            member.parent, member.needs_class = None, True
        if members:
            _add(snippet, path, lines, members, syntax)
            return True
    return False


def _salvage(snippet: Snippet, path: str, lines: Sequence[str], syntax: Syntax, depth: int) -> None:
    statements = list(_statements(lines))
    if len(statements) > _MAX_STATEMENTS:
        raise RefusedError("too_large", f"The reply mixes prose with over {_MAX_STATEMENTS:,} statements.")
    for statement in statements:
        if _take(snippet, path, statement, syntax):
            continue
        head = next((line for line in statement if not _leads_in(line)), "")
        if defines := _DEFINES.match(head[:300]):
            problem = syntax.problems(path, text_of(statement))[0]
            message = f"The code for {path} does not parse: {problem.message}.\n"
            error = RefusedError("syntax", message + excerpt(statement, problem.line - 3, problem.line + 2))
            snippet.broken.append((defines[defines.lastindex or 0], error))
        elif depth and (below := trimmed(statement[1:])) and not _opens_block(head):
            _salvage(snippet, path, below, syntax, depth - 1)  # indented code under a sentence or an import
            _take(snippet, path, statement[:1], syntax)


def _opens_block(line: str) -> bool:
    return line.rstrip().endswith(("{", "(", "[")) or re.match(r"(if|for|while|with|try)\b", line) is not None


def _leads_in(line: str) -> bool:
    return bool(COMMENT.match(line) or DECORATOR.match(line) or re.match(r"\s*template\b", line))


def _statements(lines: Sequence[str]) -> Iterator[list[str]]:
    """Each outermost statement, moved to the left edge."""
    literal = literal_lines(lines)
    margin, current, attached = indent_of(lines[0]), list[str](), False
    for index, line in enumerate(lines):
        is_outer = line.strip() and index not in literal and width(indent_of(line)) <= width(margin)
        if is_outer and not _CONTINUES.match(line) and not _is_stray_comment(lines, index, margin):
            if current and not attached:
                yield trimmed(current)
                margin, current = indent_of(line), []
            attached = _leads_in(line)
        current.append(line if index in literal else line.removeprefix(margin))
    yield trimmed(current)


def _is_stray_comment(lines: Sequence[str], index: int, margin: str) -> bool:
    """A comment at the left edge in the middle of a body."""
    after = lines[index + 1 : index + 2]
    return bool(lines[index].startswith("#") and after and width(indent_of(after[0])) > width(margin))
