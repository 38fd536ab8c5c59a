"""The places that a goal and its failures point at, best first."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from ruchat.code.briefing import is_stub
from ruchat.code.catalog import in_tests, lexical_scores, owner_of, position, window
from ruchat.code.index import CodeIndex
from ruchat.code.languages import family_of
from ruchat.code.words import phrase, words
from ruchat.core.checks import Coverage, Failure, Location
from ruchat.core.intent import Intent
from ruchat.core.repository import is_test_path
from ruchat.core.symbols import Suspect, Symbol
from ruchat.core.text import regex
from ruchat.goal.facts import Goal, Mention
from ruchat.goal.intent import read_goal
from ruchat.goal.targets import in_code

MAX_FAILURES = 30
_MAX_PASSED = 250
_SMALL_REPOSITORY = 30  # source files
_WINDOW_MARGIN = 3
_FAR = 0.5  # for what lies outside the folder that the user was in
_NO_EVIDENCE = 0.05
_STUB = "not implemented yet"
_IN_AN_ARGUMENT = regex(r"(?:\b(?!print|log\b|assert|expect)\w+\(|\[|[)\]\d], |[^=]= )&?$")
_KIND_PRIOR = {"function": 1.0, "method": 1.0, "variable": 0.6, "lines": 0.5, "class": 0.3}


T = TypeVar("T")


class Clue(NamedTuple):
    symbol: Symbol
    strength: float  # alone, this would be the score
    reason: str


def rank(
    index: CodeIndex,
    goal: str,
    failures: Sequence[Failure],
    *,
    passed: Sequence[str] = (),
    coverage: Coverage | None = None,
    within: Sequence[str] = (),
    limit: int = 12,
    intent: Intent | None = None,
) -> list[Suspect]:
    asked = read_goal(index, goal, intent)

    def is_eligible(symbol: Symbol) -> bool:
        if within:
            is_given_test = is_test_path(symbol.path)
            return symbol.path in within and (asked.intent.about_tests or is_given_test or not symbol.is_test)
        return asked.intent.about_tests or not in_tests(symbol)

    clues = [
        *_from_names(index, asked),
        *_from_words(index, asked, within, has_failures=bool(failures)),
        *_from_locations(index, asked, failures),
        *_from_tests(index, failures, passed, coverage),
    ]
    clues = [clue for clue in clues if is_eligible(clue.symbol)]
    clues = [
        clue
        if index.is_near(clue.symbol.path) or clue.symbol in asked.symbols or clue.symbol.path in asked.files
        else clue._replace(strength=clue.strength * _FAR)
        for clue in clues
    ]
    clues += _without_evidence(index, within, {clue.symbol.path for clue in clues})
    clues += _from_stubs(index, clues)
    return _best(_combine(clues, asked), within, limit)


def _combine(clues: Sequence[Clue], goal: Goal) -> list[Suspect]:
    by_symbol: dict[Symbol, list[Clue]] = defaultdict(list)
    for clue in sorted(clues, key=lambda clue: -clue.strength):
        by_symbol[clue.symbol].append(clue)
    named = {*in_code(goal), *(symbol for symbol in goal.symbols if in_tests(symbol))}
    suspects = [
        Suspect(
            symbol=symbol,
            score=round(1 - math.prod(1 - clue.strength for clue in found), 4),
            named=symbol in named,
            is_stub=any(clue.reason == _STUB for clue in found),
            reasons=tuple(dict.fromkeys(clue.reason for clue in found))[:3],
        )
        for symbol, found in by_symbol.items()
    ]
    return sorted(suspects, key=lambda suspect: (-suspect.score, position(suspect.symbol)))


def _best(suspects: Sequence[Suspect], within: Sequence[str], limit: int) -> list[Suspect]:
    """The first `limit`, with room kept for the best of each given file."""
    firsts = {suspect.symbol.path: suspect for suspect in reversed(suspects) if within}
    kept = sorted(suspects, key=lambda suspect: firsts.get(suspect.symbol.path) is not suspect)[:limit]
    return sorted(kept, key=lambda suspect: (-suspect.score, position(suspect.symbol)))


def _from_names(index: CodeIndex, goal: Goal) -> Iterator[Clue]:
    first = True
    seen: set[Symbol] = set()
    for mention in goal.mentions:
        # "Make `a` use `b`" is about a.
        strength = (0.9 if first else 0.7) / len(mention.symbols or [None]) ** 0.3
        for symbol in (symbol for symbol in mention.symbols if symbol not in seen):
            seen.add(symbol)
            members = index.resolver.members(symbol).values() if symbol.kind == "class" else []
            for member in (named[0] for named in members):
                yield Clue(member, 0.3, f"in {symbol.short_name}, which the goal names")
            is_a_prop = members or symbol in _props(goal)
            yield Clue(symbol, 0.35 if is_a_prop else strength, "named in the goal")
            if not is_a_prop and not in_tests(symbol):
                first = False
                for callee, closeness in index.reach_of(symbol).items():
                    share = closeness * _KIND_PRIOR[callee.kind] * _room_for_a_bug(index, callee)
                    yield from [Clue(callee, 0.15 * share, f"used by {symbol.short_name}")] * (
                        callee != symbol
                    )
                for test in filter(in_tests, index.callers(symbol) if goal.intent.about_tests else []):
                    yield Clue(test, 0.4, f"tests {symbol.short_name}")


def _props(goal: Goal) -> set[Symbol]:
    """What a report calls only to make the arguments of a later or an outer call."""

    def is_a_prop(mention: Mention) -> bool:
        return mention.after.startswith("(") and _IN_AN_ARGUMENT.search(mention.before) is not None

    subjects = {symbol for each in goal.mentions if not is_a_prop(each) for symbol in each.symbols}
    has_a_subject = any(each.kind in ("function", "method") for each in subjects)
    return set(goal.symbols) - subjects if has_a_subject else set()


def _from_words(index: CodeIndex, goal: Goal, within: Sequence[str], *, has_failures: bool) -> Iterator[Clue]:
    scores = lexical_scores(index, goal.words, within, tests=goal.intent.about_tests or bool(within))
    for path in goal.files:
        local = lexical_scores(index, goal.words, [path], tests=goal.intent.about_tests)
        scores = local | scores
        symbols = index.symbols(path)
        if symbols and symbols[0].kind == "lines":
            yield Clue(max(symbols, key=lambda s: local.get(s, 0)), 0.75, "in a file that the goal names")
            continue
        for symbol in symbols:
            yield Clue(symbol, 0.35 * _KIND_PRIOR[symbol.kind], "in a file that the goal names")
    weighed = {symbol: score * _KIND_PRIOR[symbol.kind] ** 0.5 for symbol, score in scores.items()}
    if goal.intent.changes_behaviour:  # prose matches prose, but a document does not behave
        weighed = {
            symbol: score * (1 if family_of(symbol.path) else 0.5) for symbol, score in weighed.items()
        }
    confidence = min(max(weighed.values(), default=0) * 2, 1) * (0.45 if has_failures else 0.65)
    for symbol, score in _normalised(weighed).items():
        yield Clue(symbol, confidence * score**2, "matches the goal's words")
    spoken = phrase(goal.text)
    for symbol in scores:
        if len(words(symbol.short_name)) > 1 and phrase(symbol.short_name) in spoken:
            yield Clue(symbol, 0.55 * _KIND_PRIOR[symbol.kind], "the goal spells out its name")


def _from_locations(index: CodeIndex, goal: Goal, failures: Sequence[Failure]) -> Iterator[Clue]:
    for location in goal.locations:
        if symbol := _place(index, location):
            yield Clue(
                symbol, 0.8 if location == goal.locations[-1] else 0.5, "at a line that the goal names"
            )
    sample = _spread(failures, MAX_FAILURES)
    strengths: dict[Symbol, list[float]] = defaultdict(list)
    for failure in sample:
        places = (_place(index, location) for location in reversed(failure.locations))
        frames = list(dict.fromkeys(place for place in places if place and not in_tests(place)))
        # A test's error may surface far from its cause; a compiler's does not.
        innermost = 0.45 if failure.test_name else 0.85
        for depth, symbol in enumerate(frames):
            if depth == 0 or symbol.kind != "lines":
                strengths[symbol].append(innermost if depth == 0 else 0.3 * 0.7**depth)
    for symbol, each in strengths.items():
        yield Clue(symbol, max(each) * (len(each) / len(sample)) ** 0.4, "on the path of the error")


def _place(index: CodeIndex, location: Location) -> Symbol | None:
    path, count = location.path, len(index.lines(location.path))
    if path not in index.paths or not count:
        return None
    line = min(max(location.line, 1), count)
    if (symbol := index.at(path, line)) and symbol.kind != "lines":
        return symbol
    defined = [symbol for symbol in index.symbols(path) if symbol.kind != "lines"]
    start = max([1, line - _WINDOW_MARGIN, *(symbol.end + 1 for symbol in defined if symbol.end < line)])
    end = min(
        [count, line + _WINDOW_MARGIN, *(symbol.start - 1 for symbol in defined if symbol.start > line)]
    )
    return window(path, start, end)


def _from_tests(
    index: CodeIndex, failures: Sequence[Failure], passed: Sequence[str], coverage: Coverage | None
) -> Iterator[Clue]:
    called = _called_by_failures(index, failures, passed)
    covered = _covered_by_failures(index, coverage) if coverage else {}
    scores = {}
    for symbol in {**called, **covered}:
        score = called.get(symbol, 0)
        if covered:
            ran = covered.get(symbol, 0.5 * score if symbol.kind == "variable" else 0.05)
            score = ran**2 * (0.3 + score) ** 0.5
        scores[symbol] = score * _KIND_PRIOR[symbol.kind] * _room_for_a_bug(index, symbol)
    is_build_error = all(not failure.test_name and failure.locations for failure in failures)
    for symbol, score in _normalised(scores).items():
        reason = "run by the failing tests" if symbol in covered else "called by the failing tests"
        yield Clue(symbol, (0.4 if is_build_error else 0.7) * score, reason)


def _room_for_a_bug(index: CodeIndex, symbol: Symbol) -> float:
    """A line that only hands its work on is less likely to be wrong than ten that compute."""
    body = index.resolver.code(symbol).split("\n")[symbol.body - symbol.start :]
    return float(
        (2 + min(len(re.findall(r"[-+*/%<>]|[=!]=|\b(?:if|for|while|\d+)\b", "".join(body))), 20)) ** 0.25
    )


def _from_stubs(index: CodeIndex, clues: Sequence[Clue]) -> list[Clue]:
    """A stub counts where something else already points, or everywhere when nothing does."""
    strongest: dict[Symbol, float] = defaultdict(float)
    for clue in clues:
        strongest[clue.symbol] = max(strongest[clue.symbol], clue.strength)
    return [
        Clue(symbol, min(0.2 + strength, 0.75), _STUB)
        for symbol, strength in strongest.items()
        if is_stub(index, symbol)
    ]


def _without_evidence(index: CodeIndex, within: Sequence[str], covered: set[str]) -> list[Clue]:
    if within:
        paths = [path for path in within if path in index.paths and path not in covered]
    elif any(map(family_of, covered)):
        return []
    else:
        paths = sorted(path for path in index.paths if family_of(path) and not is_test_path(path))
        paths = list(filter(index.is_near, paths)) or paths
        paths = paths if len(paths) <= _SMALL_REPOSITORY else []
    clues = []
    for path in paths:
        symbols = [symbol for symbol in index.symbols(path) if is_test_path(path) or not symbol.is_test]
        if within and not symbols:
            symbols = [window(path, 1, min(len(index.lines(path)), 40))]
        clues += [Clue(s, _NO_EVIDENCE * _KIND_PRIOR[s.kind], "nothing points elsewhere") for s in symbols]
    return clues


def _called_by_failures(
    index: CodeIndex, failures: Sequence[Failure], passed: Sequence[str]
) -> dict[Symbol, float]:
    """From the call graph alone. The best symbol gets 1."""
    sample = _spread(failures, MAX_FAILURES)
    weights: dict[Symbol, list[float]] = defaultdict(list)
    for failure in sample:
        title = words(failure.id.partition("[")[0].rpartition("/")[2])
        for symbol, closeness in index.closeness(failure).items():
            if not in_tests(symbol):
                weights[symbol].append(closeness**0.5 * (1 + _is_subject(symbol, title)))
    cleared = _reached_by_passing(index, passed) if weights else {}
    scores = {}
    for symbol, each in weights.items():
        share = len(each) / len(sample)
        failing = share * len(failures)
        precision = failing / (failing + cleared.get(symbol, 0))
        scores[symbol] = sum(each) / len(sample) * precision**0.4
    return _normalised(scores)


def _is_subject(symbol: Symbol, title: set[str]) -> float:
    """How far a test's name says that it is about this symbol."""
    name, owner = words(symbol.short_name), words(owner_of(symbol))
    return 0.7 * len(name & title) / max(len(name), 1) + 0.2 * len(owner & title) / max(len(owner), 1)


