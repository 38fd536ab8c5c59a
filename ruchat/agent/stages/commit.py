"""Delivers the best candidate that passed its checks, with a message made from the goal and the evidence."""

import re
import textwrap

from ruchat.agent import prompting
from ruchat.agent.runner import Outcome
from ruchat.agent.stages.checks import judge_for
from ruchat.agent.step import Step
from ruchat.agent.tools.recall import Memorize
from ruchat.agent.tools.verification import Deliver
from ruchat.core.context import Context
from ruchat.core.events import CommitRefused, Committed, HandedBack
from ruchat.core.repository import HookRejection, Rewritten
from ruchat.core.text import slug_of
from ruchat.core.work import Attempt, Candidate

SUBJECT_WIDTH = 72
MAX_LISTED = 10
_PROOF = {
    "fixed": "These checks failed before and pass now:",
    "unbroken": "No check regressed, but none shows that the goal was met.",
    "unchecked": "No check ran on this change.",
}


async def commit(context: Context, step: Step) -> Outcome:
    best = context.best
    if best is None or best.candidate is None or best.hook_output is not None or context.blockers(best):
        return Outcome()
    candidate, gates = best.candidate, context.spec.team.gates
    is_gated = context.position.stage in gates or bool(
        gates and context.budget_spent
    )  # one may have been skipped
    if context.parent:
        if is_gated:
            step.ask(candidate.tree, candidate.diff, is_diff=True)
        return Outcome("done", (HandedBack(),))
    message = _message(context, best, candidate)
    tool = Deliver(
        slug=slug_of(message.partition("\n")[0], "change"),
        message=message,
        recheck=judge_for(context, candidate),
        exact=is_gated,
    )
    tree, diff = candidate.tree, candidate.diff
    while True:
        if is_gated:
            step.ask(tree, diff, is_diff=True)
        if not isinstance(delivery := await step.call(tool, tree), Rewritten):
            break
        step.note("warning", "A commit hook rewrote the change, so it needs approval again.")
        tree, diff = delivery.rewritten_tree, delivery.diff
    if isinstance(delivery, HookRejection):
        return Outcome("rejected", (CommitRefused(tree=candidate.tree, output=delivery.output),))
    for warning in (*prompting.doubts(candidate), *delivery.warnings):
        step.note("warning", warning)
    if context.spec.learns and (lesson := _lesson(context, candidate)):
        await step.call(Memorize(text=lesson), tree)
        step.note("info", f"Remembered: {lesson}")
    return Outcome("done", (Committed(delivery=delivery),))


def _message(context: Context, attempt: Attempt, candidate: Candidate) -> str:
    goal = "".join(each for each in context.spec.goal if each in "\n\t" or each.isprintable()).strip()
    kept = [each.candidate for each in context.attempts if each.kept and each.candidate]
    changed = [label.rpartition(":")[2] for each in (*kept, candidate) for label in each.symbols]
    subject = _subject(goal, list(dict.fromkeys(changed)))
    paragraphs = [subject]
    if goal.rstrip(".").lower() not in subject.lower():
        paragraphs.append("\n".join(textwrap.fill(line, SUBJECT_WIDTH) for line in goal.split("\n")[:40]))
    if judgement := attempt.judgement:
        fixed = judgement.fixed if judgement.evidence == "fixed" else ()
        more = [f"- and {len(fixed) - MAX_LISTED} more"] if len(fixed) > MAX_LISTED else []
        paragraphs.append(
            "\n".join([_PROOF[judgement.evidence], *(f"- {id}" for id in fixed[:MAX_LISTED]), *more])
        )
    return "\n\n".join(paragraphs) + "\n"


def _subject(goal: str, changed: list[str]) -> str:
    """The goal's first sentence, and what was changed where the goal does not say."""
    sentence = " ".join(re.split(r"(?<!e\.g)(?<!i\.e)\.\s|\n", goal.lstrip("# \n"))[0].split()).rstrip(".:")
    subject = (
        sentence
        if len(sentence) <= SUBJECT_WIDTH
        else f"{sentence[: SUBJECT_WIDTH - 3].rsplit(' ', 1)[0]}..."
    )
    first_word = subject.partition(" ")[0]
    names = [name.rpartition(".")[2] for name in changed]
    if first_word.isalpha() and first_word.islower() and first_word not in names:
        subject = subject[0].upper() + subject[1:]
    fuller = f"{subject}: update {', '.join(changed)}"
    is_telling = not names or any(name.lower() in goal.lower() for name in names)
    return (subject if is_telling or len(fuller) > SUBJECT_WIDTH else fuller) or "Apply a change"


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
