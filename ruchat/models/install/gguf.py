"""The header of a GGUF file: its text settings, its vocabulary, and the file with one of them changed.

Only the header is parsed, and arrays are stepped over, so the size of the model hardly matters.
"""

import mmap
import struct
from dataclasses import dataclass
from pathlib import Path

from ruchat.core.errors import UsageError
from ruchat.models.install.store import Blob

_STRING, _ARRAY = 8, 9
_NUMBER_BYTES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
_DEFAULT_ALIGNMENT = 32


@dataclass(frozen=True)
class Header:
    path: Path
    data: bytes
    values: dict[str, slice]  # where each setting's value lies in `data`, its type included

    def text(self, key: str) -> str | None:
        value = self.data[self.values[key]] if key in self.values else b""
        return value[12:].decode(errors="replace") if value[:4] == struct.pack("<I", _STRING) else None

    def tokenizer(self) -> dict[str, object]:
        """The settings that describe it."""
        texts = {key: self.text(key) for key in ("tokenizer.ggml.model", "tokenizer.ggml.pre")}
        lists = (f"tokenizer.ggml.{name}" for name in ("tokens", "token_type", "merges"))
        return texts | {key: self._list(key) for key in lists if key in self.values}

    def _list(self, key: str) -> list[str] | list[int]:
        cursor = _Cursor(self.data[self.values[key]])
        if cursor.integer(4) != _ARRAY:
            return []
        kind, count = cursor.integer(4), cursor.integer(8)
        if kind == _STRING:
            return [cursor.data[cursor.string()].decode(errors="replace") for _ in range(count)]
        return [cursor.integer(_NUMBER_BYTES[kind]) for _ in range(count)]

    def with_text(self, key: str, text: str) -> Blob:
        """The whole file, with another value for a setting that it has."""
        place, encoded = self.values[key], text.encode()
        value = struct.pack("<IQ", _STRING, len(encoded)) + encoded
        head = self.data[: place.start] + value + self.data[place.stop :]
        # Tensors are placed relative to the padded end of the header, so only the padding changes.
        return Blob(self.path, head + self._padding(head), len(self.data) + len(self._padding(self.data)))

    def _padding(self, head: bytes) -> bytes:
        place = self.values.get("general.alignment")
        alignment = int.from_bytes(self.data[place][4:], "little") if place else 0
        return bytes(-len(head) % (alignment or _DEFAULT_ALIGNMENT))


class _Cursor:
    def __init__(self, data: mmap.mmap | bytes) -> None:
        self.data = data
        self.position = 0

    def skip(self, count: int) -> slice:
        start, self.position = self.position, self.position + count
        if self.position > len(self.data):
            raise ValueError("it ends too early")
        return slice(start, self.position)

    def integer(self, width: int) -> int:
        return int.from_bytes(self.data[self.skip(width)], "little")

    def string(self) -> slice:
        return self.skip(self.integer(8))

    def value(self) -> slice:
        start, kind, count = self.position, self.integer(4), 1
        if kind == _ARRAY:
            kind, count = self.integer(4), self.integer(8)
        if kind == _STRING:
            for _ in range(count):
                self.string()
        elif kind in _NUMBER_BYTES:
            self.skip(count * _NUMBER_BYTES[kind])
        else:
            raise ValueError(f"it holds a value of unknown type {kind}")
        return slice(start, self.position)


def read_header(path: Path) -> Header:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return _parse(path, _Cursor(data))
    except ValueError as error:
        raise UsageError(
            f"{path} is not a usable GGUF file: {error}.",
            "Name a complete GGUF file, or the folder that holds a model's safetensors.",
        ) from error


def _parse(path: Path, cursor: _Cursor) -> Header:
    if cursor.data[cursor.skip(4)] != b"GGUF" or cursor.integer(4) not in (2, 3):
        raise ValueError("it does not begin like GGUF version 2 or 3")
    tensors, settings = cursor.integer(8), cursor.integer(8)
    values = {cursor.data[cursor.string()].decode(): cursor.value() for _ in range(settings)}
    for _ in range(tensors):
        cursor.string()
        cursor.skip(cursor.integer(4) * 8 + 4 + 8)  # the dimensions, the type and the offset
    return Header(path, cursor.data[: cursor.position], values)
