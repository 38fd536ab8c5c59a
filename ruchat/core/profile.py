"""How much a model is shown and trusted."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from ruchat.core.data import Frozen, Strict

Rung = Literal[
    "rewrite",  # one definition, given the failure
    "nudge",  # no model: one operator or bound at a time, until the failing tests pass
    "lines",  # one statement at a time, with the old body hidden, until the failing tests pass
    "afresh",  # the definition with the old body hidden
    "repair",  # the last candidate, given its failure
    "sample",  # a rewrite at a higher temperature
    "files",  # whole files, and any edits within the plan
    "explore",  # the loop: tools that read, edit and test a draft
]
EditForm = Literal["blocks", "definitions"]


class Technique(Strict):
    ladder: Annotated[tuple[Rung, ...], Field(min_length=1)] = ("explore",)  # repeats when it runs out
    window: PositiveInt = 65_536
    prompt_tokens: PositiveInt = 16_000  # optional material is added only up to this
    reply_tokens: PositiveInt = 4_096
    thinking_tokens: PositiveInt = 4_096  # on top of the reply
    rules_tokens: NonNegativeInt = 1_500  # for AGENTS.md
    retrieved_tokens: NonNegativeInt = 2_000  # for memories and hits of the index
    reads_the_index: bool = True  # else it is shown only memories
    edit_form: EditForm = "blocks"
    prefill: bool = True
    think: bool = True
    native_tools: bool = True
    tool_calls: NonNegativeInt = 10  # in one question of another role; with none, no role gets tools
    turns: NonNegativeInt = 0  # of the Worker's loop; with none, `explore` is one question
    all_tools: bool = True  # else the loop lists only the essential ones
    plans: bool = True  # whether the Scoper, Librarian and Architect may ask it
    learns_from_tests: bool = True  # else it repairs only what does not compile, and copies the rest back
    trusted_critic: bool = True  # whether its objection buys a round
    advisory_critics: NonNegativeInt = 16  # how many non-blocking critics are worth asking
    mechanical: bool = True
    coverage: bool = True

    @property
    def loops(self) -> bool:
        """Whether the Worker edits a draft with tools."""
        return "explore" in self.ladder and bool(self.turns and self.tool_calls)


class Profile(Frozen):
    model: str
    digest: str = ""
    tier: str
    hosts: int = 1  # how many could serve it at the start
    technique: Technique
