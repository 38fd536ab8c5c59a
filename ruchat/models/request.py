"""A request as a model can take it, whatever the server."""

import json
from collections.abc import Mapping
from typing import Any

from ruchat.core.chat import ChatRequest, Message, ModelFacts, ToolCall, ToolSpec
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
    """Keeps only what a grammar compiler survives: a `pattern` can bring the whole server down."""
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


def adapted(request: ChatRequest, model: ModelFacts, control: ControlTokens) -> ChatRequest:
    """What is left for a server to do is to put it into its own terms."""
    has_tools, can_think = "tools" in model.capabilities, "thinking" in model.capabilities
    request = without_greed(request, model) if can_think else request
    tools = [tool.model_copy(update={"parameters": safe_schema(tool.parameters)}) for tool in request.tools]
    messages = [each if has_tools else _as_text(each) for each in request.messages]
    if tools and not has_tools:
        described = (json.dumps(tool.model_dump(), ensure_ascii=False) for tool in tools)
        opening = "\n".join([messages[0].content, "", _CALLS_IN_TEXT, *described])
        messages[0] = messages[0].model_copy(update={"content": opening})
    # Under a schema the model starts again from the opening brace, so a prefill would corrupt the JSON.
    prefill = request.prefill if request.json_schema is None else ""
    changes = {
        "model": model.name,
        "messages": tuple(_defused(each, control, can_think) for each in messages),
        "prefill": control.defuse(prefill),
        "json_schema": request.json_schema and safe_schema(request.json_schema),
        "tools": tuple(tools) if has_tools else (),
        "think": request.think and not prefill,
    }
    return request.model_copy(update=changes)


def prompt_text(request: ChatRequest) -> str:
    """All that the model reads, but for its template."""
    calls = (call for message in request.messages for call in message.tool_calls)
    structured = [*map(tool_json, request.tools), *map(call_json, calls)]
    said = (message.thinking + message.content for message in with_prefill(request))
    return "\n".join([*said, *map(json.dumps, structured)])


def with_prefill(request: ChatRequest) -> tuple[Message, ...]:
    return request.messages + (Message(role="assistant", content=request.prefill),) * bool(request.prefill)


def tool_json(tool: ToolSpec) -> dict[str, Any]:
    return {"type": "function", "function": tool.model_dump()}


def call_json(call: ToolCall) -> dict[str, Any]:
    return {"function": call.model_dump(exclude={"id"})}


def _defused(message: Message, control: ControlTokens, can_think: bool) -> Message:
    calls = (ToolCall(**map_strings(control.defuse, each.model_dump())) for each in message.tool_calls)
    texts = {
        "content": message.content,
        "thinking": message.thinking * can_think,
        "tool_name": message.tool_name,
    }
    return message.model_copy(update={**map_strings(control.defuse, texts), "tool_calls": tuple(calls)})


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
