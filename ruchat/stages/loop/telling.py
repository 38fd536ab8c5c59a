"""What the harness says in the dialogue. It grows only at its end, so that the server's cache holds."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ruchat.core.chat import Message, ToolSpec
from ruchat.core.context import Context
from ruchat.core.dialogue import Dialogue, Entry
from ruchat.core.text import clip
from ruchat.core.work import DRAFTED, Attempt, Plan
from ruchat.stages import views
from ruchat.stages.dialogue import ask
from ruchat.stages.prompting import Prompt, Speaker
from ruchat.stages.wide_ask import files_prompt
from ruchat.tools.verification import WholeChange

MESSAGE_TOKENS = 8  # for the chat template
LAST_TURNS = 3
FAILURES_SHOWN = 5
SUMMARY_TOKENS = 400


def said(text: str) -> Entry:
    return Entry(message=Message(role="user", content=text))


def system_text(speaker: Speaker, tools: Sequence[ToolSpec]) -> tuple[str, int]:
    """With the tokens that it and the tools leave for the dialogue."""
    is_native = speaker.technique.native_tools
    values = {"tools": () if is_native else tools, "fence": speaker.context.spec.files}
    system = speaker.render("worker_system", values)
    listed = json.dumps([tool.model_dump() for tool in tools]) if is_native else ""
    return system, speaker.room - speaker.count(system + listed)


async def brought_up_to_date(
    speaker: Speaker, plan: Plan, dialogue: Dialogue, system: str, room: int
) -> Dialogue:
    """With its opening or the news, and folded if it has outgrown the room."""
    context = speaker.context
    entries = dialogue.entries
    if entries and (news := "\n\n".join(_news(speaker, plan, dialogue))):
        entries = (*entries, said(speaker.shorten(news, room // 4)))
    if not entries or _size(speaker, entries[1:]) > room:
        turns = entries[2:]
        recent = _recent(speaker, turns, room // 4)
        digest = await _digest(speaker, dialogue.digest, turns[: len(turns) - len(recent)], room // 10)
        dialogue = dialogue.model_copy(update={"digest": digest})
        opening = await _opening(speaker, plan, dialogue, room)
        entries = (Entry(message=Message(role="system", content=system)), said(opening), *recent)
    return dialogue.model_copy(update={"entries": entries, "heard": len(context.attempts)})


async def _opening(speaker: Speaker, plan: Plan, dialogue: Dialogue, room: int) -> str:
    """After a fold it shows the files as the draft has them."""
    context = speaker.context
    budget = max(min(speaker.budget, room * 2 // 5), 1)
    speaker = replace(speaker, changes={**speaker.changes, "prompt_tokens": budget})
    prompt = await files_prompt(speaker, plan, dialogue.draft, can_read_on=True)
    optional = {"digest": dialogue.digest, "draft": "", **prompt.optional}
    optional = {"others": context.other_failures, **optional}
    if dialogue.draft != context.tree:
        optional["draft"] = views.hunks((await speaker.step.call(WholeChange(), dialogue.draft)).diff)
    if dialogue.entries and context.latest:
        optional["setback"] = _verdict(context.latest)
    elif optional["setback"]:
        optional["setback"] = f"An earlier attempt was rolled back:\n{optional['setback']}"
    required = {**prompt.required, "plan": _advice(plan)}
    return speaker.fit(Prompt("worker_opening", required, optional))


def _advice(plan: Plan) -> str:
    steps = (
        f"- {each.label}{f': {each.action}' if each.action else ' is a likely place'}" for each in plan.steps
    )
    lines = [*filter(None, [plan.summary]), *steps]
    return "\n".join(["The plan, which is only advice:", *lines]) if lines else ""


def _news(speaker: Speaker, plan: Plan, dialogue: Dialogue) -> Iterator[str]:
    context = speaker.context
    known = "\n".join(each.message.content for each in dialogue.entries if each.message.role == "user")
    if context.latest and len(context.attempts) > dialogue.heard:
        yield _verdict(context.latest)
        yield from (text for text in (_advice(plan), *views.notes(context)) if text not in known)
    yield from (f"The user adds: {text}" for text in context.guidance if text not in known)
    if _turns_left(context, speaker) == LAST_TURNS:
        yield f"Only {LAST_TURNS} turns are left. Then your draft goes to the checks as it is."


def _turns_left(context: Context, speaker: Speaker) -> int:
    return speaker.technique.turns - context.turns


def _verdict(attempt: Attempt) -> str:
    if attempt.candidate is None:
        return attempt.complaint
    failures = attempt.failures
    details = [f"{each.id}\n{each.detail or each.summary}" for each in failures[:FAILURES_SHOWN]]
    more = [f"And {len(failures) - FAILURES_SHOWN} more."] * (len(failures) > FAILURES_SHOWN)
    why = "\n\n".join(["The checks fail:", *details, *more]) if failures else attempt.complaint
    is_kept = attempt.method == DRAFTED or attempt.kept
    fate = (
        "Your change is still in the draft."
        if is_kept
        else "That last change was rolled back, so make it anew."
    )
    if attempt.passed and attempt.denial is None and attempt.hook_output is None and attempt.objections:
        why = f"The checks pass, but a review objects:\n{why}"
        fate += " Mend that, or say why not and finish again." * is_kept
    return f"{why}\n\n{fate}".strip()


def _size(speaker: Speaker, entries: Sequence[Entry]) -> int:
    def text(message: Message) -> str:
        return "".join(
            [message.thinking, message.content, *(c.model_dump_json() for c in message.tool_calls)]
        )

    return sum(speaker.count(text(each.message)) + MESSAGE_TOKENS for each in entries)


def _recent(speaker: Speaker, turns: Sequence[Entry], tokens: int) -> Sequence[Entry]:
    """The last whole turns that fit. The very last gets more room, as its results are still unread."""
    kept: Sequence[Entry] = ()
    turns = [
        each.model_copy(update={"message": each.message.model_copy(update={"thinking": ""})})
        for each in turns
    ]
    for start in reversed([n for n, each in enumerate(turns) if each.message.role == "assistant"]):
        if _size(speaker, turns[start:]) > (tokens if kept else tokens * 2):
            break
        kept = turns[start:]
    return kept


async def _digest(speaker: Speaker, earlier: str, folded: Sequence[Entry], tokens: int) -> str:
    if not folded:
        return earlier
    digest = "\n".join(filter(None, [earlier, *(line for each in folded for line in _lines(each.message))]))
    summarizer = Speaker(speaker.context, speaker.step, "Summarizer")
    has_one = any(node.kind == "summarizer" for node in speaker.context.spec.team.stages.values())
    if has_one and summarizer.asks(when=speaker.count(digest) > tokens):
        allowed = min(tokens, SUMMARY_TOKENS)
        reply = await ask(
            summarizer, Prompt("summarizer", {"words": allowed // 2}, {"history": digest}), allowed
        )
        digest = reply.text.strip() if reply and reply.text.strip() and not reply.cut_off else digest
    return speaker.shorten(digest, tokens)


def _lines(message: Message) -> Iterator[str]:
    if message.role != "assistant":
        yield f"  {message.content.strip().partition(chr(10))[0][:120]}"
        return
    if text := " ".join(message.content.split()):
        yield clip(text, 300).replace("\n", " ")
    for call in message.tool_calls:
        yield f"{call.name}({', '.join(repr(value)[:60] for value in call.arguments.values())})"
