"""What a model's own files say about how to import it: its pre-tokenizer and its chat format.

Ollama's converter knows a pre-tokenizer only by the checksum of its Split patterns, and has a handful of
answers. It records any other as `default`, which cuts runs of white space differently from the way the model
was trained. No input makes it give the names below, so the converted file has to be corrected.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruchat.core.errors import UsageError
from ruchat.models.install.gguf import read_header

PRE_TOKENIZER_KEY = "tokenizer.ggml.pre"
UNRECOGNISED = "default"

_NAMES: dict[tuple[str, ...], str] = {
    ("single digits", "words"): "smollm",  # StarCoder, Granite Code and Command R split in the same way
    ("words",): "gpt-2",
}


def pre_tokenizer_name(description: dict[str, Any] | None) -> str | None:
    return _NAMES.get(_splits(description or {}))


def _splits(step: dict[str, Any]) -> tuple[str, ...]:
    match step:
        case {"type": "Sequence", "pretokenizers": list(steps)}:
            return tuple(split for inner in steps for split in _splits(inner))
        case {"type": "ByteLevel", "use_regex": False}:
            return ()
        case {"type": "ByteLevel"}:
            return ("words",)
        case {"type": "Digits", "individual_digits": True}:
            return ("single digits",)
        case _:
            return ("other",)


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
    # It may be a list of named templates. Only marks are looked for, which may be in any of them.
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


@dataclass(frozen=True)
class ChatFormat:
    name: str
    markers: tuple[str, ...]  # all of them appear in the model's own template; each also stops a reply
    opening: str  # of a turn; ROLE stands for the speaker
    closing: str
    assistant: str = "assistant"
    system: str = "system"

    def ollama_template(self) -> str:
        """Adds no system prompt, and leaves a final assistant turn open so that a prefill is continued."""
        system, user, assistant = (
            self.opening.replace("ROLE", role) for role in (self.system, "user", self.assistant)
        )
        return (
            "{{ range $i, $_ := .Messages }}{{ $last := eq (len (slice $.Messages $i)) 1 }}"
            '{{ if eq .Role "assistant" }}'
            + (assistant + "{{ .Content }}{{ if not $last }}" + self.closing + "{{ end }}")
            + "{{ else }}"
            + ('{{ if eq .Role "system" }}' + system + "{{ else }}" + user + "{{ end }}")
            + ("{{ .Content }}" + self.closing + "{{ if $last }}" + assistant + "{{ end }}")
            + "{{ end }}{{ end }}"
        )


# The first match wins, so a format comes before any whose markers it includes.
FORMATS = (
    ChatFormat(
        "Phi-4", ("<|im_start|>", "<|im_sep|>", "<|im_end|>"), "<|im_start|>ROLE<|im_sep|>", "<|im_end|>"
    ),
    ChatFormat("ChatML", ("<|im_start|>", "<|im_end|>"), "<|im_start|>ROLE\n", "<|im_end|>\n"),
    ChatFormat(
        "Llama 3",
        ("<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"),
        "<|start_header_id|>ROLE<|end_header_id|>\n\n",
        "<|eot_id|>",
    ),
    ChatFormat(
        "Gemma",
        ("<start_of_turn>", "<end_of_turn>"),
        "<start_of_turn>ROLE\n",
        "<end_of_turn>\n",
        assistant="model",
        system="user",
    ),
    ChatFormat("Phi-3", ("<|user|>", "<|assistant|>", "<|end|>"), "<|ROLE|>\n", "<|end|>\n"),
)


def chat_format(jinja_template: str) -> ChatFormat | None:
    return next((known for known in FORMATS if all(mark in jinja_template for mark in known.markers)), None)
