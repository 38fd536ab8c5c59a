"""From a model's reply to new bytes, all or nothing."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ruchat.core.chat import split_reasoning
from ruchat.core.repository import Files, stem
from ruchat.core.symbols import Syntax
from ruchat.core.work import Refusal, Scope
from ruchat.edits.changes import Change, with_moves
from ruchat.edits.document import RefusedError, lines_of
from ruchat.edits.draft import MAX_FILE_BYTES, Draft
from ruchat.edits.fenced import apply_code
from ruchat.edits.forms import Code, Edit, FileDiff, Lines, Replacement
from ruchat.edits.guards import basic
from ruchat.edits.guards.elision import check_any_remark, check_elision, is_elision
from ruchat.edits.paths import normalized
from ruchat.edits.quoted import (
    already_exists,
    apply_diff,
    apply_replacement,
    replace_exactly,
    replace_loosely,
)
from ruchat.edits.reply import check_count, read_reply
from ruchat.goal.permissions import Permissions

MAX_REPLY_CHARACTERS = 256_000


@dataclass(frozen=True)
class Patch:
    changes: Mapping[str, bytes | None]  # None deletes the file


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
        quotes_nothing = _apply(split_reasoning(reply.removeprefix("\ufeff")).answer, draft)
        patch = _checked(draft)
        _check_reply(with_moves(draft.changes()), draft, quotes_nothing=quotes_nothing)
    except RefusedError as error:
        return error.refusal
    return patch


def rewrite(texts: Mapping[str, str], files: Files, scope: Scope, syntax: Syntax) -> Patch | Refusal:
    """The patch that gives each file its new text, which has LF endings."""

    def edit(draft: Draft) -> None:
        _check_lengths(texts)
        for path, text in texts.items():
            draft.open(path).replace_all(lines_of(text))

    return _step(edit, Draft(files, scope, syntax))


def replace_in(path: str, old: str, new: str, files: Files, scope: Scope, syntax: Syntax) -> Patch | Refusal:
    """One step of a draft: `new` in place of the one match of `old`. An empty `old` creates the file."""

    def edit(draft: Draft, *, exactly: bool) -> None:
        found = draft.resolve(path, lambda _: bool(old))
        if not old:
            if (document := draft.peek(found)) and document.text.strip():
                raise already_exists(found, document)
            draft.open(found, new).write(new)
            return
        document, texts = draft.existing(found), [text.replace("\r\n", "\n") for text in (old, new)]
        if not (exactly and replace_exactly(document, *texts)):
            replace_loosely(found, document, *texts)

    outcome = _step(partial(edit, exactly=True), Draft(files, scope, syntax))
    if isinstance(outcome, Refusal) and outcome.kind == "syntax":  # both texts may lack their indentation
        indented = _step(partial(edit, exactly=False), Draft(files, scope, syntax))
        return indented if isinstance(indented, Patch) else outcome
    return outcome


def write_step(
    texts: Mapping[str, str | None], files: Files, scope: Scope, syntax: Syntax
) -> Patch | Refusal:
    """One step of a draft: each file gets its text. None deletes a file or a folder."""

    def edit(draft: Draft) -> None:
        wanted = {normalized(path): text for path, text in texts.items()}
        _check_lengths(wanted)
        sketch = [
            Change.of(path, draft.original(path), None if text is None else text.encode(errors="replace"))
            for path, text in wanted.items()
        ]
        for change in with_moves(sketch):
            if change.moved:  # so that it keeps its encoding and line endings
                draft.rename(change.source, change.path)
            elif change.deleted:
                draft.delete(change.path)
        for path, text in wanted.items():
            if text is not None:
                draft.open(path, text).write(text)

    return _step(edit, Draft(files, scope, syntax))


def asks_for_more(reply: str, diff: str, planned: Sequence[str]) -> bool:
    """Whether a reply holds an edit that the draft, whose diff this is, lacks."""
    try:
        edits = read_reply(reply, planned)
    except RefusedError:
        return True  # so that the model hears why
    added, removed, context = (
        _stripped(line[1:] for line in diff.split("\n") if line[:1] == mark) for mark in "+- "
    )

    def is_new(edit: Edit) -> bool:
        if isinstance(edit, Code):
            # A fence is an edit only under a line that holds nothing but its file's name.
            path = edit.label.path if edit.label and edit.is_labelled else None
            is_headed = path and re.search(rf"^[#/*` ]*{re.escape(path)}[*`: ]*$", reply, re.M)
            lines = _stripped(edit.lines)
            is_excerpt = bool(lines & added) and any(map(is_elision, lines))
            return bool(is_headed and not is_excerpt and lines - added - context)
        if isinstance(edit, FileDiff) and not edit.hunks:
            return not (edit.source and f" a/{edit.source.path} " in diff)
        return any(new - old - added or old - new - removed for old, new in _sides(edit))

    return any(map(is_new, edits))


def check_file(change: Change, syntax: Syntax) -> None:
    """The guards that need not wait for the rest of the change."""
    check_elision(change, syntax)
    basic.check_syntax(basic.narrowed(change, syntax), syntax)


def _check_lengths(texts: Mapping[str, str | None]) -> None:
    for path, text in texts.items():
        if len(text or "") > MAX_FILE_BYTES:
            raise RefusedError("too_large", f"{path} would be over {MAX_FILE_BYTES:,} bytes long.")


def _step(edit: Callable[[Draft], None], draft: Draft) -> Patch | Refusal:
    try:
        edit(draft)
        return _checked(draft)
    except RefusedError as error:
        return error.refusal


def _checked(draft: Draft) -> Patch:
    if not (changes := draft.changes()):
        raise RefusedError("unchanged", "The edit leaves the code exactly as it was. It has to change.")
    for change in with_moves(changes):
        check_file(change, draft.syntax)
    return Patch({change.path: change.data for change in changes})


def _apply(answer: str, draft: Draft) -> bool:
    """Whether the reply was code alone, with no edit that quotes the text it replaces."""
    named = [path for path in draft.tree if path in answer] if draft.scope.is_open else []
    edits = read_reply(answer, list(dict.fromkeys([*draft.planned, *named])))
    check_count(
        sum(len(edit.hunks) * (not edit.deletes) if isinstance(edit, FileDiff) else 1 for edit in edits)
    )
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
    return not edited


def _check_reply(changes: Sequence[Change], draft: Draft, *, quotes_nothing: bool) -> None:
    """A small model's slips, caught in the very reply that makes them."""
    scope, syntax, goal = draft.scope, draft.syntax, Permissions.of(draft.scope)
    if scope.is_open:
        _refuse_stray(changes, draft)
        return
    for change in changes if scope.focus else ():
        check_any_remark(change)
    if quotes_nothing or scope.focus:
        basic.check_definitions([basic.narrowed(each, syntax) for each in changes], goal, syntax)
    basic.check_substance(changes, goal, syntax)


def _refuse_stray(changes: Sequence[Change], draft: Draft) -> None:
    """A reply that only defines a planned file's code again, in a file of its own, has the wrong path."""
    if len(changes) != 1 or not (change := changes[0]).created or change.path in draft.planned:
        return
    names = {
        each.name for each in draft.syntax.definitions(change.path, change.new) if each.kind != "variable"
    }
    for path, document in draft.editable() if stem(change.path) not in draft.scope.goal else ():
        if (
            document
            and names
            and names <= {each.name for each in draft.syntax.definitions(path, document.text)}
        ):
            raise RefusedError(
                "ambiguous", f"{change.path} does not exist, and {path} defines the same. Give its path."
            )


def _sides(edit: Replacement | FileDiff) -> Iterator[tuple[set[str], set[str]]]:
    pairs: Sequence[tuple[Lines, Lines]] = (
        edit.readings[:1] if isinstance(edit, Replacement) else [(each.old, each.new) for each in edit.hunks]
    )
    return ((_stripped(old), _stripped(new)) for old, new in pairs)


def _stripped(lines: Iterable[str]) -> set[str]:
    return set(filter(None, map(str.strip, lines)))
