"""How the servers differ. The defaults suit one that ruchat does not know."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

_STANDARD = ("temperature", "top_p", "seed", "stop", "presence_penalty", "frequency_penalty")


def _options(*same: str, **renamed: str) -> dict[str, str]:
    return {name: name for name in (*_STANDARD, *same)} | renamed


@dataclass(frozen=True)
class Dialect:
    name: str = "The /v1 server"
    owner: str = ""  # of each model in /v1/models
    software: str = ""  # how its Server header begins, where it names no owner
    version_at: tuple[str, str] | None = None  # a path beside /v1, and the key there
    window_hint: str = "Give the model a large window in the server, and set options.num_ctx to that."
    install_hint: str = "Load it in the server."
    embedding_hint: str = "Serve an embedding model, and name its server in embed_host."
    assumed_window: int = 32_768  # where it does not say
    options: Mapping[str, str] = field(default_factory=_options)  # its name for each one that it takes
    presets: Mapping[str, float] = field(default_factory=dict)  # defaults of its own that it does not tell
    prefill: Literal["continued", "unknown", "never"] = "unknown"  # a last assistant message
    prefill_fields: Mapping[str, bool] = field(default_factory=dict)
    thinking_switch: Literal["template", "effort"] = "template"
    thinking_field: str = "reasoning_content"  # of an earlier turn; a reply is read under either name
    enforces_schemas: bool = True
    may_cut_prompts: bool = True
    counts_reply_limit: bool = False  # it refuses a prompt that fits, if `max_tokens` more would not
    probes_embeddings: bool = False  # nothing else tells an embedder, and asking loads no model


GENERIC = Dialect()
LLAMA_SERVER = Dialect(
    name="llama-server",
    owner="llamacpp",
    version_at=("props", "build_info"),
    window_hint="Start llama-server with a larger --ctx-size, which its --parallel slots share.",
    install_hint="Start llama-server with `--model FILE --alias NAME`.",
    embedding_hint="Start `llama-server --embeddings --model FILE`, and name it in embed_host.",
    options=_options("top_k", "min_p", "typical_p", "repeat_penalty", "repeat_last_n"),
    prefill="continued",
    may_cut_prompts=False,
    probes_embeddings=True,
)
LM_STUDIO = Dialect(
    name="LM Studio",
    owner="organization_owner",
    window_hint="Load the model with `lms load MODEL --context-length TOKENS`.",
    install_hint="Download it in LM Studio.",
    embedding_hint="Download an embedding model in LM Studio.",
    assumed_window=4096,  # of a model that it has yet to load
    options=_options("top_k", "repeat_penalty"),
    thinking_switch="effort",
)
VLLM = Dialect(
    name="vLLM",
    owner="vllm",
    version_at=("version", "version"),
    window_hint="Start vLLM with a larger --max-model-len.",
    install_hint="Start `vllm serve MODEL`.",
    options=_options("top_k", "min_p", repeat_penalty="repetition_penalty"),
    prefill="continued",
    prefill_fields={"continue_final_message": True, "add_generation_prompt": False},
    thinking_field="reasoning",
    may_cut_prompts=False,
    counts_reply_limit=True,
    probes_embeddings=True,
)
MLX = Dialect(
    name="mlx_lm.server",
    software="BaseHTTP/",
    window_hint="mlx_lm.server has no limit: set options.num_ctx to what the model and the memory allow.",
    install_hint="Start `mlx_lm.server --model MODEL`.",
    options=_options(
        "top_k", "min_p", repeat_penalty="repetition_penalty", repeat_last_n="repetition_context_size"
    ),
    presets={"temperature": 0},
    prefill="never",
    enforces_schemas=False,
    may_cut_prompts=False,
)


def dialect_of(owner: str, software: str) -> Dialect:
    for dialect in (LLAMA_SERVER, LM_STUDIO, VLLM, MLX):
        if owner == dialect.owner and software.startswith(dialect.software):
            return dialect
    return GENERIC
