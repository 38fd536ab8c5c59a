"""The examples in a goal, such as "slug('A b') should give 'a-b'", which can be run as tests."""

import builtins
import re
from collections.abc import Iterator, Sequence

from ruchat.code.catalog import in_tests
from ruchat.code.index import CodeIndex
from ruchat.code.references import closing_bracket, code_only, is_exported, references
from ruchat.core.checks import Example, Language
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex
from ruchat.goal.missing import missing_definitions
from ruchat.goal.wording import asks_for_new_signature

MAX_EXAMPLES = 3
_SCRIPTS = (".js", ".mjs", ".cjs")
_CALL_START = regex(r"(?<![\w.])(?:new )?[^\W\d][\w.]*\(")
_CONTINUES = regex(r"\.\w+\(?")
_VERB = r"(?:return|give|yield|produce|equal|become|be|is|get)s?"
_STATES = regex(rf"`? ?(?:===?|->|=>|→|(?:(?:should|must|will|to) )?{_VERB}) ?`?")
_CORRECTS = regex(
    rf"`?,? ?(?:(?:but|and|when|where) )?(?:it |I |we )?"
    rf"(?:instead of|rather than|expected:?|(?:should|must) {_VERB}) `?"
)
_SCALAR = regex(
    r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|-?\d+(?:\.\d+)?|True|False|None|true|false|null"""
)
_ENDS = regex(r"`|\s*$|[.,;)](?:\s|$)|\n| (?:and|but|instead|rather|because|since|not|\()")
_CONDITION = regex(
    r"(?i)(?:\b(?:if|when|whenever|unless|until|while|once|after|sometimes|never|not|assum\w+)|n't)\b[^.,;:\n]*$"
)
_WORDS = frozenset({"new", "true", "false", "null", "undefined"})


def examples_in(index: CodeIndex, goal: str, within: Sequence[str] = ()) -> list[Example]:
    """A statement may describe the bug instead of the wish. It then holds already, which a run will show."""
    missing = {symbol.name: symbol for symbol in missing_definitions(index, goal, (), within)}
    found = []
    for call, expected in _statements(goal):
        call = _without_module_names(index, call, missing)
        used = _definitions(index, call, missing)
        if used and (language := _language(index, used, missing)):
            found.append(
                Example(
                    language=language,
                    call=call,
                    expected=expected,
                    imports=tuple((symbol.name, symbol.path) for symbol in used),
                    is_new=any(s.short_name in call for s in missing.values())
                    or asks_for_new_signature(goal),
                )
            )
    return list(dict.fromkeys(found))[:MAX_EXAMPLES]


def _statements(goal: str) -> Iterator[tuple[str, str]]:
    position = 0
    while start := _CALL_START.search(goal, position):
        position = end = _call_end(goal, start.end())
        if end == start.end():  # it never closes
            return
        verb = _STATES.match(goal, end)
        said = _literal_end(goal, verb.end()) if verb else None
        if verb is None or said is None:
            continue
        is_demand = re.search("should|must|will|to ", verb[0])
        if not is_demand and _CONDITION.search(goal, max(start.start() - 80, 0), start.start()):
            continue
        expected = verb.end(), said
        if correction := _CORRECTS.match(goal, said):
            # "should give 3 instead of 2" has the wish first; "gives 2 instead of 3" has it last.
            if not is_demand:
                wish = _literal_end(goal, correction.end())
                expected = correction.end(), wish if wish and _ENDS.match(goal, wish) else correction.end()
        elif not _ENDS.match(goal, said):
            continue
        if text := goal[slice(*expected)]:
            yield goal[start.start() : end], text


def _call_end(goal: str, position: int) -> int:
    while (end := closing_bracket(goal, position)) is not None:
        position = end + 1
        while (more := _CONTINUES.match(goal, position)) and not more[0].endswith("("):
            position = more.end()
        if not more:
            break
        position = more.end()
    return position


def _literal_end(goal: str, start: int) -> int | None:
    if goal.startswith(("[", "{", "("), start):
        end = closing_bracket(goal, start + 1)
        is_literal = end is not None and not re.search(
            r"[^\W\d]|\.\.\.|…", re.sub(r"\w+:", "", _SCALAR.sub("", goal[start:end]))
        )
        return end + 1 if end and is_literal else None
    scalar = _SCALAR.match(goal, start)
    return scalar.end() if scalar else None


def _without_module_names(index: CodeIndex, call: str, missing: dict[str, Symbol]) -> str:
    """`nx.path_graph(3)` becomes `path_graph(3)`."""

    def shorten(found: re.Match[str]) -> str:
        is_qualified = found[1] and not _find(index, found[1].partition(".")[0], missing)
        return found[2] if is_qualified and _find(index, found[2][:-1], missing) else found[0]

    return re.sub(rf"(?<![\w.)])((?:\w+\.)+)(\w+\()|{_SCALAR.pattern}", shorten, call)


def _find(index: CodeIndex, name: str, missing: dict[str, Symbol]) -> Symbol | None:
    found = [symbol for symbol in index.find(name) if symbol.name == name and not in_tests(symbol)]
    return missing.get(name) or (found[0] if len(found) == 1 else None)


def _definitions(index: CodeIndex, call: str, missing: dict[str, Symbol]) -> list[Symbol]:
    """Empty where the call has a placeholder, as `total(items)` has."""
    code = re.sub(r"\w+ ?:", "", code_only("call.py", call))
    used = []
    for name in dict.fromkeys(reference.names[0] for reference in references(code)):
        if symbol := _find(index, name, missing):
            used.append(symbol)
        elif name and name not in _WORDS and not (hasattr(builtins, name) and _is_value(name, code)):
            return []
    return used


def _is_value(builtin: str, code: str) -> bool:
    """A bare `list` or `max` stands for the reader's own value."""
    return builtin in ("True", "False", "None") or f"{builtin}(" in code


def _language(index: CodeIndex, used: list[Symbol], missing: dict[str, Symbol]) -> Language | None:
    if all(symbol.path.endswith(".py") for symbol in used):
        return "python"
    reachable = (
        s.path.endswith(_SCRIPTS) and (s.name in missing or is_exported(s.path, index.text(s.path), s.name))
        for s in used
    )
    return "javascript" if all(reachable) else None
