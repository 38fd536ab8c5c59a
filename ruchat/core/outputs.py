"""What stages and runs have produced, as named texts."""

from collections.abc import Iterable

from ruchat.core import events as e
from ruchat.core.context import Context
from ruchat.core.patches import Refusal


def output_of(events: Iterable[e.Event]) -> str:
    """Of one stage: what a gate shows, and what a pattern is matched against."""
    return "\n".join(filter(None, map(_text, events)))


def _text(event: e.Event) -> str:
    match event:
        case e.Located(places=places):
            return "\n".join(each.symbol.label for each in places.suspects)
        case e.Documented():
            return f"{event.rules}\n{event.documents}".strip()
        case e.Planned(plan=plan):
            return plan.text
        case e.Proposed(outcome=outcome):
            return outcome.message if isinstance(outcome, Refusal) else outcome.diff
        case e.Judged(judgement=judgement):
            return (
                "\n".join(each.line for each in judgement.regressed + judgement.remaining)
                or judgement.evidence
            )
        case e.Reviewed(review=review):
            return f"{review.critic}: {review.verdict}: {review.reason}"
        case e.Summarized():
            return event.summary
        case e.Answered(answer=answer):
            return answer.text
        case e.Inspected():
            return "\n".join(each.text for each in event.findings)
        case e.TestWritten():
            return "\n".join(each.line for each in event.failures)
        case e.Delegated():
            return "\n".join(event.goals)
        case e.GaveUp() | e.ScopeRequested():
            return event.reason
    return ""


def artifacts_of(context: Context) -> dict[str, str]:
    candidates = (attempt.candidate for attempt in (context.best, *reversed(context.attempts)) if attempt)
    named = {
        "plan": context.plan.text if context.plan else "",
        "diff": next((candidate.diff for candidate in candidates if candidate), ""),
        "answer": context.answer.text if context.answer else "",
        "baseline.log": context.baseline_log,
    }
    for number, attempt in enumerate(context.attempts, start=1):
        named[f"attempt-{number}.diff"] = attempt.candidate.diff if attempt.candidate else ""
        named[f"attempt-{number}.log"] = attempt.judgement.log if attempt.judgement else ""
    return {name: text for name, text in named.items() if text}
