"""Examples in documentation, which are tests only where the checks run them."""

import re
from collections import defaultdict

from ruchat.core.regex import regex
from ruchat.core.symbols import Syntax
from ruchat.edits.assessment import Assessment
from ruchat.edits.refusal import RefusedError, excerpt
from ruchat.edits.suites import lost

_EXAMPLE = regex(r"""(?m)^[ \t]*(//[/!].*\bassert.*|>>> .*(?:\n[ \t]*(?!>>>|"{3}|'{3}|`{3})\S.*)*)""")


def check_doctests(whole: Assessment) -> None:
    for change in whole.changes:
        path = change.source
        if not _EXAMPLE.search(change.old) or not (known := whole.standing.naming(path)):
            continue
        old, new = _examples(path, change.old, whole.syntax), _examples(change.path, change.new, whole.syntax)
        for holder, examples in old.items():
            ending = "[.: ]" + holder.replace(".", "(.|::)") + r"( #\d+)?$" if holder else ""
            ids = [id for id in known if re.search(ending, id) and (holder or not _is_of(id, old))]
            gone = lost(examples, new.get(holder, []))
            if not ids or not (gone or change.moved):
                continue
            fails, goal = whole.standing.fails(path, ids), whole.goal
            is_asked_for = goal.edits_tests or goal.is_cosmetic or goal.removes_something
            if gone and (fails or whole.only_wants_green) and not is_asked_for:
                message = f"The edit changes an example in {path} that the checks run. Change the code."
                raise RefusedError("weakens_tests", f"{message}\n{excerpt(gone, 0, 3)}")
            whole.record(ids)


def _examples(path: str, text: str, syntax: Syntax) -> dict[str, list[str]]:
    """By the definition that holds them, or else under no name."""
    symbols, found = syntax.definitions(path, text), defaultdict(list)
    for example in _EXAMPLE.finditer(text):
        line = text.count("\n", 0, example.start(1)) + 1
        holder = next((each.name for each in reversed(symbols) if each.start <= line <= each.end), "")
        found[holder].append("\n".join(map(str.strip, example[1].split("\n"))))
    return found


def _is_of(id: str, holders: dict[str, list[str]]) -> bool:
    return any(holder and id.endswith(holder.rpartition(".")[2]) for holder in holders)
