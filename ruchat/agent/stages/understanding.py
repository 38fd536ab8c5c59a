"""The Scoper's first steps: what the goal asks for, and something that shows the reported bug."""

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

ANSWER_TOKENS = 120
REQUEST_TOKENS = 1500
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
    if prompter.technique.plans:
        options, is_open = list(reading.options), _leaves_a_choice(reading, context.goal)
    else:
        # A weak model reads worse than the phrases do, so it only says what a new name is for.
        options = [each for each in reading.options if _is_safe_to_offer(each, reading, context.goal)]
        is_unknown = likeliest.kind == "unknown" and not reading.has_targets
        is_open = is_unknown and (reading.has_new_names or not reading.has_known_names)
        likeliest = likeliest.read_as("extend") if is_unknown else likeliest
    if not prompter.asks(when=is_open):
        return likeliest
    by_label = {each.label: each for each in options}
    request = prompter.shorten(context.goal, min(REQUEST_TOKENS, prompter.room // 2))
    prompt = Prompt("intent", {"request": request, "options": list(by_label)}, {"failures": reading.failures})
    # Saying it again first makes the choice much better, and gives the ranking words that the code may have.
    fields = {"in_english": {"type": "string", "maxLength": 160}, "task": {"enum": list(by_label)}}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    reply = await ask(prompter, prompt, ANSWER_TOKENS, json_schema=schema)
    if not (choice := read_json(reply, Choice) if reply else None):
        return likeliest
    return by_label.get(choice.task, likeliest).model_copy(update={"in_english": choice.in_english[:300]})


def _is_safe_to_offer(option: Intent, reading: Reading, goal: str) -> bool:
    """Beside a function that exists, a weak model takes any other name for a new function."""
    if option.kind == "add":
        is_called = all(f"{name}(" in goal for name in option.new_names)
        return bool(option.new_names) and (is_called or not reading.has_known_names)
    return option.kind in ("fix", "rename")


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


async def written_test(context: Context, step: Step, places: Places) -> tuple[Reproduction, ...]:
    """Where neither a check nor the report's own call shows what is right."""
    if not (
        context.intent and context.intent.changes_behaviour and context.spec.has_side_role("Reproduction")
    ):
        return ()
    prompter = Prompter(context, step, "Reproduction")
    is_needed = not (context.open_failures or places.mechanical_files)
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
