"""Finds the edits in a reply, in whichever form they were written."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from ruchat.edits.blocks import TAKEN, read_blocks
from ruchat.edits.calls import Payload, read_calls
from ruchat.edits.diffs import is_diff, opens_as_diff, read_diff
from ruchat.edits.document import lines_of, text_of, trimmed
from ruchat.edits.fences import FENCE, read_fences
from ruchat.edits.forms import Code, Edit, FileDiff
from ruchat.edits.paths import label_in, label_inside, suffix
from ruchat.edits.refusal import RefusedError

MAX_EDITS = 100
MAX_COMMENT_RUN = 1_000  # Python's grammar takes quadratic time over a run of comment lines
_UNFENCED_WIDTH = 5_000


def read_reply(text: str, planned: Sequence[str], *, in_call: bool = False) -> list[Edit]:
    lines = lines_of(text)
    _check_comment_runs(lines)
    if opens_as_diff(lines) and not any(line.startswith(("```", "<<<<")) for line in lines):
        return [*read_diff(lines, None, planned, fenced=in_call)]
    calls = _calls(text, planned) if text.lstrip().startswith(("{", "[", "<tool")) and not in_call else []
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
        elif not in_call and _may_hold_call(fence) and (calls := _calls(text_of(fence.lines), planned)):
            edits += calls
        elif trimmed(fence.lines) or fence.is_labelled:
            code.append(fence)
    if is_diff(prose):
        edits += read_diff(prose, label_inside(prose[0], planned), planned, fenced=False)
    if not edits and not code and not in_call:
        edits = _calls(text_of(prose), planned)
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


def _calls(text: str, planned: Sequence[str]) -> list[Edit]:
    edits: list[Edit] = []
    for call in read_calls(text):
        if not isinstance(call, Payload):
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
