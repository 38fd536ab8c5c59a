"""The tools that make a candidate, with or without a model, and the other answers that a Worker can give."""

from collections.abc import Mapping, Sequence
from time import monotonic
from typing import ClassVar

from pydantic.json_schema import SkipJsonSchema

from ruchat.agent.tools.tool import Call, Tool, Workbench
from ruchat.agent.tools.verification import Judge
from ruchat.core.checks import Failure
from ruchat.core.errors import ForbiddenPathError
from ruchat.core.symbols import Suspect
from ruchat.core.text import plain_text, split_lines
from ruchat.core.work import Candidate, Refusal, Scope
from ruchat.edits.changes import Change, check_size, with_moves
from ruchat.edits.document import RefusedError
from ruchat.edits.guards.whole_change import guard_change
from ruchat.edits.patch import Patch, build_patch, rewrite
from ruchat.edits.refactor.documents import renamed_in_documents
from ruchat.edits.refactor.mechanical import completions, mechanical_change
from ruchat.edits.refactor.moving import importers_after_move
from ruchat.edits.refactor.nudges import nudges
from ruchat.goal.reports import is_mended

NUDGING_SECONDS = 45
MAX_NUDGES = 40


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
        return await _write_candidate(bench, patch, self.scope, complete=self.complete)


class ApplyMechanically(Tool[Candidate | Refusal]):
    name: ClassVar = "apply_mechanically"
    effect: ClassVar = "write"
    scope: Scope
    failures: tuple[Failure, ...]

    async def run(self, bench: Workbench) -> Candidate | Refusal:
        texts = mechanical_change(bench.index, self.scope.goal, self.failures, self.scope.intent)
        scope = self.scope
        if texts and scope.intent and not bench.spec.files:
            documents = renamed_in_documents(bench.index, scope.intent.renames)
            texts, scope = (
                texts | documents,
                scope.model_copy(update={"is_open": scope.is_open or bool(documents)}),
            )
        return await _write_candidate(
            bench, rewrite(texts, bench.worktree, scope, bench.syntax), scope, complete=False
        )


class CloseDraft(Tool[Candidate | Refusal]):
    """The present tree as one change to the base tree, if the guards let it pass."""

    name: ClassVar = "close_draft"
    effect: ClassVar = "write"
    scope: Scope

    async def run(self, bench: Workbench) -> Candidate | Refusal:
        return await _close(bench, self.scope, is_draft=True)


class TryNudges(Tool[Candidate | Refusal]):
    """The likeliest edit that passes; failing that, one that mends some of the failures."""

    name: ClassVar = "try_nudges"
    effect: ClassVar = "execute"
    suspects: tuple[Suspect, ...]
    failures: tuple[Failure, ...]
    judge: Judge  # for any files
    scope: Scope
    must_be_unique: bool = False  # since the failures are met by chance

    async def run(self, bench: Workbench) -> Candidate | Refusal:
        start, deadline = bench.worktree.tree, monotonic() + NUDGING_SECONDS
        options = [
            (suspect.score**2 * nudge.likelihood, {suspect.symbol.path: nudge.text})
            for suspect in self.suspects
            for nudge in nudges(suspect.symbol, bench.text(suspect.symbol.path) or "")
        ]
        partial: list[tuple[int, Candidate]] = []
        passing: list[Candidate] = []
        for _, texts in sorted(options, key=lambda option: -option[0])[:MAX_NUDGES]:
            bench.worktree.restore(start)
            patch = rewrite(texts, bench.worktree, self.scope, bench.syntax)
            candidate = await _write_candidate(bench, patch, self.scope, complete=False)
            if isinstance(candidate, Refusal):
                continue
            if await self._mends_the_calls(bench):
                judgement = await self.judge.of(candidate).run(bench)
                passing += [candidate] * judgement.convinces
                if judgement.mends_some_of(self.failures):
                    partial.append((len(judgement.remaining), candidate))
            if monotonic() > deadline or len(passing) > self.must_be_unique:
                break
        if len(passing) == 1:
            return passing[0]
        if passing:
            return Refusal(kind="exhausted", message="The example cannot tell two small changes apart.")
        if partial:
            return min(partial, key=lambda each: each[0])[1]
        return Refusal(kind="exhausted", message="No change of one operator or bound makes the checks pass.")

    async def _mends_the_calls(self, bench: Workbench) -> bool:
        """Those of the report, which run much sooner than the suite."""
        for each in self.judge.reproductions:
            if each.snippet and not is_mended(each, (await bench.observe([each.snippet]))[0]):
                return False
        return True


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


