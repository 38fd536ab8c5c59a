"""Counting tokens, by a vocabulary or by estimate, and keeping text from acting as a control token."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from ruchat.core.data import Frozen
from ruchat.core.text import regex

if TYPE_CHECKING:
    import tiktoken

# Roughly what a code vocabulary holds: short words, single digits, pairs of marks, runs of white space.
_PIECE = regex(r" ?[A-Z]?[a-z]{1,8}| ?[A-Z]{1,3}|[0-9]| ?[!-/:-@\[-`{-~]{1,2}|\s{1,16}|.")
_SMALLEST_SAMPLE = 200
_CORRECTION_RANGE = (0.7, 2.5)

# Visible, because a model that copies code drops invisible characters, and would write the real token.
_MARK = "·"
# The first character of a token, and patterns for the rest.
_COMMON = {
    "<": r"\|[\w.-]{1,60}\|>|\uff5c[\w\u2581]{1,60}\uff5c>|(?:start|end)_of_turn>"
    r"|/?(?:think|tool_call|tool_response)>",
    "[": r"/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS|TOOL_RESULTS|AVAILABLE_TOOLS)\]",
}

_CONTROL, _USER_DEFINED = 3, 4  # kinds of token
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
SPLITS = {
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


def estimate_tokens(text: str) -> int:
    return _PIECE.subn("", text)[1]


class Estimate:
    """An estimate that learns from the counts which the server reports."""

    def __init__(self) -> None:
        self._estimated = 0
        self._reported = 0

    def count(self, text: str) -> int:
        if self._estimated < _SMALLEST_SAMPLE:
            return estimate_tokens(text)
        low, high = _CORRECTION_RANGE
        return round(estimate_tokens(text) * min(max(self._reported / self._estimated, low), high))

    def correct(self, text: str, reported: int) -> None:
        self._estimated += estimate_tokens(text)
        self._reported += reported


class ControlTokens:
    """Puts a mark after a token's first character. Marked text gets one more, so `restore` is exact."""

    def __init__(self, own: Iterable[str] = ()) -> None:
        rests = defaultdict(list, {first: [rest] for first, rest in _COMMON.items()})
        for token in own:
            if len(token.strip()) > 2 and not re.fullmatch(_COMMON.get(token[0], ""), token[1:]):
                rests[token[0]].append(re.escape(token[1:]))
        self._starts = re.compile(
            "|".join(
                f"{re.escape(first)}(?={_MARK}*(?:{'|'.join(rest)})){_MARK}*" for first, rest in rests.items()
            )
        )

    def defuse(self, text: str) -> str:
        return self._starts.sub(rf"\g<0>{_MARK}", text)

    def restore(self, text: str) -> str:
        return self._starts.sub(lambda start: start[0].removesuffix(_MARK), text) if _MARK in text else text


def map_strings(change: Callable[[str], str], value: Any) -> Any:
    """A JSON value with every string in it changed."""
    match value:
        case str():
            return change(value)
        case list():
            return [map_strings(change, item) for item in value]
        case dict():
            return {key: map_strings(change, item) for key, item in value.items()}
    return value


class Vocabulary(Frozen):
    """As much of a tokenizer as counting needs. Only byte-pair vocabularies have merges."""

    split: str = "default"
    merges: tuple[str, ...] = ()
    control: tuple[str, ...] = ()
    whole: tuple[str, ...] = ()  # ordinary text that is always one token


def vocabulary_of(metadata: Mapping[str, Any], family: str) -> Vocabulary:
    """From the metadata of a GGUF file."""
    info = {key.removeprefix("tokenizer.ggml."): value for key, value in metadata.items()}
    split = info.get("pre") or "default"
    typed = zip(info.get("tokens") or (), info.get("token_type") or (), strict=False)
    special = {token: kind for token, kind in typed if token and kind in (_CONTROL, _USER_DEFINED)}
    return Vocabulary(
        split=family if split == "default" and family in SPLITS else split,
        merges=(info.get("merges") or ()) if info.get("model") == "gpt2" else (),
        control=tuple(token for token, kind in special.items() if kind == _CONTROL),
        whole=tuple(token for token, kind in special.items() if kind == _USER_DEFINED),
    )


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
        return _encoding_of(self._vocabulary)


@lru_cache(maxsize=4)  # a chat starts a run for each message
def _encoding_of(vocabulary: Vocabulary) -> "tiktoken.Encoding":
    import tiktoken

    ranks = _ranks(vocabulary.merges)
    return tiktoken.Encoding(
        "model",
        pat_str=SPLITS.get(vocabulary.split, _LLAMA),
        mergeable_ranks=ranks,
        special_tokens={token: rank for rank, token in enumerate(vocabulary.whole, len(ranks))},
    )


def _cache_file(digest: str, cache_dir: Path) -> Path:
    return cache_dir / "vocabularies" / f"{hashlib.sha256(digest.encode()).hexdigest()[:32]}.json"


def cached_vocabulary(digest: str, cache_dir: Path) -> Vocabulary:
    """Empty where there is none."""
    try:
        return Vocabulary.model_validate_json(_cache_file(digest, cache_dir).read_bytes())
    except (OSError, ValidationError):
        return Vocabulary()


def cache_vocabulary(digest: str, cache_dir: Path, vocabulary: Vocabulary) -> None:
    path = _cache_file(digest, cache_dir)
    if digest and (vocabulary.merges or vocabulary.control):
        with suppress(OSError):  # a cache that cannot be written only costs time
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}")
            partial.write_text(vocabulary.model_dump_json(), encoding="utf-8")
            partial.replace(path)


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
