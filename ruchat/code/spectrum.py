"""Blame from test results: what failing tests run, and passing tests do not."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeVar

from ruchat.code.catalog import in_tests, owner_of
from ruchat.code.index import CodeIndex
from ruchat.core.checks import Coverage, Failure
from ruchat.core.symbols import Symbol
from ruchat.core.words import words

MAX_FAILURES = 30
_MAX_PASSED = 250
T = TypeVar("T")


def spread(items: Sequence[T], count: int) -> Sequence[T]:
    """At most `count` items, taken evenly."""
    return items[:: math.ceil(len(items) / count)] if items else items


def called_by_failures(
    index: CodeIndex, failures: Sequence[Failure], passed: Sequence[str]
) -> dict[Symbol, float]:
    """From the call graph alone. The best symbol gets 1."""
    sample = spread(failures, MAX_FAILURES)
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
    return normalised(scores)


def _is_subject(symbol: Symbol, title: set[str]) -> float:
    """How far a test's name says that it is about this symbol."""
    name, owner = words(symbol.short_name), words(owner_of(symbol))
    return 0.7 * len(name & title) / max(len(name), 1) + 0.2 * len(owner & title) / max(len(owner), 1)


def _reached_by_passing(index: CodeIndex, passed: Sequence[str]) -> dict[Symbol, float]:
    cases = Counter(test_id.partition("[")[0] for test_id in passed)
    sample = spread(sorted(cases), _MAX_PASSED)
    reached: dict[Symbol, float] = defaultdict(float)
    for test_id in sample:
        if test := index.test_with_id(test_id):
            for symbol, closeness in index.reach_of(test).items():
                reached[symbol] += closeness * cases[test_id] * len(cases) / len(sample)
    return reached


def covered_by_failures(index: CodeIndex, coverage: Coverage) -> dict[Symbol, float]:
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
    return normalised(scores)


def normalised(scores: dict[Symbol, float]) -> dict[Symbol, float]:
    best = max(scores.values(), default=0)
    return {symbol: score / best for symbol, score in scores.items() if score > 0}
