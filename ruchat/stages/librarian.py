"""Gathers the repository's AGENTS.md and any documents, and condenses what does not fit."""

from ruchat.core.context import Context
from ruchat.core.events import Documented
from ruchat.engine.runner import Outcome
from ruchat.engine.step import Step
from ruchat.stages.dialogue import ask
from ruchat.stages.prompting import Prompt, Speaker
from ruchat.tools.briefings import RULES_FILE, ReadRules


async def librarian(context: Context, step: Step) -> Outcome:
    speaker, reader = Speaker(context, step, "Librarian"), Speaker(context, step, "Worker")
    suspects = context.places.suspects if context.places else ()
    rules = await step.call(ReadRules(near=suspects[0].symbol.path if suspects else RULES_FILE))
    documents, allowed = context.documents, reader.technique.rules_tokens
    too_long = reader.count(rules) > allowed
    if too_long and speaker.asks(when=speaker.technique.plans):
        rules = await _condense(speaker, rules, allowed)
    elif speaker.asks(when=speaker.technique.plans and reader.count(documents) > reader.budget // 4):
        documents = await _condense(speaker, documents or rules, reader.budget // 4)
    if too_long:
        step.note(
            "warning", f"{RULES_FILE} is longer than this model's {allowed} tokens for it, and was shortened."
        )
    return Outcome("done", (Documented(rules=reader.shorten(rules, allowed), documents=documents),))


async def _condense(speaker: Speaker, text: str, tokens: int) -> str:
    reply = await ask(speaker, Prompt("librarian", {"words": tokens // 2}, {"text": text}), max(tokens, 1))
    return reply.text.strip() if reply and reply.text.strip() and not reply.cut_off else text
