"""Which of llama.cpp's pre-tokenizers a `tokenizer.json` describes.

Ollama's converter knows a pre-tokenizer only by the checksum of its Split patterns, and has a handful of
answers. It records any other as `default`, which cuts runs of white space differently from the way the model
was trained. No input makes it give the names below, so the converted file has to be corrected.
"""

from typing import Any

KEY = "tokenizer.ggml.pre"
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
