"""What a report says that its own calls give, and should give. Running them tells which value is which."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ruchat.code.index import CodeIndex
from ruchat.core.checks import EXAMPLE, Failure, Location, Observation, Snippet
from ruchat.core.intent import Intent, Reproduction
from ruchat.core.text import regex
from ruchat.goal.facts import ERROR, PASTED
from ruchat.goal.missing import missing_definitions
from ruchat.goal.snippets import Call, calls_in
from ruchat.goal.values import STRING, holds, is_same_value, is_spelt_out, literals_in, shape_of, spaced

MOST_CALLS = 4
MOST_WISHES = 3
_SENTENCE = regex(rf"(?:{STRING}|[^.!?\n\u3002]|\.(?!\s))*")
_ONE_LINE_FENCE = regex(r"```\w*\n([^\n`]{1,200})\n```")
_NO_VALUES = regex(  # an error's own line, and the reporter's set-up
    rf"^[\w.]*{ERROR.pattern}:.*|(?i:\b(?:version|python|node(?:js|\.js)?|rustc?|go)\W*v?\d[\d.]*.*|\bversion\W*\n.*)",
    re.M,
)
_IS_A_NAME = regex(r'"[\w./]*[_./(][\w./()]*"')
_EXPECTED = regex(r"(?:[=!]= ?|\), |\.to\w+\()([^()]*)\)?;?(?: \{)?$")
_DATA = ("number", "text", "list")
_IN_A_SESSION = regex(r"\s*(>>>|>|In \[\d+\]:) ")
_OUTPUT = regex(r"[^\n]*\n(?:Out\[\d+\]: )?((?:(?!\s*(?:>|```|In \[))[^\n]+\n?)*)")


class Reported(NamedTuple):
    snippet: Snippet
    near: str  # the rest of its sentence or line; in a session, its output
    further: tuple[str, ...]  # where else the report may give its value, nearest first
    is_last: bool
    places: tuple[Location, ...]  # of the function that it calls last


def reported_calls(index: CodeIndex, goal: str, files: Sequence[str], intent: Intent) -> list[Reported]:
    goal = spaced(goal)
    planned = {each.name: each for each in missing_definitions(index, goal, (), files, intent)}
    calls = list(calls_in(index, goal, planned))
    preparing = " ".join(statement for call in calls for statement in call.snippet.setup)
    calls = [call for call in calls if call.snippet.call not in preparing or call is calls[-1]][-MOST_CALLS:]
    ends = [*(call.start for call in calls[1:]), len(goal)]
    return [_reported(index, goal, call, end) for call, end in zip(calls, ends, strict=False)]


def _reported(index: CodeIndex, goal: str, call: Call, end: int) -> Reported:
    after, line = goal[call.end : end].removeprefix("`"), goal[: call.start].rpartition("\n")[2]
    found = _OUTPUT.match(after) if _IN_A_SESSION.match(line) else _SENTENCE.match(after)
    near, rest = (found[found.lastindex or 0], after[found.end() :]) if found else ("", "")
    rest = rest.partition("```")[2] if goal[: call.start].count("```") % 2 else rest
    paragraphs = [*_paragraphs(rest), *_paragraphs(goal[: call.start])[::-1]]
    is_last = end == len(goal)
    return Reported(
        call.snippet, near, tuple(paragraphs[: 12 if is_last else 1]), is_last, _places(index, call.snippet)
    )


def _paragraphs(text: str) -> list[str]:
    return _NO_VALUES.sub("", PASTED.sub("", _ONE_LINE_FENCE.sub(r"`\1`", text))).strip().split("\n\n")


def _places(index: CodeIndex, snippet: Snippet) -> tuple[Location, ...]:
    names = re.findall(r"(?:^|\.|::)(\w+)\(", snippet.call)
    name = names[-1] if re.search(r"\.\w+\([^()]*\)$", snippet.call) else names[0] if names else ""
    paths = [path for _, path in snippet.imports]
    return tuple(Location(path=each.path, line=each.body) for each in index.find(name) if each.path in paths)[
        :1
    ]


def reproductions_of(
    reported: Reported, old: Observation | None, goal: str, intent: Intent
) -> Iterator[Reproduction]:
    """Only an accidental error that the report names is sure to be the bug."""
    near = list(literals_in(reported.near))
    if old is None:
        if intent.kind in ("add", "signature") and len(near) == 1:
            yield _reproduction(reported, None, near)
    elif old.error:
        is_named = re.search(rf"\b{re.escape(old.error.partition(':')[0])}", goal) is not None
        if is_named or not old.is_deliberate:
            yield _reproduction(reported, old, (), is_binding=is_named and not old.is_deliberate)
        wishes = [each for each in near if not is_same_value(old.error, each) and each not in old.error]
        if len(wishes) == 1 and "Traceback" not in reported.near:
            yield _reproduction(reported, old, wishes)
        elif is_named and reported.is_last and (part := _wished_part(reported, old)):
            yield part
    elif found := _wrong_value(reported, near, old, goal):
        yield found
    elif shape_of(old.value) in ("list", "other", "nothing"):
        is_quoted = any(holds(old.shown, each) for each in near)
        yield from filter(None, [_wished_part(reported, old) if is_quoted else None])


def _wished_part(reported: Reported, old: Observation) -> Reproduction | None:
    """By the nearest value that is new: in neither the call nor what came of it."""
    known = f"{reported.snippet.text} {old.shown} {old.error}"
    values = (each for place in (reported.near, *reported.further) for each in literals_in(place))
    new = (each for each in values if shape_of(each) in _DATA and not holds(known, each))
    wish = next((each for each in new if not _IS_A_NAME.fullmatch(each)), None)
    return _reproduction(reported, old, [wish], is_partial=True) if wish else None


def _wrong_value(reported: Reported, near: list[str], old: Observation, goal: str) -> Reproduction | None:
    places = [near, *(list(literals_in(each)) for each in reported.further)]
    is_quoted = any(is_same_value(old.value, each) for place in places for each in place)
    is_quoted = is_quoted or (is_spelt_out(old.value, goal) and not holds(reported.snippet.text, old.value))
    shape = shape_of(old.value)

    def is_wish(value: str) -> bool:
        is_apt = shape == "nothing" or shape_of(value) in (shape, "error", "nothing")
        return is_apt and not is_same_value(old.value, value)

    if not is_quoted or any(map(is_wish, near)):
        places = places[:1]
    elif not reported.is_last and "\n" in reported.near:
        return None  # a step of a session that went as it should
    wishes = next(filter(None, (list(dict.fromkeys(filter(is_wish, place))) for place in places)), [])
    if is_quoted and shape == "truth" and not wishes:
        wishes = [str(old.value.strip().lower() == "false")]
    if wishes and len(wishes) <= (MOST_WISHES if is_quoted else 1):
        return _reproduction(reported, old, wishes)
    return _reproduction(reported, old, ()) if is_quoted and reported.is_last else None


def _reproduction(
    reported: Reported,
    old: Observation | None,
    wishes: Sequence[str],
    *,
    is_binding: bool = False,
    is_partial: bool = False,
) -> Reproduction:
    snippet = reported.snippet
    aim = f"gives {' or '.join(wishes)}" if wishes else "must not fail" if old and old.error else "changes"
    id = f"{EXAMPLE}{' '.join(snippet.call.split())[:200]} {aim}"
    failure = Failure(id=id, check=id, summary="", kind="check", locations=reported.places)
    bare = Reproduction(
        failure=failure,
        snippet=snippet,
        wishes=tuple(wishes),
        is_binding=is_binding,
        is_partial=is_partial,
        old=old,
    )
    return bare.model_copy(update={"failure": failure_of(bare, old)})


def failure_of(reproduction: Reproduction, seen: Observation | None) -> Failure:
    call = reproduction.snippet.text if reproduction.snippet else ""
    said = "cannot run" if seen is None else f"raises {seen.error}" if seen.error else f"gives {seen.value}"
    wishes = reproduction.wishes
    verb = "the result should have" if reproduction.is_partial else "it should give"
    wish = f", but {verb} {wishes[0]}" if len(wishes) == 1 else ", which the report calls wrong"
    locations = (seen.locations if seen else ()) or reproduction.failure.locations
    changes = {"summary": f"{call} {said}{wish}", "locations": locations}
    return reproduction.failure.model_copy(update=changes)


def is_mended(reproduction: Reproduction, new: Observation | None) -> bool:
    old = reproduction.old
    if new is None:
        return False
    if reproduction.is_partial:
        return not new.error and holds(new.shown, reproduction.wishes[0])
    if reproduction.wishes:
        return any(is_same_value(new.outcome, each) for each in reproduction.wishes)
    return (not new.error or new.is_deliberate) and (old is None or new.outcome != old.outcome)


def fails_as_before(reproduction: Reproduction, new: Observation | None) -> bool:
    """With an error of the same type, though perhaps with a better message."""
    old = reproduction.old
    return bool(old and new and new.error and is_same_value(new.error, old.error) and not reproduction.wishes)


def is_invented(test: str, failure: Failure, goal: str) -> bool:
    """Whether a weak model's test misuses the code, or expects a value of its own making."""
    if (raised := ERROR.match(failure.summary)) and not raised[0].startswith("Assert"):
        return raised[0] in ("TypeError", "AttributeError") and raised[0] not in goal
    said = list(literals_in(spaced(goal)))
    compared = (found for line in test.split("\n") if (found := _EXPECTED.search(line)))
    expected = [each for found in compared for each in literals_in(found[1]) if shape_of(each) in _DATA]
    return bool(said) and not all(holds(spaced(goal), each) for each in expected)
