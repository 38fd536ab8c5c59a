"""Weighing a candidate that breaks no check: by the Intent, the report's calls, added tests and behaviour."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ruchat.agent.proof.added_tests import proving_tests
from ruchat.agent.proof.behaviour import behaviour_of, only_rearranges
from ruchat.agent.tools.tool import Workbench
from ruchat.core.checks import GOAL, Failure, Judgement
from ruchat.core.intent import Intent, Reproduction
from ruchat.edits.changes import Change
from ruchat.goal.fulfilment import Comparison
from ruchat.goal.reports import fails_as_before, failure_of, is_mended


def off_the_goal(judgement: Judgement, why: str) -> Judgement:
    return judgement.failing(Failure(id=GOAL, check=GOAL, summary=why, kind="check"))


def doubted(judgement: Judgement, why: str) -> Judgement:
    return judgement.model_copy(update={"doubt": judgement.doubt or why})


@dataclass
class Weighing:
    """Of the workbench's present tree."""

    bench: Workbench
    intent: Intent
    is_strict: (
        bool  # the model is so weak that a change with no visible effect is more likely wrong than right
    )

    @cached_property
    def _changes(self) -> list[Change]:
        return self.bench.changes_since(self.bench.base_tree)

    @cached_property
    def _code(self) -> Comparison:
        before = self.bench.index_with({each.path: each.before for each in self._changes})
        paths = [each.path for each in self._changes]
        return Comparison(before, self.bench.index, paths, self.bench.spec.goal, self.intent)

    def by_names(self, judgement: Judgement) -> Judgement:
        is_due = self.intent.renames or judgement.evidence != "fixed"  # else the tests have decided
        fault = next(self._code.unmet(), "") if is_due and (self.intent.new_names or self.intent.gone) else ""
        if is_due and self.is_strict and self.intent.kind == "signature":
            fault = fault or self._code.same_signature()
        return off_the_goal(judgement, fault) if fault else judgement

    def by_cause(self, judgement: Judgement) -> Judgement:
        if self.intent.kind not in ("fix", "checks") or not (helper := self._code.bypassed()):
            return judgement
        why = f"The change stops calling `{helper.name}`. If the fault lies there, its other callers keep it."
        return doubted(judgement, why).model_copy(update={"bypassed": helper})

    async def by_calls(self, judgement: Judgement, reproductions: Sequence[Reproduction]) -> Judgement:
        calls = [(each, each.snippet) for each in reproductions if each.snippet]
        seen = [(each, (await self.bench.observe([snippet]))[0]) for each, snippet in calls]
        unmet = [(each, new) for each, new in seen if not is_mended(each, new)]
        for each, new in unmet:
            if each.is_binding:
                return judgement.failing(failure_of(each, new))
            is_no_better = new is None or new.error or (each.old and new.outcome == each.old.outcome)
            if self.is_strict and is_no_better and len(unmet) == len(seen):
                return off_the_goal(judgement, failure_of(each, new).summary)
        unmet += [(each, new) for each, new in seen if fails_as_before(each, new)]
        shown = [each.failure.id for each, new in seen if each.is_conclusive and (each, new) not in unmet]
        # A value beside a traceback may be about something else, so it does not undo that the error is gone.
        is_proof = not unmet or (not self.is_strict and all(each.is_partial for each, _ in unmet))
        if shown and is_proof and judgement.evidence != "fixed":
            judgement = judgement.proven("example", shown)
        if unmet and all(each.old and new and new.outcome == each.old.outcome for each, new in seen):
            judgement = judgement.model_copy(update={"misses_the_report": True})
        return doubted(judgement, f"{failure_of(*unmet[0]).summary}.") if unmet else judgement

    async def by_added_tests(self, judgement: Judgement) -> Judgement:
        tests = await proving_tests(self.bench, self._changes)
        doubt = judgement.doubt * judgement.misses_the_report  # the test may be about something else
        return judgement.proven("written", tests).model_copy(update={"doubt": doubt}) if tests else judgement

    async def by_behaviour(self, judgement: Judgement) -> Judgement:
        """For a change to behaviour that has no proof."""
        is_a_bug = self.intent.kind == "fix"
        if (is_a_bug or self.is_strict) and (why := self._code.unrelated()):
            return off_the_goal(judgement, why)
        if (found := await behaviour_of(self.bench, self._code)) is None:
            return judgement
        if not found.is_unchanged:
            judgement = judgement.model_copy(update={"behaviour": judgement.behaviour + found.digest})
        if not found.is_unchanged or found.ran_every_line is False:  # then the inputs missed the change
            return judgement
        why = f"The old and the new code give the same results for all {found.inputs} inputs that were tried."
        if self.is_strict or (is_a_bug and found.ran_every_line and only_rearranges(self._code)):
            return off_the_goal(judgement, f"{why} Change what it does.")
        return doubted(judgement, why)
