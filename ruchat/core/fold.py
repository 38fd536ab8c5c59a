"""How each event changes the Context. A sub-team has a Context of its own, and shares the run's budgets."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import Any, assert_never

from ruchat.core import events as e
from ruchat.core.context import Context, Effect, Hold, Position
from ruchat.core.events import Delegated
from ruchat.core.spec import RunSpec
from ruchat.core.team import DELEGATING, END, JUDGING_A_CHANGE, Limits, Usage
from ruchat.core.work import DELEGATED, Attempt, Dialogue

_OF_THE_WHOLE_RUN = (
    *("status", "usage", "answers", "windows", "warnings", "hints"),
    *("guidance", "notes", "consultations", "recap"),
)
_BUDGETS = ("max_tokens", "max_calls", "max_seconds")


def enter(context: Context, event: Delegated) -> Context:
    parent = replace(context, effects={}, agenda=event.goals)
    spec = _spec_within(parent, event)
    position = Position(spec.team.start, context.position.visit + 1)
    return _carried(context, replace(Context.start(spec), position=position, tree=event.tree, parent=parent))


def leave_if_ended(context: Context) -> Context:
    parent = context.parent
    if parent is None or context.position.stage != END:
        return context
    is_held = context.hold is not None and not context.handed_back
    return replace(
        _carried(context, parent),
        position=replace(parent.position, visit=context.position.visit),
        returned=(*parent.returned, context),
        hold=parent.hold or (Hold(parent.position, {}, within=context) if is_held else None),
    )


def with_limits(context: Context, limits: Limits) -> Context:
    """A run that a limit has ended goes back to where it met that limit."""
    before = context.root.spec.limits
    changes = {key: value for key, value in limits if value != getattr(before, key)}
    context = _limited(context, changes)
    return _released(context, changes) or context if context.position.stage == END else context


def _released(context: Context, changes: dict[str, Any]) -> Context | None:
    hold, limits = context.hold, context.spec.limits
    if hold is None or (hold.edge and hold.position.is_out_of_rounds(hold.edge, limits)):
        return None
    if hold.within:
        return _released(_limited(_carried(context, hold.within), changes), changes)
    position = hold.position.follow(hold.edge, limits) if hold.edge else hold.position
    return replace(
        context, position=position, effects=hold.effects, hold=None, budget_spent=False, reason=None
    )


def _limited(context: Context, changes: dict[str, Any]) -> Context:
    setup = context.spec.setup.with_limits(changes)
    parent = _limited(context.parent, changes) if context.parent else None
    return replace(context, spec=context.spec.model_copy(update=dict(setup)), parent=parent)


def _carried(source: Context, target: Context) -> Context:
    return replace(target, **{name: getattr(source, name) for name in _OF_THE_WHOLE_RUN})


def _spec_within(parent: Context, event: Delegated) -> RunSpec:
    spec, node, setup = parent.spec, parent.node, parent.spec.subteams[parent.position.stage]
    assert node.team
    budgets = {key: getattr(spec.limits, key) for key in _BUDGETS}
    changes: dict[str, Any] = {
        **dict(setup),
        "team": node.team,
        "team_name": node.team.name,
        "limits": setup.limits.model_copy(update=budgets),
    }
    if event.tree != spec.snapshot.tree:  # a review in the sub-team is of what the run has changed
        moved = {"head_tree": spec.snapshot.tree, "tree": event.tree}
        changes |= {"snapshot": spec.snapshot.model_copy(update=moved), "tests": ()}
    if event.goals:
        goal = event.goals[len(parent.returned)]
        mandate = spec.mandate or spec.goal
        changes |= {"goal": goal, "mandate": mandate if node.kind == "manager" else f"{mandate}\n{goal}"}
    if len(event.goals) > 1:  # what the whole goal must achieve is not asked of each part
        checks = spec.checks
        compared = {**{line: line for line in checks.commands}, **checks.compare}
        changes |= {"tests": (), "checks": checks.model_copy(update={"commands": (), "compare": compared})}
    return spec.model_copy(update=changes)


def fold(spec: RunSpec, events: Iterable[e.Event]) -> Context:
    return reduce(advance, events, Context.start(spec))


def advance(context: Context, event: e.Event) -> Context:
    usage = context.usage.model_copy(update={"seconds": max(context.usage.seconds, event.elapsed)})
    after = _apply(replace(context, usage=usage), event)
    if after.dialogue and after.tree != context.tree:  # a draft lies on top of what is kept
        after = replace(after, dialogue=after.dialogue.model_copy(update={"draft": after.tree}))
    is_outdated = isinstance(event, e.Planned | e.Told | e.Consulted | e.Denied) or after.tree != context.tree
    return leave_if_ended(replace(after, reserve=()) if is_outdated else after)


def _apply(context: Context, event: e.Event) -> Context:
    spec = context.spec
    match event:
        case e.RunStarted() | e.StageStarted():
            return context
        case e.StageFinished():
            here, node = context.position, spec.team.stages[event.stage]
            edge = node.next[event.signal] if event.matched is None else node.when[event.matched]
            hold = context.hold or (
                Hold(here, {}, edge) if here.is_out_of_rounds(edge, spec.limits) else None
            )
            return replace(
                context,
                position=here.follow(edge, spec.limits),
                effects={},
                hold=hold,
                finished=event,
                returned=(),
            )
        case e.Delegated():
            return enter(context, event)
        case e.Continued():
            return replace(context, position=context.position.jump(context.position.stage), effects={})
        case e.Conversed(dialogue=dialogue):
            if dialogue and context.dialogue:
                entries = (*context.dialogue.entries[: event.kept], *dialogue.entries)
                dialogue = dialogue.model_copy(update={"entries": entries})
            return replace(context, dialogue=dialogue, turns=context.turns + 1)
        case e.HandedBack():
            return replace(context, handed_back=True)
        case e.TestWritten():
            targets = (*(context.targets or ()), *event.failures)
            return replace(context, tree=event.tree, test_tree=event.tree, targets=targets, places=None)
        case e.Inspected():
            context = replace(context, inspections={**context.inspections, context.name: event})
            if (latest := context.latest) and latest.candidate and latest.candidate.tree == event.tree:
                return _amend(context, -1, findings=(*latest.findings, *event.findings))
            return context
        case e.BudgetSpent():
            return _after_budget(context, event.reason)
        case e.Denied():
            return _after_denial(context, event.reason)
        case e.Told():
            return _guided(context, event.text)
        case e.Consulted():
            asked = (*context.consultations, (event.question, event.answer))
            return replace(_guided(context, event.answer) if event.answer else context, consultations=asked)
        case e.Recapped():
            return replace(context, recap=event.recap)
        case e.Understood():
            return replace(context, intent=event.intent)
        case e.Reproduced():
            binding = (each.failure for each in event.reproductions if each.is_binding)
            known = (*context.reproductions, *event.reproductions)
            return replace(context, reproductions=known, targets=(*(context.targets or ()), *binding))
        case e.Answered():
            notes = {**context.notes, event.by: event.answer.text} if event.by else context.notes
            return replace(context, answer=event.answer, notes=notes)
        case e.ModelAnswered() | e.ToolRan() | e.Noted() | e.ApprovalAsked() | e.ApprovalGiven():
            return _after_effect(replace(context, effects={**context.effects, event.key: event}), event)
        case e.WindowShrank():
            return replace(context, windows={**context.windows, event.model: event.window})
        case e.TargetsChosen():
            return replace(
                context, targets=event.targets, other_failures=event.other_failures, baseline_log=event.log
            )
        case e.Located():
            return replace(context, places=event.places)
        case e.Documented():
            return replace(context, rules=event.rules, documents=event.documents)
        case e.Planned():
            return replace(context, plan=event.plan, scope_request=None, planner=context.position.stage)
        case e.ScopeRequested():
            return replace(context, scope_request=event)
        case e.Reserved():
            return replace(context, reserve=event.proposals)
        case e.Proposed():
            attempt = Attempt(
                round=context.position.round,
                subject=event.subject,
                method=event.method,
                outcome=event.outcome,
            )
            return replace(context, attempts=(*context.attempts, attempt), reserve=context.reserve[1:])
        case e.Judged():
            judged = _amend(context, -1, judgement=event.judgement, kept=event.kept)
            judged = _amend(judged, -1, outcome=event.candidate) if event.candidate else judged
            candidate = judged.attempts[-1].candidate
            return replace(judged, tree=candidate.tree) if event.kept and candidate else judged
        case e.Reviewed():
            if context.latest is None:
                return context
            return _amend(context, -1, reviews=(*context.latest.reviews, event.review))
        case e.CommitRefused():
            for index, attempt in enumerate(context.attempts):
                if attempt.candidate and attempt.candidate.tree == event.tree:
                    context = _amend(context, index, hook_output=event.output)
            return context
        case e.Summarized():
            return replace(context, summary=event.summary, summarized=len(context.attempts))
        case e.GaveUp():
            return replace(context, reason=event.reason)
        case e.Committed():
            return replace(context, delivery=event.delivery)
        case e.RunEnded():
            return replace(context, status=event.status, reason=event.reason, remedies=event.hints)
        case e.RunResumed():
            running = replace(
                context,
                status="running",
                reason=context.reason if context.budget_spent else None,
                remedies=(),
            )
            running = with_limits(running, event.limits) if event.limits else running
            return running if event.retries is None else _retrying(running, event.retries)
        case e.CheckoutChanged():
            return replace(context, applied=event.applied, is_undone=event.applied is None)
        case _:
            assert_never(event)


def _retrying(context: Context, index: int) -> Context:
    """One that a hook refused goes to the commit again, and one that failed to the checks."""
    earlier = context.attempts[index]
    changes = {"hook_output": None, "is_retried": True} | ({} if earlier.passed else {"judgement": None})
    kind = "commit" if earlier.passed else "checks"
    stage = next((name for name, node in context.spec.team.stages.items() if node.kind == kind), END)
    return replace(
        context,
        attempts=(*context.attempts, earlier.model_copy(update=changes)),
        position=context.position.jump(stage),
        effects={},
        hold=None,
        budget_spent=False,
        reason=None,
    )


def _after_budget(context: Context, reason: str) -> Context:
    """The run goes to its last stage, by way of the checks where the Worker has a draft."""
    here, hold = context.position, Hold(context.position, context.effects)
    position = here.wind_up(context.spec.team.last)
    if context.node.kind == "worker" and not context.budget_spent:
        # The edits of a turn that was cut short still count.
        results = (each.result for each in context.effects.values() if isinstance(each, e.ToolRan))
        for edit in (each for each in results if isinstance(each, dict) and "draft" in each):
            dialogue = context.dialogue or Dialogue(draft=context.tree)
            changes = {"draft": edit["draft"], "edited": (*dialogue.edited, *edit["files"])}
            context = replace(context, dialogue=dialogue.model_copy(update=changes))
        if context.has_unchecked_draft:
            position, hold = here.jump(here.stage), Hold(here, {})
    return replace(
        context,
        position=position,
        returned=(),
        effects={},
        budget_spent=True,
        reason=reason,
        hold=context.hold or hold,
    )


def _after_denial(context: Context, reason: str) -> Context:
    """A person's no always buys a round, and the places are ranked again with the reason in mind."""
    stage = context.position.stage
    kind = context.spec.team.stages[stage].kind
    subject = context.best if kind == "commit" else context.latest if kind in JUDGING_A_CHANGE else None
    if subject:
        context = _amend(context, context.attempts.index(subject), denial=reason)
    writers = (
        name for name, node in context.spec.team.stages.items() if node.kind in ("worker", *DELEGATING)
    )
    planner = (context.planner or next(writers, stage)) if subject else stage
    if kind in DELEGATING or (subject and subject.method == DELEGATED):  # the sub-teams start again
        attempts = [each.model_copy(update={"kept": False, "denial": reason}) for each in context.attempts]
        context = replace(context, tree=context.base_tree, attempts=tuple(attempts), returned=())
        planner = next((name for name, team in context.spec.team.subteams.items() if team.commits), stage)
    return replace(
        _guided(context, reason) if reason else context,
        position=context.position.next_round(planner),
        effects={},
        hold=None,
        turns=0,
        places=None if reason else context.places,
    )


def _guided(context: Context, text: str) -> Context:
    """What the user adds may overrule the names in the goal."""
    intent = context.intent if context.intent and context.intent.changes_behaviour else None
    return replace(context, guidance=(*context.guidance, text), intent=intent)


def _after_effect(context: Context, event: Effect) -> Context:
    if isinstance(event, e.Noted) and event.level == "warning":
        return replace(context, warnings=(*context.warnings, event.text))
    if isinstance(event, e.Noted) and event.level == "hint":
        return replace(context, hints=(*context.hints, event.text))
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
