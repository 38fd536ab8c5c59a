"""A chat request in Ollama's terms."""

import json
from typing import Any

from ruchat.core.chat import ChatRequest, Message, ModelFacts, ToolSpec
from ruchat.models.control_tokens import ControlTokens, map_strings
from ruchat.models.schemas import safe_schema

_ALWAYS_THINKING = frozenset({"gptoss", "gpt-oss"})  # these take a level, and ignore `false`


def usable_prefill(request: ChatRequest) -> str:
    """Under a schema the model starts again from the opening brace, so a prefill would corrupt the JSON."""
    return request.prefill if request.json_schema is None else ""


def chat_body(request: ChatRequest, model: ModelFacts, control: ControlTokens) -> dict[str, Any]:
    has_tools = "tools" in model.capabilities
    messages = [_message(message if has_tools else _as_text(message)) for message in request.messages]
    if prefill := usable_prefill(request):
        messages.append({"role": "assistant", "content": prefill})
    # Code repeats itself by nature, so the usual penalty on repetition damages it.
    options = {"num_ctx": request.window, "num_predict": request.max_tokens, "repeat_penalty": 1.0}
    body: dict[str, Any] = {
        "model": model.name,
        "messages": map_strings(control.defuse, messages),
        "stream": True,
        "truncate": False,
        "shift": False,
        "options": {**options, **request.options},
    }
    if "keep_alive" in request.options:
        body["keep_alive"] = body["options"].pop("keep_alive")
    if request.json_schema is not None:
        body["format"] = safe_schema(request.json_schema) or "json"
    if request.tools and has_tools:
        body["tools"] = [_tool(tool) for tool in request.tools]
    if "thinking" in model.capabilities:
        think = request.think and not prefill
        body["think"] = "low" if not think and model.family in _ALWAYS_THINKING else think
    return body


def prompt_text(body: dict[str, Any]) -> str:
    """All that the model reads, but for its template."""
    messages = body["messages"]
    structured = [
        *body.get("tools", ()),
        *(call for message in messages for call in message.get("tool_calls", ())),
    ]
    return "\n".join([*(message["content"] for message in messages), *map(json.dumps, structured)])


def _message(message: Message) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.tool_calls:
        sent["tool_calls"] = [{"function": call.model_dump()} for call in message.tool_calls]
    if message.tool_name:
        sent["tool_name"] = message.tool_name
    return sent


def _as_text(message: Message) -> Message:
    """A template without tools would silently drop calls and their results."""
    if message.role == "tool":
        return Message(
            role="user", content=f"Result of {message.tool_name or 'the tool'}:\n{message.content}"
        )
    parts = [message.content, *(call.model_dump_json() for call in message.tool_calls)]
    return Message(role=message.role, content="\n".join(filter(None, parts)))


def _tool(tool: ToolSpec) -> dict[str, Any]:
    function = {
        "name": tool.name,
        "description": tool.description,
        "parameters": safe_schema(tool.parameters),
    }
    return {"type": "function", "function": function}
