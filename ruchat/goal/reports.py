"""What a report says that its own calls give, and should give. Running them tells which value is which."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ruchat.code.index import CodeIndex
from ruchat.core.checks import EXAMPLE, Failure, Location, Observation, Snippet
from ruchat.core.intent import Intent, Reproduction
from ruchat.core.text import regex
from ruchat.goal.facts import PASTED
from ruchat.goal.missing import missing_definitions
from ruchat.goal.snippets import Call, calls_in
from ruchat.goal.values import STRING, is_same_value, literals_in, shape_of

MOST_CALLS = 4
MOST_WISHES = 3
_SENTENCE = regex(rf"(?:{STRING}|[^.!?\n]|\.(?!\s))*")
_IN_A_SESSION = regex(r"\s*(>>>|>|In \[\d+\]:) ")
_OUTPUT = regex(r"[^\n]*\n(?:Out\[\d+\]: )?((?:(?!\s*(?:>|```|In \[))[^\n]+\n?)*)")


class Reported(NamedTuple):
    snippet: Snippet
    near: str  # the rest of its sentence or line; in a session, its output
    further: tuple[str, ...]  # where else the report may give its value, nearest first
    is_last: bool
    places: tuple[Location, ...]  # of the function that it calls last


def reported_calls(index: CodeIndex, goal: str, files: Sequence[str], intent: Intent) -> list[Reported]:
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
    paragraphs = [
        *PASTED.sub("", rest).strip().split("\n\n"),
        *PASTED.sub("", goal[: call.start]).split("\n\n")[::-1],
    ]
    is_last = end == len(goal)
    return Reported(
        call.snippet, near, tuple(paragraphs[: 12 if is_last else 1]), is_last, _places(index, call.snippet)
    )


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
    elif found := _wrong_value(reported, near, old):
        yield found


def _wrong_value(reported: Reported, near: list[str], old: Observation) -> Reproduction | None:
    places = [near, *(list(literals_in(each)) for each in reported.further)]
    is_quoted = any(is_same_value(old.value, each) for place in places for each in place)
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
    reported: Reported, old: Observation | None, wishes: Sequence[str], *, is_binding: bool = False
) -> Reproduction:
    snippet = reported.snippet
    aim = f"gives {' or '.join(wishes)}" if wishes else "does not fail" if old and old.error else "changes"
    id = f"{EXAMPLE}{' '.join(snippet.call.split())[:200]} {aim}"
    failure = Failure(id=id, check=id, summary="", kind="check", locations=reported.places)
    bare = Reproduction(
        failure=failure, snippet=snippet, wishes=tuple(wishes), is_binding=is_binding, old=old
    )
    return bare.model_copy(update={"failure": failure_of(bare, old)})


def failure_of(reproduction: Reproduction, seen: Observation | None) -> Failure:
    call = reproduction.snippet.text if reproduction.snippet else ""
    said = "cannot run" if seen is None else f"raises {seen.error}" if seen.error else f"gives {seen.value}"
    wishes = reproduction.wishes
    wish = f", but it should give {wishes[0]}" if len(wishes) == 1 else ", which the report calls wrong"
    locations = (seen.locations if seen else ()) or reproduction.failure.locations
    changes = {"summary": f"{call} {said}{wish}", "locations": locations}
    return reproduction.failure.model_copy(update=changes)


def is_mended(reproduction: Reproduction, new: Observation | None) -> bool:
    old = reproduction.old
    if new is None:
        return False
    if reproduction.wishes:
        return any(is_same_value(new.outcome, each) for each in reproduction.wishes)
    return (not new.error or new.is_deliberate) and (old is None or new.outcome != old.outcome)
