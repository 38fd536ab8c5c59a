"""Stages that hand their work on: to sub-teams, one after another, or to read-only branches side by side."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce

from ruchat.agent import prompting
from ruchat.agent.asking import ask, read_json
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.runner import Outcome, Stage
from ruchat.agent.stages.checks import judge_for
from ruchat.agent.stages.scoper import locate, with_targets
from ruchat.agent.step import Step
from ruchat.agent.tools.verification import WholeChange
from ruchat.core import events as e
from ruchat.core.checks import EXAMPLE
from ruchat.core.context import Context
from ruchat.core.data import Frozen
from ruchat.core.result import conclude
from ruchat.core.team import Signal
from ruchat.core.work import DELEGATED, NOTHING_TO_DO, Answer, Attempt, Candidate

TOKENS_FOR_A_GOAL = 80


class Split(Frozen):
    goals: tuple[str, ...]


async def delegation(context: Context, step: Step) -> Outcome:
    if not context.returned:
        return await _begin(context, step)
    last, changes = context.returned[-1], _changes(context)
    tree = changes[-1][1].tree if changes else context.tree
    ended, number = conclude(last), len(context.returned)
    if ended.status == "failed" and last.reason != NOTHING_TO_DO:
        part = f", at part {number} of {len(context.agenda)} ({last.spec.goal})" * (len(context.agenda) > 1)
        reason = f"The sub-team of {context.name} failed{part}. {ended.reason}"
        kept = (await _proposal(context, step, tree),) if changes else ()
        return Outcome("stuck", (*kept, *_said(last, context.name), e.GaveUp(reason=reason)))
    if number < len(context.agenda):
        return Outcome("done", (e.Delegated(goals=context.agenda, tree=tree),))
    if not changes:
        idle = (e.GaveUp(reason=NOTHING_TO_DO),) * (last.reason == NOTHING_TO_DO)
        return Outcome("done", (*idle, *_said(last, context.name)))
    return await _adopt(context, step, tree)


async def _begin(context: Context, step: Step) -> Outcome:
    node, events = context.node, tuple[e.Event, ...]()
    if node.team and node.team.commits:
        context, events, is_met = await with_targets(context, step)
        if is_met and not node.goal:
            return Outcome("stuck", (*events, e.GaveUp(reason=NOTHING_TO_DO)))
    goals = await _split(context, step) if node.kind == "manager" else (node.goal,) * bool(node.goal)
    return Outcome("done", (*events, e.Delegated(goals=goals, tree=context.tree)))


async def _split(context: Context, step: Step) -> tuple[str, ...]:
    """Empty where the goal stays whole."""
    prompter, most = Prompter(context, step, "Manager"), context.node.max_goals
    if most == 1:
        return ()
    if not prompter.asks(when=prompter.technique.plans):
        step.note("info", 'The goal stays whole. With `ask = "always"`, this Manager would split it.')
        return ()
    optional = {
        "failures": [failure.line for failure in context.open_failures[:8]],
        "suspects": [each.symbol.label for each in (await locate(context, step)).suspects[:8]],
        "background": prompting.background(context),
    }
    listed = {"type": "array", "items": {"type": "string", "maxLength": 300}, "minItems": 1, "maxItems": most}
    schema = {"type": "object", "properties": {"goals": listed}, "required": ["goals"]}
    prompt = Prompt("manager", {"most": most}, optional)
    reply = await ask(prompter, prompt, most * TOKENS_FOR_A_GOAL, json_schema=schema)
    split = read_json(reply, Split) if reply else None
    goals = tuple(dict.fromkeys(filter(None, map(str.strip, split.goals)))) if split else ()
    if not 0 < len(goals) <= most:  # cutting the list short would drop a part of the goal
        step.note("warning", f"The Manager gave no list of up to {most} parts, so the goal stays whole.")
    return goals if 1 < len(goals) <= most else ()


def _changes(context: Context) -> list[tuple[Attempt, Candidate]]:
    chosen = (each.best for each in context.returned if each.handed_back)
    return [(best, best.candidate) for best in chosen if best and best.candidate]


async def _proposal(context: Context, step: Step, tree: str) -> e.Proposed:
    earlier = [context.progress.candidate] if context.progress and context.progress.candidate else []
    parts = [*earlier, *(candidate for _, candidate in _changes(context))]
    whole = reduce(Candidate.built_on, reversed(parts), await step.call(WholeChange(), tree))
    return e.Proposed(subject=context.name, method=DELEGATED, outcome=whole)


async def _adopt(context: Context, step: Step, tree: str) -> Outcome:
    """Parts that each passed must also meet the whole goal together."""
    proposal, attempts = await _proposal(context, step, tree), [best for best, _ in _changes(context)]
    assert isinstance(proposal.outcome, Candidate)
    is_judged = not context.agenda and context.tree == context.spec.snapshot.tree
    judgement = attempts[-1].judgement if is_judged else None
    judgement = judgement or await step.call(judge_for(context, proposal.outcome), tree)
    proofs = [
        id for each in attempts if each.judgement for id in each.judgement.fixed if not id.startswith(EXAMPLE)
    ]
    if judgement.passed and judgement.evidence != "fixed" and _are_proven(attempts) and proofs:
        # A part's own test was in the baseline of every later part, so it still passes.
        judgement = judgement.model_copy(update={"evidence": "fixed", "fixed": tuple(proofs)})
    objections = (
        e.Reviewed(review=review)
        for each in attempts
        for review in each.reviews
        if review.verdict != "approve"
    )
    events: tuple[e.Event, ...] = (
        proposal,
        e.Judged(judgement=judgement, kept=not judgement.regressed),
        *objections,
    )
    is_one_of_several = bool(context.node.goal) and not judgement.regressed
    if judgement.passed or is_one_of_several:
        return Outcome("done", events)
    return Outcome(
        "stuck", (*events, e.GaveUp(reason="Each part passed its checks, but the whole does not."))
    )


def _are_proven(attempts: list[Attempt]) -> bool:
    return all(each.judgement and each.judgement.evidence == "fixed" for each in attempts)


def _said(ended: Context, name: str) -> tuple[e.Event, ...]:
    """The answer and the findings of a sub-team that only reads."""
    answer = (
        [e.Answered(answer=ended.answer, by=name)] if ended.answer and not ended.spec.team.commits else []
    )
    return (*answer, *filter(None, [ended.inspected]))


async def parallel(stages: Mapping[str, Stage], context: Context, step: Step) -> Outcome:
    async def branch(name: str, lane: Step) -> Outcome:
        view = replace(context, branch=name)
        return await stages[view.node.kind](view, lane)

    outcomes = await step.side_by_side({f"{name}:": partial(branch, name) for name in context.node.branches})
    signals = {outcome.signal for outcome in outcomes}
    signal: Signal = "objected" if "objected" in signals else "done"
    events = [event for outcome in outcomes for event in outcome.events]
    return Outcome("stuck" if signals & {"stuck", "failed"} else signal, _merged(events, context.name))


def _merged(events: list[e.Event], name: str) -> tuple[e.Event, ...]:
    merged: list[e.Event] = [each for each in events if not isinstance(each, e.Answered | e.Inspected)]
    if review := e.Inspected.together([each for each in events if isinstance(each, e.Inspected)]):
        merged.append(review)
    if answers := [each for each in events if isinstance(each, e.Answered)]:
        answer = Answer(
            text="\n\n".join(f"{each.by}: {each.answer.text}" for each in answers),
            citations=tuple(dict.fromkeys(place for each in answers for place in each.answer.citations)),
        )
        merged.append(e.Answered(answer=answer, by=name))
    return tuple(merged)
