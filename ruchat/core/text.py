"""One reading of a file's bytes as text, so that every package counts the same lines."""

import codecs
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, AnyStr, cast

_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)

_FILLER = frozenset({"a", "an", "the", "please", "so", "that", "it", "is"})


class _Later:
    def __init__(self, pattern: Any, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        setattr(self, name, method := getattr(re.compile(self.pattern, self._flags), name))
        return method


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Use its methods; the functions of `re` do not take it."""
    return cast("re.Pattern[AnyStr]", _Later(pattern, flags))


_CONTROLS = regex("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_DECLARES_LATIN_1 = regex(rb"(?i)(.*\n)?#.*coding[:=] *(latin-?1|iso-?8859-1)\b")


@dataclass(frozen=True)
class Decoded:
    """Text that encodes back to exactly the bytes it came from."""

    text: str
    encoding: str = "utf-8"
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.encoding)


def decode(data: bytes) -> Decoded | None:
    """None for binary data."""
    bom, encoding = next((pair for pair in _BOMS if data.startswith(pair[0])), (b"", "utf-8"))
    if _DECLARES_LATIN_1.match(data[:300]):
        encoding = "latin-1"
    try:
        decoded = Decoded(data[len(bom) :].decode(encoding), encoding, bom)
    except UnicodeDecodeError:
        decoded = Decoded(data.decode("latin-1"), "latin-1")
    return None if "\0" in decoded.text else decoded


def plain_text(data: bytes) -> str | None:
    """The text with LF endings, as parsers and prompts see it. None for binary data."""
    decoded = decode(data)
    return None if decoded is None else decoded.text.replace("\r\n", "\n")


def split_lines(text: str) -> list[str]:
    """Lines with their endings. Unlike `str.splitlines`, a form feed or U+2028 ends no line."""
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + ([last] if last else [])


def clip(text: str, limit: int) -> str:
    """At most about `limit` characters: the start and the end, with the gap named."""
    if len(text) <= limit:
        return text
    tail = limit // 3
    return (
        f"{text[: limit - tail]}\n[… {len(text) - limit} characters left out …]\n{text[len(text) - tail :]}"
    )


def some_of(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def plain(text: str) -> str:
    """Text that cannot steer a terminal: control characters are spelt out."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def diff_role(line: str) -> str:
    starts = {
        ("+++ ", "--- ", "diff ", "index "): "header",
        ("+",): "added",
        ("-",): "removed",
        ("@@",): "hunk",
    }
    return next((role for start, role in starts.items() if line.startswith(start)), "context")


def well_formed(text: str) -> str:
    """An argument in an ASCII locale arrives as escaped bytes, which are nearly always UTF-8."""
    try:
        return text.encode(errors="surrogateescape").decode(errors="replace")
    except UnicodeEncodeError:
        return text.encode(errors="replace").decode()


def slug_of(text: str, fallback: str, width: int = 40) -> str:
    letters = unicodedata.normalize("NFKD", text[:1000]).encode("ascii", "ignore").decode().lower()
    words = [word for word in re.findall("[a-z0-9]+", letters) if word not in _FILLER]
    return next(iter(textwrap.wrap(" ".join(words), width)), fallback).replace(" ", "-")
