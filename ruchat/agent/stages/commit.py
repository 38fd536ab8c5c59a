"""Delivers the best candidate that passed its checks, with a message made from the goal and the evidence."""

from ruchat.agent import prompting
from ruchat.agent.commit_message import CONVENTIONAL
from ruchat.agent.runner import Outcome
from ruchat.agent.stages.checks import judge_for
from ruchat.agent.stages.commit_wording import Wording
from ruchat.agent.step import Step
from ruchat.agent.tools.recall import Memorize
from ruchat.agent.tools.verification import Deliver
from ruchat.core.context import Context
from ruchat.core.events import CommitRefused, Committed, HandedBack
from ruchat.core.repository import HookChange, HookRejection, Rewritten
from ruchat.core.text import slug_of, some_of
from ruchat.core.work import Candidate


async def commit(context: Context, step: Step) -> Outcome:
    best = context.best
    if (
        best is None
        or best.candidate is None
        or best.hook_output is not None
        or context.blockers(best)
        or context.is_guesswork
    ):
        return Outcome()
    candidate, gates = best.candidate, context.spec.team.gates
    is_gated = context.position.stage in gates or bool(
        gates and context.budget_spent
    )  # one may have been skipped
    if context.parent:
        if is_gated:
            step.ask(candidate.tree, candidate.diff, is_diff=True)
        return Outcome("done", (HandedBack(),))
    wording = Wording(context, step.lane("message:"), candidate)
    message = await wording.first()
    tool = Deliver(
        slug=slug_of(CONVENTIONAL.sub("", message.partition("\n")[0], 1), "change"),
        message=message,
        recheck=judge_for(context, candidate),
        exact=is_gated,
    )
    tree, diff, approved = candidate.tree, candidate.diff, ""
    while True:
        if is_gated and tree != approved:
            step.ask(approved := tree, diff, is_diff=True)
        delivery = await step.call(tool, tree)
        if isinstance(delivery, HookChange):
            files = some_of(delivery.hook_files)
            step.note(
                "warning", f"Commit hooks run outside the sandbox, and the change alters theirs: {files}."
            )
            tool, is_gated = tool.model_copy(update={"exact": True}), True
        elif isinstance(delivery, Rewritten):
            step.note("warning", "A commit hook rewrote the change, so it needs approval again.")
            tree, diff = delivery.rewritten_tree, delivery.diff
        elif (
            isinstance(delivery, HookRejection)
            and delivery.is_about_message
            and (message := await wording.mended(delivery.output))
        ):
            tool = tool.model_copy(update={"message": message})
        else:
            break
    if isinstance(delivery, HookRejection):
        refused = CommitRefused(tree=candidate.tree, output=delivery.output)
        is_about_code = not (delivery.timed_out or delivery.is_about_message)
        return Outcome("rejected" if is_about_code else "done", (refused,))
    for warning in filter(None, (*prompting.doubts(candidate), best.doubt, *delivery.warnings)):
        step.note("warning", warning)
    if context.spec.learns and (lesson := _lesson(context, candidate)):
        await step.call(Memorize(text=lesson), tree)
        step.note("info", f"Remembered: {lesson}")
    return Outcome("done", (Committed(delivery=delivery),))


def _lesson(context: Context, landed: Candidate) -> str:
    """One line: what the checks, a hook or a person turned down, and what worked."""
    setback = next(
        (each for each in context.attempts if each.candidate not in (None, landed) and not each.kept), None
    )
    if setback is None or setback.candidate is None or not setback.complaint:
        return ""
    place = ", ".join((landed.symbols or landed.files)[:2])
    why = " ".join(setback.complaint.split())[:140]
    return (
        f"In {place[:200]}, `{_first_addition(setback.candidate)}`"
        f" failed ({why}); `{_first_addition(landed)}` worked."
    )


def _first_addition(candidate: Candidate) -> str:
    added = (
        line[1:].strip() for line in candidate.diff.split("\n") if line[:1] == "+" and line[:4] != "+++ "
    )
    return next(filter(None, added), "a deletion")[:80]
