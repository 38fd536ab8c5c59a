"""JSON schemas that users write. A reference to anything outside the schema is never fetched."""

from typing import Any

from ruchat.core.errors import UsageError
from ruchat.core.text import clip


def require_valid(schema: dict[str, Any], source: str) -> None:
    from jsonschema import SchemaError
    from jsonschema.validators import validator_for

    try:
        validator_for(schema).check_schema(schema)
    except SchemaError as error:
        raise UsageError(
            f"{source} is not a JSON schema: at {error.json_path}, {clip(error.message, 300)}.", "Correct it."
        ) from error
    if outside := [target for target in _references(schema) if not target.startswith("#")]:
        raise UsageError(f"{source} refers to {outside[0]}, which is not fetched.", "Copy it into $defs.")


def fault_in(value: Any, schema: dict[str, Any]) -> str:
    """Empty for a value that fits."""
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        error = best_match(validator_for(schema)(schema, registry=Registry()).iter_errors(value))
    except (Unresolvable, RecursionError) as trouble:
        raise UsageError(
            f"A $ref in the schema leads nowhere: {clip(str(trouble), 200)}.", "Correct it."
        ) from None
    return f"at {error.json_path}, {clip(error.message, 300)}" if error else ""


def _references(part: Any) -> list[str]:
    if isinstance(part, list):
        return [target for item in part for target in _references(item)]
    if not isinstance(part, dict):
        return []
    own = [part["$ref"]] if isinstance(part.get("$ref"), str) else []
    return own + _references(list(part.values()))
