"""The tools that make a candidate, and the other answers that a Worker can give."""

from typing import ClassVar

from pydantic.json_schema import SkipJsonSchema

from ruchat.code.mechanical.change import completions, mechanical_change
from ruchat.code.undefined import undefined_names
from ruchat.core.checks import Failure
from ruchat.core.errors import ForbiddenPathError
from ruchat.core.patches import Refusal, Scope
from ruchat.core.text import split_lines
from ruchat.core.work import Candidate
from ruchat.edits.patch import Patch, build_patch, rewrite
from ruchat.edits.permissions import mentions
from ruchat.tools.tool import Call, Tool
from ruchat.tools.workbench import Workbench


class ApplyPatch(Tool[Candidate | Refusal]):
    """Give your final answer: a unified diff, or SEARCH/REPLACE blocks under each file's path."""

    name: ClassVar = "apply_patch"
    effect: ClassVar = "write"
    is_answer: ClassVar = True
    diff: str
    path: str = ""
    # Set by the stage. Healing accepts only the arguments in the schema, so a model cannot widen its scope.
    scope: SkipJsonSchema[Scope] = Scope(files=())
    cut_off: SkipJsonSchema[bool] = False
    complete: SkipJsonSchema[bool] = False

    async def run(self, bench: Workbench) -> Candidate | Refusal:
        reply = f"{self.path}\n{self.diff}" if self.path else self.diff
        patch = build_patch(reply, bench.worktree, self.scope, bench.syntax, cut_off=self.cut_off)
        return write_candidate(bench, patch, self.scope, complete=self.complete)


class ApplyMechanically(Tool[Candidate | Refusal]):
    name: ClassVar = "apply_mechanically"
    effect: ClassVar = "write"
    scope: Scope
    failures: tuple[Failure, ...]

    async def run(self, bench: Workbench) -> Candidate | Refusal:
        texts = mechanical_change(bench.index, self.scope.goal, self.failures)
        return write_candidate(
            bench, rewrite(texts, bench.worktree, self.scope, bench.syntax), self.scope, complete=False
        )


class CloseDraft(Tool[Candidate | Refusal]):
    """The present tree as one change to the base tree, if the guards let it pass."""

    name: ClassVar = "close_draft"
    effect: ClassVar = "write"
    scope: Scope

    async def run(self, bench: Workbench) -> Candidate | Refusal:
        start, tree, repository = bench.spec.snapshot.tree, bench.worktree.tree, bench.repository
        if tree in (start, bench.base_tree):
            return Refusal(kind="unchanged", message="The code is as it was at the start.")
        return Candidate(
            tree=tree, diff=repository.diff(start, tree), files=repository.changed_files(start, tree)
        )


class RequestScope(Call):
    """Ask for leave to edit a file that the plan does not list."""

    name: ClassVar = "request_scope"
    is_answer: ClassVar = True
    path: str
    reason: str = ""


class GiveUp(Call):
    """Say that the goal cannot be met, and why."""

    name: ClassVar = "give_up"
    is_answer: ClassVar = True
    reason: str


def write_candidate(
    bench: Workbench, patch: Patch | Refusal, scope: Scope, *, complete: bool
) -> Candidate | Refusal:
    if isinstance(patch, Refusal):
        return patch
    old_texts = {path: bench.text(path) or "" for path in patch.changes}
    try:
        tree = bench.worktree.write(patch.changes)
    except ForbiddenPathError as error:
        return Refusal(kind="forbidden", message=error.cause)
    if complete and (texts := completions(bench.index, old_texts)):
        completed = rewrite(texts, bench.worktree, scope, bench.syntax)
        tree = tree if isinstance(completed, Refusal) else bench.worktree.write(completed.changes)
    for path in (path for path in old_texts if complete and path.endswith(".py")):
        undefined = undefined_names(old_texts[path], bench.text(path) or "")
        if names := [name for name in undefined if not mentions(scope.goal, name)]:  # a later step may add it
            return Refusal(kind="undefined", message=f"{path} uses `{names[0]}`, which is not defined.")
    start = bench.spec.snapshot.tree
    if tree in (start, bench.base_tree):
        return Refusal(kind="unchanged", message="The reply leaves the code as it was at the start.")
    files = bench.repository.changed_files(start, tree)
    if len(files) > scope.limits.files:
        return Refusal(kind="too_large", message=f"The whole change may touch {scope.limits.files} files.")
    changed = [
        label
        for path, old_text in old_texts.items()
        for label, _ in _definitions(bench, path, bench.text(path) or "")
        - _definitions(bench, path, old_text)
    ]
    return Candidate(
        tree=tree,
        diff=bench.repository.diff(start, tree),
        files=files,
        symbols=tuple(sorted(changed)),
        altered_tests=patch.altered_tests,
    )


def _definitions(bench: Workbench, path: str, text: str) -> set[tuple[str, str]]:
    lines = split_lines(text)
    found = bench.syntax.definitions(path, text)
    return {(each.label, "".join(lines[each.start - 1 : each.end])) for each in found if each.kind != "class"}
