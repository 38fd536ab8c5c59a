"""Chooses a model for someone who named none."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ruchat.config.files import read_table
from ruchat.core.chat import ModelFacts
from ruchat.models.server import is_cloud_name

GIB = 2**30
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_REPORTED_SHARE = 0.9  # a machine sold with 16 GiB reports somewhat less
_BYTES_PER_PARAMETER = 0.6  # at the usual four-bit quantization


def best_coder(installed: Iterable[ModelFacts]) -> ModelFacts | None:
    """The strongest local chat model that fits the memory; the smallest where none does."""
    usable = [
        model for model in installed if can_chat(model) and not model.cloud and not is_cloud_name(model.name)
    ]
    fitting = [model for model in usable if model.fits_memory]
    if fitting:
        return max(fitting, key=lambda model: (_strength(model), model.name))
    return min(usable, key=lambda model: model.size_bytes, default=None)


def best_embedder(installed: Iterable[ModelFacts], favoured: str = "") -> ModelFacts | None:
    def merit(model: ModelFacts) -> tuple[bool, int, int]:
        return model.name == favoured, -_embedder_rule(model.name)[0], -model.size_bytes

    usable = (
        m for m in installed if "embedding" in m.capabilities and not m.cloud and "rerank" not in m.name
    )
    return max(usable, key=merit, default=None)


def embedding_prefixes(name: str) -> tuple[str, str]:
    """What the model was trained to see before a passage, and before a query."""
    rule = _embedder_rule(name)[1]
    return rule.get("passage", ""), rule.get("query", "")


def _embedder_rule(name: str) -> tuple[int, dict[str, str]]:
    rules = enumerate(_preferences()["embedders"])
    return next((rank, rule) for rank, rule in rules if re.search(rule["pattern"], name.lower()))


def can_chat(model: ModelFacts) -> bool:
    return "embedding" not in model.capabilities and (
        "completion" in model.capabilities or not model.capabilities
    )


def machine_memory() -> int:
    """Bytes of main memory, or the container's limit where that is lower."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            memory = min(memory, int(limit.read_text()))
    return memory


def recommended(memory_bytes: int) -> str:
    """The model to pull on a machine with this much memory."""
    tiers = _preferences()["recommended"]
    allowed = [tier for tier in tiers if tier["memory_gib"] * GIB * _REPORTED_SHARE <= memory_bytes]
    return str(allowed[-1]["name"])


def _strength(model: ModelFacts) -> float:
    rules = _preferences()["weights"]
    name = model.name.rpartition("/")[2].lower()
    weight: float = next((rule["weight"] for rule in rules if re.search(rule["pattern"], name)), 1)
    return weight * (model.parameters or model.size_bytes / _BYTES_PER_PARAMETER or 1)


@cache
def _preferences() -> dict[str, Any]:
    return read_table(Path(__file__).parent / "preferences.toml")
