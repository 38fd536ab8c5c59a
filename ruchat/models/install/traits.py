"""What a model's own files say about how it is to be imported."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruchat.core.errors import UsageError
from ruchat.models.install.gguf import read_header
from ruchat.models.install.pretokenizers import pre_tokenizer_name


@dataclass(frozen=True)
class Traits:
    is_gguf: bool
    is_embedder: bool
    chat_template: str
    pre_tokenizer: str | None = None


def read_traits(files: dict[str, Path]) -> Traits:
    if "config.json" not in files:
        (path,) = files.values()
        header = read_header(path)
        is_embedder = any(key.endswith(".pooling_type") for key in header.values)
        return Traits(True, is_embedder, header.text("tokenizer.chat_template") or "")
    return Traits(
        is_gguf=False,
        is_embedder="modules.json" in files,
        chat_template=_chat_template(files),
        pre_tokenizer=pre_tokenizer_name(_settings(files, "tokenizer.json").get("pre_tokenizer")),
    )


def _chat_template(files: dict[str, Path]) -> str:
    if path := files.get("chat_template.jinja"):
        return path.read_text(encoding="utf-8", errors="replace")
    # It may be a list of named templates. They share their control tokens, which is all that is looked for.
    return str(_settings(files, "tokenizer_config.json").get("chat_template") or "")


def _settings(files: dict[str, Path], name: str) -> dict[str, Any]:
    if name not in files:
        return {}
    remedy = "Restore it from the model's repository."
    try:
        settings = json.loads(files[name].read_bytes())
    except ValueError as error:
        raise UsageError(f"{files[name]} is not valid JSON: {error}.", remedy) from error
    if not isinstance(settings, dict):
        raise UsageError(f"{files[name]} is not a JSON object.", remedy)
    return settings
