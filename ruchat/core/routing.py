"""Where a run is in its team's graph, and where a signal takes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ruchat.core.limits import Limits
from ruchat.core.team import END, Edge

MAX_WINDINGS_UP = 3


@dataclass(frozen=True)
class Position:
    stage: str
    visit: int = 1  # counts every stage that the run has entered
    taken: Mapping[str, int] = field(default_factory=dict)

    @property
    def round(self) -> int:
        return self.taken.get("rounds", 0) + 1

    @property
    def attempt(self) -> int:
        return self.taken.get("attempts", 0) + 1

    def jump(self, stage: str) -> "Position":
        return replace(self, stage=stage, visit=self.visit + 1)

    def next_round(self, stage: str) -> "Position":
        return replace(self.jump(stage), taken={**self.taken, "attempts": 0, "rounds": self.round})

    def wind_up(self, last: str | None) -> "Position":
        """After a spent budget. The last stage may send the run on and so get it back, but not for ever."""
        count = self.taken.get("budgets", 0)
        is_over = last is None or self.stage == last or count >= MAX_WINDINGS_UP
        moved = self.jump(END if is_over else last or END)
        return replace(moved, taken={**self.taken, "budgets": count + 1})

    def follow(self, edge: Edge, limits: Limits) -> "Position":
        if edge.max is None:
            return self.jump(edge.to)
        counter = (
            edge.max
            if isinstance(edge.max, str)
            else f"{self.stage} to {edge.to} or {edge.spent}, {edge.max}"
        )
        count = self.taken.get(counter, 0)
        if count >= _allowance(edge, limits):
            return self.jump(edge.spent)
        return replace(self.jump(edge.to), taken={**self.taken, "attempts": 0, counter: count + 1})

    def is_out_of_rounds(self, edge: Edge, limits: Limits) -> bool:
        return edge.max == "rounds" and self.round >= limits.rounds


def _allowance(edge: Edge, limits: Limits) -> int:
    # The first attempt and the first round are reached without taking the edge.
    if edge.max == "attempts":
        return limits.attempts - 1
    if edge.max == "rounds":
        return limits.rounds - 1
    return edge.max or 0
