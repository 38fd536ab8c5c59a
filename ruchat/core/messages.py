"""What other processes say to a run."""

from typing import Literal

from ruchat.core.data import Frozen

MAX_TEXT_CHARACTERS = 2_000

MessageKind = Literal["tell", "pause", "stop"]
MessageState = Literal["queued", "claimed", "handled", "failed"]


class Letter(Frozen):
    id: int
    run: str
    kind: MessageKind
    text: str = ""
    state: MessageState = "queued"
    sent: str
    claimed_by: str | None = None
    detail: str | None = None  # why it failed
    stale: bool = False  # claimed by a process that is gone
