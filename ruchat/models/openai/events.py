"""A stream of server-sent events, as the pieces of one reply."""

import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import AliasChoices, Field, ValidationError

from ruchat.core.chat import ChatRequest, ToolCall
from ruchat.models.answers import Lenient
from ruchat.models.connection import MAX_LINE_MB, OverlongLineError
from ruchat.models.reply import is_json
from ruchat.models.server import Piece, TransientError

_FINISHED = frozenset({"stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence"})


class RefusalError(Exception):
    """Its text is the server's whole answer, which may hold the key."""

    def __init__(self, status: int, body: str) -> None:
        self.status, self.body = status, body


class _Function(Lenient):
    name: str = ""
    arguments: str | dict[str, Any] = ""


class _CallPart(Lenient):
    index: int | None = None
    id: str = ""
    function: _Function = _Function()


class _Delta(Lenient):
    content: str = ""
    reasoning: str = Field(default="", validation_alias=AliasChoices("reasoning_content", "reasoning"))
    tool_calls: tuple[_CallPart, ...] = ()


class _Choice(Lenient):
    # A server that cannot stream sends one whole message.
    delta: _Delta = Field(default=_Delta(), validation_alias=AliasChoices("delta", "message"))
    finish_reason: str = ""


class _Usage(Lenient):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _Chunk(Lenient):
    choices: tuple[_Choice, ...] = ()
    usage: _Usage | None = None
    error: Any = None
    object: str = ""


@dataclass
class _Call:
    index: int | None
    id: str
    name: str = ""
    arguments: str = ""


@dataclass
class EventReader:
    request: ChatRequest
    window: int  # the server's; zero where unknown
    _calls: list[_Call] = field(default_factory=list)
    _thinking: str = ""
    _has_text: bool = False
    _reason: str = ""
    _usage: _Usage = field(default_factory=_Usage)

    @property
    def is_empty(self) -> bool:
        return not (self._has_text or self._thinking or self._calls)

    async def pieces(self, lines: AsyncIterator[bytes]) -> AsyncIterator[Piece]:
        """All but the last. None is empty, since a piece tells the caller that the prompt has been read."""
        async for line in lines:
            name, _, data = (b"data", b":", line) if line.startswith(b"{") else line.partition(b":")
            if name == b"error":
                raise RefusalError(500, data.decode(errors="replace"))
            if name == b"data" and data.strip() not in (b"", b"[DONE]"):
                for delta in self._read(data):
                    yield Piece(text=delta.content, thinking=delta.reasoning)

    def last(self) -> Piece | None:
        """None for a stream that broke off."""
        if not self._reason:
            return None
        prompt, output = self._usage.prompt_tokens, self._usage.completion_tokens
        last = Piece(ending="complete", prompt_tokens=prompt, output_tokens=output)
        # A parser may close a call that was cut, and a full window may slide. Neither is reported.
        is_cut = (self._calls and output >= self.request.max_tokens) or 0 < self.window < prompt + output
        if is_cut or self._reason == "length":
            return replace(last, ending="length")
        if self._reason not in _FINISHED:
            raise TransientError(f"the reply ended with {self._reason[:40]!r}")
        if self.request.json_schema is not None and not self._has_text and is_json(self._thinking):
            return replace(last, text=self._thinking)  # the schema was applied to the thinking
        try:
            calls = tuple(
                ToolCall(id=call.id, name=call.name, arguments=json.loads(call.arguments.strip() or "{}"))
                for call in self._calls
            )
        except (ValueError, RecursionError):
            return replace(last, ending="malformed", complaint="its arguments are not one JSON object")
        if self._reason == "tool_calls" and not (calls or self._has_text):
            return replace(last, ending="malformed", complaint="the server could not parse it")
        return replace(last, tool_calls=calls)

    def _read(self, data: bytes) -> list[_Delta]:
        try:
            chunk = _Chunk.model_validate_json(data)
        except ValidationError:
            raise TransientError("the reply held an unreadable line") from None
        if chunk.error or chunk.object == "error":
            raise RefusalError(500, data.decode(errors="replace"))
        self._usage = chunk.usage or self._usage
        for choice in chunk.choices:
            self._reason = choice.finish_reason or self._reason
            self._thinking += choice.delta.reasoning
            self._has_text |= bool(choice.delta.content.strip())
            for part in choice.delta.tool_calls:
                self._add(part)
        return [choice.delta for choice in chunk.choices if choice.delta.content or choice.delta.reasoning]

    def _add(self, part: _CallPart) -> None:
        """Some servers give every call the same index, or none, so another id begins another call."""
        same = (each for each in reversed(self._calls) if each.index == part.index)
        call = next(same, None)
        if call is None or (part.function.name and call.name and part.id not in ("", call.id)):
            self._calls.append(call := _Call(part.index, part.id))
        arguments = part.function.arguments
        call.name = call.name or part.function.name
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
        if sum(len(each.arguments) + len(each.name) + 100 for each in self._calls) > MAX_LINE_MB << 20:
            raise OverlongLineError("The tool calls have no end.")
