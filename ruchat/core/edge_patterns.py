"""Regular expressions from a team's file. Rust's engine takes linear time, so none can stall a run."""

from functools import cache

from pydantic_core import SchemaError, SchemaValidator, core_schema


@cache
def _compiled(pattern: str) -> SchemaValidator:
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))


def fault_in(pattern: str) -> str:
    try:
        _compiled(pattern)
    except SchemaError as error:
        return str(error).strip().rpartition("\n")[2].strip().removeprefix("error: ")
    return ""


def occurs(pattern: str, text: str) -> bool:
    return _compiled(pattern).isinstance_python(text)
