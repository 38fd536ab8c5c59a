"""Scripted replies and debug sequences, and the model that answers from them with no server."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from types import MappingProxyType
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, RootModel

from ruchat.config.files import given, read_table, validate
from ruchat.config.roles import keyed_by_role, respelt, role_name, spelling_of
from ruchat.core.chat import ChatRequest, Listener, Reply, split_reasoning
from ruchat.core.data import Strict
from ruchat.core.errors import UsageError
from ruchat.core.spec import DEBUG_SEQUENCE, Imputations, Technique
from ruchat.core.team import END, SIGNALS, Critic, Edge, Node, Role, Team, role_family
from ruchat.models.tokens import estimate_tokens

MAX_SEQUENCE = 200

_KINDS: dict[str, str] = {
    "Scoper": "scoper",
    "Librarian": "librarian",
    "Architect": "architect",
    "Worker": "worker",
    "Validator": "critics",
    "Critic": "critics",
    "Summarizer": "summarizer",
    "Researcher": "researcher",
    "Tester": "tester",
}


def _as_texts(replies: Any) -> list[str]:
    listed = replies if isinstance(replies, list) else [replies]
    return [reply if isinstance(reply, str) else json.dumps(reply, default=str) for reply in listed]


def _scripted_role(written: str) -> str:
    role = spelling_of(written)
    return "Critic_0" if role == "Critic" else role


def _in_a_sequence(written: str) -> str:
    if role_family(role_name(written)) not in _KINDS:
        raise ValueError(f"{written!r} needs a sub-team, so it cannot stand in a sequence")
    return _scripted_role(written)


Replies = Annotated[
    dict[
        Annotated[str, AfterValidator(_scripted_role)], Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
    ],
    BeforeValidator(respelt),
]


class DebugSequence(Strict):
    sequence: Annotated[
        tuple[Annotated[str, AfterValidator(_in_a_sequence)], ...],
        Field(min_length=1, max_length=MAX_SEQUENCE),
    ]
    description: str = ""
    goal: str = ""
    context_imputations: Imputations = Imputations()
    replies: Annotated[Replies | None, BeforeValidator(lambda table: keyed_by_role(table))] = None

    def as_team(self, base: Team) -> Team:
        """A straight line in which every role asks, with the critics and models of `base`."""
        names = [f"{role} ({number})" for number, role in enumerate(self.sequence, start=1)]
        stages = {}
        for role, (name, following) in zip(self.sequence, pairwise([*names, END]), strict=True):
            kind = _KINDS[role_family(role)]
            edges = dict.fromkeys(SIGNALS[kind], Edge(to=following))
            stages[name] = Node(kind=kind, next=edges, only=role if kind == "critics" else None)
        numbers = [int(role.partition("_")[2]) for role in self.sequence if role_family(role) == "Critic"]
        extra = range(len(base.critics), max(numbers, default=-1) + 1)
        critics = base.critics | {
            f"Critic_{n}": Critic(task="Is anything wrong with the change?") for n in extra
        }
        asking = {
            role: base.roles.get(role, Role()).model_copy(update={"ask": "always"}) for role in self.sequence
        }
        return Team(
            name=DEBUG_SEQUENCE,
            start=names[0],
            stages=stages,
            critics=critics,
            roles=base.roles | asking,
            limits=base.limits,
        )


@dataclass(frozen=True)
class Script:
    replies: dict[str, tuple[str, ...]] | None
    technique: dict[str, Any] = field(default_factory=dict)  # how the model that gave them was asked


def load_script(path: Path, own_roles: Collection[str] = ()) -> Script:
    table = read_table(path)
    technique = given(validate(table.pop("technique", {}), Technique, f"{path}: technique"))
    try:
        keyed_by_role(table, own_roles)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from error
    return Script(validate(table, RootModel[Replies], str(path)).root, technique)


class ScriptedModel:
    """Each role gets its complete replies in order, after the `used` ones that a resumed run has had."""

    def __init__(
        self, replies: Mapping[str, Sequence[str]], used: Mapping[str, int] = MappingProxyType({})
    ) -> None:
        self._replies = replies
        self._used = Counter(used)

    async def chat(self, request: ChatRequest, listener: Listener) -> Reply | None:
        script = self._replies.get(request.role, ())
        if self._used[request.role] >= len(script):
            return None
        text = script[self._used[request.role]]
        self._used[request.role] += 1
        listener.on_text(text)
        thinking, answer = split_reasoning(text)
        return Reply(
            text=answer,
            thinking=thinking,
            prompt_tokens=sum(estimate_tokens(message.content) for message in request.messages),
            output_tokens=estimate_tokens(text),
        )

    def count_tokens(self, model: str, text: str) -> int:
        return estimate_tokens(text)
