"""What a role sees of the Context: the latest attempt and why it failed, never the pile of wrong answers."""

from collections import Counter
from collections.abc import Sequence

from ruchat.core.context import Context
from ruchat.core.symbols import Suspect
from ruchat.core.text import clip, some_of
from ruchat.core.work import Attempt, Candidate
from ruchat.stages.prompting import fenced
from ruchat.tools.briefings import FailingTest

MAX_COMPLAINT_CHARACTERS = 600


def history(context: Context) -> str:
    """The summary, then a line for each attempt since, with repeats collapsed."""
    lines = Counter(_line(attempt) for attempt in context.attempts[context.summarized :])
    told = [f"- {line}{f' ({times} times)' if times > 1 else ''}" for line, times in lines.items()]
    return "\n".join(filter(None, [context.summary, *told]))


def _line(attempt: Attempt) -> str:
    outcome = (
        "kept as partial progress" if attempt.kept else " ".join(attempt.complaint.split()) or "proposed"
    )
    return f"{attempt.subject}: {outcome[:MAX_COMPLAINT_CHARACTERS]}"


def setback(context: Context) -> str:
    """The latest attempt, if it was turned down, and why."""
    attempt = context.latest
    if attempt is None or attempt.kept or not attempt.complaint:
        return ""
    why = (
        "\n".join(f"{each.id}\n{each.detail or each.summary}" for each in attempt.failures[:3])
        or attempt.complaint
    )
    return f"{fenced(clip(attempt.candidate.diff, 4000), 'diff')}\n{why}" if attempt.candidate else why


def doubts(candidate: Candidate) -> list[str]:
    """What may be right, and deserves a second look."""
    tests = f"The change alters or removes these existing tests: {some_of(candidate.changed_tests, 10)}."
    return [*[tests] * bool(candidate.changed_tests), *candidate.remarks]


def background(context: Context) -> str:
    return "\n\n".join(filter(None, [context.spec.imputations.context, *notes(context), context.documents]))


def notes(context: Context) -> list[str]:
    return [f"{name} says: {text}" for name, text in context.notes.items() if name != context.name]


def suspect_lines(suspects: Sequence[Suspect]) -> list[str]:
    return [f"{each.symbol.label} ({'; '.join(each.reasons) or 'no evidence'})" for each in suspects]


def failing_tests(tests: Sequence[FailingTest], language: str, *, detailed: bool) -> list[str]:
    def show(test: FailingTest) -> str:
        said = (test.failure.detail if detailed or not test.source else "") or test.failure.summary
        return f"{fenced(test.source, language)}\nFails with: {said}" if test.source else said

    return [show(test) for test in tests]


def hunks(diff: str) -> str:
    """A diff without the header lines that tell a reviewer nothing."""
    return "".join(
        line for line in diff.splitlines(True) if not line.startswith(("diff --git ", "index ", "--- a/"))
    )
