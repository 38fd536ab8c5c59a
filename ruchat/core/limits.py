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
    attempts: PositiveInt = 4  # candidates for one plan
    rounds: PositiveInt = 4  # plans
    max_tokens: PositiveInt | None = None
    max_calls: PositiveInt | None = None
    max_seconds: PositiveFloat | None = None  # of active time
    max_repeats: PositiveInt = 4  # attempts in a row that end just as an earlier one did
    history_tokens: PositiveInt = 800  # past this, the Summarizer compresses the history
