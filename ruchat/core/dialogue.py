"""The Worker's dialogue, and the draft that it edits."""

from ruchat.core.chat import Message
from ruchat.core.data import Frozen


class Entry(Frozen):
    message: Message
    # Of a tool's result:
    call: str = ""  # a digest of the call and the draft that it was made on
    draft: str = ""  # the tree after it


class Dialogue(Frozen):
    draft: str  # a git tree
    entries: tuple[Entry, ...] = ()
    round: int = 1  # in which it began
    submitted: str = ""  # the draft that last went to the checks
    summary: str = ""  # what the Worker last said of it
    stands_by: int | None = None  # the attempt that it kept to, against an objection
    heard: int = 0  # how many of the run's attempts it has been told about
    idle: int = 0  # turns in a row that brought nothing new
    window: int = 0  # less than the model's, once the server has found a prompt too long
    digest: str = ""  # what is left of the turns that were folded away
    edited: tuple[str, ...] = ()  # the files that its tools have changed
    has_calls: bool = False

    @property
    def has_edits(self) -> bool:
        return bool(self.edited)
