"""Counts tokens with the model's own vocabulary, which the server supplies: nothing is downloaded."""

import hashlib
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from ruchat.core.chat import ModelFacts
from ruchat.core.data import Frozen
from ruchat.models.ollama.catalog import InstalledModels
from ruchat.models.ollama.wire import Shown
from ruchat.models.tokens import ControlTokens, Estimate

if TYPE_CHECKING:
    import tiktoken

_CONTROL, _USER_DEFINED = 3, 4
_SLICE = 50_000  # characters; the splitting patterns overflow their stack on far longer runs

_CONTRACTION = r"'s|'t|'re|'ve|'m|'ll|'d"
_MARKS = r"\p{P}$+<=>^~|"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CASED_WORD = rf"[^\r\n\p{{L}}\p{{N}}]?(?:{_UPPER}*{_LOWER}+|{_UPPER}+{_LOWER}*)"
_WORD = rf"(?i:{_CONTRACTION})|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_LLAMA = _WORD + r"|\p{N}{1,3}" + _REST
# How text is cut up before merging, by the names that GGUF files use. Tokenizers that cut in
# several passes are written as one pattern.
_SPLITS = {
    name: pattern
    for names, pattern in {
        "gpt-2 phi-2": _CONTRACTION + r"| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
        "smollm starcoder refact command-r": _CONTRACTION
        + r"| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+",
        "qwen2 qwen35 deepseek-r1-qwen": _WORD + r"|\p{N}" + _REST,
        "gpt-4o gptoss": _CASED_WORD + rf"(?i:{_CONTRACTION})?|\p{{N}}{{1,3}}" + _REST,
        "tekken": _CASED_WORD + r"|\p{N}" + _REST,
        "default": rf"[{_MARKS}]+| ?\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}{_MARKS}]+"
        rf"|\s+(?![^\s{_MARKS}])|\s+",
    }.items()
    for name in names.split()
}


class Vocabulary(Frozen):
    """As much of a tokenizer as counting needs. Only byte-pair vocabularies have merges."""

    split: str = "default"
    merges: tuple[str, ...] = ()
    control: tuple[str, ...] = ()
    whole: tuple[str, ...] = ()  # ordinary text that is always one token


class Tokenizer:
    """Counts text as the server will see it, which is with its control tokens defused."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.control = ControlTokens(vocabulary.control)
        self.estimate = Estimate()

    def count(self, text: str) -> int:
        text = self.control.defuse(text)
        if not self._vocabulary.merges:
            return self.estimate.count(text)
        slices = (text[start : start + _SLICE] for start in range(0, len(text), _SLICE))
        return sum(len(self._encoding.encode(part, allowed_special="all")) for part in slices)

    @cached_property
    def _encoding(self) -> "tiktoken.Encoding":
        import tiktoken

        ranks = _ranks(self._vocabulary.merges)
        return tiktoken.Encoding(
            "model",
            pat_str=_SPLITS.get(self._vocabulary.split, _LLAMA),
            mergeable_ranks=ranks,
            special_tokens={token: rank for rank, token in enumerate(self._vocabulary.whole, len(ranks))},
        )


def _cache_file(digest: str, cache_dir: Path) -> Path:
    return cache_dir / "vocabularies" / f"{hashlib.sha256(digest.encode()).hexdigest()[:32]}.json"


def cached_vocabulary(digest: str, cache_dir: Path) -> Vocabulary:
    """Empty where there is none."""
    try:
        return Vocabulary.model_validate_json(_cache_file(digest, cache_dir).read_bytes())
    except (OSError, ValidationError):
        return Vocabulary()


async def load_vocabulary(catalog: InstalledModels, model: ModelFacts, cache_dir: Path) -> Vocabulary:
    """Empty where the server does not give one."""
    path, cached = _cache_file(model.digest, cache_dir), cached_vocabulary(model.digest, cache_dir)
    if cached != Vocabulary():
        return cached
    try:
        vocabulary = _read(await catalog.show(model.name, verbose=True), model.family)
    except ValidationError:
        return Vocabulary()
    if model.digest and (vocabulary.merges or vocabulary.control):
        with suppress(OSError):  # a cache that cannot be written only costs time
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_text(vocabulary.model_dump_json(), encoding="utf-8")
            draft.replace(path)
    return vocabulary


def _read(shown: Shown, family: str) -> Vocabulary:
    info = {key.removeprefix("tokenizer.ggml."): value for key, value in shown.info.items()}
    split = info.get("pre") or "default"
    typed = zip(info.get("tokens") or (), info.get("token_type") or (), strict=False)
    special = {token: kind for token, kind in typed if token and kind in (_CONTROL, _USER_DEFINED)}
    return Vocabulary(
        split=family if split == "default" and family in _SPLITS else split,
        merges=(info.get("merges") or ()) if info.get("model") == "gpt2" else (),
        control=tuple(token for token, kind in special.items() if kind == _CONTROL),
        whole=tuple(token for token, kind in special.items() if kind == _USER_DEFINED),
    )


def _ranks(merges: tuple[str, ...]) -> dict[bytes, int]:
    """Every single byte comes first, since tiktoken panics on one that it lacks."""
    # Merges spell each unprintable byte as a character from U+0100 up, and put a space between their halves.
    unprintable = [*range(33), *range(127, 161), 173]
    to_bytes: dict[int, int | None] = {256 + index: byte for index, byte in enumerate(unprintable)}
    to_bytes[ord(" ")] = None
    ranks = {bytes([byte]): byte for byte in range(256)}
    for merge in merges:
        ranks.setdefault(merge.translate(to_bytes).encode("latin-1", "replace"), len(ranks))
    return ranks
