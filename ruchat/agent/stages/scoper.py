"""Runs the checks for a baseline, and ranks the places that the goal and the failures point at."""

from dataclasses import replace

from ruchat.agent import prompting
from ruchat.agent.asking import converse, reading_tools
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.runner import Outcome
from ruchat.agent.step import Step
from ruchat.agent.tools.survey import FindTargets, Locate, is_obvious
from ruchat.core.chat import Reply
from ruchat.core.context import Context
from ruchat.core.events import Event, GaveUp, Located, TargetsChosen
from ruchat.core.work import NOTHING_TO_DO, Places


async def scoper(context: Context, step: Step) -> Outcome:
    context, events, is_met = await with_targets(context, step)
    if is_met:
        return Outcome("stuck", (*events, GaveUp(reason=NOTHING_TO_DO)))
    places = await locate(context, step)
    prompter = Prompter(context, step, "Scoper")
    if prompter.asks(when=prompter.technique.plans and leaves_a_choice(context, places)):
        places = await _consult(prompter, places)
    return Outcome("done", (*events, Located(places=places)))


async def with_targets(context: Context, step: Step) -> tuple[Context, tuple[Event, ...], bool]:
    """Runs the baseline unless that was done. Also gives its event, and whether the goal is met already."""
    if context.targets is not None:
        return context, (), False
    found = await step.call(FindTargets())
    for warning in found.warnings:
        step.note("warning", warning)
    for hint in found.hints:
        step.lane(hint).note("hint", hint)
    chosen = TargetsChosen.model_validate(found.model_dump())
    return replace(context, targets=found.targets), (chosen,), found.already_met


async def locate(context: Context, step: Step) -> Places:
    technique = context.spec.actors["Worker"].profile.technique
    tool = Locate(
        text=context.goal,
        failures=context.open_failures,
        coverage=technique.coverage,
        mechanical=technique.mechanical,
    )
    places, before = await step.call(tool), context.spec.predecessor
    is_aimed = (
        places.missing or places.named_files or places.new_files or any(s.named for s in places.suspects)
    )
    if before is None or is_aimed or context.open_failures:
        return places
    # A follow-up that names no place means the place of the change before.
    names = (f"`{label.rpartition(':')[2]}`" for label in before.symbols)
    return await step.call(tool.model_copy(update={"text": " ".join([context.goal, *before.files, *names])}))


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
