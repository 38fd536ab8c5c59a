"""The state that all stages share: an immutable fold of a run's events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, assert_never

from ruchat.core import events as e
from ruchat.core.checks import Failure
from ruchat.core.limits import Usage
from ruchat.core.repository import Applied, Delivery
from ruchat.core.routing import Position
from ruchat.core.spec import RunSpec
from ruchat.core.team import END
from ruchat.core.work import Attempt, Places, Plan

Effect = e.ModelAnswered | e.ToolRan | e.Noted


@dataclass(frozen=True)
class Context:
    spec: RunSpec
    position: Position
    tree: str  # the starting tree plus any progress that was kept; every candidate starts from it
    status: e.Status = "running"
    reason: str | None = None
    targets: tuple[Failure, ...] | None = None  # None until the baseline has run
    places: Places | None = None
    rules: str = ""
    documents: str = ""
    plan: Plan | None = None
    scope_request: e.ScopeRequested | None = None
    attempts: tuple[Attempt, ...] = ()
    summary: str = ""
    summarized: int = 0  # how many attempts the summary covers
    delivery: Delivery | None = None
    applied: Applied | None = None
    warnings: tuple[str, ...] = ()
    usage: Usage = field(default_factory=Usage)
    answers: Mapping[str, int] = field(default_factory=dict)  # by role
    budget_spent: bool = False
    effects: Mapping[str, Effect] = field(default_factory=dict)  # of the stage in progress

    @classmethod
    def start(cls, spec: RunSpec) -> "Context":
        given = spec.imputations
        position = Position(spec.team.start)
        return cls(spec, position, spec.snapshot.tree, summary=given.history, documents=given.documents)

    @property
    def goal(self) -> str:
        return self.spec.goal

    @property
    def latest(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def progress(self) -> Attempt | None:
        """The attempt that made the current tree."""
        return next((attempt for attempt in reversed(self.attempts) if attempt.kept), None)

    @property
    def since_progress(self) -> tuple[Attempt, ...]:
        """The attempts that started from the current tree."""
        kept = [number for number, attempt in enumerate(self.attempts, start=1) if attempt.kept]
        return self.attempts[max(kept, default=0) :]

    @property
    def open_failures(self) -> tuple[Failure, ...]:
        """The targets that still fail on the current tree."""
        return self.progress.failures if self.progress else self.targets or ()

    @property
    def best(self) -> Attempt | None:
        """Of the candidates that passed their checks: the least contested, best proven, latest."""

        def merit(attempt: Attempt) -> tuple[bool, bool, bool, int]:
            proven = attempt.judgement is not None and attempt.judgement.evidence == "fixed"
            return attempt.hook_output is None, not self.blockers(attempt), proven, -len(attempt.objections)

        return max(
            (attempt for attempt in reversed(self.attempts) if attempt.passed), key=merit, default=None
        )

    def blockers(self, attempt: Attempt) -> list[str]:
        """The blocking critics that have not approved it."""
        approving = {review.critic for review in attempt.reviews if review.verdict == "approve"}
        return [
            name
            for name, critic in self.spec.team.critics.items()
            if critic.blocking and name not in approving
        ]


def fold(spec: RunSpec, events: Iterable[e.Event]) -> Context:
    return reduce(advance, events, Context.start(spec))


def advance(context: Context, event: e.Event) -> Context:
    usage = context.usage.model_copy(update={"seconds": max(context.usage.seconds, event.elapsed)})
    return _apply(replace(context, usage=usage), event)


def _apply(context: Context, event: e.Event) -> Context:
    spec = context.spec
    match event:
        case e.RunStarted() | e.StageStarted():
            return context
        case e.StageFinished():
            return replace(
                context, position=context.position.follow(event.signal, spec.team, spec.limits), effects={}
            )
        case e.BudgetSpent():
            position = context.position.jump(spec.team.last or END)
            return replace(context, position=position, effects={}, budget_spent=True, reason=event.reason)
        case e.ModelAnswered() | e.ToolRan() | e.Noted():
            return _after_effect(replace(context, effects={**context.effects, event.key: event}), event)
        case e.TargetsChosen():
            return replace(context, targets=event.targets)
        case e.Located():
            return replace(context, places=event.places)
        case e.Documented():
            return replace(context, rules=event.rules, documents=event.documents)
        case e.Planned():
            return replace(context, plan=event.plan, scope_request=None)
        case e.ScopeRequested():
            return replace(context, scope_request=event)
        case e.Proposed():
            attempt = Attempt(
                round=context.position.round,
                subject=event.subject,
                method=event.method,
                outcome=event.outcome,
            )
            return replace(context, attempts=(*context.attempts, attempt))
        case e.Judged():
            judged = _amend(context, -1, judgement=event.judgement, kept=event.kept)
            candidate = judged.attempts[-1].candidate
            return replace(judged, tree=candidate.tree) if event.kept and candidate else judged
        case e.Reviewed():
            if context.latest is None:
                return context
            return _amend(context, -1, reviews=(*context.latest.reviews, event.review))
        case e.CommitRefused():
            trees = [attempt.candidate and attempt.candidate.tree for attempt in context.attempts]
            return _amend(context, trees.index(event.tree), hook_output=event.output)
        case e.Summarized():
            return replace(context, summary=event.summary, summarized=len(context.attempts))
        case e.GaveUp():
            return replace(context, reason=event.reason)
        case e.Committed():
            return replace(context, delivery=event.delivery)
        case e.RunEnded():
            return replace(context, status=event.status, reason=event.reason)
        case e.RunResumed():
            return replace(context, status="running", reason=None)
        case e.CheckoutChanged():
            return replace(context, applied=event.applied)
        case _:
            assert_never(event)


def _after_effect(context: Context, event: Effect) -> Context:
    if isinstance(event, e.Noted) and event.level == "warning":
        return replace(context, warnings=(*context.warnings, event.text))
    if isinstance(event, e.ModelAnswered) and event.reply:
        role, before = event.request.role, context.usage
        usage = Usage(
            calls=before.calls + 1,
            prompt_tokens=before.prompt_tokens + event.reply.prompt_tokens,
            output_tokens=before.output_tokens + event.reply.output_tokens,
            seconds=before.seconds,
        )
        return replace(
            context, usage=usage, answers={**context.answers, role: context.answers.get(role, 0) + 1}
        )
    return context


def _amend(context: Context, index: int, **changes: Any) -> Context:
    attempts = list(context.attempts)
    attempts[index] = attempts[index].model_copy(update=changes)
    return replace(context, attempts=tuple(attempts))
