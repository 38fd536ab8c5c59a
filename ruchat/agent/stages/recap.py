"""Before a follow-up's first stage: the thread in as many words as its model has room for."""

from collections.abc import Iterator, Sequence

from ruchat.agent.asking import ask_for_text
from ruchat.agent.prompting import Prompt, Prompter, fenced, without_headers
from ruchat.agent.runner import Outcome, Stage
from ruchat.agent.step import Step
from ruchat.agent.tools.referents import FindReferent
from ruchat.core.context import Context
from ruchat.core.events import Continued, Recapped
from ruchat.core.spec import Predecessor
from ruchat.core.text import some_of
from ruchat.core.thread import Exchange, Recap

LEADING_EXCHANGES = 3
FRAME_TOKENS = 30  # for the opening and the closing line
MOST_SUMMARY_TOKENS = 500
BRIEF_CHARACTERS = 300
OPENING = "Earlier in this conversation:"
LEAVE = "The files hold those changes. Revise or replace them where the user now wants that."


async def after_a_recap(stage: Stage, context: Context, step: Step) -> Outcome:
    before = context.spec.predecessor
    if before is None or not before.exchanges or context.recap is not None:
        return await stage(context, step)
    leads = tuple(lead for each in before.exchanges[::-1][:LEADING_EXCHANGES] for lead in each.leads)
    referent = await step.call(FindReferent(text=context.goal, leads=leads))
    recap = await _recap(context, step, before)
    return Outcome("done", (Recapped(recap=recap.model_copy(update={"referent": referent})), Continued()))


async def _recap(context: Context, step: Step, before: Predecessor) -> Recap:
    commits = context.spec.team.commits
    reader = Prompter(context, step, "Worker" if commits else "Researcher")
    allowed = max(reader.thread_tokens - FRAME_TOKENS, FRAME_TOKENS)
    summary, summarized = before.summary, before.summarized
    recent = before.exchanges[summarized:]
    told = _newest_within(reader, recent, allowed - reader.count(summary))
    if len(told) < len(recent):
        summarizer, tokens = Prompter(context, step, "Summarizer"), min(allowed // 3, MOST_SUMMARY_TOKENS)
        # More is folded than has to be, so that the next few turns need no summary.
        kept = _newest_within(reader, recent, allowed // 2)
        history = "\n".join([summary, *(_told(each, with_diff=False) for each in recent[: -len(kept)])])
        # A weak model takes long over a poor summary, so it is asked only once much would be lost.
        is_due = summarizer.technique.plans or reader.count(history) > allowed
        prompt = Prompt("thread", {"words": tokens // 2}, {"history": history.strip()})
        if summarizer.asks(when=is_due) and (written := await ask_for_text(summarizer, prompt, tokens)):
            summary, summarized = written, len(before.exchanges) - len(kept)
            told = _newest_within(reader, recent[-len(kept) :], allowed - reader.count(summary))
    closing = [LEAVE] * (commits and any(each.stands for each in before.exchanges))
    text = "\n".join(filter(None, [OPENING, summary, *told, *closing]))
    return Recap(text=text, summary=summary, summarized=summarized)


def _newest_within(reader: Prompter, exchanges: Sequence[Exchange], tokens: int) -> list[str]:
    """As many as fit, and always the last. What room is left goes to their diffs, the newest first."""
    told: list[str] = []
    for exchange in reversed(exchanges):
        text = _told(exchange, with_diff=False)
        if reader.count(text) > tokens:
            text = _told(exchange, with_diff=False, most=BRIEF_CHARACTERS)
        if told and reader.count(text) > tokens:
            break
        told.append(reader.shorten(text, max(tokens, FRAME_TOKENS)))
        tokens -= reader.count(told[-1]) + 1
    for number, exchange in enumerate(exchanges[::-1][: len(told)]):
        whole = _told(exchange, with_diff=True, is_terse=not reader.technique.plans)
        if (more := reader.count(whole) - reader.count(told[number])) <= tokens:
            told[number], tokens = whole, tokens - more
    return told[::-1]


def _told(exchange: Exchange, *, with_diff: bool, is_terse: bool = False, most: int | None = None) -> str:
    lines = [line if most is None or len(line) <= most else f"{line[:most]}…" for line in _lines(exchange)]
    if with_diff and exchange.diff:
        diff = without_headers(exchange.diff).splitlines(True)
        changed = (line for line in diff if line.startswith(("+", "-")) and not line.startswith("+++ "))
        lines.append(fenced("".join(changed if is_terse else diff), "diff"))
    return "\n".join(lines)


def _lines(exchange: Exchange) -> Iterator[str]:
    yield f"User: {exchange.request}"
    if exchange.attached:
        yield f"With this text: {exchange.attached}"
    yield from exchange.remarks
    if exchange.answer:
        yield f"Answer: {exchange.answer}"
    yield from (f"Objection, {each}" for each in exchange.objections)
    if exchange.failure:
        yield f"Nothing came of it. {exchange.failure}"
    elif exchange.is_undone:
        yield f"The user rejected your change to {some_of(exchange.files)}, and the files no longer hold it."
    elif exchange.commit:
        yield f"You changed {some_of(exchange.files, 8)}."
