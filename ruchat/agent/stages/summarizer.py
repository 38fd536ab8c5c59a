"""Compresses the history between rounds, once it outgrows its token budget."""

from ruchat.agent import prompting
from ruchat.agent.asking import ask_for_text
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.runner import Outcome
from ruchat.agent.step import Step
from ruchat.core.context import Context
from ruchat.core.events import Summarized


async def summarizer(context: Context, step: Step) -> Outcome:
    prompter, limits = Prompter(context, step, "Summarizer"), context.spec.limits
    history = prompting.attempt_history(context)
    will_be_read = context.position.round < limits.rounds and not context.is_drafting
    if not prompter.asks(when=will_be_read and prompter.count(history) > limits.history_tokens):
        return Outcome()
    allowed = max(limits.history_tokens // 2, 32)
    prompt = Prompt("summarizer", {"words": allowed // 2}, {"history": history})
    summary = await ask_for_text(prompter, prompt, allowed)
    return Outcome("done", (Summarized(summary=summary or prompter.shorten(history, allowed)),))
