"""Running the old and the new function on the same inputs."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ruchat.agent.tools.tool import Workbench
from ruchat.code.index import CodeIndex
from ruchat.core.checks import Location, Observation
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex
from ruchat.goal.fulfilment import Comparison
from ruchat.goal.inputs import known_calls, varied

ENOUGH_INPUTS = 8
_NO_CODE = regex(r'(?s:""".*?""")|#.*|->.*:|(?<=\w): \w+')
_OPERATION = regex(r"""\w+(?=\()|\.\w+|\d+|'.*?'|".*?"|[-+*/%<>]=?|[=!]=|\b(?:not|and|or|i[fns]|for)\b""")


class Behaviour(NamedTuple):
    digest: str  # equal for two changes that give the same results
    inputs: int  # that either could handle
    is_unchanged: bool
    ran_every_line: bool | None  # of the new ones; None where the language does not tell


async def behaviour_of(bench: Workbench, code: Comparison) -> Behaviour | None:
    """None where too few inputs could be found."""
    olds, news = [was for was, _ in code.rewritten], [now for _, now in code.rewritten]
    if not olds or not (known := known_calls(code.before, olds, code.goal)):
        return None
    files = "".join(map(code.before.text, code.code_paths))
    common = varied(known, "\n".join([code.goal, _bodies(code.before, olds), files]))  # for every candidate
    inputs = list(dict.fromkeys([*common, *varied(known, _bodies(code.after, news))]))
    old, new = await bench.observe(inputs, bench.base_tree), await bench.observe(inputs)
    valid = sum(any(each and not each.error for each in pair) for pair in zip(old, new, strict=True))
    if valid < ENOUGH_INPUTS:
        return None
    results = [(each.text, _gist(now)) for each, was, now in zip(common, old, new, strict=False) if was]
    ran = {line for each in new if each for line in each.lines}
    return Behaviour(
        digest=hashlib.sha256(repr(results).encode()).hexdigest()[:16],
        inputs=valid,
        is_unchanged=code.is_within_functions and [*map(_result, old)] == [*map(_result, new)],
        ran_every_line=ran.issuperset(_new_lines(code)) if inputs[0].language == "python" else None,
    )


def only_rearranges(code: Comparison) -> bool:
    """Whether each function has the operators, constants and calls that it had, in their order."""

    def operations(source: str) -> list[str]:
        return _OPERATION.findall(_NO_CODE.sub("", source))

    sources = ((code.before.source(was), code.after.source(now)) for was, now in code.rewritten)
    return all(operations(old) == operations(new) for old, new in sources)


def _new_lines(code: Comparison) -> Iterator[Location]:
    """With the line after each one that was removed."""
    for was, now in code.rewritten:
        old, new = code.before.source(was).split("\n"), code.after.source(now).split("\n")
        statements = code.after.resolver.code(now).replace("else", "").split("\n")
        for tag, _, _, start, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            for number in range(start, max(end, start + 1)) if tag != "equal" else ():
                if re.search(r"\w", "".join(statements[number : number + 1])):
                    yield Location(path=now.path, line=now.start + number)


def _bodies(index: CodeIndex, functions: Sequence[Symbol]) -> str:
    return "".join(line for each in functions for line in index.lines(each.path)[each.body - 1 : each.end])


def _result(seen: Observation | None) -> tuple[str, str] | None:
    return (seen.outcome, seen.effects) if seen else None


def _gist(seen: Observation | None) -> tuple[str, str] | None:
    """Two changes that raise the same error agree, however each words it."""
    return (seen.error.partition(":")[0], seen.effects) if seen and seen.is_deliberate else _result(seen)
