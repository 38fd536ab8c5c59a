"""Tokens without a vocabulary: estimated counts, and keeping text from acting as a control token."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from ruchat.core.text import regex

# Roughly what a code vocabulary holds: short words, single digits, pairs of marks, runs of white space.
_PIECE = regex(r" ?[A-Z]?[a-z]{1,8}| ?[A-Z]{1,3}|[0-9]| ?[!-/:-@\[-`{-~]{1,2}|\s{1,16}|.")
_SMALLEST_SAMPLE = 200
_CORRECTION_RANGE = (0.7, 2.5)

# Visible, because a model that copies code drops invisible characters, and would write the real token.
_MARK = "·"
# The first character of a token, and patterns for the rest.
_COMMON = {
    "<": r"\|[\w.-]{1,60}\|>|\uff5c[\w\u2581]{1,60}\uff5c>|(?:start|end)_of_turn>"
    r"|/?(?:think|tool_call|tool_response)>",
    "[": r"/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS|TOOL_RESULTS|AVAILABLE_TOOLS)\]",
}


def estimate_tokens(text: str) -> int:
    return _PIECE.subn("", text)[1]


class Estimate:
    """An estimate that learns from the counts which the server reports."""

    def __init__(self) -> None:
        self._estimated = 0
        self._reported = 0

    def count(self, text: str) -> int:
        if self._estimated < _SMALLEST_SAMPLE:
            return estimate_tokens(text)
        low, high = _CORRECTION_RANGE
        return round(estimate_tokens(text) * min(max(self._reported / self._estimated, low), high))

    def correct(self, text: str, reported: int) -> None:
        self._estimated += estimate_tokens(text)
        self._reported += reported


class ControlTokens:
    """Puts a mark after a token's first character. Marked text gets one more, so `restore` is exact."""

    def __init__(self, own: Iterable[str] = ()) -> None:
        rests = defaultdict(list, {first: [rest] for first, rest in _COMMON.items()})
        for token in own:
            if len(token.strip()) > 2 and not re.fullmatch(_COMMON.get(token[0], ""), token[1:]):
                rests[token[0]].append(re.escape(token[1:]))
        self._starts = re.compile(
            "|".join(
                f"{re.escape(first)}(?={_MARK}*(?:{'|'.join(rest)})){_MARK}*" for first, rest in rests.items()
            )
        )

    def defuse(self, text: str) -> str:
        return self._starts.sub(rf"\g<0>{_MARK}", text)

    def restore(self, text: str) -> str:
        return self._starts.sub(lambda start: start[0].removesuffix(_MARK), text) if _MARK in text else text


def map_strings(change: Callable[[str], str], value: Any) -> Any:
    """A JSON value with every string in it changed."""
    match value:
        case str():
            return change(value)
        case list():
            return [map_strings(change, item) for item in value]
        case dict():
            return {key: map_strings(change, item) for key, item in value.items()}
    return value
