"""The calls of the project's code in a text, each with the statements that it needs."""

import builtins
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ruchat.code.catalog import in_tests
from ruchat.code.index import CodeIndex
from ruchat.code.references import closing_bracket, code_only, is_exported, references, statement_end
from ruchat.code.words import identifiers
from ruchat.core.checks import Language, Snippet
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex
from ruchat.goal.values import STRING

_MOST_CALLS = 200
_LANGUAGES: dict[str, Language] = {".py": "python", ".go": "go", ".rs": "rust"}
_LANGUAGES |= dict.fromkeys((".js", ".mjs", ".cjs"), "javascript")
_CALL_START = regex(r"(?<![\w.])(?<!::)(?:(?:new )?[^\W\d](?:\w|\.(?=\w)|::)*\(|[A-Z]\w*\{)")
_CONTINUES = regex(r"\.\w+\(?|\[")
_ASSIGNS = regex(r"(?:(?:let|const|var|mut) )*(\w+(?:, ?\w+)*)(?:: ?[^=\n]+?)? ?:?= ?(?!=|require\()")
_IMPORTS = regex(r"(?:from [\w.]+ )?import [\w., ]+$")
_PROMPT = regex(r"^[ \t]*(?:>>>|\.\.\.|>|In \[\d+\]:)(?: |$)", re.M)
_PREDEFINED = identifiers(
    "new true false null undefined await const let var mut as NaN Math JSON Date Set Map Array"
    " nil string int int64 float64 byte rune make map vec Some Ok Err String Vec"
)


class Call(NamedTuple):
    snippet: Snippet
    start: int  # in the text
    end: int


def calls_in(index: CodeIndex, text: str, planned: Mapping[str, Symbol] = {}) -> Iterator[Call]:
    """The outermost ones. `planned` are definitions that are still to be written."""
    position = 0
    for _ in range(_MOST_CALLS):
        if not (opens := _CALL_START.search(text, position)):
            return
        end, position = _call_end(text, opens.end()), opens.end()
        is_call = end > position and (opens[0][-1] == "(" or text[end - 1] == ")")
        if is_call and not re.search(r"\b(def|fn|func|function) $", text[: opens.start()][-10:]):
            call, before = _PROMPT.sub("", text[opens.start() : end]), _code_before(text, opens.start())
            if snippet := _snippet(index, call, before, planned):
                position = end
                yield Call(snippet, opens.start(), end)


def _call_end(text: str, position: int) -> int:
    while (end := closing_bracket(text[: position + 2000], position)) is not None:
        position = end + 1
        while (more := _CONTINUES.match(text, position)) and not more[0].endswith(("(", "[")):
            position = more.end()
        if not more:
            break
        position = more.end()
    return position


def _code_before(text: str, position: int) -> list[str]:
    """The statements since the start of its fence, or its piece of code within a sentence."""
    before = text[max(position - 3000, 0) : position].rpartition("```")[2]
    line = before.rpartition("\n")[2]
    code = _PROMPT.sub("", line.rpartition("`")[2] if line.count("`") % 2 else before)
    code = re.sub(rf"({STRING})|; ", lambda found: found[1] or "\n", code)
    statements, start = [], 0
    while (end := statement_end(code, start)) is not None:
        statements.append(code[start:end].strip().rstrip(";"))
        start = end + 1
    return statements


def _snippet(index: CodeIndex, call: str, before: list[str], planned: Mapping[str, Symbol]) -> Snippet | None:
    setup: list[str] = []
    used: list[Symbol] = []
    bound: set[str] = set()
    modules: set[str] = set()
    for written in before:
        statement, assigns = _without_modules(index, written, planned, bound), _ASSIGNS.match(written)
        if _IMPORTS.match(written):
            setup.append(written)
            modules |= identifiers(written)
        elif assigns or re.match(r"\w+\.\w+\(", written) and written.partition(".")[0] in bound:  # noqa: RUF021
            value = statement[assigns.end() :] if assigns else statement
            if (needed := _definitions(index, value, planned, bound, modules)) is not None:
                setup.append(statement)
                used += needed
                bound |= identifiers(assigns[1] if assigns else "")
    call = _without_modules(index, call, planned, bound)
    own = _definitions(index, call, planned, bound, modules)
    root = re.findall(r"\w+", call.removeprefix("new "))[0]
    is_ours = root in bound or any(each.name == root for each in own or ())
    if own is None or not is_ours or not (used := list(dict.fromkeys([*own, *used]))):
        return None
    language = _language(index, used, planned)
    setup = [each for each in setup if language == "python" or not _IMPORTS.match(each)]
    imports = tuple((each.name, each.path) for each in used)
    return Snippet(language=language, call=call, imports=imports, setup=tuple(setup)) if language else None


def _without_modules(
    index: CodeIndex, code: str, planned: Mapping[str, Symbol], bound: Collection[str]
) -> str:
    """`nx.path_graph(3)` becomes `path_graph(3)`."""

    def shorten(found: re.Match[str]) -> str:
        root = re.split(r"\W", found[1] or "")[0]
        is_qualified = root and root not in bound and not _find(index, root, planned)
        return found[2] if is_qualified and _find(index, found[2], planned) else found[0]

    return re.sub(rf"(?<![\w.)])((?:\w+(?:\.|::))+)(\w+)(?=[({{])|{STRING}", shorten, code)


def _find(index: CodeIndex, name: str, planned: Mapping[str, Symbol]) -> Symbol | None:
    found = [symbol for symbol in index.find(name) if symbol.name == name and not in_tests(symbol)]
    found = [symbol for symbol in found if index.is_near(symbol.path)] or found
    return planned.get(name) or (found[0] if len({symbol.path for symbol in found}) == 1 else None)


def _definitions(
    index: CodeIndex,
    code: str,
    planned: Mapping[str, Symbol],
    bound: Collection[str],
    modules: Collection[str],
) -> list[Symbol] | None:
    """None where the code has a placeholder, as `total(items)` has."""
    code = re.sub(r"\w+ ?:(?!:)", "", code_only("call.py", code))
    used = []
    for name in dict.fromkeys(reference.names[0] for reference in references(code)):
        if name not in bound and (symbol := _find(index, name, planned)):
            used.append(symbol)
        elif name and name not in {*_PREDEFINED, *bound, *modules} and not _is_built_in(name, code):
            return None
    return used


def _is_built_in(name: str, code: str) -> bool:
    """A bare `list` or `max` stands for the reader's own value."""
    return hasattr(builtins, name) and (name in ("True", "False", "None") or f"{name}(" in code)


def _language(index: CodeIndex, used: list[Symbol], planned: Mapping[str, Symbol]) -> Language | None:
    languages = {_LANGUAGES.get(posixpath.splitext(each.path)[1]) for each in used}
    language = languages.pop() if len(languages) == 1 else None
    if language == "go" and len({posixpath.dirname(each.path) for each in used}) > 1:
        return None
    reachable = (s.name in planned or is_exported(s.path, index.text(s.path), s.name) for s in used)
    return language if language != "javascript" or all(reachable) else None
