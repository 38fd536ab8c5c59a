"""The Worker's questions. A person answers them; with nobody there, it says what it assumes and goes on."""

from ruchat.agent.prompting import Prompter
from ruchat.core.text import clip, regex
from ruchat.core.work import Candidate, Refusal

QUESTION_CHARACTERS = 2_000
NOBODY = (
    "Nobody is here to answer. Take the likeliest meaning and make the change. In your reply, or in the"
    ' summary of finish, say what you took in a sentence that begins "I assume".'
)
LEFT_OPEN = "The user leaves that to you. Take the likeliest meaning and make the change."
_UNANSWERED = "The Worker had a question, and nobody was there (see --ask): "
_QUESTION = regex(r"[?\uff1f][*_\"')]*(\s|$)")
_ASSUMPTION = regex(r"(?i)\bI(?: am|'m)? assum(?:e|ed|ing)\b.*?(?:\.(?=[\s\"])|\n|$)")


def is_question(text: str, outcome: Candidate | Refusal) -> bool:
    """Whether a reply that was read as an edit only asks something."""
    return isinstance(outcome, Refusal) and outcome.kind == "no_edit" and bool(_QUESTION.search(text))


def answer_to(prompter: Prompter, question: str) -> str:
    """What the Worker is told. With a person there, the run waits for it."""
    step, question = prompter.step.lane("question:"), clip(question.strip(), QUESTION_CHARACTERS)
    if not prompter.context.spec.attended:
        step.note("warning", f"{_UNANSWERED}{' '.join(question.split())}")
        return NOBODY
    answer = step.consult(question)
    return f"The user answers: {answer}" if answer else LEFT_OPEN


def note_assumption(prompter: Prompter, text: str) -> None:
    has_asked = any(each.startswith(_UNANSWERED) for each in prompter.context.warnings)
    if has_asked and (found := _ASSUMPTION.search(text)):
        prompter.step.lane("assumption:").note("warning", f"The Worker says: {found[0].strip()[:400]}")
