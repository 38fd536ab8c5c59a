"""What Ollama sends. Servers differ in what they leave out, so nearly every field is optional."""

import json
from typing import Any

from pydantic import AliasChoices, Field, field_validator, model_validator

from ruchat.core.data import Frozen
from ruchat.core.text import clip


class _Lenient(Frozen):
    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: object) -> object:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data


class Details(_Lenient):
    family: str = ""
    parameter_size: str = ""


class ListedModel(_Lenient):
    name: str = Field(validation_alias=AliasChoices("name", "model"))
    digest: str = ""
    size: int = 0
    size_vram: int = 0
    context_length: int = 0
    remote_host: str = ""
    remote_model: str = ""
    details: Details = Field(default_factory=Details)


class Listing(_Lenient):
    """From /api/tags and /api/ps."""

    models: tuple[ListedModel, ...] = ()


class Shown(_Lenient):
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


class Function(_Lenient):
    name: str = ""
    arguments: dict[str, Any] = Field(default={})

    @field_validator("arguments", mode="before")
    @classmethod
    def _may_be_json_text(cls, value: object) -> object:
        return json.loads(value or "{}") if isinstance(value, str) else value


class WireCall(_Lenient):
    function: Function


class Delta(_Lenient):
    content: str = ""
    thinking: str = ""
    tool_calls: tuple[WireCall, ...] = ()


class Chunk(_Lenient):
    """One line of a chat stream."""

    message: Delta = Field(default_factory=Delta)
    error: Any = None
    done: bool = False
    done_reason: str = ""
    prompt_eval_count: int = 0
    eval_count: int = 0
    remote_host: str = ""


def error_text(body: str) -> str:
    """The server's complaint as one short line, whether or not it came as JSON."""
    try:
        document = json.loads(body)
    except ValueError:
        document = None
    complaint = document.get("error", body) if isinstance(document, dict) else body
    return " ".join(clip(str(complaint), 300).split()).rstrip(".")
