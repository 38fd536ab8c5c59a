"""Asking a model: once, for JSON, or with tools."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ruchat.core.chat import Message, Reply, ToolCall
from ruchat.core.errors import PromptTooLargeError
from ruchat.core.json_text import json_objects
from ruchat.engine.question import Question
from ruchat.stages.prompting import Prompt, Speaker
from ruchat.tools.healing import Unusable, calls_in, heal
from ruchat.tools.survey import FilesLike
from ruchat.tools.tool import Call, Tool

Answer = TypeVar("Answer", bound=BaseModel)

DROPPED = "[Left out to make room.]"


async def ask(speaker: Speaker, prompt: Prompt, max_tokens: int, **details: Any) -> Reply | None:
    """`details` are further fields of the Question."""
    reserved = speaker.count(details.get("prefill", ""))

    async def send(*, thrifty: bool) -> Reply | None:
        message = Message(role="user", content=speaker.fit(prompt, reserved=reserved, thrifty=thrifty))
        limit = min(max_tokens, speaker.technique.reply_tokens)
        return await speaker.step.chat(speaker.role, Question((message,), limit, **details))

    try:
        return await send(thrifty=False)
    except PromptTooLargeError:  # an estimated count can be too low, and the server has the last word
        return await send(thrifty=True)


def read_json(reply: Reply, shape: type[Answer]) -> Answer | None:
    for value in json_objects(reply.text):
        try:
            return shape.model_validate(value)
        except ValidationError:
            continue
    return None


async def converse(
    speaker: Speaker, prompt: Prompt, tools: Sequence[type[Call]], sample: int = 0, *, is_shown: bool = False
) -> Call | Reply | None:
    """Serves tool calls until the model answers, in text or with a call that is an answer."""
    try:
        return await _converse(speaker, prompt, tools, sample, is_shown)
    except PromptTooLargeError:  # the server has the last word on what fits
        thrifty = replace(speaker, changes={"window": speaker.technique.window * 3 // 4})
        return await _converse(thrifty, prompt, tools, sample, is_shown)


async def _converse(
    speaker: Speaker, prompt: Prompt, tools: Sequence[type[Call]], sample: int, is_shown: bool
) -> Call | Reply | None:
    technique, uses = speaker.technique, Counter[str]()
    specs = [tool.spec() for tool in tools]
    reserved = speaker.count(json.dumps([spec.model_dump() for spec in specs]))
    opening = speaker.fit(prompt, reserved=reserved)
    turns: list[Message] = []
    for turn in range(technique.tool_calls + 2):
        # The last two turns offer only answers: one to give it, and one to mend it.
        offered = [
            t for t in tools if t.is_answer or (turn < technique.tool_calls and uses[t.name] < t.budget)
        ]
        offer = tuple(tool.spec() for tool in offered)
        guide = speaker.render("tools", {"tools": offer}) if offer and not technique.native_tools else ""
        messages = [Message(role="user", content=opening), *_trimmed(speaker, turns, opening, reserved)]
        messages[-1] = messages[-1].model_copy(
            update={"content": f"{messages[-1].content}\n\n{guide}".strip()}
        )
        question = Question(tuple(messages), technique.reply_tokens, sample=sample, is_shown=is_shown)
        reply = await speaker.step.chat(
            speaker.role, replace(question, tools=offer if technique.native_tools else ())
        )
        if reply is None or reply.cut_off or not (calls := calls_in(reply)):
            return reply
        native = bool(reply.tool_calls)
        turns.append(
            Message(
                role="assistant", content=reply.text, tool_calls=reply.tool_calls, thinking=reply.thinking
            )
        )
        for written in calls:
            served = await _serve(speaker, written, [t for t in offered if uses[t.name] < t.budget], uses)
            if isinstance(served, Call):
                return served
            turns.append(Message(role="tool" if native else "user", content=served, tool_name=written.name))
    return reply


async def _serve(
    speaker: Speaker, written: ToolCall, offered: Sequence[type[Call]], uses: Counter[str]
) -> Call | str:
    healed = heal(written, offered, await speaker.step.call(FilesLike(written=written)))
    if isinstance(healed, Unusable):
        return healed.message
    for repair in healed.repairs:
        speaker.step.note("repair", repair)
    call = healed.call
    if call.is_answer or not isinstance(call, Tool):
        return call
    uses[call.name] += 1
    return str(await speaker.step.call(call, is_asked_for=True))


def _trimmed(speaker: Speaker, turns: Sequence[Message], opening: str, reserved: int) -> list[Message]:
    """The newest results are kept whole for as long as there is room."""
    spare, kept = speaker.room - reserved - speaker.count(opening), []
    for message in reversed(turns):
        spare -= 16 + speaker.count(message.thinking)
        content = speaker.shorten(message.content, spare) if spare > 0 else ""
        spare -= speaker.count(content)
        changes = {
            "content": content or DROPPED * bool(message.content),
            "thinking": message.thinking * (spare > 0),
        }
        kept.append(message.model_copy(update=changes))
    return kept[::-1]
