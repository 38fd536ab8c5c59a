"""The guards that judge a whole change, however it was written."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ruchat.code.dangling import Removals, undefined_names
from ruchat.code.index import CodeIndex
from ruchat.core.checks import Baseline
from ruchat.core.repository import Files, is_test_path
from ruchat.core.text import some_of
from ruchat.core.work import Refusal, Scope
from ruchat.edits.changes import Change
from ruchat.edits.document import RefusedError
from ruchat.edits.guards import basic
from ruchat.edits.guards.assessment import Assessment, BaselineTests
from ruchat.edits.guards.changed_tests import check_doctests, check_tests
from ruchat.edits.guards.runner_settings import check_runner_settings
from ruchat.edits.guards.surroundings import check_surroundings
from ruchat.edits.paths import is_test_data
from ruchat.goal.permissions import Permissions, mentions

MAX_LISTED = 8


@dataclass(frozen=True)
class Overlay:
    """A tree with some files as they are elsewhere. None takes one away."""

    files: Files
    contents: Mapping[str, bytes | None]

    def blobs(self) -> Mapping[str, str]:
        own = {path: _blob_id(data) for path, data in self.contents.items() if data is not None}
        return {path: blob for path, blob in self.files.blobs().items() if path not in self.contents} | own

    def read(self, path: str) -> bytes | None:
        return self.contents[path] if path in self.contents else self.files.read(path)


def guard_change(
    changes: Sequence[Change],
    before: CodeIndex,
    after: CodeIndex,
    scope: Scope,
    baseline: Baseline,
    *,
    is_draft: bool,
) -> Assessment | Refusal:
    """The changes have their moves paired. The size caps are left to the caller."""
    whole = Assessment(changes, before.files, after.syntax, Permissions.of(scope), BaselineTests(baseline))
    try:
        for change in changes:
            check_runner_settings(change, whole)
        check_tests(whole)
        check_surroundings(whole)
        check_doctests(whole)
        _check_removals(whole, Removals(before, after, {each.source: each.path for each in changes}), scope)
        _check_undefined(whole, scope)
        if not is_draft or whole.goal.is_repair:
            basic.check_substance(changes, whole.goal, whole.syntax)
        if not whole.goal.is_cosmetic and basic.is_cosmetic(changes, whole.syntax):
            whole.remark("Only comments or white space change.")
    except RefusedError as error:
        return error.refusal
    return whole


def _check_removals(whole: Assessment, removals: Removals, scope: Scope) -> None:
    # One step of a narrow plan leaves the users of what the goal renames to the next steps.
    uses = [
        use
        for use in removals.uses()
        if not is_test_data(use.path) and not (scope.focus and whole.goal.removes(use.name))
    ]
    if uses:
        names = dict.fromkeys(use.name for use in uses)
        lines = [
            f"`{name}` is gone, but is still used at "
            + _listed([f"{use.path}:{use.line}" for use in uses if use.name == name])
            + "."
            for name in list(names)[:MAX_LISTED]
        ]
        raise RefusedError("undefined", "\n".join([*lines, "Update those places, or keep what they use."]))
    deleted = {each.source for each in whole.changes if each.deleted}
    labels = [
        each.source for each in whole.changes if each.deleted and not whole.goal.removes_path(each.source)
    ]
    gone = [each for each in removals.definitions if each.path not in deleted and not is_test_path(each.path)]
    missed = {each.name for each in gone}
    moved = {
        symbol.name
        for each in whole.changes
        for symbol in whole.syntax.definitions(each.path, each.new)
        if symbol.name in missed and (each.created or not mentions(each.old, symbol.short_name))
    }
    gone = [each for each in gone if each.name not in moved]
    owners = {each.label for each in gone}
    labels += [
        each.label
        for each in gone
        if not whole.goal.removes(each.name) and each.label.rpartition(".")[0] not in owners
    ]
    if labels:
        whole.remark(f"The change removes or renames {_listed(labels)}. No remaining use was found.")


def _check_undefined(whole: Assessment, scope: Scope) -> None:
    for change in whole.changes:
        is_code = change.path.endswith(".py") and not is_test_data(change.path)
        for name in undefined_names(change.old, change.new) if is_code else ():
            if scope.is_open or not mentions(scope.goal, name):  # else a later step may add it
                lines = (at for at, line in enumerate(change.new.split("\n"), 1) if mentions(line, name))
                raise RefusedError(
                    "undefined", f"{change.path}:{next(lines, 1)} uses `{name}`, which is not defined."
                )


def _listed(items: Sequence[str]) -> str:
    return some_of(list(dict.fromkeys(items)), MAX_LISTED)


def _blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
