from ruchat.models.request import safe_schema


def test_what_crashes_the_server_is_removed_at_every_depth():
    risky = {"type": "string", "pattern": r"(?=a)\d", "maxLength": 2001}
    schema = {
        "$defs": {"A": risky},
        "properties": {"a": {"anyOf": [{"items": risky}, {"$ref": "other.json"}]}},
    }
    plain = {"type": "string"}
    assert safe_schema(schema) == {
        "$defs": {"A": plain},
        "properties": {"a": {"anyOf": [{"items": plain}, {}]}},
    }


def test_the_shape_is_kept_even_for_a_property_named_pattern():
    schema = {
        "type": "object",
        "properties": {"pattern": {"type": "string", "maxLength": 80}, "kind": {"$ref": "#/$defs/Kind"}},
        "required": ["pattern"],
        "additionalProperties": False,
        "$defs": {"Kind": {"enum": ["a", {"pattern": "b"}]}},
    }
    assert safe_schema(schema) == schema
