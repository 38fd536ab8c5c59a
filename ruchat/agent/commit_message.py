"""A commit's message: what was changed, the goal, and the evidence."""

import re
import textwrap

from ruchat.core.context import Context
from ruchat.core.work import Candidate

SUBJECT_WIDTH = 72
MAX_LISTED = 10
_PROOF = {
    "fixed": "These checks failed before and pass now:",
    "unbroken": "No check regressed, but none shows that the goal was met.",
    "unchecked": "No check ran on this change.",
}


def message_for(context: Context, candidate: Candidate) -> str:
    goal = "".join(each for each in context.spec.goal if each in "\n\t" or each.isprintable()).strip()
    kept = [each.candidate for each in context.attempts if each.kept and each.candidate]
    changed = [label.rpartition(":")[2] for each in (*kept, candidate) for label in each.symbols]
    subject = _subject(goal, list(dict.fromkeys(changed)))
    paragraphs = [subject]
    if goal.rstrip(".").lower() not in subject.lower():
        paragraphs.append("\n".join(textwrap.fill(line, SUBJECT_WIDTH) for line in goal.split("\n")[:40]))
    attempt = next(each for each in reversed(context.attempts) if each.candidate == candidate)
    if (judgement := attempt.judgement) and judgement.passed:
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
