"""How each event changes the Context."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import Any, assert_never

from ruchat.core import events as e
from ruchat.core.context import Context, Effect, Hold
from ruchat.core.limits import Limits, Usage
from ruchat.core.spec import RunSpec
from ruchat.core.team import END, JUDGING_A_CHANGE
from ruchat.core.work import Attempt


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
            here, edge = context.position, spec.team.stages[event.stage].next[event.signal]
            hold = context.hold or (
                Hold(here, {}, edge) if here.is_out_of_rounds(edge, spec.limits) else None
            )
            return replace(context, position=here.follow(edge, spec.limits), effects={}, hold=hold)
        case e.BudgetSpent():
            is_last = context.position.stage == spec.team.last
            return replace(
                context,
                position=context.position.jump(END if is_last else spec.team.last or END),
                effects={},
                budget_spent=True,
                reason=event.reason,
                hold=context.hold or Hold(context.position, context.effects),
            )
        case e.Denied():
            return _after_denial(context, event.reason)
        case e.Told():
            return replace(context, guidance=(*context.guidance, event.text))
        case e.Answered():
            return replace(context, answer=event.answer)
        case e.ModelAnswered() | e.ToolRan() | e.Noted() | e.ApprovalAsked() | e.ApprovalGiven():
            return _after_effect(replace(context, effects={**context.effects, event.key: event}), event)
        case e.TargetsChosen():
            return replace(context, targets=event.targets, baseline_log=event.log)
        case e.Located():
            return replace(context, places=event.places)
        case e.Documented():
            return replace(context, rules=event.rules, documents=event.documents)
        case e.Planned():
            return replace(context, plan=event.plan, scope_request=None, planner=context.position.stage)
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
            running = replace(
                context, status="running", reason=context.reason if context.budget_spent else None
            )
            return _with_limits(running, event.limits) if event.limits else running
        case e.CheckoutChanged():
            return replace(context, applied=event.applied)
        case _:
            assert_never(event)


def _with_limits(context: Context, limits: Limits) -> Context:
    context, hold = replace(context, spec=context.spec.model_copy(update={"limits": limits})), context.hold
    if hold is None or context.position.stage != END:
        return context
    if hold.edge and hold.position.is_out_of_rounds(hold.edge, limits):
        return context
    position = hold.position.follow(hold.edge, limits) if hold.edge else hold.position
    return replace(
        context, position=position, effects=hold.effects, hold=None, budget_spent=False, reason=None
    )


def _after_denial(context: Context, reason: str) -> Context:
    """A person's no always buys a round, and the places are ranked again with the reason in mind."""
    stage = context.position.stage
    kind = context.spec.team.stages[stage].kind
    subject = context.best if kind == "commit" else context.latest if kind in JUDGING_A_CHANGE else None
    if subject:
        context = _amend(context, context.attempts.index(subject), denial=reason)
    writers = (name for name, node in context.spec.team.stages.items() if node.kind == "worker")
    planner = (context.planner or next(writers, stage)) if subject else stage
    return replace(
        context,
        position=context.position.next_round(planner),
        effects={},
        hold=None,
        places=None if reason else context.places,
        guidance=(*context.guidance, reason) if reason else context.guidance,
    )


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
