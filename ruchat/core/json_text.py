"""JSON as models write it: among prose, in fences, with raw newlines in strings."""

import json
from collections.abc import Iterator
from typing import Any

_MAX_MISSES = 16


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """The complete top-level objects in a text."""
    position = misses = 0
    while misses < _MAX_MISSES:
        if (position := text.find("{", position)) < 0:
            return
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(text, position)
            json.dumps(value, ensure_ascii=False).encode()  # half a surrogate pair cannot be recorded
        except (ValueError, RecursionError):
            position, misses = position + 1, misses + 1
        else:
            position = end
            yield value
