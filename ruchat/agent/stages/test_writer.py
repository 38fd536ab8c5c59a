"""Asking for a test that fails before the change."""

from ruchat.agent import prompting
from ruchat.agent.asking import ask
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.stages.worker.prefill import Prefill
from ruchat.agent.tools.patching import ApplyPatch
from ruchat.agent.tools.test_writing import NewFailures, TestBrief
from ruchat.core.events import TestWritten
from ruchat.core.work import Refusal, Scope
from ruchat.edits.document import indent_of
from ruchat.goal.reports import is_invented

TEST_TOKENS = 400
BEGUN_TEST_TOKENS = 160


async def write_test(
    prompter: Prompter,
    brief: TestBrief | Refusal,
    template: str,
    *,
    tries: int,
    is_new: bool = False,
    is_for_a_report: bool = False,
) -> TestWritten | str:
    """Else what was wrong with the last try."""
    if isinstance(brief, Refusal):
        return brief.message
    context, step, fault = prompter.context, prompter.step, ""
    wish = f"Add a test.\n{brief.container}{context.mandate}"  # a bare method joins the class that this names
    scope = Scope(files=(brief.path,), goal=wish, limits=context.spec.patch_limits)
    begun = brief.start if prompter.technique.prefill and not prompter.technique.plans else ""
    start = Prefill(brief.language, "", "", begun, brief.container + begun, len(indent_of(begun)))
    tool = NewFailures(may_not_load=is_new, path=brief.path if is_for_a_report else "")
    for attempt in range(tries):
        optional = {
            "code": brief.code,
            "fault": fault if prompter.technique.learns_from_tests else "",
            "sample": "" if begun and not brief.needs_sample else brief.sample,
            "background": prompting.background(context),
        }
        details = {"prefill": start.prefill, "end_of_answer": start.end_of_answer} if begun else {}
        prompt = Prompt(template, {"brief": brief}, optional)
        tokens = BEGUN_TEST_TOKENS if begun and brief.is_beside_others else TEST_TOKENS
        reply = await ask(prompter, prompt, tokens, sample=attempt, **details)
        if reply is None:
            return fault or "It has no answer."
        text = start.restore(reply.text) if begun else reply.text
        candidate = await step.call(ApplyPatch(diff=text, scope=scope, cut_off=reply.cut_off, complete=True))
        if isinstance(candidate, Refusal) or candidate.altered_tests:
            fault = candidate.message if isinstance(candidate, Refusal) else "It changes an existing test."
        elif isinstance(failures := await step.call(tool, candidate.tree), str):
            fault = failures
        elif is_for_a_report and begun and is_invented(text, failures[0], context.goal):
            fault = "It expects what the report does not say."
        else:
            return TestWritten(tree=candidate.tree, path=brief.path, failures=failures)
        cause = fault.partition(". ")[0].removesuffix(".")  # the rest is advice for the model
        step.note("info", f"The test is no use. {cause}.")
    return fault
