"""What the harness says in the dialogue. It grows only at its end, so that the server's cache holds."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ruchat.agent import prompting
from ruchat.agent.asking import Prefix, ask_for_text, loop_tools
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.stages.worker.wide import files_prompt
from ruchat.agent.tools.briefings import ShowFiles
from ruchat.agent.tools.verification import WholeChange
from ruchat.core.chat import Message, ToolSpec
from ruchat.core.context import Context
from ruchat.core.text import clip
from ruchat.core.work import DRAFTED, Attempt, Dialogue, DialogueEntry, Plan

MESSAGE_TOKENS = 8  # for the chat template
LAST_TURNS = 3
FAILURES_SHOWN = 5
SUMMARY_TOKENS = 400


def said(text: str) -> DialogueEntry:
    return DialogueEntry(message=Message(role="user", content=text))


def system_text(prompter: Prompter, tools: Sequence[ToolSpec]) -> tuple[str, int]:
    """With the tokens that it and the tools leave for the dialogue."""
    is_native = prompter.technique.native_tools
    values = {"tools": () if is_native else tools, "fence": prompter.context.spec.files}
    system = prompter.render("worker_system", values)
    listed = json.dumps([tool.model_dump() for tool in tools]) if is_native else ""
    return system, prompter.room - prompter.count(system + listed)


async def brought_up_to_date(
    prompter: Prompter, plan: Plan, dialogue: Dialogue, system: str, room: int
) -> Dialogue:
    """With its opening or the news, and folded if it has outgrown the room."""
    context = prompter.context
    entries = dialogue.entries
    if entries and (news := "\n\n".join(_news(prompter, plan, dialogue))):
        entries = (*entries, said(prompter.shorten(news, room // 4)))
    if not entries or _size(prompter, entries[1:]) > room:
        turns = entries[2:]
        recent = _recent(prompter, turns, room // 4)
        digest = await _digest(prompter, dialogue.digest, turns[: len(turns) - len(recent)], room // 10)
        dialogue = dialogue.model_copy(update={"digest": digest})
        is_as_planned = plan.opening and not entries and _still_holds(plan.opening, context)
        opening = await (
            _after_planning(prompter, plan, room)
            if is_as_planned
            else _opening(prompter, plan, dialogue, room)
        )
        entries = (DialogueEntry(message=Message(role="system", content=system)), said(opening), *recent)
    return dialogue.model_copy(update={"entries": entries, "heard": len(context.attempts)})


async def prefix_for(worker: Prompter, likeliest: Plan) -> Prefix:
    tools = tuple(tool.spec() for tool in (await loop_tools(worker))[0])
    system, room = system_text(worker, tools)
    return Prefix(
        system,
        tools,
        await _opening(worker, likeliest, Dialogue(draft=worker.context.tree), room, advises=False),
    )


def _still_holds(opening: str, context: Context) -> bool:
    """A team may have stages between the Architect and the Worker, and the user may have spoken."""
    is_untouched = not context.attempts and context.tree == context.spec.snapshot.tree
    return is_untouched and all(
        each in opening for each in (context.goal, context.rules, prompting.background(context))
    )


async def _after_planning(prompter: Prompter, plan: Plan, room: int) -> str:
    """What the Architect saw, then the files that it has added, and its plan."""
    spare = min(prompter.budget, room * 2 // 5) - prompter.count(plan.opening)
    symbols = tuple(each.symbol for each in plan.steps if each.symbol)
    paths = tuple(path for path in plan.files if path not in plan.shown)
    more = await prompter.step.call(
        ShowFiles(
            paths=paths,
            symbols=symbols,
            failures=(),
            characters=max(spare, 0),
            map_characters=0,
            can_read_on=True,
        )
    )
    files = prompter.within(prompting.fenced_files(more.files), spare)[0]
    return "\n\n".join([plan.opening, *files, _advice(plan), "Now make the change."]).strip()


async def _opening(
    prompter: Prompter, plan: Plan, dialogue: Dialogue, room: int, *, advises: bool = True
) -> str:
    """After a fold it shows the files as the draft has them."""
    context = prompter.context
    budget = max(min(prompter.budget, room * 2 // 5), 1)
    prompter = replace(prompter, changes={**prompter.changes, "prompt_tokens": budget})
    prompt = await files_prompt(prompter, plan, dialogue.draft, can_read_on=True)
    optional = {"digest": dialogue.digest, "draft": "", **prompt.optional}
    tests = [each.failure.detail or each.failure.line for each in context.reproductions if each.tree]
    optional = {"others": context.other_failures, "reproductions": tests, **optional}
    if dialogue.draft != context.tree:
        optional["draft"] = prompting.without_headers(
            (await prompter.step.call(WholeChange(), dialogue.draft)).diff
        )
    if dialogue.entries and context.latest:
        optional["setback"] = _verdict(context.latest)
    elif optional["setback"]:
        optional["setback"] = f"An earlier attempt was rolled back:\n{optional['setback']}"
    required = {**prompt.required, "plan": _advice(plan) * advises}
    return prompter.fit(Prompt("worker_opening", required, optional))


def _advice(plan: Plan) -> str:
    steps = (
        f"- {each.label}{f': {each.action}' if each.action else ' is a likely place'}" for each in plan.steps
    )
    lines = [*filter(None, [plan.summary]), *steps]
    return "\n".join(["The plan, which is only advice:", *lines]) if lines else ""


def _news(prompter: Prompter, plan: Plan, dialogue: Dialogue) -> Iterator[str]:
    context = prompter.context
    known = "\n".join(each.message.content for each in dialogue.entries if each.message.role == "user")
    answers = "\n".join(
        each.message.content for each in dialogue.entries if each.message.tool_name == "ask_user"
    )
    if context.latest and len(context.attempts) > dialogue.heard:
        yield _verdict(context.latest)
        yield from (
            text for text in (_advice(plan), *prompting.notes_of_others(context)) if text not in known
        )
    yield from (f"The user adds: {text}" for text in context.guidance if text not in known + answers)
    if prompter.technique.turns - context.turns == LAST_TURNS:
        yield f"Only {LAST_TURNS} turns are left. Then your draft goes to the checks as it is."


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
    if attempt.passed and attempt.denial is None and attempt.hook_output is None and attempt.complaint:
        reason = (
            "a review objects"
            if attempt.objections or not attempt.doubt
            else "there is a doubt, which may be mistaken"
        )
        why = f"The checks pass, but {reason}:\n{why}"
        fate += " Mend that, or say why not and finish again." * is_kept
    return f"{why}\n\n{fate}".strip()


def _size(prompter: Prompter, entries: Sequence[DialogueEntry]) -> int:
    def text(message: Message) -> str:
        return "".join([message.thinking, message.content, *(c.as_json() for c in message.tool_calls)])

    return sum(prompter.count(text(each.message)) + MESSAGE_TOKENS for each in entries)


def _recent(prompter: Prompter, turns: Sequence[DialogueEntry], tokens: int) -> Sequence[DialogueEntry]:
    """The last whole turns that fit. The very last gets more room, as its results are still unread."""
    kept: Sequence[DialogueEntry] = ()
    turns = [
        each.model_copy(update={"message": each.message.model_copy(update={"thinking": ""})})
        for each in turns
    ]
    for start in reversed([n for n, each in enumerate(turns) if each.message.role == "assistant"]):
        if _size(prompter, turns[start:]) > (tokens if kept else tokens * 2):
            break
        kept = turns[start:]
    return kept


async def _digest(prompter: Prompter, earlier: str, folded: Sequence[DialogueEntry], tokens: int) -> str:
    if not folded:
        return earlier
    digest = "\n".join(filter(None, [earlier, *(line for each in folded for line in _lines(each.message))]))
    summarizer = Prompter(prompter.context, prompter.step, "Summarizer")
    has_one = any(node.kind == "summarizer" for node in prompter.context.spec.team.stages.values())
    if has_one and summarizer.asks(when=prompter.count(digest) > tokens):
        allowed = min(tokens, SUMMARY_TOKENS)
        prompt = Prompt("summarizer", {"words": allowed // 2}, {"history": digest})
        digest = await ask_for_text(summarizer, prompt, allowed) or digest
    return prompter.shorten(digest, tokens)


def _lines(message: Message) -> Iterator[str]:
    if message.role != "assistant":
        yield f"  {message.content.strip().partition(chr(10))[0][:120]}"
        return
    if text := " ".join(message.content.split()):
        yield clip(text, 300).replace("\n", " ")
    for call in message.tool_calls:
        yield f"{call.name}({', '.join(repr(value)[:60] for value in call.arguments.values())})"
