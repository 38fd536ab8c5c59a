"""Choosing the kind of the next attempt. A rung that cannot help with this plan is passed over."""

from collections.abc import Sequence

from ruchat.core.context import Context
from ruchat.core.patches import Refusal
from ruchat.core.profile import Rung, Technique
from ruchat.core.symbols import Symbol
from ruchat.core.work import Attempt, Plan

WIDE: tuple[Rung, ...] = ("files", "explore")
SHORT_BODY_LINES = 8


def next_rung(
    context: Context, technique: Technique, plan: Plan, earlier: Sequence[Attempt]
) -> tuple[Rung, int]:
    """The rung, and a sample number where the likeliest answer is already known."""
    ladder = [rung for rung in technique.ladder if technique.prefill or rung != "lines"] or ["rewrite"]
    climbed = 0
    for attempt in earlier:
        climbed = next(
            (n + 1 for n in _from(climbed, ladder) if ladder[n % len(ladder)] == attempt.method), climbed + 1
        )
    for number in _from(climbed, ladder):
        rung = ladder[number % len(ladder)]
        if rung not in WIDE and not (plan.steps and all(step.symbol for step in plan.steps)):
            rung = "files"
        if _applies(rung, context, plan, earlier):
            is_stale = any(each.method == rung and isinstance(each.outcome, Refusal) for each in earlier[-1:])
            return rung, len(earlier) if rung == "sample" or is_stale or number >= len(ladder) else 0
    return "sample", len(earlier)


def _from(start: int, ladder: Sequence[Rung]) -> range:
    return range(start, start + len(ladder))


def _applies(rung: Rung, context: Context, plan: Plan, earlier: Sequence[Attempt]) -> bool:
    written = _written_subject(context, plan)
    match rung:
        case "nudge":
            runs = bool(context.open_failures) and all(each.kind != "load" for each in context.open_failures)
            return bool(written and runs) and all(each.method != rung for each in context.since_progress)
        case "lines":
            return bool(written and context.open_failures) and all(each.method != rung for each in earlier)
        case "afresh":
            # What a hidden body did is lost unless a test insists on it.
            return bool(written and (context.open_failures or written.end - written.body < SHORT_BODY_LINES))
        case "repair":
            return bool(earlier) and _is_repairable(earlier[-1], plan)
        case "rewrite" | "sample" | "files" | "explore":
            return True


def _written_subject(context: Context, plan: Plan) -> Symbol | None:
    """The plan's one function, if it has a body already."""
    symbol = plan.steps[0].symbol if len(plan.steps) == 1 and not plan.steps[0].changes_signature else None
    stubs = [each.symbol for each in (context.places.suspects if context.places else ()) if each.is_stub]
    is_function = symbol and symbol.kind in ("function", "method") and symbol.start <= symbol.end
    return symbol if is_function and symbol not in stubs else None


def _is_repairable(attempt: Attempt, plan: Plan) -> bool:
    """Told only that a value is wrong, a small model hands the same code back. An error names its line."""
    files = {step.file for step in plan.steps if not (step.symbol and step.symbol.is_test)}
    return any(
        len(plan.steps) > 1 or any(place.path in files for place in failure.locations[-1:])
        for failure in attempt.failures
    )
