"""Scripted replies and debug sequences."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, RootModel

from ruchat.config.files import given, read_table, validate
from ruchat.config.roles import keyed_by_role, respelt, role_name, spelling_of
from ruchat.core.data import Strict
from ruchat.core.errors import UsageError
from ruchat.core.profile import Technique
from ruchat.core.spec import DEBUG_SEQUENCE, Imputations
from ruchat.core.team import END, SIGNALS, Critic, Edge, Node, Role, Team, role_family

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


def _speaker(written: str) -> str:
    role = spelling_of(written)
    return "Critic_0" if role == "Critic" else role


def _in_a_sequence(written: str) -> str:
    if role_family(role_name(written)) not in _KINDS:
        raise ValueError(f"{written!r} needs a sub-team, so it cannot stand in a sequence")
    return _speaker(written)


Replies = Annotated[
    dict[Annotated[str, AfterValidator(_speaker)], Annotated[tuple[str, ...], BeforeValidator(_as_texts)]],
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
