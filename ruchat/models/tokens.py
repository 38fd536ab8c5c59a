"""Token counts for a model whose vocabulary is out of reach."""

from ruchat.core.regex import regex

# Roughly what a code vocabulary holds: short words, single digits, pairs of marks, runs of white space.
_PIECE = regex(r" ?[A-Z]?[a-z]{1,8}| ?[A-Z]{1,3}|[0-9]| ?[!-/:-@\[-`{-~]{1,2}|\s{1,16}|.")
_SMALLEST_SAMPLE = 200
_CORRECTION_RANGE = (0.7, 2.5)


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
