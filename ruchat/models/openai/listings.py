"""What the servers say about their models, as JSON."""

from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from ruchat.models.answers import Lenient


def _at(*path: str | int, default: Any) -> Any:
    return Field(default=default, validation_alias=AliasPath(*path))  # type: ignore[arg-type]


class Card(Lenient):
    """Of /v1/models. Only the `id` is standard."""

    id: str
    owned_by: str = ""
    aliases: tuple[str, ...] = ()
    root: str = ""  # vLLM: the weights behind the name
    window: int = Field(default=0, validation_alias=AliasChoices("max_model_len", "context_length"))
    trained_window: int = _at("meta", "n_ctx_train", default=0)
    parameters: int = _at("meta", "n_params", default=0)
    size_bytes: int = _at("meta", "size", default=0)
    command: tuple[str, ...] = _at("status", "args", default=())  # llama-server as a router
    state: str = _at("status", "value", default="loaded")

    @property
    def is_loaded(self) -> bool:
        return self.state in ("loaded", "sleeping")


class Cards(Lenient):
    data: tuple[Card, ...]


class Props(Lenient):
    """Of llama-server's /props."""

    window: int = _at("default_generation_settings", "n_ctx", default=0)
    sampling: dict[str, Any] | None = _at("default_generation_settings", "params", default=None)
    model_path: str = ""
    chat_template: str = ""
    takes_tools: bool | None = _at("chat_template_caps", "supports_tools", default=None)
    renders_calls: bool | None = _at("chat_template_caps", "supports_tool_calls", default=None)


class StudioInstance(Lenient):
    id: str
    window: int = _at("config", "context_length", default=0)


class StudioModel(Lenient):
    key: str
    type: str = "llm"
    architecture: str = ""
    size_bytes: int = 0
    params_string: str = ""
    max_context_length: int = 0
    loaded_instances: tuple[StudioInstance, ...] = ()
    takes_tools: bool = _at("capabilities", "trained_for_tool_use", default=False)
    reasoning: dict[str, Any] | None = _at("capabilities", "reasoning", default=None)


class StudioModels(Lenient):
    """Of LM Studio's /api/v1/models."""

    models: tuple[StudioModel, ...]


class Tag(Lenient):
    name: str
    remote_host: str = ""


class Tags(Lenient):
    """Of /api/tags, in case the server is Ollama, which forwards some models to a cloud."""

    models: tuple[Tag, ...]
