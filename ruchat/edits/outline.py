"""The definitions in some lines of code, as a tree. A file and a reply are read alike."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ruchat.core.symbols import Symbol, Syntax
from ruchat.core.text import regex
from ruchat.edits.document import indent_of, literal_lines, loose, text_of

_FUNCTION = regex(
    r"\s*(?:(?:export|default|async|pub(?:\(\w+\))?|unsafe|const) )*(?:def|fn|func|function) (\w+)"
)
COMMENT = regex(r"\s*(#(?![\[!]|\s*(include|define|if|else|endif|pragma)\b|\w)|//|/\*|\*(\s|/|$))")
DECORATOR = regex(r"\s*(?:@(?!interface\b)|#\[)([\w.:]+)")
_RUST_SCOPE = regex(r"\s*(?:pub(?:\([\w ]+\))? )?(?:unsafe )?((?:impl|mod)\b[^{;]*)(?:\{|$)")
_RECEIVER = regex(r"\((&('\w+?)?)?(mut)?(self|cls)\b")
_ACCESSOR = regex(r"@\w+\.(setter|deleter|register)\b|@(?:\w+\.)?(overload)\b|^\s*(?:static )?(set) \w", re.M)
_TEST_NAME = regex(r"test(_|[A-Z]|$)|Test[A-Z_]|mod tests?$")


@dataclass(eq=False)
class Part:
    """A definition, or a Rust `impl` or `mod` block. It spans `source[start:end]`."""

    symbol: Symbol
    source: Sequence[str]
    is_block: bool = False
    needs_class: bool = False  # it parsed only as a member
    parent: "Part | None" = None
    members: "list[Part]" = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.symbol.name

    @property
    def start(self) -> int:
        return self.symbol.start - 1

    @property
    def end(self) -> int:
        return self.symbol.end

    @property
    def lines(self) -> list[str]:
        return list(self.source[self.start : self.end])

    @property
    def indent(self) -> str:
        return indent_of(self.source[self.start])

    @property
    def root(self) -> "Part":
        return self.parent.root if self.parent else self

    @property
    def is_test(self) -> bool:
        return self.symbol.is_test or _TEST_NAME.match(self.root.name) is not None

    @cached_property
    def preamble(self) -> list[list[str]]:
        """The comments and decorators above the signature, one entry each."""
        entries: list[list[str]] = []
        depth, in_comment = 0, False
        for line in self.lines[:-1]:
            if depth > 0 or in_comment or (entries and not line.strip()):
                entries[-1].append(line)
            elif COMMENT.match(line) or (DECORATOR.match(line) and not _opens_body(line)):
                entries.append([line])
            else:
                break
            if in_comment or COMMENT.match(line):
                in_comment = (in_comment or line.lstrip().startswith("/*")) and "*/" not in line
            else:
                depth += sum(map(line.count, "([")) - sum(map(line.count, ")]"))
        return entries

    @property
    def declaration(self) -> list[str]:
        """The lines from the signature on."""
        return self.lines[sum(map(len, self.preamble)) :]

    @property
    def signature(self) -> str:
        text = "".join("".join(self.declaration[:8]).split())
        return re.split(r"[{]|(?<=\))(?:->|:)", text[max(text.find(f"{self.symbol.short_name}("), 0) :])[0]

    @property
    def takes_self(self) -> bool:
        return self.symbol.kind in ("function", "method") and _RECEIVER.search(self.signature) is not None

    @property
    def variant(self) -> str:
        """What tells a setter or an overload from the plain definition of its name."""
        head = self.lines[: sum(map(len, self.preamble)) + 1]
        found = _ACCESSOR.search(text_of(head))
        return "" if not found else found[3] or found[1] or self.signature

    def walk(self) -> "Iterator[Part]":
        yield self
        for member in self.members:
            yield from member.walk()

    def reads_like(self, other: "Part") -> bool:
        return _shape(self.declaration) == _shape(other.declaration) and (
            not self.preamble or _shape(self.lines) == _shape(other.lines)
        )


def outline(path: str, lines: Sequence[str], syntax: Syntax) -> list[Part]:
    """The outermost definitions."""
    text = text_of(lines)
    symbols = syntax.definitions(path, text)
    if syntax.problems(path, text):
        symbols = _with_missed_functions(path, lines, symbols)
    parts = [Part(symbol, lines) for symbol in symbols]
    if syntax.language(path) == "rust":
        parts = sorted([*_rust_blocks(path, lines), *parts], key=lambda part: (part.start, -part.end))
    roots: list[Part] = []
    around: list[Part] = []
    for part in parts:
        while around and not _holds(around[-1], part):
            around.pop()
        part.parent = around[-1] if around else None
        (part.parent.members if part.parent else roots).append(part)
        around.append(part)
    return roots


def walk(parts: Sequence[Part]) -> list[Part]:
    return [inner for part in parts for inner in part.walk()]


def outside(parts: Sequence[Part], start: int, end: int) -> list[int]:
    """The numbers of the lines in a range that belong to none of the parts."""
    taken = {index for part in parts for index in range(part.start, part.end)}
    return [index for index in range(start, end) if index not in taken]


def _opens_body(line: str) -> bool:
    """Whether a decorator shares its line with the signature."""
    return line.rstrip().endswith("{") and line.count("(") == line.count(")")


def _holds(outer: Part, inner: Part) -> bool:
    return inner.end <= outer.end and (outer.is_block or inner.name.startswith(f"{outer.name}."))


def _shape(lines: Sequence[str]) -> list[tuple[int, str]]:
    """Each line with the rank of its indentation, so that depth and style do not count."""
    filled = [line for line in lines if line.strip()]
    depths = {depth: rank for rank, depth in enumerate(sorted({len(indent_of(line)) for line in filled}))}
    return [(depths[len(indent_of(line))], line.strip()) for line in filled]


def _rust_blocks(path: str, lines: Sequence[str]) -> Iterator[Part]:
    opened: dict[str, tuple[int, str]] = {}
    for index, line in enumerate(lines):
        if (header := _RUST_SCOPE.match(line)) and not line.rstrip().endswith(";"):
            opened[indent_of(line)] = (index, loose(header[1]))
        closes = line.strip() == "}" or (header and line.rstrip().endswith("}"))
        if closes and indent_of(line) in opened:
            first, name = opened.pop(indent_of(line))
            start = first
            while start and lines[start - 1].lstrip().startswith(("#[", "///")):
                start -= 1
            is_test = "cfg(test)" in "".join(lines[start:first])
            symbol = Symbol(
                path=path,
                name=name,
                kind="class",
                start=start + 1,
                body=first + 2,
                end=index + 1,
                is_test=is_test,
            )
            yield Part(symbol, lines, is_block=True)


def _with_missed_functions(path: str, lines: Sequence[str], parsed: Sequence[Symbol]) -> list[Symbol]:
    """The parser's symbols, with the functions that it missed, and none running on into the next."""
    symbols = list(parsed)
    literal = literal_lines(lines)
    places = {
        (symbol.short_name, line): index
        for index, symbol in enumerate(parsed)
        for line in range(symbol.start, symbol.body + 1)
    }
    end = 0
    for row, line in enumerate(lines):
        if row < end or row in literal or not (function := _FUNCTION.match(line)):
            continue
        name, end = function[1], _end(lines, row, literal)
        if (index := places.get((name, row + 1))) is not None:
            symbols[index] = symbols[index].model_copy(update={"end": end})
            continue
        owners = [f"{item.name}." for item in parsed if item.kind == "class" and item.start <= row < item.end]
        owner = owners[-1] if owners and indent_of(line) else ""
        kind = "method" if owner else "function"
        symbols.append(Symbol(path=path, name=owner + name, kind=kind, start=row + 1, body=row + 2, end=end))
    return sorted(symbols, key=lambda symbol: (symbol.start, -symbol.end))


def _end(lines: Sequence[str], start: int, literal: set[int]) -> int:
    depth, end = len(indent_of(lines[start])), start + 1
    for row in range(start + 1, len(lines)):
        text, own = lines[row].strip(), len(indent_of(lines[row]))
        if not text or (own <= depth and text.startswith(("# ", "//"))):
            continue
        closes = own == depth and text.startswith(("}", ")", "{", "where"))
        if own <= depth and not closes and row not in literal:
            break
        end = row + 1
    return end
