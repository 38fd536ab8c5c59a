"""Gathers the repository's AGENTS.md, memories and hits of the index, and condenses what does not fit."""

from collections.abc import Sequence

from ruchat.agent.asking import ask_for_text
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.runner import Outcome
from ruchat.agent.step import Step
from ruchat.agent.tools.briefings import RULES_FILE, ReadRules
from ruchat.agent.tools.recall import Recall, quoted
from ruchat.core.context import Context
from ruchat.core.events import Documented
from ruchat.core.retrieval import MEMORY, Hit
from ruchat.core.symbols import Symbol

SUSPECTS_SHOWN_ANYWAY = 3


async def librarian(context: Context, step: Step) -> Outcome:
    prompter, reader = Prompter(context, step, "Librarian"), Prompter(context, step, "Worker")
    suspects = context.places.suspects if context.places else ()
    rules = await step.call(ReadRules(near=suspects[0].symbol.path if suspects else RULES_FILE))
    allowed, may_ask = reader.technique.rules_tokens, prompter.technique.plans
    if reader.count(rules) > allowed:
        step.note(
            "warning", f"{RULES_FILE} is longer than this model's {allowed} tokens for it, and was shortened."
        )
        rules = await _condense(prompter, rules, allowed) if prompter.asks(when=may_ask) else rules

    hits = await _recall(reader) if context.spec.remembers else []
    room = min(reader.technique.retrieved_tokens, reader.budget // 4)
    memories, used = reader.within([quoted(hit) for hit in hits if hit.kind == "memory"], room)
    room -= used
    imputed = reader.shorten(context.spec.imputations.documents, reader.room // 2)
    found = [*filter(None, [imputed]), *(quoted(hit) for hit in hits if hit.kind != "memory")]
    room += reader.count(imputed) + 2 * bool(imputed)  # a debug sequence's documents are always shown
    whole = "\n\n".join(found)
    if whole and room > 0 and prompter.asks(when=may_ask and reader.count(whole) > room):
        found = [reader.shorten(await _condense(prompter, whole, room), room - 2)]
    documents = "\n\n".join([*memories, *reader.within(found, room)[0]])
    places = tuple(hit.place for hit in hits)
    return Outcome(
        "done", (Documented(rules=reader.shorten(rules, allowed), documents=documents, found=places),)
    )


async def _recall(reader: Prompter) -> list[Hit]:
    context = reader.context
    shown = (
        [each.symbol for each in context.places.suspects[:SUSPECTS_SHOWN_ANYWAY]] if context.places else []
    )
    query = " ".join([context.goal, *(symbol.label for symbol in shown[:1])])
    collections = () if reader.technique.reads_the_index else (MEMORY,)
    found = await reader.step.call(Recall(query=query, collections=collections, count=4))
    for warning in found.warnings:
        reader.step.note("warning", warning)
    return [hit for hit in found.hits if _is_news(hit, shown)]


def _is_news(hit: Hit, suspects: Sequence[Symbol]) -> bool:
    """A suspect's source is given, or hidden on purpose, by whoever asks about it."""
    if hit.commit:
        return not hit.text.startswith("@@ -0,0 ")  # a file's first hunk is only an old copy of the file
    return not any(
        hit.file == each.path and each.kind != "lines" and each.start <= hit.start <= each.end
        for each in suspects
    )


async def _condense(prompter: Prompter, text: str, tokens: int) -> str:
    prompt = Prompt("librarian", {"words": tokens // 2}, {"text": text})
    return await ask_for_text(prompter, prompt, max(tokens, 1)) or text
