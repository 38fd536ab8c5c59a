"""The Scoper's first steps: what the goal asks for, and something that shows the reported bug."""

import re

from ruchat.agent.asking import ask, read_json
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.stages.test_writer import write_test
from ruchat.agent.step import Step
from ruchat.agent.tools.survey import ReadGoal, Reading, RunReportedCalls
from ruchat.agent.tools.test_writing import BriefTest, TestBrief
from ruchat.core.context import Context
from ruchat.core.data import Frozen
from ruchat.core.intent import Intent, Reproduction
from ruchat.core.work import Places
from ruchat.goal.language import is_foreign, prose_of, with_names_of

ANSWER_TOKENS = 120
REQUEST_TOKENS = 1500
TRANSLATED_TOKENS = 400
TRANSLATION_BEGUN = 'In English: "'
PLAIN_RENAME_WORDS = 12  # a longer goal may ask for more


class Choice(Frozen):
    in_english: str = ""
    task: str


async def read_intent(context: Context, step: Step) -> Intent:
    reading = await step.call(ReadGoal(text=context.goal))
    likeliest = reading.likeliest
    if not context.spec.has_side_role("Intent"):
        return likeliest
    prompter = Prompter(context, step, "Intent")
    if not prompter.technique.plans and context.spec.replies is None:
        return await _read_for_a_weak_model(prompter, reading)
    if not prompter.asks(when=_leaves_a_choice(reading, context.goal)):
        return likeliest
    by_label = {each.label: each for each in reading.options}
    request = prompter.shorten(context.goal, min(REQUEST_TOKENS, prompter.room // 2))
    prompt = Prompt("intent", {"request": request, "options": list(by_label)}, {"failures": reading.failures})
    # Saying it again first makes the choice much better, and gives the ranking words that the code may have.
    fields = {"in_english": {"type": "string", "maxLength": 160}, "task": {"enum": list(by_label)}}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    reply = await ask(prompter, prompt, ANSWER_TOKENS, json_schema=schema)
    if not (choice := read_json(reply, Choice) if reply else None):
        return likeliest
    return by_label.get(choice.task, likeliest).model_copy(update={"in_english": choice.in_english[:300]})


async def _read_for_a_weak_model(prompter: Prompter, reading: Reading) -> Intent:
    """It chooses a reading worse than the phrases do, but it translates well."""
    intent = reading.likeliest
    if reading.has_targets:
        return intent
    if english := await _translation(prompter):
        other = (await prompter.step.call(ReadGoal(text=english))).likeliest
        # A slip in the translation must not permit a deletion, or bring in a name.
        names = (*other.new_names, *other.subjects, *(name for each in other.renames for name in each[:2]))
        is_sound = other.kind not in ("remove", "tests", "checks", "unknown") and all(
            name.rpartition(".")[2] in prompter.context.goal for name in names
        )
        if is_sound and intent.kind in ("unknown", "extend"):
            named = {"subjects": other.subjects, "new_names": other.new_names, "renames": other.renames}
            intent = intent.read_as(other.kind, **named).model_copy(
                update={"is_answer": other.kind != "extend"}
            )
        intent = intent.model_copy(update={"in_english": english, "is_translation": True})
    is_open = intent.kind in ("unknown", "extend")
    return intent.read_as("extend", new_names=reading.new_names) if is_open else intent


async def _translation(prompter: Prompter) -> str:
    goal = prompter.context.goal
    prose = prose_of(goal)
    tokens = prompter.count(prose)
    if not prompter.asks(when=tokens <= TRANSLATED_TOKENS and is_foreign(goal)):
        return ""
    begun = TRANSLATION_BEGUN * prompter.technique.prefill
    prompt = Prompt("translation", {"request": prose})
    reply = await ask(
        prompter, prompt, tokens + 20, prefill=begun, end_of_answer=_closing_quote if begun else None
    )
    text = reply.text.removeprefix(begun).strip().removesuffix('"') if reply and not reply.cut_off else ""
    return with_names_of(goal, text)


def _closing_quote(text: str) -> int | None:
    found = re.search(r'(?<=[.!?])"\s', text)
    return found.start() if found else None


def _leaves_a_choice(reading: Reading, goal: str) -> bool:
    likeliest = reading.likeliest
    if likeliest.renames:
        return len(goal.split()) > PLAIN_RENAME_WORDS
    is_shown = reading.has_targets or likeliest.traceback or likeliest.kind == "checks"
    return reading.has_new_names or not is_shown


async def reported_calls(context: Context, step: Step) -> tuple[Reproduction, ...]:
    intent = context.intent or Intent()
    is_apt = intent.changes_behaviour or intent.kind in ("unknown", "add", "signature", "checks")
    return (
        await step.call(RunReportedCalls(text=context.goal, intent=intent))
        if is_apt and not context.targets
        else ()
    )


def _is_a_function(places: Places) -> bool:
    return any(each.symbol.kind in ("function", "method") for each in places.suspects[:1])


async def written_test(context: Context, step: Step, places: Places) -> tuple[Reproduction, ...]:
    """Where neither a check nor the report's own call shows what is right."""
    if not (
        context.intent and context.intent.changes_behaviour and context.spec.has_side_role("Reproduction")
    ):
        return ()
    prompter = Prompter(context, step, "Reproduction")
    is_needed = not (context.open_failures or places.mechanical_files)
    is_needed = is_needed and (context.is_bug_report or not context.recap)  # a correction reports no case
    is_needed = is_needed and (prompter.technique.plans or _is_a_function(places))
    if not (places.suspects and prompter.asks(when=is_needed)):
        return ()
    brief = await step.call(BriefTest(subject=places.suspects[0].symbol, is_for_a_report=True))
    if isinstance(brief, TestBrief) and not (brief.start or prompter.technique.plans):
        return ()  # a small model writes no whole test file
    tries = 2 if prompter.technique.learns_from_tests else 1
    written = await write_test(prompter, brief, "reproduction", tries=tries, is_for_a_report=True)
    if isinstance(written, str):
        return ()
    return (Reproduction(failure=written.failures[0], tree=written.tree),)
