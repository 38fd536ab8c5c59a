"""Mending what a model writes: JSON among prose, and a tool call's name, argument names, paths and types.

A repair needs a unique match, never guesses its way into a writing tool, and never alters an edit.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from ruchat.agent.tools.tool import Call
from ruchat.core.chat import Reply, ToolCall
from ruchat.core.text import regex

_MAX_MISSES = 16

_TOOL_SYNONYMS = {
    "read_file": ("read", "cat", "open", "openfile", "view", "viewfile", "getfile"),
    "list_dir": ("ls", "list", "listfiles", "listdirectory"),
    "grep": ("search", "searchcode", "searchfiles", "find", "rg", "ripgrep"),
    "symbols": ("outline", "findsymbol", "definition"),
    "retrieve": ("recall", "semanticsearch"),
    "run_checks": ("test", "runtests", "check"),
}
_ARGUMENT_SYNONYMS = {
    "path": ("file", "filepath", "filename", "dir", "directory", "folder"),
    "pattern": ("query", "text", "search", "term"),
    "start": ("startline", "linestart", "from", "line", "offset"),
    "end": ("endline", "lineend", "to"),
    "query": ("pattern", "text", "question"),
    "symbol": ("name", "function"),
    "revision": ("rev", "commit", "ref"),
    "count": ("n", "limit", "max"),
    "diff": ("patch", "edit", "edits", "input"),
    "old": ("oldstring", "oldstr", "oldtext", "search"),
    "new": ("newstring", "newstr", "newtext", "replace"),
    "content": ("text", "filetext"),
    "to": ("destination", "dest", "target", "newpath"),
    "tests": ("test", "path", "file"),
    "summary": ("message", "result"),
}
_EDIT_MARKS = regex(r"^(<{5,} ?SEARCH|@@ |[#*` ]*[\w/-][\w./-]*\.\w+[*`: ]*\n+```)", re.MULTILINE)
_CODE_FENCE = regex(r"^```(?!json|tool_call)\w.*?(?:^```|\Z)", re.MULTILINE | re.DOTALL)
_CALL_START = regex(r'(?:\{\s*"(?:tool|name)"\s*:\s*"|^<function=)(\w+)[">]', re.MULTILINE)
# The form that Qwen's coders are trained on, which reaches the text when they forget a tag around it.
_XML_CALL = regex(r"<function=(\w+)>(.*?)</function>", re.DOTALL)
_XML_ARGUMENT = regex(r"<parameter=(\w+)>\n?(.*?)\n?</parameter>", re.DOTALL)


@dataclass(frozen=True)
class Healed:
    call: Call
    repairs: tuple[str, ...]


@dataclass(frozen=True)
class Unusable:
    message: str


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


def calls_in(reply: Reply) -> tuple[ToolCall, ...]:
    """The native calls, or else those written in a reply that is not an edit."""
    if reply.tool_calls:
        return reply.tool_calls
    text = _outside_code(reply.text)
    if text.startswith("<function="):
        written = _XML_CALL.findall(text)
        return tuple(
            ToolCall(name=name, arguments=dict(_XML_ARGUMENT.findall(body))) for name, body in written
        )
    values = (each for value in json_objects(text) for each in _several(value))
    return tuple(call for value in values if (call := _as_call(value)))


def _several(value: dict[str, Any]) -> list[dict[str, Any]]:
    listed = value.get("tool_calls")
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else [value]


def holds_broken_call(reply: Reply, tools: Sequence[type[Call]]) -> bool:
    """Whether the text begins more calls than can be read."""
    names = {tool.name for tool in tools}
    begun = sum(name in names for name in _CALL_START.findall(_outside_code(reply.text)))
    return not reply.tool_calls and begun > len(calls_in(reply))


def holds_code(reply: Reply) -> bool:
    return _CODE_FENCE.search(reply.text) is not None


def _outside_code(text: str) -> str:
    """From the first call on, whose arguments may hold anything. Empty for a reply that is an edit."""
    code = [fence.span() for fence in _CODE_FENCE.finditer(text)]
    starts = (found.start() for found in re.finditer(r'\{\s*"|<function=', text))
    first = next((at for at in starts if not any(start <= at < end for start, end in code)), len(text))
    return "" if _EDIT_MARKS.search(text[:first]) else text[first:]


def _as_call(value: dict[str, Any]) -> ToolCall | None:
    if isinstance(value.get("function"), dict):
        value = value["function"]
    nested = next((value[key] for key in ("arguments", "parameters", "args") if key in value), None)
    if isinstance(nested, str):
        nested = next(json_objects(nested), None)
    name = value.get("tool") or (value.get("name") if isinstance(nested, dict) else None)
    if not isinstance(name, str):
        return None
    flat = {key: item for key, item in value.items() if key != "tool"}
    return ToolCall(name=name, arguments=nested if isinstance(nested, dict) else flat)


def heal(call: ToolCall, offered: Sequence[type[Call]], paths: Collection[str]) -> Healed | Unusable:
    tools = {tool.name: tool for tool in offered}
    guessable = [name for name, tool in tools.items() if tool.effect != "write"]
    name = _match(call.name.removeprefix("functions."), tools, guessable, _TOOL_SYNONYMS)
    if name is None:
        return Unusable(f"{call.name!r} is not available. You can use: {', '.join(tools)}.")
    tool = tools[name]
    repairs = [f"tool name {call.name!r} read as {name!r}"] if name != call.name else []

    fields = tool.spec().parameters["properties"]
    arguments: dict[str, Any] = {}
    for written, value in call.arguments.items():
        field = _match(written, fields, fields, _ARGUMENT_SYNONYMS)
        if field is None or field in arguments:
            return Unusable(f"{name} does not take {written!r}. It takes: {', '.join(fields) or 'nothing'}.")
        if field != written:
            repairs.append(f"argument {written!r} read as {field!r}")
        if value is not None:
            arguments[field] = value

    if tool.effect != "write":
        arguments = {
            field: _mend_value(field, value, fields[field], paths) for field, value in arguments.items()
        }
    try:
        healed = tool.model_validate(arguments)
    except ValidationError as error:
        problem = error.errors()[0]
        return Unusable(f"{name}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}.")
    written_values = [value for value in call.arguments.values() if value is not None]
    for field, before in zip(arguments, written_values, strict=True):
        if repr(after := healed.model_dump(mode="json", by_alias=True)[field]) != repr(before):
            repairs.append(f"{field} {before!r} read as {after!r}")
    return Healed(healed, tuple(repairs))


def _fold(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _match(
    written: str, known: Collection[str], guessable: Collection[str], synonyms: Mapping[str, Sequence[str]]
) -> str | None:
    folded = _fold(written)
    by_fold = {_fold(name): name for name in known}
    near = [by_fold[each] for each in get_close_matches(folded, by_fold, cutoff=0.8)]
    meant = [name for name in known if folded in synonyms.get(name, ())] or near
    return by_fold.get(folded) or (meant[0] if len(meant) == 1 and meant[0] in guessable else None)


def _mend_value(field: str, value: Any, schema: Mapping[str, Any], paths: Collection[str]) -> Any:
    if schema.get("type") == "array":
        return [value] if isinstance(value, str) else value
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if schema.get("type") == "string" and type(value) in (int, float):
        value = str(value)
    return resolve_path(value, paths) if field == "path" and isinstance(value, str) else value


def resolve_path(written: str, paths: Collection[str]) -> str:
    """The one known file that a loosely written path means; otherwise the path, tidied."""
    path = written.strip(" `'\"*").replace("\\", "/").removeprefix("./") or written
    if written in paths or path in paths or path.startswith("/") or ".." in path.split("/"):
        return written if written in paths else path
    fitting = [known for known in paths if known.endswith(f"/{path}") or path == f"path/to/{known}"]
    return fitting[0] if len(fitting) == 1 else path
