"""Chooses a model for someone who named none."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

from ruchat.core.chat import ModelFacts
from ruchat.models.ollama.facts import is_cloud_name
from ruchat.models.ollama.windows import GIB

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
    return tomllib.loads(
        files("ruchat.models.ollama").joinpath("preferences.toml").read_text(encoding="utf-8")
    )
