"""What a kind of model server implements. Retries, recovery, the pool and counting sit above it."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, Protocol

from ruchat.core.chat import ChatRequest, ModelFacts, ToolCall
from ruchat.core.errors import BackendError, PromptTooLargeError, UsageError
from ruchat.core.retrieval import Vector
from ruchat.models.tokens import Vocabulary


@dataclass(frozen=True)
class Piece:
    """Of a reply. The last one has an `ending`, and the counts if the server gives any."""

    text: str = ""
    thinking: str = ""
    tool_calls: tuple[ToolCall, ...] = ()  # whole ones
    ending: Literal["complete", "length", "malformed", "oversized"] | None = None
    complaint: str = ""  # the server's, about a malformed call
    prompt_tokens: int = 0
    output_tokens: int = 0
    is_whole: bool = False  # the text is the whole answer, and does not continue the prefill


@dataclass(frozen=True)
class Placement:
    """How a loaded model sits in memory. Zero stands for unknown."""

    window: int = 0
    size_bytes: int = 0  # of the weights and the cache
    gpu_bytes: int = 0


class ModelServer(Protocol):
    """A subclass inherits the defaults, which suit a server that tells nothing more."""

    name: str  # as messages call it
    url: str  # without credentials
    failure_hint: str = "Check that the server is running, and read its log."
    install_hint: str = "Install it there."
    coder_hint: str = ""  # how to get a first model, where that is not `ruchat model pull`
    embedding_hint: str = "Name a server that has one in embed_host."
    may_cut_prompts: bool = False  # without a word, so the caller has to watch for it

    async def installed(self) -> list[ModelFacts]:
        """Raises `ServerDownError`."""

    async def describe(self, name: str) -> ModelFacts:
        """Under the server's own spelling. Also raises `MissingModelError`, and refuses a cloud's model."""

    def stream(self, request: ChatRequest, model: ModelFacts) -> AsyncGenerator[Piece]:
        """One try, with no time limit, at an `adapted` request. Closing the stream stops the model.

        Raises `TransientError`, `PromptTooLargeError`, `OutOfMemoryError`, `NoToolsError` or,
        for another refusal, `UsageError`.
        """

    async def embed(self, model: str, texts: Sequence[str]) -> list[Vector]:
        """One try. Raises `TransientError`, and `PromptTooLargeError` rather than cut a text."""
        raise UsageError(f"{self.name} makes no embeddings.")

    async def vocabulary(self, model: ModelFacts) -> Vocabulary:
        return Vocabulary()

    async def placement(self, model: str) -> Placement:
        return Placement()

    async def version(self) -> tuple[str, str]:
        """Its number, and what is wrong with that version if anything is."""
        return "unknown", ""

    async def aclose(self) -> None:
        return None


class TransientError(BackendError):
    """A failure that another try may not meet. Its cause is a phrase, for the caller's sentence."""


class MissingModelError(UsageError):
    pass


class NoToolsError(UsageError):
    """The server refuses native tools, which it did not say beforehand."""


def overflow_error(request: ChatRequest, remedy: str, window: int = 0) -> PromptTooLargeError:
    """`window` is the server's, where it has just shown it."""
    error = PromptTooLargeError(
        f"The prompt does not fit the {window or request.window}-token window of {request.model}.", remedy
    )
    error.window = window
    return error


def stand_in_digest(checksum: str, kind: str) -> str:
    """For a kind of server that gives none. Only those of one kind can be compared."""
    return f"{checksum}@{kind}"


def may_be_same(digest: str, other: str) -> bool:
    """Where nothing can be compared, the model's name is taken on trust."""
    return digest == other or not (digest and other) or digest.partition("@")[2] != other.partition("@")[2]


def cloud_error(name: str) -> UsageError:
    return UsageError(
        f"The model {name} is cloud-backed, and ruchat sends no code to a cloud.",
        "Choose a local one; `ruchat model list` shows them.",
    )


def missing_error(name: str, installed: Sequence[str] = ()) -> UsageError:
    nearest = get_close_matches(name, installed, n=1)
    instead = f"use {nearest[0]}" if nearest else "choose one from `ruchat model list`"
    return MissingModelError(
        f"The model {name} is not installed.", f"Run `ruchat model pull {name}`, or {instead}."
    )


def is_cloud_name(name: str) -> bool:
    _, colon, tag = name.strip().lower().rpartition(":")
    return bool(colon) and (tag == "cloud" or tag.endswith("-cloud"))


def refuse_cloud(name: str) -> None:
    """A server may forward any request that holds such a name, so call this before the first."""
    if is_cloud_name(name):
        raise cloud_error(name)