def _reached_by_passing(index: CodeIndex, passed: Sequence[str]) -> dict[Symbol, float]:
    cases = Counter(test_id.partition("[")[0] for test_id in passed)
    sample = _spread(sorted(cases), _MAX_PASSED)
    reached: dict[Symbol, float] = defaultdict(float)
    for test_id in sample:
        if test := index.test_with_id(test_id):
            for symbol, closeness in index.reach_of(test).items():
                reached[symbol] += closeness * cases[test_id] * len(cases) / len(sample)
    return reached


def _covered_by_failures(index: CodeIndex, coverage: Coverage) -> dict[Symbol, float]:
    """Each symbol's most suspicious line, by the Ochiai measure. The best symbol gets 1."""
    scores: dict[Symbol, float] = {}
    for path, lines in sorted(coverage.lines.items()):
        for line, (failing, passing) in lines.items():
            symbol = index.at(path, line) if failing else None
            # Signatures and class bodies run on import, whichever test comes first.
            if (
                symbol
                and symbol.kind in ("function", "method")
                and line >= symbol.body
                and not in_tests(symbol)
            ):
                score = failing / math.sqrt(max(coverage.failing, failing) * (failing + passing))
                scores[symbol] = max(score, scores.get(symbol, 0))
    return _normalised(scores)


def _spread(items: Sequence[T], count: int) -> Sequence[T]:
    """At most `count` items, taken evenly."""
    return items[:: math.ceil(len(items) / count)] if items else items


def _normalised(scores: dict[Symbol, float]) -> dict[Symbol, float]:
    best = max(scores.values(), default=0)
    return {symbol: score / best for symbol, score in scores.items() if score > 0}
