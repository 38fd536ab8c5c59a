"""Answers a question from the repository. It changes nothing."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ruchat.core.chat import Reply
from ruchat.core.context import Context
from ruchat.core.events import Answered, GaveUp
from ruchat.core.json_text import json_objects
from ruchat.core.retrieval import CODE, Hit
from ruchat.core.schemas import fault_in
from ruchat.core.work import Answer
from ruchat.engine.stage import Outcome
from ruchat.engine.step import Step
from ruchat.stages import views
from ruchat.stages.dialogue import ask, converse
from ruchat.stages.prompting import Prompt, Speaker
from ruchat.stages.toolbox import reading_tools
from ruchat.tools.answering import CheckCitations
from ruchat.tools.recall import Recall, quoted

ROLE = "Researcher"
SHORT_ANSWER_TOKENS = 300
NO_ANSWER = Outcome("stuck", (GaveUp(reason="The Researcher has no answer."),))


async def researcher(context: Context, step: Step) -> Outcome:
    if task := context.node.task:
        context = replace(
            context, spec=context.spec.model_copy(update={"goal": f"{context.spec.goal}\n{task}"})
        )
    speaker, piped = Speaker(context, step, ROLE), context.spec.imputations.context
    collections = () if context.spec.remembers else (CODE,)
    query = f"{context.goal} {piped[-300:]}"
    found = await step.call(
        Recall(query=query, collections=collections, count=8 if speaker.technique.plans else 3)
    )
    for warning in found.warnings:
        step.note("warning", warning)
    shown_input = speaker.shorten(piped, speaker.room // 2)
    if shown_input != piped:
        step.note("warning", "The piped text is too long for the model's window, so its middle is left out.")
    room = min(speaker.budget * 2 // 3, speaker.room // 3)
    # Memories are few and short, and history only explains the code.
    ranked = sorted(found.hits, key=lambda hit: (hit.kind != "memory", bool(hit.commit)))
    passages, _ = speaker.within([_numbered(hit) for hit in ranked], room)
    sources = tuple(hit.place for hit in ranked if _numbered(hit) in passages)
    required = {"piped": shown_input, "passages": passages, "schema": "", "fault": ""}
    prompt = Prompt("researcher", required, {"history": views.history(context)})
    if (schema := context.spec.answer_schema) is not None:
        return await _answer_in_json(speaker, prompt, schema, sources)

    is_shown = len(list(context.root.spec.team.nodes())) == 1  # so this is the answer of the run
    if tools := reading_tools(speaker):
        reply = await converse(speaker, prompt, tools, is_shown=is_shown)
    else:
        reply = await ask(speaker, prompt, SHORT_ANSWER_TOKENS, is_shown=is_shown)
    if not isinstance(reply, Reply) or not reply.text.strip():
        return NO_ANSWER
    if reply.cut_off:
        step.note(
            "warning", "The answer was cut off, at its length limit or where it began to repeat itself."
        )
    answer = await step.call(CheckCitations(text=reply.text.strip()))
    return Outcome(
        "done", (Answered(answer=answer.model_copy(update={"sources": sources}), by=context.name),)
    )


def _numbered(hit: Hit) -> str:
    return f"{hit.file}:{hit.start}-{hit.end}\n{hit.text}" if hit.end > hit.start else quoted(hit)


async def _answer_in_json(
    speaker: Speaker, prompt: Prompt, schema: dict[str, Any], sources: Sequence[str]
) -> Outcome:
    fault = ""
    for attempt in range(speaker.context.spec.limits.attempts):
        values = {**prompt.required, "schema": json.dumps(schema, ensure_ascii=False), "fault": fault}
        asking = Prompt(prompt.template, values, prompt.optional)
        reply = await ask(speaker, asking, speaker.technique.reply_tokens, json_schema=schema, sample=attempt)
        if reply is None:
            break
        fault = "it was not JSON"
        for value in _values(reply.text)[:1]:
            if not (fault := fault_in(value, schema)):
                answer = Answer(
                    text=json.dumps(value, ensure_ascii=False), is_json=True, sources=tuple(sources)
                )
                return Outcome("done", (Answered(answer=answer),))
        speaker.step.note("info", f"The answer does not fit the schema: {fault}.")
    return (
        Outcome("stuck", (GaveUp(reason=f"No answer fitted the schema: {fault}."),)) if fault else NO_ANSWER
    )


def _values(text: str) -> list[Any]:
    bare = text.strip().removeprefix("```json").strip("`")
    with suppress(ValueError, RecursionError):
        json.dumps(value := json.loads(bare), ensure_ascii=False, allow_nan=False).encode()
        return [value]
    return list(json_objects(text))
