"""Reads edits that a model wrote as JSON tool calls."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ruchat.core.regex import regex
from ruchat.edits.document import lines_of
from ruchat.edits.forms import Code, Edit, Replacement
from ruchat.edits.paths import Label
from ruchat.edits.refusal import RefusedError

_START = regex(r'\{\s{0,80}"')
_EDIT_TOOL = regex(r"(functions?|tools?)?(apply|edit|patch|write|create|(str|search)?replace)[a-z]*")
_NAMES_EDIT_TOOL = regex(r'(?i)"(tool|name)"\s*:\s*"apply.?(patch|diff)"')
_MAX_TRIES = 200

_NAME = ("tool", "name", "toolname", "function", "action")
_NESTED = ("toolcall", "function", "functioncall", "arguments", "args", "parameters", "params", "input")
_PATH = ("path", "file", "filepath", "filename")
_DIFF = ("diff", "patch", "unifieddiff", "input", "edits", "arguments")
_OLD = ("search", "old", "oldstr", "oldstring", "oldtext")
_NEW = ("replace", "new", "newstr", "newstring", "newtext")
_CONTENT = ("content", "contents", "text", "filetext", "code")


@dataclass(frozen=True)
class Payload:
    """The text of a patch, to be read as a reply is."""

    label: Label | None
    text: str


def read_calls(text: str) -> list[Edit | Payload]:
    calls = [call for value in _objects(text) for call in _calls(value)]
    if not calls and _NAMES_EDIT_TOOL.search(text) and text.lstrip().startswith(("{", "<tool_call>")):
        raise RefusedError(
            "no_edit", 'The tool call must be valid JSON: {"tool": "apply_patch", "diff": "…"}.'
        )
    return calls


def _objects(text: str) -> Iterator[object]:
    decoder, position = json.JSONDecoder(strict=False), 0
    for _ in range(_MAX_TRIES):
        if not (start := _START.search(text, position)):
            return
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.end()
        else:
            yield value


def _calls(value: object) -> Iterator[Edit | Payload]:
    several = value.get("tool_calls") if isinstance(value, dict) else None
    for item in several if isinstance(several, list) else [value]:
        if call := _call(_flattened(item)):
            yield call


def _flattened(value: object, depth: int = 3) -> dict[str, str]:
    """The text fields of a call and of its arguments, under simplified names."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = next(_objects(value), None)
    fields: dict[str, str] = {}
    for key, item in value.items() if isinstance(value, dict) and depth else ():
        name = _simplified(key)
        if name in _NESTED and (inner := _flattened(item, depth - 1)):
            fields = inner | fields
        elif isinstance(item, str):
            fields[name] = item
    return fields


def _call(fields: Mapping[str, str]) -> Edit | Payload | None:
    name, path, diff, old, new, content = (
        next((fields[key] for key in keys if key in fields), None)
        for keys in (_NAME, _PATH, _DIFF, _OLD, _NEW, _CONTENT)
    )
    tool = _simplified(name or "")
    if not (
        _EDIT_TOOL.fullmatch(tool) or (name is None and "\n" in fields.get("diff", fields.get("patch", "")))
    ):
        return None
    label = Label(path) if path else None
    if old is not None and new is not None:
        return Replacement(label, ((tuple(lines_of(old)), tuple(lines_of(new))),))
    if content is not None and label and not tool.endswith(("patch", "diff")):
        return Code(label, tuple(lines_of(content)))
    return Payload(label, text) if (text := diff or content) else None


def _simplified(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())
