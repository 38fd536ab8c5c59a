"""Writes a test that fails now. It joins the baseline, so no change lands unless it then passes."""

from ruchat.agent.prompting import Prompter
from ruchat.agent.runner import Outcome
from ruchat.agent.stages.scoper import locate, with_targets
from ruchat.agent.stages.test_writer import write_test
from ruchat.agent.step import Step
from ruchat.agent.tools.test_writing import BriefTest
from ruchat.core.context import Context
from ruchat.core.events import GaveUp, TestWritten
from ruchat.core.work import NOTHING_TO_DO


async def tester(context: Context, step: Step) -> Outcome:
    context, events, is_met = await with_targets(context, step)
    prompter = Prompter(context, step, "Tester")
    if is_met:
        return Outcome("stuck", (*events, GaveUp(reason=NOTHING_TO_DO)))
    if context.test_tree or context.tree != context.base_tree or not prompter.asks(when=True):
        return Outcome("done", events)
    places = await locate(context, step)
    subject = next(iter([*places.missing, *(each.symbol for each in places.suspects)]), None)
    brief, tries = await step.call(BriefTest(subject=subject)), context.spec.limits.attempts
    written = await write_test(prompter, brief, "tester", tries=tries, is_new=bool(places.missing))
    if isinstance(written, TestWritten):
        return Outcome("done", (*events, written))
    reason = f"The Tester wrote no test that fails before the change. {written}"
    if not context.targets:
        return Outcome("stuck", (*events, GaveUp(reason=reason)))
    step.note("warning", f"{reason} The checks that fail already stand in for it.")
    return Outcome("done", events)
