"""What a window costs in memory, from the shape of a model: its GGUF keys, without the architecture."""

from collections.abc import Mapping
from typing import Any, NamedTuple

PER_LAYER_KEYS = ("attention.head_count", "attention.head_count_kv", "attention.sliding_window_pattern")
_ASSUMED_BYTES = 128 * 1024  # a token costs an 8B Llama this much
_BATCH = 512  # a sliding layer keeps this many tokens beyond its own window
# Every Nth layer sees the whole window. These architectures have it in their code, not in their files.
_SLIDING_PERIODS = {"gptoss": 2, "gpt-oss": 2, "gemma2": 2, "gemma3": 6, "gemma4": 6, "cohere2": 4}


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
