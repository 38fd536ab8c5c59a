"""Writes a test that fails now. It joins the baseline, so no change lands unless it then passes."""

from ruchat.agent import prompting
from ruchat.agent.asking import ask
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.runner import Outcome
from ruchat.agent.stages.scoper import locate, with_targets
from ruchat.agent.stages.worker.prefill import Prefill
from ruchat.agent.step import Step
from ruchat.agent.tools.patching import ApplyPatch
from ruchat.agent.tools.test_writing import BriefTest, NewFailures, TestBrief
from ruchat.core.context import Context
from ruchat.core.events import GaveUp, TestWritten
from ruchat.core.work import NOTHING_TO_DO, Refusal, Scope

TEST_TOKENS = 400


async def tester(context: Context, step: Step) -> Outcome:
    context, events, is_met = await with_targets(context, step)
    prompter = Prompter(context, step, "Tester")
    if is_met:
        return Outcome("stuck", (*events, GaveUp(reason=NOTHING_TO_DO)))
    if context.test_tree or context.tree != context.base_tree or not prompter.asks(when=True):
        return Outcome("done", events)
    places = await locate(context, step)
    subject = next(iter([*places.missing, *(each.symbol for each in places.suspects)]), None)
    written = await _write(prompter, await step.call(BriefTest(subject=subject)), is_new=bool(places.missing))
    if isinstance(written, TestWritten):
        return Outcome("done", (*events, written))
    reason = f"The Tester wrote no test that fails before the change. {written}"
    if not context.targets:
        return Outcome("stuck", (*events, GaveUp(reason=reason)))
    step.note("warning", f"{reason} The checks that fail already stand in for it.")
    return Outcome("done", events)


async def _write(prompter: Prompter, brief: TestBrief | Refusal, *, is_new: bool) -> TestWritten | str:
    """Else what was wrong with the last try."""
    if isinstance(brief, Refusal):
        return brief.message
    context, step, fault = prompter.context, prompter.step, ""
    scope = Scope(
        files=(brief.path,), goal=f"Add a test.\n{context.mandate}", limits=context.spec.patch_limits
    )
    begun = brief.start if prompter.technique.prefill and not prompter.technique.plans else ""
    start = Prefill(brief.language, "", "", begun, begun, 0)
    for attempt in range(context.spec.limits.attempts):
        optional = {
            "code": brief.code,
            "fault": fault if prompter.technique.learns_from_tests else "",
            "sample": "" if begun else brief.sample,
            "background": prompting.background(context),
        }
        details = {"prefill": start.prefill, "end_of_answer": start.end_of_answer} if begun else {}
        prompt = Prompt("tester", {"brief": brief}, optional)
        reply = await ask(prompter, prompt, TEST_TOKENS, sample=attempt, **details)
        if reply is None:
            return fault or "It has no answer."
        text = start.restore(reply.text) if begun else reply.text
        candidate = await step.call(ApplyPatch(diff=text, scope=scope, cut_off=reply.cut_off, complete=True))
        if isinstance(candidate, Refusal) or candidate.altered_tests:
            fault = candidate.message if isinstance(candidate, Refusal) else "It changes an existing test."
        elif isinstance(failures := await step.call(NewFailures(may_not_load=is_new), candidate.tree), str):
            fault = failures
        else:
            return TestWritten(tree=candidate.tree, path=brief.path, failures=failures)
        step.note("info", f"The Tester's test is no use. {fault}")
    return fault
