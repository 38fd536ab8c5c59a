"""The little that a reader needs to know about the code around a symbol."""

import posixpath
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from functools import cache

from ruchat.code.catalog import in_tests, lexical_scores, position
from ruchat.code.index import CodeIndex, is_constructor
from ruchat.code.languages import family_of
from ruchat.code.references import EVERYTHING, bindings
from ruchat.code.resolver import shared_folders
from ruchat.code.words import identifiers, words
from ruchat.core.repository import is_test_path
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex

_STUB_MARK = regex(r"\b(todo|unimplemented)!|not ?(yet )?implemented|\bTODO\b|UnsupportedOperation", re.I)
_STUB_BODY = regex(r"(pass|\.\.\.|(raise|throw|panic|todo!|unimplemented!)[^;]*|return\b[^;(]{0,8})?;?")

_MAX_LINES = 16
_MAX_CALLEES = 10
_MAX_SIBLINGS = 5
_MAX_RELATED = 2
_EXAMPLE_LINES = 8
_FIELD = regex(r"\b(?:self|this)\.(\w+)")
_DOC_LINE = regex(r"""^\s*(?:[rR]?(?:\"{3}|'{3})\s*|/\*\*?[\s*]*|//[/!]?\s*)(\S.*)""", re.MULTILINE)


def is_stub(index: CodeIndex, symbol: Symbol) -> bool:
    if symbol.kind not in ("function", "method") or symbol.end - symbol.body > 6:
        return False
    lines = index.resolver.code(symbol).split("\n")
    body = " ".join(lines[symbol.body - symbol.start :])
    if symbol.short_name in lines[min(symbol.body, symbol.end) - symbol.start] and symbol.body <= symbol.end:
        body = re.split(r"\{|\)[^:]*:", body, maxsplit=1)[-1]
    body = body.strip().removesuffix("}").strip()
    source = index.source(symbol)
    if not _STUB_BODY.fullmatch(body) or re.search(r"@\w*\.?(abstract|overload)", source):
        return False
    if symbol.kind == "method" and _is_overridden(index, symbol):
        return False
    return bool(_STUB_MARK.search(source)) or (body in ("", "pass", "...") and symbol.short_name[0] != "_")


def _is_overridden(index: CodeIndex, method: Symbol) -> bool:
    kind = index.resolver.owner(method)
    owners = (index.resolver.owner(other) for other in index.find(method.short_name)[:50] if other != method)
    return any(owner and kind in index.resolver.lineage(owner)[1:] for owner in owners)


def needs(index: CodeIndex, symbol: Symbol, goal: str = "") -> list[str]:
    """Snippets of source for whoever rewrites a symbol, most useful first."""
    kind = index.resolver.owner(symbol) if symbol.kind == "method" else None
    used = [callee for callee in index.callees(symbol) if callee != kind and not _overlaps(callee, symbol)]
    used = [callee for callee in used if in_tests(symbol) or not in_tests(callee)]
    decorating = identifiers(" ".join(re.findall(r"(?m)^\s*@[\w.]+", index.resolver.code(symbol))))
    used = [callee for callee in used if callee.short_name not in decorating]
    functions = [callee for callee in used if callee.kind in ("function", "method")]
    snippets = [
        *([_shape(index, kind, symbol)] if kind else []),
        *(_fillers(index, kind, symbol) if kind else []),
        *(_shortened(index.source(callee)) for callee in used if callee.kind == "variable"),
        *(_placed(index, callee, kind) for callee in functions[:_MAX_CALLEES]),
        *(_shape(index, callee, symbol) for callee in used if callee.kind == "class"),
        *_imports(index, symbol, ignored=decorating),
        *(_declaration(index, other) for other in _unused_neighbours(index, symbol)),
        *(_related(index, symbol, goal) if _is_unwritten(index, symbol) else []),
    ]
    return [snippet for snippet in dict.fromkeys(snippets) if snippet]


