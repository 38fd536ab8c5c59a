"""Finds the code in what a model wrote, and tells a whole file from some of its definitions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ruchat.core.symbols import Import, Syntax
from ruchat.core.text import regex
from ruchat.edits.document import (
    RefusedError,
    excerpt,
    indent_of,
    literal_lines,
    loose,
    text_of,
    trimmed,
    width,
)
from ruchat.edits.outline import COMMENT, DECORATOR, Part, outline, walk
from ruchat.goal.permissions import Permissions, mentions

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

_IMPORT_WORDS = {"import", "from", "as", "use", "const", "require", "include", "type", "self"}
_OPENING_COMMENT = ("#", "/", '"""')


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


@dataclass(frozen=True)
class WholeFile:
    """A fence, read as the new text of the whole file."""

    old: Snippet
    new: Snippet
    is_labelled: bool

    def is_complete(self, goal: Permissions) -> bool:
        """Whether it holds every definition that has to stay, and enough else to be recognised."""
        before, after = ({part.name for part in walk(side.parts)} for side in (self.old, self.new))
        missing = {name for name in before - after if not goal.removes(name)}
        if self.new.broken or (missing and not (goal.restructures and len(missing) * 2 <= len(before))):
            return False
        statements = set(map(loose, self.old.statements))
        repeats = len(statements & set(map(loose, self.new.statements))) * 2 >= len(statements)
        restates = len(self.new.statements) * 2 >= len(self.old.statements)
        if not before:
            return repeats or (restates and (self.is_labelled or not self.new.parts))
        return (repeats or (restates and self.is_labelled)) and (bool(after) or self.is_labelled)

    def is_certain(self, has_focus: bool) -> bool:
        """Whether it is a whole file even though its definitions could be spliced."""
        if self._drops_used_import:
            return False
        if {part.name for part in self.old.parts} - {part.name for part in self.new.parts}:
            # The goal asked for what is missing to go.
            return self.is_labelled or len(self.new.parts) > 1 or not has_focus
        if not self.old.parts:
            return self.is_labelled or bool(self.new.statements) or not self.new.parts
        if self._drops_commentary:
            return False
        if self.is_labelled:
            return bool(_between(self.old)) or len(self.old.parts) > 1
        return not has_focus and bool(_between(self.old) & _between(self.new)) and not self._adds_examples

    @property
    def is_plausible(self) -> bool:
        """Whether it is more than a careless copy of the definitions."""
        only_omits = set(map(loose, self.new.lines)) <= set(map(loose, self.old.lines))
        careless = self._drops_used_import or (only_omits and self._drops_commentary)
        return not careless and (self.is_labelled or not self._adds_examples)

    @property
    def _adds_examples(self) -> bool:
        return any(not line.lstrip().startswith(("'", '"')) for line in self.new.statements[:1]) and not (
            self.old.statements
        )

    @property
    def _drops_used_import(self) -> bool:
        """Whether it has no imports, though its code needs the file's."""
        words = {word for item in self.old.imports for word in re.findall(r"\w+", item.text)} - _IMPORT_WORDS
        return not self.new.imports and any(mentions(text_of(self.new.lines), word) for word in words)

    @property
    def _drops_commentary(self) -> bool:
        """Whether the file's opening comment, or what stood above a definition, is missing."""
        bare = {part.name for part in walk(self.new.parts) if not part.preamble}
        if any(part.name in bare and part.preamble for part in walk(self.old.parts)):
            return True
        before, after = ("".join(trimmed(side.lines)[:1]) for side in (self.old, self.new))
        return before.startswith(_OPENING_COMMENT) and not after.startswith(_OPENING_COMMENT)


def _between(snippet: Snippet) -> set[str]:
    """The code that is no definition."""
    return {loose(line) for line in (*snippet.statements, *(item.text for item in snippet.imports))}