async def _write_candidate(
    bench: Workbench, patch: Patch | Refusal, scope: Scope, *, complete: bool
) -> Candidate | Refusal:
    """Puts a patch on the present tree, and judges all that has changed since the base tree."""
    if isinstance(patch, Refusal):
        return patch
    try:
        step = [Change.of(path, bench.worktree.read(path), data) for path, data in patch.changes.items()]
        bench.worktree.write(patch.changes)
    except ForbiddenPathError as error:
        return Refusal(kind="forbidden", message=error.cause)
    if complete:
        _complete(
            bench, completions(bench.index, {each.path: each.old for each in step if not each.deleted}), scope
        )
    outcome = await _close(bench, scope, is_draft=False)
    if isinstance(outcome, Refusal) and outcome.kind == "undefined":
        # An importer needs no leave from the plan, only from the user.
        reach = scope.model_copy(update={"is_open": scope.is_open or not bench.spec.files})
        if _complete(bench, _importers(bench, [each for each in with_moves(step) if each.moved]), reach):
            outcome = await _close(bench, scope, is_draft=False)
    return (
        outcome
        if isinstance(outcome, Refusal)
        else outcome.model_copy(update={"symbols": _symbols(bench, step)})
    )


async def _close(bench: Workbench, scope: Scope, *, is_draft: bool) -> Candidate | Refusal:
    start, tree, repository = bench.spec.snapshot.tree, bench.worktree.tree, bench.repository
    if tree in (start, bench.base_tree):
        return Refusal(kind="unchanged", message="The change leaves the code as it was at the start.")
    plain = bench.changes_since(bench.base_tree)
    changes = with_moves(plain)
    try:
        check_size(
            changes if start == bench.base_tree else with_moves(bench.changes_since(start)),
            scope.limits,
            bench.syntax,
        )
    except RefusedError as error:
        return error.refusal
    baseline = await bench.baseline()
    before = bench.index_with({each.path: each.before for each in plain})
    case = guard_change(changes, before, bench.index, scope, baseline, is_draft=is_draft)
    if isinstance(case, Refusal):
        return case
    return Candidate(
        tree=tree,
        diff=repository.diff(start, tree),
        files=repository.changed_files(start, tree),
        symbols=_symbols(bench, changes) if is_draft else (),
        altered_tests=tuple(case.altered_tests),
        changed_tests=tuple(case.changed_tests),
        remarks=tuple(case.remarks),
    )


def _complete(bench: Workbench, texts: Mapping[str, str], scope: Scope) -> bool:
    patch = rewrite(texts, bench.worktree, scope, bench.syntax)
    if isinstance(patch, Patch):
        bench.worktree.write(patch.changes)
    return isinstance(patch, Patch)


def _importers(bench: Workbench, moves: Sequence[Change]) -> dict[str, str]:
    """The texts that follow these moves, found by undoing them all and making them again one by one."""
    contents = {each.source: each.data for each in moves} | dict.fromkeys(each.path for each in moves)
    for move in moves:
        texts = importers_after_move(bench.index_with(contents), move.source, move.path)
        contents |= {move.path: contents[move.source], move.source: None}
        contents |= {path: text.encode() for path, text in texts.items()}
    return {path: text for path, data in contents.items() if data and (text := plain_text(data))}


def _symbols(bench: Workbench, changes: Sequence[Change]) -> tuple[str, ...]:
    changed = (
        _definitions(bench, each.path, each.new) - _definitions(bench, each.path, each.old)
        for each in changes
    )
    return tuple(sorted(label for each in changed for label, _ in each))


def _definitions(bench: Workbench, path: str, text: str) -> set[tuple[str, str]]:
    lines = split_lines(text)
    found = bench.syntax.definitions(path, text)
    return {(each.label, "".join(lines[each.start - 1 : each.end])) for each in found if each.kind != "class"}
