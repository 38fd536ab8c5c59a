"""A team is data: stages, the edges between them, roles and limits."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, NonNegativeInt, PositiveInt, model_validator

from ruchat.core.data import Strict
from ruchat.core.limits import Limits

END = "end"
ROLES = ("Scoper", "Librarian", "Architect", "Worker", "Critic", "Validator", "Summarizer", "Researcher")

StageKind = Literal[
    "scoper", "librarian", "architect", "worker", "checks", "critics", "summarizer", "commit", "researcher"
]
Signal = Literal["done", "stuck", "needs_scope", "passed", "improved", "failed", "objected", "rejected"]
Asking = Literal["auto", "always", "never"]

SIGNALS: Mapping[StageKind, tuple[Signal, ...]] = {
    "scoper": ("done", "stuck"),
    "librarian": ("done",),
    "architect": ("done", "stuck"),
    "worker": ("done", "needs_scope", "stuck"),
    "checks": ("passed", "improved", "failed"),
    "critics": ("done", "objected"),
    "summarizer": ("done",),
    "commit": ("done", "rejected"),
    "researcher": ("done", "stuck"),
}
SPEAKERS = {  # the role behind each kind that may do without the model
    "scoper": "Scoper",
    "librarian": "Librarian",
    "architect": "Architect",
    "worker": "Worker",
    "critics": "Critic",
    "summarizer": "Summarizer",
}
JUDGING_A_CHANGE = ("worker", "checks", "critics")  # a gate on one of these shows the latest diff


class ModelOptions(Strict):
    """Ollama's options. It ignores a misspelt one in silence, so the known ones are listed."""

    num_ctx: PositiveInt | None = None
    num_predict: PositiveInt | None = None
    seed: int | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    typical_p: float | None = None
    repeat_last_n: int | None = None
    repeat_penalty: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stop: list[str] | None = None
    num_keep: int | None = None
    num_batch: int | None = None
    num_gpu: int | None = None
    main_gpu: int | None = None
    num_thread: int | None = None
    use_mmap: bool | None = None


class Role(Strict):
    model: str | None = None
    options: ModelOptions = ModelOptions()
    ask: Asking = "auto"


class Critic(Strict):
    task: str
    blocking: bool = False


class Edge(Strict):
    """`max` bounds how often the edge is taken; after that the run goes to `spent`.

    "attempts" and "rounds" allow as many visits as those limits say. The count of attempts
    starts again whenever another bounded edge is taken.
    """

    to: str
    max: NonNegativeInt | Literal["attempts", "rounds"] | None = None
    spent: str = END


class Node(Strict):
    kind: StageKind
    next: dict[Signal, Annotated[Edge, BeforeValidator(lambda to: {"to": to} if isinstance(to, str) else to)]]
    only: str | None = None  # of the critics, ask just the one in this role


class Team(Strict):
    description: str = ""
    start: str
    last: str | None = None  # the stage that still runs when a budget is spent
    stages: dict[str, Node]
    critics: dict[str, Critic] = {}
    roles: dict[str, Role] = {}
    limits: Limits = Limits()
    gates: tuple[str, ...] = ()  # the stages whose result a person must approve

    @property
    def commits(self) -> bool:
        return any(node.kind == "commit" for node in self.stages.values())

    @model_validator(mode="after")
    def _is_certain_to_end(self) -> Self:
        for problem in self._problems():
            raise ValueError(problem)
        return self

    def _problems(self) -> Iterator[str]:
        references = {"start": self.start, "last": self.last or END}
        references |= {f"gates.{number}": name for number, name in enumerate(self.gates)}
        unbounded: dict[str, set[str]] = {}
        for name, node in self.stages.items():
            for signal in sorted(set(SIGNALS[node.kind]) - set(node.next)):
                yield f"stages.{name}.next has no edge for the signal {signal!r}"
            for signal, edge in node.next.items():
                references[f"stages.{name}.next.{signal}"] = edge.to
                references[f"stages.{name}.next.{signal}.spent"] = edge.spent
                unbounded.setdefault(name, set()).add(edge.to if edge.max is None else edge.spent)
        for key, target in references.items():
            if target != END and target not in self.stages:
                yield f"{key} names {target!r}, which is not a stage"
        try:
            TopologicalSorter(unbounded).prepare()
        except CycleError as cycle:
            yield f"the cycle {' -> '.join(reversed(cycle.args[1]))} has no edge with a `max`"


def role_family(role: str) -> str:
    """ "Critic" for "Critic_2"."""
    return role.partition("_")[0]
