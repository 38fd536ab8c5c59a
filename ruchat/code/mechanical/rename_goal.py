"""Recognising a goal that asks for renames and for nothing else."""

import re
from typing import NamedTuple

from ruchat.core.regex import regex
from ruchat.core.words import identifiers

_KIND = (
    r"(?:the |helper |function |func |method |class |constant |const |struct |type |enum |trait |interface )*"
)
_NAME = r"[^\W\d]\w*"
_PLACE = (
    r"(?: \(?(?:defined )?(?:in|of|on|from) " + _KIND + r"(?P<{}>[\w./-]*\w)(?: class| module| struct)?\)?)?"
)
_PAIR = regex(
    rf"{_KIND}(?P<old>{_NAME}(?:(?:\.|::|#){_NAME})*)(?: (?:function|method|class|constant|struct|helper))?"
    + _PLACE.format("place")
    + r" (?:to|as|into|->|=>|\u2192|(?:should|must) be (?:called|named|renamed(?: to)?))"
    + rf" (?:(?P<home>{_NAME})(?:\.|::|#))?(?P<new>{_NAME})"
    + r"(?: in (?P<file>[\w./-]+\.\w+))?",
    re.IGNORECASE,
)
_ASKS = regex(r"\brename\b|\bbe (?:called|named|renamed)\b|\bchange the name of\b", re.IGNORECASE)
_OPENING = regex(r"\b(?:rename|change the name of)\b:?", re.IGNORECASE)
# A number, a second order ("and export it"), or the rename (%) of what is no symbol.
_SOMETHING_ELSE = regex(r"\d|\b(?:and|then|also) \w+ (?:it|them)\b|\b(?:file|package|crate) +%")
_ONLY_THE_RENAME = identifiers(
    "please and also then too update updating fix adjust all every each of its it s their "
    "the them any callers "
    "caller call calls sites site uses use used is are usages usage references reference "
    "imports import exports "
    "export everywhere across throughout in whole entire project codebase code base repo "
    "repository crate package "
    "including tests test accordingly to match where wherever files file that definition "
    "as well keep passing "
    "make sure still pass so consistently new name already behaviour behavior unchanged same both"
)


class Rename(NamedTuple):
    old: str  # perhaps qualified
    new: str
    place: str  # a file, module or class; may be empty
    home: str = ""  # what qualifies the new name; unless the definition is already there, this is a move


def renames_in(goal: str) -> list[Rename]:
    if len(goal) > 2000 or not _ASKS.search(goal):
        return []
    plain = " ".join(_OPENING.sub(" ", re.sub(r"[`\"]|\(\)|(?<!\w)'|'(?!\w)", "", goal)).split())
    rest = _PAIR.sub(lambda pair: pair[0] if _is_prose(pair) else " % ", plain).lower()
    if identifiers(rest) - _ONLY_THE_RENAME or _SOMETHING_ELSE.search(rest):
        return []
    return [
        Rename(
            re.sub("::|#", ".", pair["old"]),
            pair["new"],
            pair["place"] or pair["file"] or "",
            pair["home"] or "",
        )
        for pair in _PAIR.finditer(plain)
        if not _is_prose(pair)
    ]


def _is_prose(pair: re.Match[str]) -> bool:
    """As in "update the callers to match"."""
    return pair["old"] in _ONLY_THE_RENAME and pair["new"] in _ONLY_THE_RENAME