def repository_map(index: CodeIndex, focus_paths: Sequence[str], max_chars: int) -> str:
    """Outlines of the focus and of the files that it uses, then other paths, nearest first."""
    focus = [path for path in dict.fromkeys(focus_paths) if path in index.paths]
    used = [callee.path for path in focus for s in index.symbols(path)[:100] for callee in index.callees(s)]

    @cache
    def nearness(folder: str) -> int:
        return max((shared_folders(folder, other) for other in focus[:5]), default=0)

    def distance(path: str) -> tuple[bool, bool, int, int, str]:
        near = nearness(path[: path.rfind("/") + 1])
        return not family_of(path), is_test_path(path), -near, path.count("/"), path

    paths = list(dict.fromkeys([*focus, *used, *sorted(index.paths, key=distance)]))
    essential = {*focus, *used}
    # Bare paths are cheap and say what exists, so outlines of the rest leave room for them.
    reserve = min(sum(len(path) + 1 for path in paths), max_chars // 3)
    parts: list[str] = []
    room = max_chars
    for path in paths:
        entry = f"{path}\n"
        if len(entry) > room:
            break
        allowed = room if path in essential else room - reserve
        if allowed > len(entry) and (path in essential or not is_test_path(path)):
            lines = [f"  {line}\n" for line in index.outline(path).split("\n") if line]
            while lines and path in focus and len(entry) + sum(map(len, lines)) > allowed:
                del lines[len(lines) * 9 // 10 :]
            if len(entry) + sum(map(len, lines)) <= allowed:
                entry += "".join(lines)
        parts.append(entry)
        room -= len(entry)
    return "".join(parts)


def _overlaps(one: Symbol, other: Symbol) -> bool:
    return one.path == other.path and other.start <= one.start <= other.end


def _shortened(source: str) -> str:
    lines = [line[:200] for line in source.split("\n") if line.strip()]
    return "\n".join(lines if len(lines) <= _MAX_LINES else [*lines[: _MAX_LINES - 2], "    ...", lines[-1]])


def _summary(index: CodeIndex, function: Symbol) -> str:
    """The signature, and the first line of the documentation."""
    head = "".join(index.lines(function.path)[function.start - 1 : function.body - 1])
    doc = _DOC_LINE.search(head)
    line = re.sub(r"""\s*("{3}|'{3}|\*/)\s*$""", "", doc[1]) if doc else ""
    if not doc and function.end - function.start < 3:  # its one line of code is its best description
        return index.source(function).rstrip()
    signature = index.signature(function)
    if family_of(function.path) != "python":
        return f"// {line}\n{signature}" if line else signature
    marks = "".join(re.findall(r"@(?:\w*property|staticmethod|classmethod)\n", head))
    return marks + (f'{signature}\n    """{line}"""' if line else f"{signature} ...")


def _placed(index: CodeIndex, callee: Symbol, kind: Symbol | None) -> str:
    """Indented, another class's method would seem to be part of the snippet above it."""
    summary = _summary(index, callee)
    return summary if kind and index.resolver.owner(callee) == kind else textwrap.dedent(summary)


def _shape(index: CodeIndex, kind: Symbol, rewritten: Symbol) -> str:
    """A type's fields, with the constructor where that is what declares them."""
    members = [
        s for s in index.symbols(kind.path) if s != kind and _overlaps(s, kind) and s.kind != "variable"
    ]
    hidden = {line for member in members for line in range(member.start, member.end + 1)}
    code = index.resolver.code(kind).split("\n")
    lines = index.lines(kind.path)
    shown = {kind.start + at for at, line in enumerate(code) if line.strip()} - hidden
    if family_of(kind.path) in ("python", "javascript"):
        for made in (member for member in members if is_constructor(member) and member != rewritten):
            code = index.resolver.code(made).split("\n")
            shown |= {made.start + at for at, line in enumerate(code) if line.strip()}
    kept = [lines[line - 1] for line in sorted(shown) if line <= len(lines)]
    if len(kept) > _MAX_LINES:
        asked = identifiers(" ".join(re.findall(r"(?:\.|->)\w+", index.resolver.code(rewritten))))
        kept = [kept[0], *([line for line in kept[1:] if identifiers(line) & asked] or kept[1:])]
    return _shortened("".join(kept))


def _fillers(index: CodeIndex, kind: Symbol, method: Symbol) -> list[str]:
    """Where no type says what a collection holds, the short methods that fill it do."""
    if not method.path.endswith((".py", "js")):
        return []
    read = r"\w+" if _is_unwritten(index, method) else "|".join(_FIELD.findall(index.resolver.code(method)))
    fills = re.compile(rf"\b(?:self|this)\.(?:{read})(?:\[.*\] = |\.(?:append|push|add|set|insert)\()")
    others = (named[0] for named in index.resolver.members(kind).values() if named[0].name != method.name)
    return [
        index.source(other).rstrip()
        for other in others
        if other.end - other.start < _EXAMPLE_LINES and not is_constructor(other)
        if fills.search(index.resolver.code(other))
    ][:1]


def _imports(index: CodeIndex, symbol: Symbol, ignored: set[str]) -> list[str]:
    """The import lines for the names that a symbol uses. An unwritten one may need the idle ones."""
    used = identifiers(index.resolver.code(symbol)) - ignored
    if _is_unwritten(index, symbol):
        counts = Counter(re.findall(r"\w+", index.text(symbol.path)))
        used |= {name for name in index.resolver.bindings(symbol.path) if counts[name] == 1} - {"annotations"}
    headers = {posixpath.splitext(posixpath.basename(callee.path))[0] for callee in index.callees(symbol)}
    found = []
    for statement in index.syntax.imports(symbol.path, index.text(symbol.path)):
        bound = bindings(symbol.path, statement.text)
        names = {binding.local for binding in bound}
        is_blanket = EVERYTHING in names and any(posixpath.basename(b.module) in headers for b in bound)
        if names & used or is_blanket:
            found.append(_shortened(statement.text))
    return found[:_MAX_CALLEES]


def _is_unwritten(index: CodeIndex, symbol: Symbol) -> bool:
    return symbol.end < symbol.start or is_stub(index, symbol)


def _unused_neighbours(index: CodeIndex, symbol: Symbol) -> list[Symbol]:
    """What the documentation names; and for an unwritten body, what the file defines and nothing uses yet."""
    others = [s for s in index.symbols(symbol.path) if s.kind != "lines" and s != symbol and not s.is_test]
    spelt = identifiers(index.source(symbol)) - identifiers(index.resolver.code(symbol))
    found = [other for other in others if other.short_name in spelt and not other.short_name.isalpha()]
    if _is_unwritten(index, symbol):
        text = index.text(symbol.path)
        found += [
            other
            for other in others
            if (other.kind == "variable" or other.short_name in spelt or re.match(r"_[^_]", other.short_name))
            and (other.short_name in spelt or text.count(other.short_name) == 1)
            and other.kind != "class"
        ]
    return list(dict.fromkeys(found))[:_MAX_SIBLINGS]


def _related(index: CodeIndex, symbol: Symbol, goal: str) -> list[str]:
    """The functions nearest in subject. A short one shows what the data looks like, and the house style."""
    scores = lexical_scores(index, words(f"{goal} {symbol.name} {index.source(symbol)}"))
    functions = [
        other
        for other in sorted(scores, key=lambda other: (-scores[other], position(other)))
        if other.kind in ("function", "method") and family_of(other.path) == family_of(symbol.path)
        if other.name != symbol.name and not is_stub(index, other)
    ]
    return [
        index.source(other).rstrip() if other.end - other.start < _EXAMPLE_LINES else _summary(index, other)
        for other in functions[:_MAX_RELATED]
    ]


def _declaration(index: CodeIndex, symbol: Symbol) -> str:
    return _shortened(index.source(symbol)) if symbol.kind == "variable" else _summary(index, symbol)
