"""The examples that a goal states in English, such as "slug('A b') should give 'a-b'". They must pass."""

import re
from collections.abc import Sequence

from ruchat.code.index import CodeIndex
from ruchat.core.checks import Example
from ruchat.core.text import regex
from ruchat.goal.intent import read_goal
from ruchat.goal.missing import missing_definitions
from ruchat.goal.snippets import Call, calls_in
from ruchat.goal.values import literals_in, shape_of

MAX_EXAMPLES = 3
_VERB = r"(?:return|give|yield|produce|equal|become|be|is|get)s?"
_STATES = regex(rf"`? ?(?:===?|->|=>|→|(?:(?:should|must|will|to) )?{_VERB}) ?`?")
_CORRECTS = regex(
    rf"`?,? ?(?:(?:but|and|when|where) )?(?:it |I |we )?"
    rf"(?:instead of|rather than|expected:?|(?:should|must) {_VERB}) `?"
)
_ENDS = regex(r"`|\s*$|[.,;)](?:\s|$)|\n| (?:and|but|instead|rather|because|since|not|\()")
_CONDITION = regex(
    r"(?i)(?:\b(?:if|when|whenever|unless|until|while|once|after|sometimes|never|not|assum\w+)|n't)\b[^.,;:\n]*$"
)


def examples_in(index: CodeIndex, goal: str, within: Sequence[str] = ()) -> list[Example]:
    """A statement may describe the bug instead of the wish. It then holds already, which a run will show."""
    intent = read_goal(index, goal).intent
    planned = {symbol.name: symbol for symbol in missing_definitions(index, goal, (), within, intent)}
    found = [
        Example(
            **dict(call.snippet),
            expected=expected,
            is_new=intent.kind == "signature"
            or any(s.short_name in call.snippet.call for s in planned.values()),
        )
        for call in calls_in(index, goal, planned)
        if call.snippet.language in ("python", "javascript") and (expected := _expected(goal, call))
    ]
    return list(dict.fromkeys(found))[:MAX_EXAMPLES]


def _expected(goal: str, call: Call) -> str:
    verb = _STATES.match(goal, call.end)
    if not verb or not (said := _literal_at(goal, verb.end())):
        return ""
    is_demand = re.search("should|must|will|to ", verb[0])
    if not is_demand and _CONDITION.search(goal, max(call.start - 80, 0), call.start):
        return ""
    if not (correction := _CORRECTS.match(goal, verb.end() + len(said))):
        return said if _ENDS.match(goal, verb.end() + len(said)) else ""
    if is_demand:  # "should give 3 instead of 2" has the wish first; "gives 2 instead of 3" has it last
        return said
    wish = _literal_at(goal, correction.end())
    return wish if _ENDS.match(goal, correction.end() + len(wish)) else ""


def _literal_at(goal: str, start: int) -> str:
    first = next(literals_in(goal[start:]), "")
    return first if goal.startswith(first, start) and shape_of(first) != "error" else ""
