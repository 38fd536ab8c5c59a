"""Judges the latest candidate. One that fails never becomes the Context's tree, which rolls it back."""

from collections.abc import Iterable

from ruchat.agent.runner import Outcome
from ruchat.agent.step import Step
from ruchat.agent.tools.survey import Locate
from ruchat.agent.tools.verification import AddGenerated, Judge, JudgeAsItIs, WholeChange
from ruchat.checks.generated import failed_for
from ruchat.core.checks import GOAL, Judgement
from ruchat.core.context import Context
from ruchat.core.events import Judged
from ruchat.core.intent import Intent
from ruchat.core.team import DELEGATING
from ruchat.core.text import some_of
from ruchat.core.work import MECHANICAL, Attempt, Candidate
from ruchat.goal.facts import ERROR

OTHER_CAUSES = 3


async def checks(context: Context, step: Step) -> Outcome:
    attempt = context.latest
    if attempt is None or attempt.candidate is None:
        return Outcome("failed")
    judgement = await step.call(judge_for(context, attempt.candidate), attempt.candidate.tree)
    for warning in judgement.warnings:
        step.note("warning", warning)
    for hint in judgement.hints:
        step.lane(hint).note("hint", hint)
    candidate = attempt.candidate
    if judgement.with_test:
        candidate = (await step.call(WholeChange(), judgement.with_test)).built_on(candidate)
    if judgement.passed and context.spec.checks.setup:
        judged = await _with_generated(step, candidate, judgement)
        return Outcome("passed" if judged.judgement.passed else "failed", (judged,))
    if judgement.passed:
        return Outcome(
            "passed", (Judged(judgement=judgement, candidate=candidate if judgement.with_test else None),)
        )
    kept = await _is_progress(context, step, attempt, attempt.candidate, judgement)
    return Outcome("improved" if kept else "failed", (Judged(judgement=judgement, kept=kept),))


def judge_for(context: Context, candidate: Candidate | None = None) -> Judge:
    targets = tuple(failure.id for failure in context.targets or ())
    # What these stages judge does not pass through this one again.
    is_final = context.spec.checks.setup and context.node.kind in ("commit", *DELEGATING)
    judge = JudgeAsItIs if is_final else Judge
    is_weighed = context.spec.reads_intent and context.node.kind != "commit"
    tool = judge(
        targets=targets,
        files=(),
        intent=context.intent or Intent() if is_weighed else None,
        reproductions=context.reproductions,
        is_strict=not context.spec.actors["Worker"].profile.technique.trusted_critic,
    )
    return tool.of(candidate) if candidate else tool


async def _with_generated(step: Step, candidate: Candidate, judgement: Judgement) -> Judged:
    """What was verified is what is committed, so a migration that `setup` wrote joins the candidate."""
    generated = await step.call(AddGenerated(), candidate.tree)
    if generated.fenced_out or not generated.files:
        fenced = failed_for(judgement, generated.fenced_out, "which --file does not allow")
        return Judged(judgement=fenced, candidate=candidate if judgement.with_test else None)
    whole = await step.call(WholeChange(), generated.tree)
    if not whole.files:
        return Judged(judgement=failed_for(judgement, generated.files, "which undoes the whole change"))
    step.note("info", f"`setup` wrote {some_of(generated.files)}, which joins the change.")
    return Judged(judgement=judgement, candidate=whole.built_on(candidate))


async def _is_progress(
    context: Context, step: Step, attempt: Attempt, candidate: Candidate, judgement: Judgement
) -> bool:
    """Whether it mends one of several broken things. A wrong fix that passes some tests by luck does not."""
    before, after = (
        {each.id for each in failures} for failures in (context.open_failures, judgement.remaining)
    )
    earlier = context.progress.judgement if context.progress else None
    if judgement.regressed or GOAL in after or after & set(earlier.fixed if earlier else ()):
        return False
    if attempt.method == MECHANICAL:
        return True
    said = {each.summary for each in context.open_failures}
    altered = [each.summary for each in judgement.remaining if each.id in before and each.summary not in said]
    if not before - after or _errors_in(altered) - _errors_in(said):
        return False
    places = await step.call(Locate(text="", failures=judgement.remaining), candidate.tree)
    # Failures that it has left just as they were may have a cause that ranks lower.
    likely = places.suspects[: 1 if altered else OTHER_CAUSES]
    return bool(places.missing) or any(each.symbol.label not in candidate.symbols for each in likely)


def _errors_in(summaries: Iterable[str]) -> set[str]:
    return {found[0] for each in summaries if (found := ERROR.match(each))} - {"AssertionError"}
