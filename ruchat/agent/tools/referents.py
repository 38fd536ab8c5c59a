"""What "that" means in a follow-up: the places that the thread has last cited, named or changed."""

from typing import ClassVar

from ruchat.agent.tools.tool import Tool, Workbench
from ruchat.code.catalog import in_tests
from ruchat.code.index import CodeIndex
from ruchat.code.words import words
from ruchat.core.repository import is_test_path
from ruchat.goal.facts import facts_of, named_definitions
from ruchat.goal.intent import read_goal
from ruchat.goal.ranking import rank

MOST_PLACES = 4
NEW_SUBJECT = 0.6  # the score from which a goal's own words point somewhere


class FindReferent(Tool[str]):
    """The places, spelt as a goal would spell them. Empty where the goal has a subject of its own."""

    name: ClassVar = "find_referent"
    text: str
    leads: tuple[str, ...]

    async def run(self, bench: Workbench) -> str:
        index = bench.index
        goal = read_goal(index, self.text)
        if goal.symbols or goal.files or goal.new_files or (goal.intent.about_checks and not goal.words):
            return ""
        for best in rank(index, self.text, (), limit=1):
            name = words(best.symbol.short_name)
            if best.score >= NEW_SUBJECT or (name and name <= goal.words):
                return ""
        found = (_places_in(index, lead, with_tests=goal.intent.about_tests) for lead in self.leads)
        return next(filter(None, found), "")


def _places_in(index: CodeIndex, lead: str, *, with_tests: bool) -> str:
    facts, places = facts_of(index, lead), list[tuple[str, str]]()
    for cited in (each for each in facts.locations if with_tests or not is_test_path(each.path)):
        symbol = index.at(cited.path, cited.line)
        is_named = symbol is not None and symbol.kind != "lines"
        places.append(
            (cited.path, f"`{symbol.name}`" if symbol and is_named else f"{cited.path}:{cited.line}")
        )
    named = facts.symbols if with_tests else [s for s in named_definitions(index, facts) if not in_tests(s)]
    places += [(symbol.path, f"`{symbol.name}`") for symbol in named]
    places = places or [(path, "") for path in facts.files if with_tests or not is_test_path(path)]
    places = list(dict.fromkeys(places))[:MOST_PLACES]
    return " ".join(
        dict.fromkeys([*(f"`{path}`" for path, _ in places), *(name for _, name in places if name)])
    )
