"""From a model's reply to new bytes, all or nothing."""

from collections.abc import Mapping
from dataclasses import dataclass

from ruchat.core.files import Files
from ruchat.core.patches import Refusal, Scope
from ruchat.core.reasoning import split_reasoning
from ruchat.core.symbols import Syntax
from ruchat.edits import guards
from ruchat.edits.document import lines_of
from ruchat.edits.draft import MAX_FILE_BYTES, Draft
from ruchat.edits.exact import apply_diff, apply_replacement
from ruchat.edits.fenced import apply_code
from ruchat.edits.forms import Code, FileDiff, Replacement
from ruchat.edits.permissions import Permissions
from ruchat.edits.refusal import RefusedError
from ruchat.edits.reply import check_count, read_reply
from ruchat.edits.runner_settings import check_runner_settings
from ruchat.edits.weakening import altered_tests

MAX_REPLY_CHARACTERS = 256_000


@dataclass(frozen=True)
class Patch:
    changes: Mapping[str, bytes | None]  # None deletes the file
    altered_tests: tuple[str, ...] = ()  # existing tests, or their files, whose passing now proves nothing


def build_patch(
    reply: str, files: Files, scope: Scope, syntax: Syntax, *, cut_off: bool = False
) -> Patch | Refusal:
    if cut_off:
        return Refusal(
            kind="cut_off", message="The reply was cut off by the length limit. Write only what changes."
        )
    if len(reply) > MAX_REPLY_CHARACTERS:
        return Refusal(
            kind="too_large", message=f"The reply is over {MAX_REPLY_CHARACTERS:,} characters long."
        )
    draft = Draft(files, scope, syntax)
    try:
        _apply(split_reasoning(reply.removeprefix("\ufeff")).answer, draft)
        return _judged(draft)
    except RefusedError as error:
        return error.refusal


def rewrite(texts: Mapping[str, str], files: Files, scope: Scope, syntax: Syntax) -> Patch | Refusal:
    """The patch that gives each file its new text, which has LF endings."""
    draft = Draft(files, scope, syntax)
    try:
        for path, text in texts.items():
            if len(text) > MAX_FILE_BYTES:
                raise RefusedError("too_large", f"{path} would be over {MAX_FILE_BYTES:,} bytes long.")
            draft.open(path).replace_all(lines_of(text))
        return _judged(draft)
    except RefusedError as error:
        return error.refusal


def _apply(answer: str, draft: Draft) -> None:
    edits = read_reply(answer, draft.planned)
    check_count(sum(max(len(edit.hunks), 1) if isinstance(edit, FileDiff) else 1 for edit in edits))
    code: list[Code] = []
    for edit in edits:
        match edit:
            case Replacement():
                apply_replacement(draft, edit)
            case FileDiff():
                apply_diff(draft, edit)
            case Code():
                code.append(edit)
    edited = len(code) < len(edits)
    if not (code and apply_code(draft, code, edited)) and not edited:
        raise RefusedError(
            "no_edit",
            "The reply holds no edit. Give each changed definition in full, in a code fence, "
            "or a SEARCH/REPLACE block under the file's path.",
        )


def _judged(draft: Draft) -> Patch:
    changes, goal, syntax = draft.changes(), Permissions(draft.scope.goal), draft.syntax
    if not changes:
        raise RefusedError("unchanged", "The reply leaves the code exactly as it was. It has to change.")
    guards.check_size(changes, draft.scope.limits)
    changes = [guards.narrowed(change, syntax) for change in changes]
    for change in changes:
        guards.check_elision(change)
        guards.check_syntax(change, syntax)
        check_runner_settings(change, goal)
    altered = altered_tests(changes, goal, syntax)
    guards.check_definitions(changes, goal, syntax)
    guards.check_substance(changes, goal, syntax)
    return Patch({change.path: change.data for change in changes}, altered)
