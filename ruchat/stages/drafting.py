"""The plan that follows from the evidence alone."""

from collections.abc import Iterator

from ruchat.core.context import Context
from ruchat.core.work import Places, Plan, PlanStep

DOUBT = 0.5  # what a failed round leaves of the belief in its plan
NEAR_THE_TOP = 0.5  # suspects with this share of the best score join the scope
MAX_EXTRA_FILES = 3


def draft_plan(context: Context, places: Places) -> Plan | None:
    """The likeliest plan, given the rounds that each has already failed."""

    def belief(option: tuple[float, tuple[PlanStep, ...]]) -> float:
        label = Plan(steps=option[1], files=()).label
        attempts = [attempt for attempt in context.since_progress if attempt.subject == label]
        failed = {each.round for each in attempts} - {each.round for each in attempts if each.passed}
        return option[0] * DOUBT ** len(failed)

    best = max(_options(context, places), key=belief, default=None)
    if best is None:
        return None
    top = max((suspect.score for suspect in places.suspects), default=0)
    near = dict.fromkeys(each.symbol.path for each in places.suspects if each.score >= NEAR_THE_TOP * top)
    return with_scope(context, places, best[1], also=tuple(near)[:MAX_EXTRA_FILES])


def with_scope(
    context: Context,
    places: Places,
    steps: tuple[PlanStep, ...],
    also: tuple[str, ...] = (),
    summary: str = "",
) -> Plan:
    files = [
        *(step.file for step in steps),
        *places.new_files,
        *places.named_files,
        *places.mechanical_files,
        *also,
        *(context.spec.predecessor.files if context.spec.predecessor else ()),
    ]
    fixed = context.spec.files
    ordered = [path for path in (*files, *fixed) if not fixed or path in fixed]
    return Plan(steps=steps, files=tuple(dict.fromkeys(ordered)), summary=summary)


def _options(context: Context, places: Places) -> Iterator[tuple[float, tuple[PlanStep, ...]]]:
    """Suspects score at most 1. What the goal asks for outright starts above that."""
    if places.missing:
        yield 3.0, tuple(PlanStep(file=symbol.path, symbol=symbol) for symbol in places.missing)
    elif places.new_files:
        yield 3.0, tuple(PlanStep(file=path) for path in places.new_files)
    if places.reshaped:
        subject, *callers = places.reshaped
        action = f"Update its call of `{subject.short_name}`."
        first = PlanStep(file=subject.path, symbol=subject, changes_signature=True)
        followers = (
            PlanStep(file=each.path, symbol=each, action=action, follows=subject.short_name)
            for each in callers
        )
        yield 2.5, (first, *followers)
    for suspect in places.suspects:
        yield suspect.score, (PlanStep(file=suspect.symbol.path, symbol=suspect.symbol),)
    if files := places.named_files or places.mechanical_files or context.spec.files:
        yield 0.01, tuple(PlanStep(file=path) for path in files)
