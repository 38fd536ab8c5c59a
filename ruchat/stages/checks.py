"""Judges the latest candidate. One that fails never becomes the Context's tree, which rolls it back."""

from ruchat.core.checks import Judgement
from ruchat.core.context import Context
from ruchat.core.events import Judged
from ruchat.core.work import MECHANICAL, Attempt, Candidate
from ruchat.engine.stage import Outcome
from ruchat.engine.step import Step
from ruchat.tools.survey import Locate
from ruchat.tools.verification import Judge


async def checks(context: Context, step: Step) -> Outcome:
    attempt = context.latest
    if attempt is None or attempt.candidate is None:
        return Outcome("failed")
    judgement = await step.call(judge_for(context, attempt.candidate), attempt.candidate.tree)
    for warning in judgement.warnings:
        step.note("warning", warning)
    if judgement.passed:
        return Outcome("passed", (Judged(judgement=judgement),))
    kept = await _is_progress(context, step, attempt, attempt.candidate, judgement)
    return Outcome("improved" if kept else "failed", (Judged(judgement=judgement, kept=kept),))


def judge_for(context: Context, candidate: Candidate) -> Judge:
    targets = tuple(failure.id for failure in context.targets or ())
    return Judge(targets=targets, files=candidate.files, altered_tests=candidate.altered_tests)


async def _is_progress(
    context: Context, step: Step, attempt: Attempt, candidate: Candidate, judgement: Judgement
) -> bool:
    """Whether it mends one of several broken things. A wrong fix that passes some tests by luck does not."""
    before, after = (
        {each.id for each in failures} for failures in (context.open_failures, judgement.remaining)
    )
    earlier = context.progress.judgement if context.progress else None
    if judgement.regressed or after & set(earlier.fixed if earlier else ()):
        return False
    if attempt.method == MECHANICAL:
        return True
    if not before - after:
        return False
    places = await step.call(Locate(text="", failures=judgement.remaining), candidate.tree)
    return bool(places.missing) or any(
        each.symbol.label not in candidate.symbols for each in places.suspects[:1]
    )
