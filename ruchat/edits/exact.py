"""Applies the edits that quote the text they replace: SEARCH/REPLACE blocks and diffs."""

from collections.abc import Sequence

from ruchat.edits.document import Document, Splice, loose, trimmed
from ruchat.edits.draft import Draft
from ruchat.edits.fenced import add_definitions
from ruchat.edits.forms import FileDiff, Hunk, Lines, Replacement
from ruchat.edits.matching import find, fitted, no_match, splice_for
from ruchat.edits.paths import Label
from ruchat.edits.refusal import RefusedError, excerpt


def apply_replacement(draft: Draft, edit: Replacement) -> None:
    searches = [search for search, _ in edit.readings]
    path = _target(draft, edit.label, searches, is_new=not any(map(trimmed, searches)))
    document = draft.peek(path)
    quoting = [(search, replace) for search, replace in edit.readings if trimmed(search)]
    for search, replace in quoting:
        if document and (splice := splice_for(path, document, search, replace)):
            document.apply(splice)
            return
    search, replace = edit.readings[-1]
    if trimmed(search):
        raise no_match(path, draft.existing(path), search)
    if not document or not trimmed(document.lines):
        draft.open(path).replace_all(replace)
    elif not add_definitions(draft, path, replace):
        raise already_exists(path, document)


def apply_diff(draft: Draft, diff: FileDiff) -> None:
    searches = [hunk.old for hunk in diff.hunks]
    path = _target(draft, diff.target, searches, is_new=diff.creates or diff.renames)
    if diff.deletes:
        draft.delete(path)
        return
    if diff.renames and diff.source and (source := draft.resolve(diff.source.path)) != path:
        draft.rename(source, path)
        if not diff.hunks:
            return
    quotes = any(trimmed(hunk.old) for hunk in diff.hunks)
    document = draft.open(path) if diff.creates or (diff.hunks and not quotes) else draft.existing(path)
    if diff.creates and trimmed(document.lines):
        raise already_exists(path, document)
    drift = 0
    for hunk in diff.hunks:
        splice = _hunk_splice(path, document, hunk, None if hunk.line is None else hunk.line + drift)
        document.apply(splice)
        drift += len(splice.lines) - (splice.end - splice.start)
        if hunk.final_newline is not None:
            document.final_newline = hunk.final_newline


def _hunk_splice(path: str, document: Document, hunk: Hunk, hint: int | None) -> Splice:
    if not document.lines and not trimmed(hunk.old):
        return Splice(0, 0, hunk.new)
    if not trimmed(hunk.old):
        if hint is None or document.lines[hint : hint + len(hunk.old)] != list(hunk.old):
            raise RefusedError("ambiguous", f"A hunk for {path} has no context lines to show where it goes.")
        start = min(max(hint, 0), len(document.lines))
        return Splice(start, start + len(hunk.old), hunk.new)
    # With no numbers, the text after @@ names the definition that the hunk is in.
    keys, heading = document.loose_lines if hunk.heading and hint is None else [], loose(hunk.heading)
    if keys.count(heading) == 1 and (spans := find(document, hunk.old, keys.index(heading))):
        return fitted(document, spans[0], hunk.old, hunk.new)
    if splice := splice_for(path, document, hunk.old, hunk.new, hint):
        return splice
    raise no_match(path, document, hunk.old)


def _target(draft: Draft, label: Label | None, searches: Sequence[Lines], *, is_new: bool) -> str:
    """The file that the edit names, or else the one planned file that it fits."""
    if label and label.firm:
        return draft.resolve(label.path, lambda _: not is_new)
    quotes = [search for search in searches if trimmed(search)]
    editable = dict(draft.editable())
    if label and (named := draft.mentioned(label)) in draft.tree and named and named not in editable:
        editable[named] = draft.peek(named)
    if quotes:
        present = {path: document for path, document in editable.items() if document}
        fitting = [path for path in present if any(find(present[path], search) for search in quotes)]
        fitting = fitting or [path for path in present if "\n".join(quotes[-1]).strip() in present[path].text]
    else:
        fitting = [path for path, document in editable.items() if not document or not document.lines]
    choices = fitting or list(editable)
    focus = draft.scope.focus
    for preferred in (label and draft.mentioned(label), focus and focus.path):
        if preferred in choices:
            return str(preferred)
    if len(choices) == 1:
        return choices[0]
    if not fitting and quotes and choices:
        raise RefusedError("no_match", f"The text to replace is in none of: {', '.join(draft.planned)}.")
    raise draft.which_file(choices)


def already_exists(path: str, document: Document) -> RefusedError:
    return RefusedError(
        "no_match",
        f"{path} already exists, so quote the lines to replace. It begins:\n{excerpt(document.lines, 0, 6)}",
    )
