"""Which of the baseline's failures a goal is about."""

import re
from collections.abc import Sequence

from ruchat.code.catalog import in_tests
from ruchat.code.index import CodeIndex
from ruchat.code.words import identifiers, words
from ruchat.core.checks import Failure
from ruchat.core.intent import Intent
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex
from ruchat.goal.facts import Goal
from ruchat.goal.intent import read_goal
from ruchat.goal.missing import wanted_by

MAX_BYSTANDERS = 8
_NOT_A_BUG = ("rename", "refactor", "docs", "remove")
_ONLY_TESTS = regex(r"\A(?!.*\b(lint|typ|format|check))(?=.*\btests?\b)", re.I | re.S)
_ADDS = regex(r"\b(add|create|write|document|rename|refactor)\b", re.IGNORECASE)
_EXCUSED = regex(r"\b(?:ignore|ignoring|except|never mind|leave|not about)\b[^;,\n]*?(?=\.\s|[;,\n]|$)", re.I)


def choose_targets(
    index: CodeIndex, goal: str, failures: Sequence[Failure], intent: Intent | None = None
) -> tuple[Failure, ...]:
    if not failures:
        return ()
    excused = " ".join(_EXCUSED.findall(goal))
    failures = [failure for failure in failures if not _is_named(failure, excused)]
    asked = read_goal(index, goal, intent)
    by_name = [failure for failure in failures if _is_named(failure, goal)]
    if chosen := by_name or _near(index, _reaching(index, asked, failures)):
        return tuple(chosen)
    failures = _near(index, failures)
    if asked.intent.about_checks:
        tests = [failure for failure in failures if failure.kind != "diagnostic"]
        return tuple(tests if tests and _ONLY_TESTS.search(goal) else failures)
    if asked.intent.about_an_error:
        errors = {name for name in identifiers(goal) if re.search(r"\w(Error|Exception)$", name)}
        if quoted := [failure for failure in failures if errors & identifiers(failure.summary)]:
            return tuple(quoted)
    if (
        asked.intent.kind in _NOT_A_BUG
        or asked.intent.about_tests
        or _asks_for_addition(asked)
        or in_code(asked)
    ):
        # Named code that no test reaches: only a failure without a test could still be about it.
        failures = [failure for failure in failures if not index.closeness(failure) or not failure.test_name]
    described = [failure for failure in failures if _is_described(index, asked, failure)]
    return tuple(described or (failures if asked.intent.about_an_error else ()))


def _near(index: CodeIndex, failures: Sequence[Failure]) -> Sequence[Failure]:
    return [each for each in failures if index.is_near(each.test_path or f"{index.start}/")] or failures


def in_code(goal: Goal) -> list[Symbol]:
    """The named symbols outside the tests. A class that only says where a member is gives way to it."""
    named = [symbol for symbol in goal.symbols if not in_tests(symbol)]
    has_member = any(symbol.kind == "method" for symbol in named) or _asks_for_addition(goal)
    return [symbol for symbol in named if symbol.kind != "class" or not has_member]


def _is_named(failure: Failure, text: str) -> bool:
    name = failure.test_name or ""
    is_distinctive = re.search(r"_|\d|[a-z][A-Z]|\w \w+ \w", name)
    spellings = [name] if is_distinctive else [f"{quote}{name}{quote}" for quote in "`'\"" if name]
    if name and not is_distinctive:
        spellings += [f"{name} test", f"test {name}"]
    if "::" in failure.id:
        spellings.append(failure.id)
    return any(re.search(rf"(?<!\w){re.escape(spelling)}(?!\w)", text) for spelling in spellings)


def _reaching(index: CodeIndex, goal: Goal, failures: Sequence[Failure]) -> list[Failure]:
    named = {*in_code(goal), *(symbol for symbol in goal.symbols if symbol.is_test)}
    mentioned = {mention.name.rpartition(".")[2] for mention in goal.mentions}
    is_addition = _asks_for_addition(goal)

    def reaches(failure: Failure) -> bool:
        if any(symbol.short_name in mentioned for symbol in wanted_by(index, goal, failure)):
            return True
        if named or is_addition:
            return _reaches_symbols(index, failure, named)
        paths = {failure.test_path, *(location.path for location in failure.locations)}
        return bool(goal.files) and not {*paths, *(s.path for s in index.closeness(failure))}.isdisjoint(
            goal.files
        )

    reaching = [failure for failure in failures if reaches(failure)]
    if not (goal.intent.about_checks or goal.intent.about_an_error):
        reaching = _without_bystanders(index, goal, named, reaching)
    if named or is_addition or goal.intent.about_checks or not goal.words:
        return reaching
    # A file holds much else, so the rest of the goal chooses among the failures that reach it.
    described = [failure for failure in reaching if _is_described(index, goal, failure)]
    return described or ([] if _ADDS.search(goal.text) else reaching)


def _without_bystanders(
    index: CodeIndex, goal: Goal, named: set[Symbol], reaching: list[Failure]
) -> list[Failure]:
    """A crowd of failures that call no named function themselves mostly has a cause of its own."""
    functions = [symbol for symbol in named if symbol.kind in ("function", "method")]

    def is_direct(failure: Failure) -> bool:
        closeness = index.closeness(failure)
        return not index.test_of(failure) or any(closeness.get(each) == 1 for each in functions)

    direct = list(filter(is_direct, reaching)) if functions else reaching
    is_crowd = len(reaching) - len(direct) > MAX_BYSTANDERS
    return direct if is_crowd and (direct or _ADDS.search(goal.text)) else reaching


def _asks_for_addition(goal: Goal) -> bool:
    return any(not mention.symbols for mention in goal.requests)


def _reaches_symbols(index: CodeIndex, failure: Failure, named: set[Symbol]) -> bool:
    test = index.test_of(failure)
    if test and index.resolver.owner(test) in named:
        return True
    # A file that does not compile or load keeps every test from reaching what it defines.
    blocked = set() if test else {location.path for location in failure.locations}
    return any(symbol.path in blocked or symbol in index.closeness(failure) for symbol in named)


def _is_described(index: CodeIndex, goal: Goal, failure: Failure) -> bool:
    """Whether the goal's words clearly match a test: its subject, or several of its details."""
    test = index.test_of(failure)
    direct = [s for s, weight in index.closeness(failure).items() if weight == 1 and not in_tests(s)]
    subjects = [words(symbol.short_name) for symbol in direct if symbol.kind in ("function", "method")]
    title = words(failure.test_name or "")
    details = words(f"{failure.summary} {index.source(test) if test else failure.detail}")
    shared = goal.words & (title | details)
    if not test:
        return len(shared) >= 2 or any(
            mention.marked and words(mention.name) <= shared for mention in goal.mentions
        )
    names_subject = any(subject and subject <= goal.words for subject in subjects)
    in_title = len(title & goal.words)
    return (names_subject and in_title >= 1) or (in_title >= 2) or (in_title >= 1 and len(shared) >= 3)
