"""What a plugin's functions are given and give back. All of it is public."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ruchat.core.chat import ChatRequest, ModelFacts, Reply
from ruchat.core.errors import UsageError
from ruchat.core.repository import Files
from ruchat.core.text import plain_text


class Tree:
    """The files as the run has them now, without secret and ignored ones."""

    def __init__(self, files: Files) -> None:
        self._files = files

    def paths(self) -> list[str]:
        return sorted(self._files.blobs())

    def text(self, path: str) -> str | None:
        """None for a missing or binary file. Raises RuchatError for a path that is off limits."""
        data = self._files.read(path)
        return None if data is None else plain_text(data)


@dataclass(frozen=True)
class Situation:
    goal: str
    diff: str  # of the latest candidate; empty before there is one
    changed: tuple[str, ...]
    notes: Mapping[str, str]  # what earlier stages have answered, by their names
    tree: Tree


@dataclass(frozen=True)
class Report:
    passed: bool
    text: str = ""


class ModelBackend(Protocol):
    async def models(self) -> Sequence[ModelFacts]: ...

    async def chat(self, request: ChatRequest) -> Reply: ...


class PluginError(UsageError):
    def __init__(self, plugin: str, what: str, error: BaseException | None = None) -> None:
        said = f": {type(error).__name__}: {error}" if error else ""
        super().__init__(
            f"The plugin {plugin!r} {what}{said}.", "Mend it, or take it out of `plugins` in your settings."
        )
