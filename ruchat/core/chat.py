"""A question to a model, and its answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from ruchat.core.data import Frozen

OptionValue = bool | int | float | str | list[str]


class ToolSpec(Frozen):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolCall(Frozen):
    name: str
    arguments: dict[str, Any] = {}


class Message(Frozen):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_name: str | None = None
    thinking: str = ""  # of an assistant's turn, which a model expects back with its tools' results


class ChatRequest(Frozen):
    role: str  # who asks: "Worker", "Critic_0"
    model: str
    messages: tuple[Message, ...]
    window: int
    max_tokens: int
    prefill: str = ""
    options: dict[str, OptionValue] = {}
    json_schema: dict[str, Any] | None = None
    tools: tuple[ToolSpec, ...] = ()
    think: bool = False
    thinking_tokens: int = 0  # on top of `max_tokens`; with none, thinking has no budget of its own
    may_grow: bool = False  # a reply that is cut by length is asked for again, with more room
    users_options: tuple[str, ...] = ()  # the names of those that the user set, which are never adjusted


class Reply(Frozen):
    text: str  # the whole answer, any prefill included
    thinking: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    cut_off: bool = False  # ended by the length limit or by repeating itself
    prompt_tokens: int = 0
    output_tokens: int = 0
    host: str = ""  # which of a pool answered
    window: int = 0  # what the server really gave, where that is less than was asked for


@dataclass(frozen=True)
class Listener:
    """Follows one reply as it is written."""

    on_text: Callable[[str], None] = lambda text: None  # each new piece, thinking included
    on_notice: Callable[[str], None] = lambda notice: None  # retries, queueing, a spill off the GPU
    # Given the text so far: the length at which the answer is complete, or None to go on.
    end_of_answer: Callable[[str], int | None] = lambda text: None


class ModelFacts(Frozen):
    """What the server says about an installed model."""

    name: str
    digest: str = ""
    parameters: int | None = None
    size_bytes: int = 0
    trained_window: int | None = None
    affordable_window: int = 8192  # the largest that is trained and fits the memory
    capabilities: tuple[str, ...] = ()
    continues_prefill: bool = False
    family: str = ""  # the architecture: "llama", "qwen2"
    fits_memory: bool = True
    cloud: bool = False  # the server would forward its prompts to another machine
    hosts: tuple[str, ...] = ()  # of a pool, those that have this digest
    presets: tuple[tuple[str, float], ...] = ()  # the numeric options in its Modelfile


class ChatModel(Protocol):
    async def chat(self, request: ChatRequest, listener: Listener) -> Reply | None:
        """None when the role has no further answer, which only a script can say."""

    def count_tokens(self, model: str, text: str) -> int: ...


class ModelServer(ChatModel, Protocol):
    async def installed(self) -> list[ModelFacts]: ...

    async def facts(self, name: str) -> ModelFacts:
        """Raises unless the model can be used."""

    async def prepare(self, name: str) -> ModelFacts:
        """The same, and makes `count_tokens` exact. It does not load the model."""
