"""Asking a model: once, for JSON, or with the tools that its role is offered."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.step import Question
from ruchat.agent.tools.commands import FindRunnable, RunCommand, RunScript, run_command_for
from ruchat.agent.tools.editing import (
    AskUser,
    DeleteFile,
    EditFile,
    Finish,
    MoveDefinition,
    MoveFile,
    RenameDefinition,
    WriteFile,
)
from ruchat.agent.tools.healing import Unusable, calls_in, heal, json_objects
from ruchat.agent.tools.inspection import CHECKING, READING
from ruchat.agent.tools.patching import ApplyPatch, GiveUp, RequestScope
from ruchat.agent.tools.recall import Memorize, Retrieve
from ruchat.agent.tools.survey import FilesLike
from ruchat.agent.tools.tool import Call, Tool
from ruchat.core.chat import Message, Reply, ToolCall, ToolSpec
from ruchat.core.errors import PromptTooLargeError
from ruchat.core.spec import WORKABLE_WINDOW

Answer = TypeVar("Answer", bound=BaseModel)
Tools = tuple[type[Call], ...]

SHORT_ANSWER_TOKENS = 300
DROPPED = "[Left out to make room.]"
EDITING = (EditFile, WriteFile, DeleteFile, MoveFile, MoveDefinition, RenameDefinition)
_RARELY_NEEDED = ("git_log", "git_blame", "git_diff", "git_search_history", "lint", "memorize", "apply_patch")


@dataclass(frozen=True)
class Prefix:
    """How the Worker's dialogue begins. A question that begins alike fills the server's cache for it."""

    system: str
    tools: tuple[ToolSpec, ...]
    opening: str


async def ask(prompter: Prompter, prompt: Prompt, max_tokens: int, **details: Any) -> Reply | None:
    """`details` are further fields of the Question."""
    reserved = prompter.count(details.get("prefill", ""))

    async def send(*, thrifty: bool) -> Reply | None:
        message = Message(role="user", content=prompter.fit(prompt, reserved=reserved, thrifty=thrifty))
        limit = min(max_tokens, prompter.technique.reply_tokens)
        return await prompter.step.chat(prompter.role, Question((message,), limit, **details))

    try:
        return await send(thrifty=False)
    except PromptTooLargeError:  # an estimated count can be too low, and the server has the last word
        return await send(thrifty=True)


async def ask_for_text(prompter: Prompter, prompt: Prompt, max_tokens: int) -> str:
    """Empty where there is no whole answer."""
    reply = await ask(prompter, prompt, max_tokens)
    return reply.text.strip() if reply and not reply.cut_off else ""


async def ask_in_prose(prompter: Prompter, prompt: Prompt, *, is_shown: bool = False) -> Reply | None:
    """With the reading tools, if the model can use them. None for a blank answer."""
    if tools := reading_tools(prompter):
        reply = await converse(prompter, prompt, tools, is_shown=is_shown)
    else:
        reply = await ask(prompter, prompt, SHORT_ANSWER_TOKENS, is_shown=is_shown)
    return reply if isinstance(reply, Reply) and reply.text.strip() else None


def read_json(reply: Reply, shape: type[Answer]) -> Answer | None:
    for value in json_objects(reply.text):
        try:
            return shape.model_validate(value)
        except ValidationError:
            continue
    return None


async def converse(
    prompter: Prompter,
    prompt: Prompt,
    tools: Sequence[type[Call]],
    sample: int = 0,
    *,
    is_shown: bool = False,
    prefix: Prefix | None = None,
) -> Call | Reply | None:
    """Serves tool calls until the model answers, in text or with a call that is an answer."""
    try:
        return await _converse(prompter, prompt, tools, sample, is_shown, prefix)
    except PromptTooLargeError:  # the server has the last word on what fits
        if prefix:
            return None  # the question means nothing without it
        thrifty = replace(prompter, changes={"window": prompter.technique.window * 3 // 4})
        return await _converse(thrifty, prompt, tools, sample, is_shown, None)


async def _converse(
    prompter: Prompter,
    prompt: Prompt,
    tools: Sequence[type[Call]],
    sample: int,
    is_shown: bool,
    prefix: Prefix | None,
) -> Call | Reply | None:
    technique, uses = prompter.technique, Counter[str]()
    specs = prefix.tools if prefix else tuple(tool.spec() for tool in tools)
    system = [Message(role="system", content=prefix.system)] if prefix else []
    begun = f"{prefix.opening}\n\n" if prefix else ""
    reserved = prompter.count(
        json.dumps([spec.model_dump() for spec in specs]) + (prefix.system if prefix else "")
    )
    opening = begun + prompter.fit(prompt, reserved=reserved + prompter.count(begun))
    not_yet = {spec.name for spec in specs} - {tool.name for tool in tools}
    turns: list[Message] = []
    for turn in range(technique.tool_calls + 2):
        # The last two turns offer only answers: one to give it, and one to mend it.
        offered = [
            t for t in tools if t.is_answer or (turn < technique.tool_calls and uses[t.name] < t.budget)
        ]
        offer = prefix.tools if prefix else tuple(tool.spec() for tool in offered)
        is_guided = offer and not (technique.native_tools or prefix)
        guide = prompter.render("tools", {"tools": offer}) if is_guided else ""
        messages = [
            *system,
            Message(role="user", content=opening),
            *_trimmed(prompter, turns, opening, reserved),
        ]
        messages[-1] = messages[-1].model_copy(
            update={"content": f"{messages[-1].content}\n\n{guide}".strip()}
        )
        question = Question(tuple(messages), technique.reply_tokens, sample=sample, is_shown=is_shown)
        reply = await prompter.step.chat(
            prompter.role, replace(question, tools=offer if technique.native_tools else ())
        )
        if reply is None or reply.cut_off or not (calls := calls_in(reply)):
            return reply
        if any(each.name in not_yet for each in calls):
            return reply  # it wants to get on with the work
        native = bool(reply.tool_calls)
        turns.append(
            Message(
                role="assistant", content=reply.text, tool_calls=reply.tool_calls, thinking=reply.thinking
            )
        )
        for written in calls:
            served = await _serve(prompter, written, [t for t in offered if uses[t.name] < t.budget], uses)
            if isinstance(served, Call):
                return served
            turns.append(written.answered(served, natively=native))
    return reply


async def _serve(
    prompter: Prompter, written: ToolCall, offered: Sequence[type[Call]], uses: Counter[str]
) -> Call | str:
    healed = heal(written, offered, await prompter.step.call(FilesLike(written=written)))
    if isinstance(healed, Unusable):
        return healed.message
    for repair in healed.repairs:
        prompter.step.note("repair", repair)
    call = healed.call
    if call.is_answer or not isinstance(call, Tool):
        return call
    uses[call.name] += 1
    return str(await prompter.step.call(call, is_asked_for=True))


def _trimmed(prompter: Prompter, turns: Sequence[Message], opening: str, reserved: int) -> list[Message]:
    """The newest results are kept whole for as long as there is room."""
    spare, kept = prompter.room - reserved - prompter.count(opening), []
    for message in reversed(turns):
        spare -= 16 + prompter.count(message.thinking)
        content = prompter.shorten(message.content, spare) if spare > 0 else ""
        spare -= prompter.count(content)
        changes = {
            "content": content or DROPPED * bool(message.content),
            "thinking": message.thinking * (spare > 0),
        }
        kept.append(message.model_copy(update=changes))
    return kept[::-1]


def reading_tools(prompter: Prompter) -> Tools:
    if not prompter.technique.tool_calls:
        return ()
    return (*READING, *(Retrieve,) * prompter.context.spec.remembers, *prompter.step.users_tools)


def checking_tools(prompter: Prompter) -> Tools:
    return (*CHECKING, *(Memorize,) * prompter.context.spec.remembers)


async def loop_tools(prompter: Prompter) -> tuple[Tools, Tools]:
    """Those that are listed, and all that are understood. A user's own tool keeps its name."""
    own, dialogue = prompter.step.users_tools, prompter.context.dialogue
    found = await prompter.step.lane("tools:").call(FindRunnable(), dialogue.draft if dialogue else None)
    built_in: Tools = (
        *reading_tools(prompter),
        *EDITING,
        *checking_tools(prompter),
        run_command_for(tuple(found.commands.items())) if found.commands else RunCommand,
        *(RunScript,) * found.scripts,
        ApplyPatch,
        Finish,
        GiveUp,
        *(AskUser,) * prompter.context.spec.attended,
    )
    tools = tuple({tool.name: tool for tool in (*built_in, *own)}.values())
    technique = prompter.context.spec.actors[prompter.role].profile.technique  # constant through a dialogue
    lists_all = technique.all_tools and technique.window >= WORKABLE_WINDOW
    listed = tuple(tool for tool in tools if lists_all or tool.name not in _RARELY_NEEDED)
    listed = tuple(tool for tool in listed if tool is not RunCommand)  # it has no command to run
    return listed, (*tools, RequestScope)
