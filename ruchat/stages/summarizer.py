"""Compresses the history between rounds, once it outgrows its token budget."""

from ruchat.core.context import Context
from ruchat.core.events import Summarized
from ruchat.engine.stage import Outcome
from ruchat.engine.step import Step
from ruchat.stages import views
from ruchat.stages.dialogue import ask
from ruchat.stages.prompting import Prompt, Speaker


async def summarizer(context: Context, step: Step) -> Outcome:
    speaker, history, limits = (
        Speaker(context, step, "Summarizer"),
        views.history(context),
        context.spec.limits,
    )
    will_be_read = context.position.round < limits.rounds and not context.is_drafting
    if not speaker.asks(when=will_be_read and speaker.count(history) > limits.history_tokens):
        return Outcome()
    allowed = max(limits.history_tokens // 2, 32)
    reply = await ask(speaker, Prompt("summarizer", {"words": allowed // 2}, {"history": history}), allowed)
    summary = reply.text.strip() if reply and not reply.cut_off else ""
    return Outcome("done", (Summarized(summary=summary or speaker.shorten(history, allowed)),))
