"""Reduces a JSON schema to what Ollama's grammar compiler survives. Validate the reply afterwards."""

from collections.abc import Mapping
from typing import Any

_PLAIN = frozenset({"type", "enum", "const", "required", "description", "minimum", "maximum"})
_SCHEMAS = frozenset({"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"})
_SCHEMAS_BY_NAME = frozenset({"properties", "$defs", "definitions"})
# A bound is compiled into that many repetitions, and about 2,000 of them crash the runner.
_LARGEST_BOUNDS = {"minLength": 500, "maxLength": 500, "minItems": 20, "maxItems": 20}


def safe_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Keeps only keywords known to be harmless: a `pattern` can bring the whole server down."""
    safe: dict[str, Any] = {}
    for key, value in schema.items():
        if key in _SCHEMAS:
            safe[key] = _nested(value)
        elif key in _SCHEMAS_BY_NAME and isinstance(value, dict):
            safe[key] = {name: _nested(member) for name, member in value.items()}
        elif _is_harmless(key, value):
            safe[key] = value
    return safe


def _nested(value: object) -> object:
    if isinstance(value, list):
        return [_nested(item) for item in value]
    return safe_schema(value) if isinstance(value, dict) else value


def _is_harmless(key: str, value: object) -> bool:
    if key in _LARGEST_BOUNDS:
        return isinstance(value, int) and value <= _LARGEST_BOUNDS[key]
    return key in _PLAIN or (key == "$ref" and str(value).startswith("#"))
