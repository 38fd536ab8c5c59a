"""Finds the edits in a reply, in whichever form they were written."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from ruchat.core.text import regex
from ruchat.edits.diffs import is_diff, opens_as_diff, read_diff
from ruchat.edits.document import RefusedError, lines_of, text_of, trimmed
from ruchat.edits.forms import FENCE, TAKEN, Code, Edit, FileDiff, Replacement, read_blocks, read_fences
from ruchat.edits.paths import Label, label_in, label_inside, suffix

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

MAX_EDITS = 100
MAX_COMMENT_RUN = 1_000  # Python's grammar takes quadratic time over a run of comment lines
_UNFENCED_WIDTH = 5_000


@dataclass(frozen=True)
class _Payload:
    """The text of a patch, to be read as a reply is."""

    label: Label | None
    text: str


def read_reply(text: str, planned: Sequence[str], *, in_call: bool = False) -> list[Edit]:
    lines = lines_of(text)
    _check_comment_runs(lines)
    if opens_as_diff(lines) and not any(line.startswith(("```", "<<<<")) for line in lines):
        return [*read_diff(lines, None, planned, fenced=in_call)]
    calls = (
        _edits_in_calls(text, planned)
        if text.lstrip().startswith(("{", "[", "<tool")) and not in_call
        else []
    )
    if calls:
        return calls
    blocks, rest = read_blocks(lines, planned)
    check_count(sum(1 for line in rest if FENCE.fullmatch(line)) // 2)
    fences, prose = read_fences(rest, planned)
    edits: list[Edit] = [*blocks]
    code: list[Code] = []
    for fence in fences:
        if TAKEN in fence.lines:
            continue
        if _holds_diff(fence):
            edits += read_diff(fence.lines, fence.label, planned, fenced=True)
        elif (
            not in_call
            and _may_hold_call(fence)
            and (calls := _edits_in_calls(text_of(fence.lines), planned))
        ):
            edits += calls
        elif trimmed(fence.lines) or fence.is_labelled:
            code.append(fence)
    if is_diff(prose):
        edits += read_diff(prose, label_inside(prose[0], planned), planned, fenced=False)
    if not edits and not code and not in_call:
        edits = _edits_in_calls(text_of(prose), planned)
    if edits:  # Beside exact edits, a fence that names no file only illustrates them.
        return [*edits, *(fence for fence in code if fence.is_labelled)]
    return [*code, *_unfenced(prose, planned)]


def check_count(edits: int) -> None:
    if edits > MAX_EDITS:
        raise RefusedError("too_large", f"The reply holds {edits} edits; the limit is {MAX_EDITS}.")


def _check_comment_runs(lines: Sequence[str]) -> None:
    marks = (line.lstrip("+ \t").startswith("#") for line in lines if line.strip())
    if any(is_comment and len(list(run)) > MAX_COMMENT_RUN for is_comment, run in groupby(marks)):
        raise RefusedError("too_large", f"The reply has over {MAX_COMMENT_RUN:,} comment lines in a row.")


def _holds_diff(fence: Code) -> bool:
    if fence.label and suffix(fence.label.path) in (".diff", ".patch"):
        return False
    return fence.language in ("diff", "patch", "udiff") or opens_as_diff(fence.lines)


def _may_hold_call(fence: Code) -> bool:
    is_data_file = fence.label is not None and suffix(fence.label.path) == ".json"
    return not is_data_file and "".join(fence.lines[:3]).lstrip().startswith(("{", "["))


def _edits_in_calls(text: str, planned: Sequence[str]) -> list[Edit]:
    edits: list[Edit] = []
    for call in _read_calls(text):
        if not isinstance(call, _Payload):
            edits.append(call)
            continue
        for edit in read_reply(call.text, planned, in_call=True):
            if isinstance(edit, FileDiff):
                edits.append(
                    replace(edit, source=edit.source or call.label, target=edit.target or call.label)
                )
            else:
                edits.append(replace(edit, label=edit.label or call.label))
    return edits


def _unfenced(prose: Sequence[str], planned: Sequence[str]) -> list[Code]:
    lines = trimmed(prose)
    if not lines or max(map(len, lines)) > _UNFENCED_WIDTH:
        return []
    label = label_in(lines[0], planned)
    if label and label.firm and label_inside(lines[0].strip("*`"), planned):
        return [Code(label, tuple(lines[1:]), fenced=False)]
    return [Code(None, tuple(lines), fenced=False)]


def _read_calls(text: str) -> list[Edit | _Payload]:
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


def _calls(value: object) -> Iterator[Edit | _Payload]:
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


def _call(fields: Mapping[str, str]) -> Edit | _Payload | None:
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
    return _Payload(label, text) if (text := diff or content) else None


def _simplified(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())
