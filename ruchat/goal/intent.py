"""From a goal's facts to its Intent, or to the readings among which a model has to choose."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ruchat.code.catalog import Catalog
from ruchat.code.words import words
from ruchat.core.data import Frozen
from ruchat.core.intent import Intent, Kind, Rename
from ruchat.core.symbols import Symbol
from ruchat.goal.facts import Goal, Mention, absent_names, facts_of, named_definitions, quoted_traceback
from ruchat.goal.phrases import CHECK_WORDS, REQUEST_VERB, by_phrases

MOST_NAMES = 2  # of each sort, in the readings that are offered
_GENERAL: tuple[Kind, ...] = ("fix", "extend", "refactor", "remove", "docs", "tests")


class Readings(Frozen):
    likeliest: Intent
    options: tuple[Intent, ...]
    has_new_names: bool  # so that what they are for has to be settled
    new_names: tuple[str, ...] = ()


def read_goal(catalog: Catalog, text: str, intent: Intent | None = None) -> Goal:
    """Without an Intent, the text is read by its phrases."""
    goal = facts_of(catalog, text, (*intent.subjects, *intent.new_names, *intent.gone) if intent else ())
    intent = intent or _likeliest(
        catalog, goal, named_definitions(catalog, goal), absent_names(catalog, goal)
    )
    content = words(REQUEST_VERB.sub("", f"{goal.prose}. {intent.in_english}")) - words(
        CHECK_WORDS * intent.about_checks
    )
    return replace(goal, intent=intent, words=frozenset(content))


def readings_of(catalog: Catalog, text: str, files: Sequence[str], *, has_failures: bool) -> Readings:
    goal = facts_of(catalog, text)
    named, absent = named_definitions(catalog, goal), absent_names(catalog, goal)
    likeliest = _likeliest(catalog, goal, named, absent).model_copy(update={"files": (*files, *goal.files)})
    options = {each.label: each for each in (*_options(likeliest, named, absent, has_failures), likeliest)}
    return Readings(
        likeliest=likeliest,
        options=tuple(_as_answer(each) for each in options.values() if each.kind != "unknown"),
        has_new_names=bool(absent),
        new_names=tuple(each.name for each in absent),
    )


def _likeliest(catalog: Catalog, goal: Goal, named: Sequence[Symbol], absent: Sequence[Mention]) -> Intent:
    return by_phrases(catalog, goal, named, absent).model_copy(update={"traceback": quoted_traceback(goal)})


def _options(
    base: Intent, named: Sequence[Symbol], absent: Sequence[Mention], has_failures: bool
) -> Iterator[Intent]:
    old = list({each.name: each for each in named}.values())[:MOST_NAMES]
    new = [each.name for each in absent]
    yield from (base.read_as(kind) for kind in _GENERAL)
    yield from [base.read_as("checks")] * has_failures
    yield from (base.read_as("add", new_names=names) for names in (*zip(new[:MOST_NAMES]), new))
    for symbol in old:
        for name in new[:MOST_NAMES]:
            yield base.read_as("rename", renames=[Rename(symbol.name, name.rpartition(".")[2], symbol.path)])
        if symbol.kind in ("function", "method"):
            for names in (*zip(new[:MOST_NAMES]), ()):
                yield base.read_as("signature", subjects=[symbol.name], new_names=names)
        yield base.read_as("remove", subjects=[symbol.name])


def _as_answer(intent: Intent) -> Intent:
    about = {"about_checks": intent.about_checks or intent.kind == "checks"}
    about["about_tests"] = intent.about_tests or intent.kind == "tests"
    return intent.model_copy(update={**about, "is_answer": True})
