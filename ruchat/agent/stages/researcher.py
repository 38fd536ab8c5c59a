"""Answers a question from the repository, in words or in a user's JSON schema. It changes nothing."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from ruchat.agent import prompting
from ruchat.agent.asking import ask, ask_in_prose
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.runner import Outcome
from ruchat.agent.step import Step
from ruchat.agent.tools.citations import CheckCitations
from ruchat.agent.tools.healing import json_objects
from ruchat.agent.tools.recall import Recall, quoted
from ruchat.core.context import Context
from ruchat.core.errors import UsageError
from ruchat.core.events import Answered, GaveUp
from ruchat.core.retrieval import CODE, Hit
from ruchat.core.text import clip
from ruchat.core.work import Answer

ROLE = "Researcher"
NO_ANSWER = Outcome("stuck", (GaveUp(reason="The Researcher has no answer."),))


async def researcher(context: Context, step: Step) -> Outcome:
    if task := context.node.task:
        context = replace(
            context, spec=context.spec.model_copy(update={"goal": f"{context.spec.goal}\n{task}"})
        )
    prompter, piped = Prompter(context, step, ROLE), context.spec.imputations.context
    collections = () if context.spec.remembers else (CODE,)
    query = f"{context.goal} {piped[-300:]}"
    recall = Recall(query=query, collections=collections, count=8 if prompter.technique.plans else 3)
    found = await step.call(recall)
    if context.recap and context.referent:  # the question may be about that, or about something new
        earlier = await step.call(recall.model_copy(update={"query": context.referent}))
        mixed = {hit.place: hit for pair in zip_longest(earlier.hits, found.hits) for hit in pair if hit}
        found = found.model_copy(update={"hits": tuple(mixed.values())[: recall.count]})
    for warning in found.warnings:
        step.note("warning", warning)
    shown_input = prompter.shorten(piped, prompter.room // 2)
    if shown_input != piped:
        step.note("warning", "The piped text is too long for the model's window, so its middle is left out.")
    room = min(prompter.budget * 2 // 3, prompter.room // 3)
    # Memories are few and short, and history only explains the code.
    ranked = sorted(found.hits, key=lambda hit: (hit.kind != "memory", bool(hit.commit)))
    passages, _ = prompter.within([_numbered(hit) for hit in ranked], room)
    sources = tuple(hit.place for hit in ranked if _numbered(hit) in passages)
    required = {"piped": shown_input, "passages": passages, "schema": "", "fault": ""}
    prompt = Prompt("researcher", required, {"history": prompting.attempt_history(context)})
    if (schema := context.spec.answer_schema) is not None:
        return await _answer_in_json(prompter, prompt, schema, sources)

    is_shown = len(list(context.root.spec.team.nodes())) == 1  # so this is the answer of the run
    if not (reply := await ask_in_prose(prompter, prompt, is_shown=is_shown)):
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
    prompter: Prompter, prompt: Prompt, schema: dict[str, Any], sources: Sequence[str]
) -> Outcome:
    fault = ""
    for attempt in range(prompter.context.spec.limits.attempts):
        values = {**prompt.required, "schema": json.dumps(schema, ensure_ascii=False), "fault": fault}
        asking = Prompt(prompt.template, values, prompt.optional)
        reply = await ask(
            prompter, asking, prompter.technique.reply_tokens, json_schema=schema, sample=attempt
        )
        if reply is None:
            break
        fault = "it was not JSON"
        for value in _values(reply.text)[:1]:
            if not (fault := _schema_fault(value, schema)):
                answer = Answer(
                    text=json.dumps(value, ensure_ascii=False), is_json=True, sources=tuple(sources)
                )
                return Outcome("done", (Answered(answer=answer),))
        prompter.step.note("info", f"The answer does not fit the schema: {fault}.")
    return (
        Outcome("stuck", (GaveUp(reason=f"No answer fitted the schema: {fault}."),)) if fault else NO_ANSWER
    )


def _values(text: str) -> list[Any]:
    bare = text.strip().removeprefix("```json").strip("`")
    with suppress(ValueError, RecursionError):
        json.dumps(value := json.loads(bare), ensure_ascii=False, allow_nan=False).encode()
        return [value]
    return list(json_objects(text))


def require_valid_schema(schema: dict[str, Any], source: str) -> None:
    from jsonschema import SchemaError
    from jsonschema.validators import validator_for

    try:
        validator_for(schema).check_schema(schema)
    except SchemaError as error:
        raise UsageError(
            f"{source} is not a JSON schema: at {error.json_path}, {clip(error.message, 300)}.", "Correct it."
        ) from error
    if outside := [target for target in _references(schema) if not target.startswith("#")]:
        raise UsageError(f"{source} refers to {outside[0]}, which is not fetched.", "Copy it into $defs.")


def _schema_fault(value: Any, schema: dict[str, Any]) -> str:
    """Empty for a value that fits."""
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        error = best_match(validator_for(schema)(schema, registry=Registry()).iter_errors(value))
    except (Unresolvable, RecursionError) as trouble:
        raise UsageError(
            f"A $ref in the schema leads nowhere: {clip(str(trouble), 200)}.", "Correct it."
        ) from None
    return f"at {error.json_path}, {clip(error.message, 300)}" if error else ""


def _references(part: Any) -> list[str]:
    if isinstance(part, list):
        return [target for item in part for target in _references(item)]
    if not isinstance(part, dict):
        return []
    own = [part["$ref"]] if isinstance(part.get("$ref"), str) else []
    return own + _references(list(part.values()))
