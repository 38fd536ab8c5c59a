"""What a model can do, and how large a window it can afford, from what Ollama says about it."""

import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ruchat.core.chat import ModelFacts
from ruchat.core.spec import WORKABLE_WINDOW
from ruchat.core.text import regex
from ruchat.models.ollama.wire import ListedModel, Shown
from ruchat.models.preferences import GIB
from ruchat.models.recovery import SMALLEST_WINDOW, power_below
from ruchat.models.server import is_cloud_name

PER_LAYER_KEYS = ("attention.head_count", "attention.head_count_kv", "attention.sliding_window_pattern")
_ASSUMED_BYTES = 128 * 1024  # a token costs an 8B Llama this much
_BATCH = 512  # a sliding layer keeps this many tokens beyond its own window
# Every Nth layer sees the whole window. These architectures have it in their code, not in their files.
_SLIDING_PERIODS = {"gptoss": 2, "gpt-oss": 2, "gemma2": 2, "gemma3": 6, "gemma4": 6, "cohere2": 4}

_CARDS = Path("/sys/class/drm")
_NVIDIA_QUERY = ("nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits")

_REMOTE_WINDOW = 65536  # another machine's memory is unknown, so its server has to say when this is too much
_SYSTEM_RESERVE = 2 * GIB  # or a quarter of a smaller memory
_GPU_RESERVE = GIB
_MEMORY_HINT = "start Ollama with OLLAMA_FLASH_ATTENTION=1 and OLLAMA_KV_CACHE_TYPE=q8_0"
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
        memory_hint=_MEMORY_HINT,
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


class CacheCost(NamedTuple):
    """In bytes."""

    per_token: int
    fixed: int = 0


def number(shape: Mapping[str, Any], key: str, layer: int | None = None) -> int:
    """Zero where unknown. Of a list with a value for each layer: that layer's, or else the largest."""
    value = shape.get(key)
    values = value if isinstance(value, list) else [value]
    if layer is not None and len(values) == shape.get("block_count"):
        values = [values[layer]]
    return max((item for item in values if isinstance(item, int) and item > 0), default=0)


def cache_cost(family: str, shape: Mapping[str, Any]) -> CacheCost:
    """A recurrent layer, and one that shares the cache of an earlier one, costs next to nothing."""
    interval = number(shape, "full_attention_interval") or 1
    reach = number(shape, "attention.sliding_window")
    per_token = fixed = 0
    for layer in range(number(shape, "block_count") - number(shape, "attention.shared_kv_layers")):
        if reach and _slides(family, shape, layer):
            fixed += _layer_bytes(shape, layer, "_swa") * (reach + _BATCH)
        elif (layer + 1) % interval == 0:
            per_token += _layer_bytes(shape, layer)
    return CacheCost(per_token or _ASSUMED_BYTES, fixed)


def _slides(family: str, shape: Mapping[str, Any], layer: int) -> bool:
    pattern = shape.get("attention.sliding_window_pattern")
    if isinstance(pattern, list) and pattern:
        return bool(pattern[layer % len(pattern)])
    period = number(shape, "attention.sliding_window_pattern") or _SLIDING_PERIODS.get(family, 1)
    return (layer + 1) % period != 0


def _layer_bytes(shape: Mapping[str, Any], layer: int, variant: str = "") -> int:
    """For each token, a layer keeps a 16-bit key and value for each of its heads."""
    heads = number(shape, "attention.head_count")
    key, value = (
        number(shape, f"attention.{part}_length{variant}") or number(shape, f"attention.{part}_length")
        for part in ("key", "value")
    )
    key = key or (heads and number(shape, "embedding_length") // heads)
    cached = "attention.head_count_kv" if shape.get("attention.head_count_kv") else "attention.head_count"
    return number(shape, cached, layer) * (key + (value or key)) * 2


@cache
def gpu_memory() -> int:
    """Bytes on all NVIDIA and AMD cards. A GPU that shares the main memory, as Apple's does, adds none."""
    memory = 0
    with suppress(OSError, subprocess.SubprocessError):
        said = subprocess.run(_NVIDIA_QUERY, capture_output=True, check=True, timeout=5).stdout
        memory += sum(int(mebibytes) << 20 for mebibytes in said.split() if mebibytes.isdigit())
    with suppress(OSError, ValueError):
        memory += sum(int(card.read_text()) for card in _CARDS.glob("renderD*/device/mem_info_vram_total"))
    return memory


def estimated_window(trained: int, weights: int, cost: CacheCost, memory: int | None, gpu: int) -> int:
    """The largest that fits. One that stays on the GPU is preferred, as long as it is workable."""
    if memory is None:
        return min(trained, _REMOTE_WINDOW)

    def tokens_in(room: int) -> int:
        return (room - weights - cost.fixed) // cost.per_token

    room = tokens_in(memory + gpu - min(memory // 4, _SYSTEM_RESERVE))
    if (on_gpu := tokens_in(gpu - _GPU_RESERVE)) >= WORKABLE_WINDOW:
        room = on_gpu
    room = max(room, SMALLEST_WINDOW)
    return trained if trained <= room else power_below(room + 1)
