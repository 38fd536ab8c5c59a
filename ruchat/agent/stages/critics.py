"""Reviews the real diff from several angles at once, on one frozen Context."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

from pydantic import field_validator

from ruchat.agent import prompting
from ruchat.agent.asking import ask, read_json
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.runner import Outcome
from ruchat.agent.step import BudgetSpentError, Step
from ruchat.agent.tools.reviewing import ReadAround
from ruchat.core.context import Context
from ruchat.core.data import Frozen
from ruchat.core.events import Reviewed
from ruchat.core.team import Critic
from ruchat.core.text import some_of
from ruchat.core.work import Review

VALIDATOR = Critic(task="Was the goal met?")
VERDICT_TOKENS = 200
MOST_CANDIDATES = 3
VERDICT_SCHEMA = {
    "type": "object",
    "properties": {
        "verdict": {"enum": ["approve", "reject"]},
        "reason": {"type": "string", "maxLength": 300},
    },
    "required": ["verdict", "reason"],
}
UNREADABLE = "gave no readable verdict"
_SYNONYMS = {"approved": "approve", "rejected": "reject", "object": "reject", "request_changes": "reject"}
EVIDENCE = {
    "fixed": "Checks that failed before now pass, and no other check broke.",
    "unbroken": "No check broke, but none shows that the goal was met.",
    "unchecked": "No check has run.",
}


class Verdict(Frozen):
    verdict: Literal["approve", "reject"]
    reason: str = ""

    @field_validator("verdict", mode="before")
    @classmethod
    def _as_models_spell_it(cls, written: object) -> str:
        word = str(written).strip().lower()
        return _SYNONYMS.get(word, word)

    @field_validator("reason", mode="before")
    @classmethod
    def _may_be_null(cls, written: object) -> str:
        return str(written or "").strip()


async def critics(context: Context, step: Step) -> Outcome:
    panel = _panel(context, step)
    around: tuple[str, ...] = ()
    if panel and context.spec.reads_intent and context.latest and (candidate := context.latest.candidate):
        around = await step.lane("around:").call(ReadAround(since=context.spec.snapshot.tree), candidate.tree)
    lanes = {
        role: partial(_review, context, role, name, critic, around) for role, (name, critic) in panel.items()
    }
    reviews = dict(zip(panel, await step.side_by_side(lanes), strict=True))
    objected = any(_buys_a_round(context, role, panel[role][1], review) for role, review in reviews.items())
    said = tuple(Reviewed(review=review) for review in reviews.values() if review)
    return Outcome("objected" if objected or _wants_another(context) else "done", said)


def _wants_another(context: Context) -> bool:
    """A doubt buys one more candidate. A weak model writes several, until one has proof or two agree."""
    latest, passed = context.latest, sum(each.passed for each in context.attempts)
    if latest is None or latest.judgement is None or not latest.passed:
        return False
    if context.spec.actors["Worker"].profile.technique.trusted_critic:
        return bool(latest.doubt) and passed == 1
    is_unsure = latest.behaviour or latest.doubt or context.lacks_proof(latest)
    is_alone = bool(is_unsure) and context.votes_for(latest) == 1
    # Two that agree outweigh a test that the same model wrote, but not the user's own example.
    is_weighty = any(each.snippet for each in context.reproductions) or latest.judgement.bypassed
    return bool(is_alone or (latest.doubt and is_weighty)) and passed < MOST_CANDIDATES


def _panel(context: Context, step: Step) -> dict[str, tuple[str, Critic]]:
    team = context.spec.team
    everyone = {f"Critic_{number}": named for number, named in enumerate(team.critics.items())}
    if only := context.node.only:
        return {only: everyone.get(only, (only, VALIDATOR))}
    panel: dict[str, tuple[str, Critic]] = {}
    for role, (name, critic) in everyone.items():
        prompter = Prompter(context, step, role)
        advisers = sum(not seated.blocking for _, seated in panel.values())
        if critic.blocking or prompter.asks(when=advisers < prompter.technique.advisory_critics):
            panel[role] = name, critic
    return panel


async def _review(
    context: Context, role: str, name: str, critic: Critic, around: Sequence[str], step: Step
) -> Review | None:
    prompter, attempt = Prompter(context, step, role), context.latest
    diff = prompting.without_headers(attempt.candidate.diff) if attempt and attempt.candidate else ""
    evidence = attempt.judgement.evidence if attempt and attempt.judgement else "unchecked"
    shown = prompter.shorten(diff, prompter.room * 2 // 3)
    if shown != diff:
        step.note(
            "warning", f"The diff is too long for the window of the critic {name}, which saw part of it."
        )
    doubts = [*prompting.doubts(attempt.candidate), attempt.doubt] if attempt and attempt.candidate else []
    required = {
        "task": critic.task,
        "diff": shown,
        "evidence": "\n".join(filter(None, [EVIDENCE[evidence], *doubts, *_about_the_draft(context, name)])),
    }
    optional = {
        "rules": context.rules,
        "around": around,
        "background": prompting.background(context),
        "summary": context.summary,
    }
    try:
        reply = await ask(
            prompter, Prompt("critic", required, optional), VERDICT_TOKENS, json_schema=VERDICT_SCHEMA
        )
    except BudgetSpentError:
        return None  # the verdicts that the others have given still count
    if reply is None:
        return None
    if verdict := read_json(reply, Verdict):
        return Review(critic=name, verdict=verdict.verdict, reason=verdict.reason or "gave no reason")
    return Review(critic=name, verdict="unreadable", reason=UNREADABLE)


def _about_the_draft(context: Context, critic: str) -> Iterator[str]:
    candidate = context.latest.candidate if context.latest else None
    if not (candidate and context.plan and context.dialogue and context.is_drafting):
        return
    if left := [each for each in context.plan.steps if each.action and each.file not in candidate.files]:
        yield f"Planned, and left alone: {some_of([f'{each.file} ({each.action})' for each in left])}."
    reviews = (
        review for attempt in context.attempts for review in attempt.reviews if review.critic == critic
    )
    if objections := [review.reason for review in reviews if review.verdict == "reject"]:
        yield f"You objected to an earlier version: {objections[-1]}"
        yield f"Its author now says: {context.dialogue.summary or 'nothing'}"


def _buys_a_round(context: Context, role: str, critic: Critic, review: Review | None) -> bool:
    """A blocking critic may object until the rounds are spent. Any other gets one more round."""
    if review is None or review.verdict == "approve":
        return False
    if not context.spec.actors[role].profile.technique.trusted_critic:
        return False
    before = (old for attempt in context.attempts for old in attempt.reviews if old.critic == review.critic)
    return critic.blocking or (review.verdict == "reject" and all(old.verdict != "reject" for old in before))
