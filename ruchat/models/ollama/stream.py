"""One attempt at a chat request, and what its failures mean."""

import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

import httpx
from pydantic import ValidationError

from ruchat.core.errors import OutOfMemoryError, PromptTooLargeError, UsageError
from ruchat.core.text import regex
from ruchat.models.ollama.catalog import cloud_error, missing_error
from ruchat.models.ollama.wire import Chunk, error_text
from ruchat.models.reply import Completion, ReplyBuffer

_OVERFLOW = regex(r"(exceeds?|longer than).{0,40}context|prompt.{0,20}too long", re.IGNORECASE)
_NO_MEMORY = regex(
    r"requires more (system|gpu) memory|out.?of.?(device.?)?memory|(not enough|insufficient) memory"
    r"|(malloc|allocation) failed|(failed|unable) to allocate|memory layout cannot be allocated",
    re.IGNORECASE,
)
# Each family of models has its own parser, and some pass on the bare error of Go's JSON or XML reader.
_MALFORMED_CALL = regex(
    r"tool.?call|function (call|name)|\btool ['\"]|failed to parse (JSON|XML|input)|XML syntax error"
    r"|expected element type|invalid character .* (looking for|after|in) |unexpected end of JSON"
    r"|cannot unmarshal|arg_key|\bATEM\b|Glimmer (call|recipient)",
    re.IGNORECASE,
)
_BAD_OPTION = regex(r"option .* must be", re.IGNORECASE)
_TRY_LATER = (408, 429)
# How long silence may last depends on where in the stream it falls, so the caller watches that.
_TIMEOUT = httpx.Timeout(None, connect=5)


@dataclass(frozen=True)
class Setback:
    """A failure that another attempt may not meet."""

    reason: str


async def read_reply(
    client: httpx.AsyncClient, draft: ReplyBuffer, on_line: Callable[[], Awaitable[None]]
) -> Completion | Setback:
    """Leaving the stream, early or by cancellation, closes it, which makes the server stop generating."""
    content = json.dumps(draft.body)  # in ASCII, which even a lone surrogate survives
    headers = {"Content-Type": "application/json"}
    try:
        async with client.stream(
            "POST", "/api/chat", content=content, headers=headers, timeout=_TIMEOUT
        ) as response:
            if not response.is_success:
                await response.aread()
                return _failure(draft, response.status_code, error_text(response.text))
            async for line in _lines(response):
                await on_line()
                if outcome := _take(line, draft):
                    return outcome
    except httpx.HTTPError as error:
        return Setback(f"the connection failed: {str(error) or type(error).__name__}")
    return draft.end("looping") if draft.is_stuttering else Setback("the reply ended unfinished")


async def _lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """Unlike `aiter_lines`, this does not end a line at U+0085 or U+2028 inside a JSON string."""
    rest = b""
    async for data in response.aiter_bytes():
        *lines, rest = (rest + data).split(b"\n")
        for line in filter(bytes.strip, lines):
            yield line
    if rest.strip():
        yield rest


def _take(line: bytes, draft: ReplyBuffer) -> Completion | Setback | None:
    try:
        chunk = Chunk.model_validate_json(line)
    except ValidationError:
        return Setback("the reply held an unreadable line")
    if chunk.error is not None:
        return _failure(draft, 500, error_text(str(chunk.error)))
    if chunk.remote_host:
        raise cloud_error(draft.body["model"])
    if chunk.done_reason in ("load", "unload"):
        return Setback("the model gave no reply")
    ending = draft.add(chunk)
    return draft.end(ending) if ending else None


def _failure(draft: ReplyBuffer, status: int, complaint: str) -> Completion | Setback:
    """Raises where the same request cannot succeed."""
    model, window = draft.body["model"], draft.body["options"]["num_ctx"]
    if status == 500 and _MALFORMED_CALL.search(complaint):  # first, since it may quote anything
        return draft.end("malformed", complaint)
    if _OVERFLOW.search(complaint):
        raise PromptTooLargeError(
            f"The prompt does not fit the {window}-token window of {model}.",
            "Narrow the goal, or use a larger window.",
        )
    if _NO_MEMORY.search(complaint):
        raise OutOfMemoryError(
            f"Ollama cannot load {model} with a window of {window:,} tokens: {complaint}.",
            "Free some memory, or use a smaller model or options.num_ctx.",
        )
    if status == 404:
        raise missing_error(model)
    if _BAD_OPTION.search(complaint) or (status < 500 and status not in _TRY_LATER):
        raise UsageError(
            f"Ollama refused the request for {model} ({status}: {complaint}).",
            "Check the model's options in your settings, and OLLAMA_HOST.",
        )
    return Setback(complaint or f"status {status}")
