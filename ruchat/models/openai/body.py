"""A request in the terms of /v1/chat/completions."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ruchat.core.chat import ChatRequest, Message, ModelFacts
from ruchat.models.openai.dialects import Dialect
from ruchat.models.request import always_thinks, tool_json, with_prefill

# Code repeats itself by nature, so any penalty on repetition damages it.
_NO_PENALTIES = {"repeat_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
# Ollama's defaults, so that a sample means the same everywhere. A thinking model keeps its server's.
_SAMPLERS = {"top_k": 40, "top_p": 0.9, "min_p": 0.0}
_SCHEMA_IN_WORDS = "\n\nReply with one JSON value that fits this schema, and nothing else:\n"


def chat_body(request: ChatRequest, model: ModelFacts, dialect: Dialect) -> dict[str, Any]:
    can_think = "thinking" in model.capabilities
    options = _NO_PENALTIES | ({} if can_think else _SAMPLERS) | request.options
    turns = request.messages if dialect.prefill == "never" else with_prefill(request)
    body: dict[str, Any] = {
        "model": model.name,
        "messages": list(_messages(turns, dialect)),
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_tokens": request.max_tokens,
        **{dialect.options[name]: value for name, value in options.items() if name in dialect.options},
        **_thinking(request.think and can_think, model, dialect),
        **(dialect.prefill_fields if request.prefill else {}),
    }
    if request.tools:
        body["tools"] = [tool_json(tool) for tool in request.tools]
    if request.json_schema is not None:
        schema = request.json_schema or {"type": "object"}
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        if not dialect.enforces_schemas:
            body["messages"][-1]["content"] += _SCHEMA_IN_WORDS + json.dumps(schema)
    return body


def _thinking(is_on: bool, model: ModelFacts, dialect: Dialect) -> dict[str, Any]:
    lowest = {"reasoning_effort": "low"} if always_thinks(model) and not is_on else {}
    if dialect.thinking_switch == "template":
        # Sent to any model, as one whose name hides that it thinks could not be prefilled otherwise.
        return {"chat_template_kwargs": {"enable_thinking": is_on, **lowest}, **lowest}
    return lowest or ({} if is_on or "thinking" not in model.capabilities else {"reasoning_effort": "none"})


def _messages(turns: Sequence[Message], dialect: Dialect) -> Iterator[dict[str, Any]]:
    """Every call needs an id, which the results of a run that an earlier version began lack."""
    unanswered: list[str] = []
    for turn, message in enumerate(turns):
        sent: dict[str, Any] = {"role": message.role, "content": message.content}
        if message.thinking:
            sent[dialect.thinking_field] = message.thinking
        if message.tool_calls:
            unanswered = [call.id or f"{turn:06}{index:03}" for index, call in enumerate(message.tool_calls)]
            sent["tool_calls"] = [
                {
                    "id": id,
                    "type": "function",
                    "function": {
                        "name": call.name,
                        "arguments": json.dumps(call.arguments, ensure_ascii=False),
                    },
                }
                for id, call in zip(unanswered, message.tool_calls, strict=True)
            ]
        if message.role == "tool":
            in_order = unanswered.pop(0) if unanswered else f"{turn:09}"
            sent |= {"tool_call_id": message.tool_call_id or in_order, "name": message.tool_name or "tool"}
        yield sent
