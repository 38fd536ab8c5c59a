"""Ollama's JSON. Servers differ in what they leave out, so nearly every field that is read is optional."""

import json
from typing import Any

from pydantic import AliasChoices, Field, field_validator

from ruchat.core.chat import ChatRequest, Message, ModelFacts, ToolCall
from ruchat.core.data import Frozen
from ruchat.models.answers import Lenient
from ruchat.models.request import always_thinks, call_json, tool_json, with_prefill
from ruchat.models.server import Piece


def chat_body(request: ChatRequest, model: ModelFacts) -> dict[str, Any]:
    # Code repeats itself by nature, so any penalty on repetition damages it.
    options = {"num_ctx": request.window, "num_predict": request.max_tokens, "repeat_penalty": 1.0}
    options |= {name: 0.0 for name, _ in model.presets if name in ("presence_penalty", "frequency_penalty")}
    body: dict[str, Any] = {
        "model": model.name,
        "messages": [_message(each) for each in with_prefill(request)],
        "stream": True,
        "truncate": False,
        "shift": False,
        "options": {**options, **request.options},
    }
    if "keep_alive" in request.options:
        body["keep_alive"] = body["options"].pop("keep_alive")
    if request.json_schema is not None:
        body["format"] = request.json_schema or "json"
    if request.tools:
        body["tools"] = [tool_json(tool) for tool in request.tools]
    if "thinking" in model.capabilities:
        body["think"] = "low" if not request.think and always_thinks(model) else request.think
    return body


def _message(message: Message) -> dict[str, Any]:
    """Without the ids of calls, which Ollama does not need and a template might show to the model."""
    sent = message.model_dump(include={"role", "content", "thinking", "tool_name"}, exclude_defaults=True)
    return sent | ({"tool_calls": list(map(call_json, message.tool_calls))} if message.tool_calls else {})


class Details(Lenient):
    family: str = ""
    parameter_size: str = ""


class ListedModel(Lenient):
    name: str = Field(validation_alias=AliasChoices("name", "model"))
    digest: str = ""
    size: int = 0
    size_vram: int = 0
    context_length: int = 0
    remote_host: str = ""
    remote_model: str = ""
    details: Details = Field(default_factory=Details)


class Listing(Lenient):
    """From /api/tags and /api/ps."""

    models: tuple[ListedModel, ...] = ()


class Shown(Lenient):
    """From /api/show."""

    template: str = ""
    modelfile: str = ""
    parameters: str = ""
    renderer: str = ""
    capabilities: tuple[str, ...] = ()
    info: dict[str, Any] = Field(default={}, validation_alias="model_info")
    remote_host: str = ""
    remote_model: str = ""
    details: Details = Field(default_factory=Details)


class Function(Lenient):
    name: str = ""
    arguments: dict[str, Any] = Field(default={})

    @field_validator("arguments", mode="before")
    @classmethod
    def _may_be_json_text(cls, value: object) -> object:
        return json.loads(value or "{}") if isinstance(value, str) else value


class WireCall(Lenient):
    id: str = ""
    function: Function


class Delta(Lenient):
    content: str = ""
    thinking: str = ""
    tool_calls: tuple[WireCall, ...] = ()


class Chunk(Lenient):
    """One line of a chat stream."""

    message: Delta = Field(default_factory=Delta)
    error: Any = None
    done: bool = False
    done_reason: str = ""
    prompt_eval_count: int = 0
    eval_count: int = 0
    remote_host: str = ""

    def piece(self) -> Piece:
        return Piece(
            text=self.message.content,
            thinking=self.message.thinking,
            tool_calls=tuple(ToolCall(id=each.id, **dict(each.function)) for each in self.message.tool_calls),
            ending=("length" if self.done_reason == "length" else "complete") if self.done else None,
            prompt_tokens=self.prompt_eval_count,
            output_tokens=self.eval_count,
        )


class Embedded(Frozen):
    embeddings: list[list[float]]
