"""A chat request in Ollama's terms, with a schema reduced to what its grammar compiler survives."""

import json
from collections.abc import Mapping
from typing import Any

from ruchat.core.chat import ChatRequest, Message, ModelFacts, ToolSpec
from ruchat.models.tokens import ControlTokens, map_strings

_PLAIN = frozenset({"type", "enum", "const", "required", "description", "minimum", "maximum"})
_SCHEMAS = frozenset({"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"})
_SCHEMAS_BY_NAME = frozenset({"properties", "$defs", "definitions"})
# A bound is compiled into that many repetitions, and about 2,000 of them crash the runner.
_LARGEST_BOUNDS = {"minLength": 500, "maxLength": 500, "minItems": 20, "maxItems": 20}

_ALWAYS_THINKING = frozenset({"gptoss", "gpt-oss"})  # these take a level, and ignore `false`
_WARM = {"temperature": 0.6, "top_k": 20}  # what the makers of thinking models commonly advise
_GREEDY = {"temperature": 0, "top_k": 1}
_CALLS_IN_TEXT = (
    'To use a tool, reply with one JSON object in plain text: {"tool": "NAME", "ARGUMENT": "VALUE"}. '
    "The tools are:"
)


def safe_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Keeps only keywords known to be harmless: a `pattern` can bring the whole server down."""
    safe: dict[str, Any] = {}
    for key, value in schema.items():
        if key in _SCHEMAS:
            safe[key] = _nested(value)
        elif key in _SCHEMAS_BY_NAME and isinstance(value, dict):
            safe[key] = {name: _nested(member) for name, member in value.items()}
        elif _is_harmless(key, value):
            safe[key] = value
    return safe


def _nested(value: object) -> object:
    if isinstance(value, list):
        return [_nested(item) for item in value]
    return safe_schema(value) if isinstance(value, dict) else value


def _is_harmless(key: str, value: object) -> bool:
    if key in _LARGEST_BOUNDS:
        return isinstance(value, int) and value <= _LARGEST_BOUNDS[key]
    return key in _PLAIN or (key == "$ref" and str(value).startswith("#"))


def always_thinks(model: ModelFacts) -> bool:
    return model.family in _ALWAYS_THINKING


def without_greed(request: ChatRequest, model: ModelFacts) -> ChatRequest:
    """Decoded greedily, a thinking model loops, and any model repeats its mistake."""
    presets, options = dict(model.presets), dict(request.options)
    for name, greedy in _GREEDY.items():
        if name not in request.users_options and options.get(name, presets.get(name)) == greedy:
            options[name] = _WARM[name] if presets.get(name, greedy) == greedy else presets[name]
    return request.model_copy(update={"options": options})


def usable_prefill(request: ChatRequest) -> str:
    """Under a schema the model starts again from the opening brace, so a prefill would corrupt the JSON."""
    return request.prefill if request.json_schema is None else ""


def chat_body(request: ChatRequest, model: ModelFacts, control: ControlTokens) -> dict[str, Any]:
    has_tools, can_think = "tools" in model.capabilities, "thinking" in model.capabilities
    request = without_greed(request, model) if can_think else request
    messages = [_message(each if has_tools else _as_text(each), can_think) for each in request.messages]
    if request.tools and not has_tools:
        described = (json.dumps(_tool(tool)["function"], ensure_ascii=False) for tool in request.tools)
        messages[0]["content"] += "\n".join(["\n", _CALLS_IN_TEXT, *described])
    if prefill := usable_prefill(request):
        messages.append({"role": "assistant", "content": prefill})
    # Code repeats itself by nature, so any penalty on repetition damages it.
    options = {"num_ctx": request.window, "num_predict": request.max_tokens, "repeat_penalty": 1.0}
    options |= {name: 0.0 for name, _ in model.presets if name in ("presence_penalty", "frequency_penalty")}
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
    if can_think:
        think = request.think and not prefill
        body["think"] = "low" if not think and always_thinks(model) else think
    return body


def prompt_text(body: dict[str, Any]) -> str:
    """All that the model reads, but for its template."""
    messages = body["messages"]
    structured = [
        *body.get("tools", ()),
        *(call for message in messages for call in message.get("tool_calls", ())),
    ]
    said = (message.get("thinking", "") + message["content"] for message in messages)
    return "\n".join([*said, *map(json.dumps, structured)])


def _message(message: Message, can_think: bool) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.thinking and can_think:
        sent["thinking"] = message.thinking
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
    calls = (
        json.dumps({"tool": call.name, **call.arguments}, ensure_ascii=False) for call in message.tool_calls
    )
    content = "\n".join(filter(None, [message.content, *calls]))
    return Message(role=message.role, content=content, thinking=message.thinking)


def _tool(tool: ToolSpec) -> dict[str, Any]:
    function = {
        "name": tool.name,
        "description": tool.description,
        "parameters": safe_schema(tool.parameters),
    }
    return {"type": "function", "function": function}
