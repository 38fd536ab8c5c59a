"""What a run may spend, and what it has spent."""

from pydantic import PositiveFloat, PositiveInt

from ruchat.core.data import Frozen, Strict


class Usage(Frozen):
    calls: int = 0
    prompt_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.output_tokens


class Limits(Strict):
    attempts: PositiveInt = 4
    """Candidates for one plan."""
    rounds: PositiveInt = 4
    """Plans."""
    max_tokens: PositiveInt | None = None
    """Ask no more after this many tokens."""
    max_calls: PositiveInt | None = None
    """Ask no more after this many model calls."""
    max_seconds: PositiveFloat | None = None
    """Stop after this much active time."""
    max_repeats: PositiveInt = 4
    """Attempts in a row that may end just as an earlier one did."""
    history_tokens: PositiveInt = 800
    """The Summarizer compresses a longer history."""
