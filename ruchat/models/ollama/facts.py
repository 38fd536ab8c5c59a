"""Reads what a model can do from what the server says about it."""

import re

from ruchat.core.chat import ModelFacts
from ruchat.core.text import regex
from ruchat.models.ollama.windows import cache_cost, estimated_window, number
from ruchat.models.ollama.wire import ListedModel, Shown

_WEIGHTS_SHARE = 0.85  # of the memory, for a model to count as fitting
_ASSUMED_TRAINED_WINDOW = 8192
_SCALES = {"K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}

_PRESET = regex(r"^(\w+) +(-?[0-9]+(?:\.[0-9]+)?) *$", re.MULTILINE)
_EMBEDDER = regex(r"embed|minilm|bert\b|\bbge\b|rerank", re.IGNORECASE)
_RENDERERS_THAT_CONTINUE = frozenset({"qwen3-coder", "qwen3-vl-instruct"})
# A Go template's end-of-turn marker that is written only when the message is not the last one.
_GUARDED_END_OF_TURN = regex(
    r"\{\{-?\s*(?:else\s+)?if\s[^{}]*?\b(?:not|ne|lt|gt)\b[^{}]*?(?:last|\blen\b)[^{}]*\}\}"
    r"\s*(?:</s>|[<\[][^\s>\]]*(?:end|eot|eos))",
    re.IGNORECASE,
)


def is_cloud_name(name: str) -> bool:
    _, colon, tag = name.strip().lower().rpartition(":")
    return bool(colon) and (tag == "cloud" or tag.endswith("-cloud"))


def is_cloud(listed: ListedModel) -> bool:
    return bool(is_cloud_name(listed.name) or listed.remote_host or listed.remote_model)


def read_facts(listed: ListedModel, shown: Shown, memory: int | None, gpu: int = 0) -> ModelFacts:
    """`memory` is None for a server on another machine."""
    family = str(shown.info.get("general.architecture") or shown.details.family or listed.details.family)
    shape = {key.removeprefix(f"{family}."): value for key, value in shown.info.items()}
    capabilities = shown.capabilities or _likely_capabilities(f"{listed.name} {family}", shown.template)
    trained, cost = number(shape, "context_length"), cache_cost(family, shape)
    return ModelFacts(
        name=listed.name,
        digest=listed.digest,
        family=family,
        parameters=number(shape, "general.parameter_count")
        or _parameters(shown.details.parameter_size, listed.details.parameter_size, listed.name),
        size_bytes=listed.size,
        trained_window=trained or None,
        affordable_window=estimated_window(
            trained or _ASSUMED_TRAINED_WINDOW, listed.size, cost, memory, gpu
        ),
        capabilities=capabilities,
        continues_prefill="thinking" not in capabilities and _leaves_last_turn_open(shown),
        fits_memory=memory is None or listed.size <= (memory + gpu) * _WEIGHTS_SHARE,
        cloud=is_cloud(listed) or bool(shown.remote_host or shown.remote_model),
        presets=tuple((name, float(value)) for name, value in _PRESET.findall(shown.parameters)),
    )


def _likely_capabilities(description: str, template: str) -> tuple[str, ...]:
    if _EMBEDDER.search(description):
        return ("embedding",)
    return ("completion", "tools") if ".Tools" in template else ("completion",)


def _parameters(*labels: str) -> int | None:
    """From a label such as "7.6B", or a name such as "coder:7b"."""
    size = re.search(r"(?<![A-Z0-9.])([0-9]+(?:\.[0-9]+)?)([KMBT])\b", " ".join(labels).upper())
    return round(float(size[1]) * _SCALES[size[2]]) if size else None


def _leaves_last_turn_open(shown: Shown) -> bool:
    declared = re.search(r"^RENDERER\s+(\S+)", shown.modelfile, re.MULTILINE)
    if renderer := shown.renderer or (declared and declared[1]):
        return renderer in _RENDERERS_THAT_CONTINUE
    if "{%" in shown.template or "<think>" in shown.template:
        return False
    if ".Messages" in shown.template:
        return _GUARDED_END_OF_TURN.search(shown.template) is not None
    return ".Response" in shown.template  # Ollama drops whatever follows it in the last turn
