"""A team is data: stages, the edges between them, roles and limits."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_core import SchemaError, SchemaValidator, core_schema

from ruchat.core.data import Frozen, Strict

END = "end"
SIDE_ROLES = (
    "Intent",
    "Reproduction",
    "Subject",
)  # each answers one short question that a run can do without
ROLES = (
    *("Scoper", "Librarian", "Architect", "Worker", "Critic", "Validator"),
    *("Summarizer", "Researcher", "Tester", "Manager", *SIDE_ROLES),
)
MAX_PROMPT_CHARACTERS = 20_000

Signal = Literal["done", "stuck", "needs_scope", "passed", "improved", "failed", "objected", "rejected"]
Asking = Literal["auto", "always", "never"]
Words = Annotated[str, Field(max_length=MAX_PROMPT_CHARACTERS)]

SIGNALS: Mapping[str, tuple[Signal, ...]] = {
    "scoper": ("done", "stuck"),
    "librarian": ("done",),
    "architect": ("done", "stuck"),
    "tester": ("done", "stuck"),
    "worker": ("done", "needs_scope", "stuck"),
    "checks": ("passed", "improved", "failed"),
    "critics": ("done", "objected"),
    "summarizer": ("done",),
    "commit": ("done", "rejected"),
    "researcher": ("done", "stuck"),
    "reviewer": ("done", "objected"),
    "role": ("done", "stuck"),
    "parallel": ("done", "objected", "stuck"),
    "team": ("done", "stuck"),
    "manager": ("done", "stuck"),
}
PLUGIN_SIGNALS: tuple[Signal, ...] = ("passed", "failed")
ROLE_OF_KIND = {  # the role behind each kind that may do without the model
    "scoper": "Scoper",
    "librarian": "Librarian",
    "architect": "Architect",
    "worker": "Worker",
    "critics": "Critic",
    "summarizer": "Summarizer",
}
DELEGATING = ("team", "manager")
JUDGING_A_CHANGE = ("worker", "checks", "critics")  # a gate on one of these shows the latest diff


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
    """How many changes to try for one plan."""
    rounds: PositiveInt = 4
    """How many plans to try."""
    max_tokens: PositiveInt | None = None
    """Ask no more after this many tokens. The last question can overshoot."""
    max_calls: PositiveInt | None = None
    """Ask no more after this many model calls."""
    max_seconds: PositiveFloat | None = None
    """Stop after this much active time. It ends a hung call, but not a draft's checks or the commit."""
    max_repeats: PositiveInt = 4
    """Attempts in a row that may end just as an earlier one did."""
    history_tokens: PositiveInt = 800
    """The Summarizer compresses a longer history."""


class ModelOptions(Strict):
    """A model's options. A server ignores a misspelt one in silence, so the known ones are listed."""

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
    prompt: Words = ""  # goes before each of its questions


class Critic(Strict):
    task: Words
    blocking: bool = False
    model: str | None = None
    options: ModelOptions = ModelOptions()
    enabled: bool = True


class Edge(Strict):
    """`max` bounds how often the edge is taken; after that the run goes to `spent`.

    "attempts" and "rounds" allow as many visits as those limits say. The count of attempts
    starts again whenever another bounded edge is taken.
    """

    to: str
    max: NonNegativeInt | Literal["attempts", "rounds"] | None = None
    spent: str = END


class PatternEdge(Edge):
    pattern: Annotated[str, Field(max_length=1_000)]


class Node(Strict):
    kind: str
    next: dict[
        Signal, Annotated[Edge, BeforeValidator(lambda to: {"to": to} if isinstance(to, str) else to)]
    ] = {}
    when: tuple[PatternEdge, ...] = ()  # the first that matches the stage's output wins over its signal
    only: str | None = None  # of the critics, ask just the one in this role
    role: str | None = None
    task: Words = ""
    branches: dict[str, "Node"] = {}
    team: "Team | None" = None
    goal: Words = ""  # for the sub-team, in place of the run's
    max_goals: Annotated[int, Field(ge=1, le=20)] = 5

    @property
    def signals(self) -> tuple[Signal, ...]:
        return SIGNALS.get(self.kind, PLUGIN_SIGNALS)

    @property
    def edges(self) -> dict[str, Edge]:
        """By their keys in the file."""
        by_pattern = {f"when.{number}": edge for number, edge in enumerate(self.when)}
        return {**by_pattern, **{f"next.{signal}": edge for signal, edge in self.next.items()}}


class Team(Strict):
    name: str = ""
    description: str = ""
    goal: Words = ""  # for a run that is given none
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

    @property
    def subteams(self) -> dict[str, "Team"]:
        return {name: node.team for name, node in self.stages.items() if node.team}

    @property
    def own_roles(self) -> list[str]:
        """Those that its stages name, beside the built-in ones."""
        named = (node.role for _, node in self.nodes() if node.role)
        return [role for role in dict.fromkeys(named) if role_family(role) not in ROLES]

    @property
    def roles_within(self) -> list[str]:
        """The same, with those of its sub-teams."""
        return [role for team in self.family() for role in team.own_roles]

    def nodes(self) -> Iterator[tuple[str, Node]]:
        """Stages and their branches, by their keys in the file."""
        for name, node in self.stages.items():
            yield f"stages.{name}", node
            yield from ((f"stages.{name}.branches.{key}", each) for key, each in node.branches.items())

    def family(self) -> Iterator["Team"]:
        yield self
        for subteam in self.subteams.values():
            yield from subteam.family()


def role_family(role: str) -> str:
    """ "Critic" for "Critic_2"."""
    return "Critic" if role.removeprefix("Critic_").isdigit() else role


@cache
def _compiled(pattern: str) -> SchemaValidator:
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))


def fault_in(pattern: str) -> str:
    try:
        _compiled(pattern)
    except SchemaError as error:
        return str(error).strip().rpartition("\n")[2].strip().removeprefix("error: ")
    return ""


def occurs(pattern: str, text: str) -> bool:
    return _compiled(pattern).isinstance_python(text)
