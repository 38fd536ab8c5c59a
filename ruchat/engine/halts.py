"""The ways in which a stage is left before its end."""

from collections.abc import Collection
from typing import Literal, Protocol

from ruchat.core.chat import ChatRequest
from ruchat.core.context import Context
from ruchat.core.events import Status

Choice = Literal["continue", "skip", "quit", "pause"]


class BudgetSpentError(Exception):
    """The run goes to the team's last stage."""


class DeniedError(Exception):
    """A person said no. The run goes back to planning."""


class HaltError(Exception):
    """The run is left as it stands, and can be resumed."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Debugger(Protocol):
    def require_roles(self, own: Collection[str]) -> None:
        """Raises unless each role that it waits for is built in, or among the team's `own`."""

    def before(self, role: str, context: Context, request: ChatRequest | None) -> Choice:
        """There is no request for a role that asks no model."""
