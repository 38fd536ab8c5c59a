"""A question to a model, and its answer."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from pydantic import Field

from ruchat.core.data import Frozen
from ruchat.core.text import regex, split_lines

OptionValue = bool | int | float | str | list[str]

_OPENING = regex(r"\s*<(think|thinking)>")
_FENCE = regex(r"\s*(`{3,}|~{3,})([^`]*)")
_JSON = regex(r'\s*\[?\s*\{\s*"')


class ToolSpec(Frozen):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolCall(Frozen):
    name: str
    arguments: dict[str, Any] = {}
    id: str = Field(default="", exclude_if=lambda id: not id)  # a call that was written in text has none

    def as_json(self) -> str:
        """What the model wrote, which the id is no part of."""
        return self.model_dump_json(exclude={"id"})

    def answered(self, result: str, *, natively: bool) -> "Message":
        return Message(
            role="tool" if natively else "user", content=result, tool_name=self.name, tool_call_id=self.id
        )


class Message(Frozen):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_name: str | None = None
    tool_call_id: str = Field(default="", exclude_if=lambda id: not id)  # of the call that this answers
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
    may_grow: bool = False  # a reply that is cut by length is asked for again, with a higher limit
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
    memory_hint: str = Field(default="", exclude=True)  # how its server can free memory for a larger window
    fixed_window: int = Field(default=0, exclude=True)  # the server's, where no request can change it
    window_hint: str = Field(default="", exclude=True)  # how to raise a window that is the server's to choose


class ChatModel(Protocol):
    async def chat(self, request: ChatRequest, listener: Listener) -> Reply | None:
        """None when the role has no further answer, which only a script can say."""

    def count_tokens(self, model: str, text: str) -> int: ...


class SplitReply(NamedTuple):
    thinking: str
    answer: str


def split_reasoning(text: str) -> SplitReply:
    """Reasoning comes first, and may lack its opening tag, which some templates put in the prompt.

    Tags inside code belong to the answer. Text without reasoning is returned unchanged.
    """
    opening = _OPENING.match(text)
    tag = f"</{opening[1] if opening else 'think'}>"
    start = opening.end() if opening else 0
    body = text[start:]
    end = _closing_in_prose(body, tag) if tag in body else None
    if opening and end is None:
        # The reasoning left a fence open, or was never finished.
        end = body.find(tag) if tag in body else len(body)
    if end is None or (not opening and (_JSON.match(text) or _names_opening(body[:end]))):
        return SplitReply("", text)
    answer = re.sub(r"\A[ \t]*(?:\s*\n)?", "", body[end + len(tag) :])
    return SplitReply(body[:end].strip(), answer)


def _names_opening(text: str) -> bool:
    """Whether the closing tag pairs with one in the middle of a line, as in unfenced code."""
    return "<think>" in text.rpartition("\n")[2]


def _closing_in_prose(text: str, tag: str) -> int | None:
    for offset, line in _prose_lines(text):
        before, found, after = line.partition(tag)
        if found and not _is_mention(before, after):
            return offset + len(before)
    return None


def _is_mention(before: str, after: str) -> bool:
    """Whether a tag with this text around it is quoted, indented, commented or part of a sentence."""
    return bool(
        before.count("`") % 2
        or before.count('"') % 2
        or (before.count("'") % 2 and re.match(r"\S*'\s*([^\w\s]|$)", after))
        or re.match(r"[ \t]{2}|\t|\s*(#|//)", before)
        or (before.endswith(" ") and after.strip())
    )


def _prose_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line outside fences, SEARCH/REPLACE blocks and diff hunks, with its offset."""
    offset, fence, in_block, in_hunk = 0, "", False, False
    for line in split_lines(text):
        mark = _FENCE.fullmatch(line)
        in_hunk = line.startswith("@@") or (in_hunk and line[0] in " +-\\\r\n")
        if in_block or line.startswith("<<<<<"):
            in_block = not line.startswith(">>>>>")
        elif fence:
            fence = "" if mark and mark[1].startswith(fence) and not mark[2].strip() else fence
        elif not in_hunk:
            fence = mark[1] if mark else ""
            yield offset, line
        offset += len(line)
