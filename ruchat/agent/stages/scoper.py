"""Runs the checks for a baseline, and ranks the places that the goal and the failures point at."""

from collections.abc import Sequence
from functools import reduce

from ruchat.agent import prompting
from ruchat.agent.asking import converse, reading_tools
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.runner import Outcome
from ruchat.agent.stages.understanding import read_intent, reported_calls, written_test
from ruchat.agent.step import Step
from ruchat.agent.tools.survey import FindTargets, Locate, is_obvious
from ruchat.core.chat import Reply
from ruchat.core.context import Context
from ruchat.core.events import Event, GaveUp, Located, Reproduced, TargetsChosen, Understood
from ruchat.core.fold import advance
from ruchat.core.intent import Reproduction
from ruchat.core.work import NOTHING_TO_DO, Places


async def scoper(context: Context, step: Step) -> Outcome:
    context, events, is_met = await with_targets(context, step)
    if is_met:
        return Outcome("stuck", (*events, GaveUp(reason=NOTHING_TO_DO)))
    is_fresh = bool(events) and context.spec.reads_intent
    if is_fresh and (calls := await reported_calls(context, step.lane("calls:"))):
        context, events = _after(
            context, events, *_about_a_bug(context, calls), Reproduced(reproductions=calls)
        )
    places = await locate(context, step)
    prompter = Prompter(context, step, "Scoper")
    if prompter.asks(when=prompter.technique.plans and leaves_a_choice(context, places)):
        places = await _consult(prompter, places)
    if is_fresh and (tests := await written_test(context, step.lane("test:"), places)):
        events = (*events, Reproduced(reproductions=tests))
    return Outcome("done", (*events, Located(places=places)))


def _after(context: Context, events: tuple[Event, ...], *more: Event) -> tuple[Context, tuple[Event, ...]]:
    return reduce(advance, more, context), (*events, *more)


def _about_a_bug(context: Context, calls: Sequence[Reproduction]) -> list[Event]:
    """A call that goes wrong as the goal says settles what no phrase did."""
    intent = context.intent
    is_open = intent and not intent.is_answer and intent.kind in ("unknown", "extend", "checks")
    return (
        [Understood(intent=intent.read_as("fix"))] if intent and is_open and any(c.old for c in calls) else []
    )


async def with_targets(context: Context, step: Step) -> tuple[Context, tuple[Event, ...], bool]:
    """Runs the baseline unless that was done. Also gives its event, and whether the goal is met already."""
    if context.targets is not None:
        return context, (), False
    events: tuple[Event, ...] = ()
    if context.spec.reads_intent:
        context, events = _after(
            context, (), Understood(intent=await read_intent(context, step.lane("intent:")))
        )
    referent = context.referent if context.recap else ""
    found = await step.call(FindTargets(intent=context.intent, referent=referent))
    for warning in found.warnings:
        step.note("warning", warning)
    for hint in found.hints:
        step.lane(hint).note("hint", hint)
    chosen = TargetsChosen.model_validate(found.model_dump())
    if found.targets and context.intent and context.intent.kind == "unknown":
        events = (Understood(intent=context.intent.read_as("checks")),)
    return *_after(context, (), *events, chosen), found.already_met


async def locate(context: Context, step: Step) -> Places:
    technique = context.spec.actors["Worker"].profile.technique
    tool = Locate(
        text=context.goal,
        failures=context.open_failures,
        coverage=technique.coverage,
        mechanical=technique.mechanical,
        intent=context.intent,
    )
    places = await step.call(tool)
    is_aimed = (
        places.missing or places.named_files or places.new_files or any(s.named for s in places.suspects)
    )
    if is_aimed or not context.referent or (context.open_failures and not context.recap):
        return places
    return await step.call(tool.model_copy(update={"text": f"{context.goal} {context.referent}"}))


def leaves_a_choice(context: Context, places: Places) -> bool:
    if context.is_drafting:
        return False
    if context.spec.actors["Worker"].profile.technique.loops and not context.open_failures:
        # The words of a goal are too weak a lead to spare a capable model a look of its own.
        return not (len(context.spec.files) == 1 or places.mechanical_files)
    settled = len(context.spec.files) == 1 or places.mechanical_files or len(places.missing) == 1
    return not (settled or (is_obvious(places.suspects) and not places.reshaped and not places.new_files))


async def _consult(prompter: Prompter, places: Places) -> Places:
    context = prompter.context
    optional = {
        "suspects": prompting.suspect_lines(places.suspects),
        "failures": [failure.line for failure in context.open_failures[:8]],
        "background": prompting.background(context),
        "history": prompting.attempt_history(context),
    }
    reply = await converse(prompter, Prompt("scoper", {}, optional), reading_tools(prompter))
    if not isinstance(reply, Reply):
        return places
    chosen = await prompter.step.call(Locate(text=reply.text))
    first = [each for each in chosen.suspects if each.named] or list(
        chosen.suspects[: len(chosen.named_files)]
    )
    promoted = [
        each.model_copy(update={"score": 1.0, "reasons": ("chosen by the Scoper",)}) for each in first
    ]
    symbols = [each.symbol for each in first]
    others = [
        each.model_copy(update={"score": each.score / 2})
        for each in places.suspects
        if each.symbol not in symbols
    ]
    named_files = tuple(dict.fromkeys((*places.named_files, *chosen.named_files)))
    suspects = (*promoted, *others) if first else places.suspects
    return places.model_copy(update={"suspects": suspects, "named_files": named_files})
