"""Choosing the kind of the next attempt. A rung that cannot help with this plan is passed over."""

from collections.abc import Sequence

from ruchat.core.context import Context
from ruchat.core.examples import EXAMPLE
from ruchat.core.patches import Refusal
from ruchat.core.profile import Rung
from ruchat.core.symbols import Symbol
from ruchat.core.work import Attempt, Plan
from ruchat.stages.prompting import Speaker

WIDE: tuple[Rung, ...] = ("files", "explore")
SHORT_BODY_LINES = 8
TOOLS_WINDOW = 4096  # in less, the tools leave no room for the code


def next_rungs(
    speaker: Speaker, plan: Plan, earlier: Sequence[Attempt], count: int
) -> list[tuple[Rung, int]]:
    """As if each were to bring nothing."""
    rungs: list[tuple[Rung, int]] = []
    for _ in range(count):
        rungs.append(next_rung(speaker, plan, earlier))
        nothing = Refusal(kind="exhausted", message="")
        earlier = [*earlier, Attempt(round=0, subject=plan.label, method=rungs[-1][0], outcome=nothing)]
    return list(dict.fromkeys(rungs))


def next_rung(speaker: Speaker, plan: Plan, earlier: Sequence[Attempt]) -> tuple[Rung, int]:
    """The rung, and a sample number where its likeliest answer is already known."""
    ladder = speaker.technique.ladder
    if not (plan.steps and all(step.symbol for step in plan.steps)):
        ladder = tuple(rung if rung in WIDE else "files" for rung in ladder)
    for attempt in earlier:  # the ladder is a ring
        passed = next((n + 1 for n, rung in enumerate(ladder) if rung == attempt.method), 0)
        ladder = ladder[passed:] + ladder[:passed]
    rung: Rung = next((rung for rung in ladder if _applies(rung, speaker, plan, earlier)), "sample")
    # These see the last failure, so only a refusal leaves their question as it was.
    same_question = earlier if rung not in (*WIDE, "repair") else [a for a in earlier[-1:] if not a.candidate]
    is_known = rung == "sample" or any(attempt.method == rung for attempt in same_question)
    return rung, len(earlier) if is_known else 0


def _applies(rung: Rung, speaker: Speaker, plan: Plan, earlier: Sequence[Attempt]) -> bool:
    context, technique = speaker.context, speaker.technique
    written = _written_subject(context, plan)
    match rung:
        case "nudge":
            # One example is too easy to satisfy by chance.
            tests = [each for each in context.open_failures if not each.id.startswith(EXAMPLE)]
            runs = tests and all(each.kind != "load" for each in tests)
            return bool(written and runs) and all(
                each.method != rung for each in (*context.since_progress, *earlier)
            )
        case "lines":
            return bool(written and context.open_failures) and technique.prefill
        case "afresh":
            # What a hidden body did is lost unless a test insists on it.
            return bool(written and (context.open_failures or written.end - written.body < SHORT_BODY_LINES))
        case "repair":
            failures = earlier[-1].failures if earlier else ()
            return any(technique.learns_from_tests or each.kind == "load" for each in failures)
        case "explore":
            return technique.window >= TOOLS_WINDOW or "files" not in technique.ladder
        case "rewrite" | "sample" | "files":
            return True


def _written_subject(context: Context, plan: Plan) -> Symbol | None:
    """The plan's one function, if it has a body already."""
    symbol = plan.steps[0].symbol if len(plan.steps) == 1 and not plan.steps[0].changes_signature else None
    stubs = [each.symbol for each in (context.places.suspects if context.places else ()) if each.is_stub]
    is_function = symbol and symbol.kind in ("function", "method") and symbol.start <= symbol.end
    return symbol if is_function and symbol not in stubs else None
