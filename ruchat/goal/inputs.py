"""Inputs on which to compare the old and the new function: known calls, with their literals varied."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import chain, islice, product, zip_longest
from textwrap import dedent

from ruchat.code.index import CodeIndex
from ruchat.code.words import identifiers
from ruchat.core.checks import Snippet
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex
from ruchat.goal.signatures import parameters_of
from ruchat.goal.snippets import calls_in
from ruchat.goal.values import NUMBER, STRING, literals_in

MOST_KNOWN = 6
MOST_INPUTS = 120
_MOST_TESTS = 20
_PART = regex(rf"{STRING}|{NUMBER}")
_LIST = regex(r"(?<![\w\])])\[([^][\n]+)\]")
_IMPORT = regex(r"^(?:from (\w+) import [\w, ]+|import (\w+))\n", re.M)
_USUAL = ("3", "10", "[4, 1, 3, 1]", '"Two words"', "[]", "0", "2.5", '["b", "a", "b"]')


def known_calls(index: CodeIndex, functions: Sequence[Symbol], goal: str) -> list[Snippet]:
    """Those in the goal and the tests that may run one of the functions; failing that, guesses."""
    users = [
        user
        for each in functions
        for near in (each, *index.callers(each)[:3])
        for user in index.callers(near)
    ]
    tests = [
        _with_fixtures(index, each) for each in [*dict.fromkeys(u for u in users if u.is_test)][:_MOST_TESTS]
    ]
    found = [call.snippet for text in (goal, *tests) for call in calls_in(index, text)]
    found = [each for each in dict.fromkeys(found) if _may_run(index, each, functions)]
    found.sort(key=lambda snippet: not any(each.short_name in snippet.call for each in functions))
    alike = [
        each
        for each in found
        if each.language in ("python", "javascript") or each.imports[0] == found[0].imports[0]
    ]
    return [each for each in alike if each.language == found[0].language][:MOST_KNOWN] or _guesses(
        index, functions[0]
    )


def _with_fixtures(index: CodeIndex, test: Symbol) -> str:
    """Its source, after the constants and the standard modules of its file that it uses."""
    source = dedent(index.source(test))
    constants = [
        index.source(each)
        for each in index.symbols(test.path)
        if each.kind == "variable" and each.name in identifiers(source)
    ]
    imports = [
        found[0]
        for found in _IMPORT.finditer(index.text(test.path))
        if (found[1] or found[2]) in sys.stdlib_module_names - {"unittest", "__future__"}
    ]
    return "".join([*imports, *constants, source])


def _may_run(index: CodeIndex, snippet: Snippet, functions: Sequence[Symbol]) -> bool:
    called = [symbol for name in re.findall(r"(\w+)\(", snippet.text) for symbol in index.find(name)[:4]]
    return any(each == symbol or each in index.reach_of(symbol) for symbol in called for each in functions)


def _guesses(index: CodeIndex, function: Symbol) -> list[Snippet]:
    needed = [
        each for each in parameters_of(index.source(function), function.name) if not re.search("[=*]", each)
    ]
    arguments = (
        product(_USUAL, repeat=len(needed)) if len(needed) < 3 else ((each,) * len(needed) for each in _USUAL)
    )
    calls = "\n".join(f"{function.name}({', '.join(each)})" for each in arguments)
    found = [call.snippet for call in calls_in(index, calls)] if function.kind == "function" else []
    return [each for each in found if each.language in ("python", "javascript")]


def varied(known: Sequence[Snippet], hints: str) -> list[Snippet]:
    """One literal at a time, evenly over the calls. The literals in `hints` are likely bounds and markers."""
    values = list(
        dict.fromkeys(each for each in literals_in(hints) if _PART.fullmatch(each) and len(each) < 60)
    )
    rounds = zip_longest(*(_variations(each, values[:12]) for each in known))
    return list(islice(dict.fromkeys(filter(None, chain(known, *islice(rounds, MOST_INPUTS)))), MOST_INPUTS))


def _variations(snippet: Snippet, values: Sequence[str]) -> Iterator[Snippet]:
    code, is_typed = "\0".join([*snippet.setup, snippet.call]), snippet.language in ("go", "rust")
    own = _PART.findall(code)
    places = [(found, _others(found[0], [*values, *own], is_typed)) for found in _PART.finditer(code)]
    places += [(found, _other_lists(found[1])) for found in _LIST.finditer(code) if not is_typed]
    edits = zip_longest(*([(found, other) for other in others] for found, others in places[-12:]))
    for found, other in filter(None, chain(*edits)):
        *setup, call = (code[: found.start()] + other + code[found.end() :]).split("\0")
        yield snippet.model_copy(update={"setup": tuple(setup), "call": call})


def _others(literal: str, values: Sequence[str], is_typed: bool) -> list[str]:
    if literal[0] in "\"'":
        text, marks = literal[1:-1], [each[1:-1] for each in values if each[0] in "\"'"]
        joined = (
            pattern.format(mark, text)
            for mark in marks
            for pattern in ("{0}", "{0}{1}", "{1}{0}", "{1}\\n{0}")
        )
        texts = [
            "",
            text.upper().replace("\\N", "\\n"),
            f" {text} ",
            text[:1].strip("\\"),
            f"{text} {text}",
            *joined,
        ]
        texts = [each for each in texts if '"' not in each and not re.search(r"\\[^nt]|\\$", each)]
        return [] if is_typed and literal[0] == "'" else [f'"{each}"' for each in texts]
    kind = float if "." in literal else int
    near = [kind(float(each)) for each in (literal, *values) if each[0] not in "\"'" and len(each) < 8]
    numbers = [*(each + step for each in near for step in (0, 1, -1)), *map(kind, (0, 1, 2, -1))]
    # A compiler refuses the whole batch for one negative number in an unsigned place.
    return [json.dumps(each) for each in numbers if each >= 0 or not is_typed or literal[0] == "-"]


def _other_lists(items: str) -> list[str]:
    parts = items.split(", ") if not re.search(r"[({'\"]", items) else [items]
    return [f"[{', '.join(each)}]" for each in ([], parts[:1], parts[1:], parts[::-1], parts + parts[:1])]
