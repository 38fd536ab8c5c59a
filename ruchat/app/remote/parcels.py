"""What a dispatcher and its workers send each other."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from ruchat.config.settings import Settings
from ruchat.core.data import Frozen
from ruchat.core.limits import Limits

# All that a dispatcher may decide. Hosts, plugins and the sandbox stay the worker's own.
SHARED_SETTINGS = frozenset(
    {
        *Limits.model_fields,
        "patch",
        "check",
        "checks",
        "no_check",
        "check_examples",
        "check_timeout",
        "setup",
        "commands",
        "link",
    }
)
ObjectId = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
Name = Annotated[str, Field(pattern=r"^[\w-]{1,80}$")]


class Ticket(Frozen):
    version: Literal[1] = 1
    board: Name
    task: int
    claim: int

    @property
    def key(self) -> str:
        return f"{self.board}-{self.task}-{self.claim}"


class Job(Frozen):
    ticket: Ticket
    slug: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    goal: str
    files: tuple[str, ...]
    tests: tuple[str, ...]
    team: dict[str, Any]
    settings: dict[str, Any]
    head: ObjectId
    tree: ObjectId  # also names its bundle

    @field_validator("settings")
    @classmethod
    def _are_shared(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if foreign := settings.keys() - SHARED_SETTINGS:
            raise ValueError(f"a dispatcher cannot set {min(foreign)!r}")
        Settings.model_validate(settings)
        return settings


class Notice(Frozen):
    """That a job has started, or how it ended."""

    ticket: Ticket
    worker: Annotated[str, Field(max_length=200)]
    has_ended: bool = True
    journal: Name | None = None  # in the object store, like the bundle
    bundle: Name | None = None
    problem: str | None = None  # why there is no journal
