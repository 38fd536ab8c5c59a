"""Entering and leaving a sub-team. It has a Context of its own, and shares the run's budgets."""

from dataclasses import replace
from typing import Any

from ruchat.core.context import Context, Hold
from ruchat.core.events import Delegated
from ruchat.core.limits import Limits
from ruchat.core.routing import Position
from ruchat.core.spec import RunSpec
from ruchat.core.team import END

_OF_THE_WHOLE_RUN = ("status", "usage", "answers", "windows", "warnings", "guidance", "notes")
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
    casting = context.spec.casting.with_limits(changes)
    parent = _limited(context.parent, changes) if context.parent else None
    return replace(context, spec=context.spec.model_copy(update=dict(casting)), parent=parent)


def _carried(source: Context, target: Context) -> Context:
    return replace(target, **{name: getattr(source, name) for name in _OF_THE_WHOLE_RUN})


def _spec_within(parent: Context, event: Delegated) -> RunSpec:
    spec, node, casting = parent.spec, parent.node, parent.spec.subteams[parent.position.stage]
    assert node.team
    budgets = {key: getattr(spec.limits, key) for key in _BUDGETS}
    changes: dict[str, Any] = {
        **dict(casting),
        "team": node.team,
        "team_name": node.team.name,
        "limits": casting.limits.model_copy(update=budgets),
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
