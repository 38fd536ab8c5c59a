"""A commit's message: what was changed, in the repository's style; the goal; and the evidence."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence

from ruchat.code.words import identifiers
from ruchat.core.context import Context
from ruchat.core.intent import Intent
from ruchat.core.repository import basename, is_test_path, stem
from ruchat.core.text import regex, some_of
from ruchat.core.work import Candidate
from ruchat.goal.facts import PASTED

SUBJECT_WIDTH = 72
MAX_LISTED = 10
MAX_GOAL_LINES = 40
_PROOF = {
    "fixed": "These checks failed before and pass now:",
    "unbroken": "No check regressed, but none shows that the goal was met.",
    "unchecked": "No check ran on this change.",
}
_IMPERATIVE = regex(
    r"(?i)(?:add|allow|avoid|bump|change|convert|correct|create|delete|document|drop|extract|fix|handle|ignore"
    r"|implement|improve|keep|let|make|move|prevent|raise|refactor|remove|rename|replace|return|revert|rewrite"
    r"|simplify|skip|speed|split|stop|support|update|use|write)\b (?!(?:it|this|that|sure)\b)"
)
_CHATTER = regex(r"(?i)\?|\b(?:please|pls|thanks?|cheers|you|me|my|we|our|I)\b")
CONVENTIONAL = regex(r"(?:build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\(([^)]+)\))?!?: ")
_AREA = regex(r"([\w./-]+): ")
# The verb, and the type of a conventional commit.
_WORDS = {
    "fix": ("Fix", "fix"),
    "checks": ("Fix", "fix"),
    "extend": ("Update", "feat"),
    "add": ("Add", "feat"),
    "signature": ("Change the parameters of", "feat"),
    "rename": ("Rename", "refactor"),
    "remove": ("Remove code from", "refactor"),
    "refactor": ("Refactor", "refactor"),
    "docs": ("Document", "docs"),
    "tests": ("Update", "test"),
    "unknown": ("Update", "chore"),
}


def message_for(context: Context, candidate: Candidate, subject: str) -> str:
    goal, paragraphs = _goal(context), [subject]
    if goal.rstrip(".").lower() not in subject.lower():
        paragraphs.append(_as_body(goal))
    attempt = next(each for each in reversed(context.attempts) if each.candidate == candidate)
    if (judgement := attempt.judgement) and judgement.passed:
        fixed = judgement.fixed if judgement.evidence == "fixed" else ()
        more = [f"- and {len(fixed) - MAX_LISTED} more"] if len(fixed) > MAX_LISTED else []
        paragraphs.append(
            "\n".join([_PROOF[judgement.evidence], *(f"- {id}" for id in fixed[:MAX_LISTED]), *more])
        )
        against = (
            (*attempt.objections, attempt.doubt) if context.blockers(attempt) or context.is_guesswork else ()
        )
        paragraphs += [
            textwrap.fill(f"Taken in spite of this: {each}", SUBJECT_WIDTH) for each in against if each
        ]
    return "\n\n".join(paragraphs) + "\n"


def _as_body(goal: str) -> str:
    """An order stands as it is, and a report is quoted. What was pasted keeps its lines."""
    pasted = {line for found in PASTED.finditer(goal) for line in found[0].split("\n")}
    is_an_order = _IMPERATIVE.match(goal) and not pasted and not _CHATTER.search(goal)
    lines = goal.split("\n")[:MAX_GOAL_LINES]
    text = "\n".join(
        line if line in pasted else textwrap.fill(line, SUBJECT_WIDTH - 2 * (not is_an_order))
        for line in lines
    )
    return text if is_an_order else "The request:\n\n" + textwrap.indent(text, "> ", lambda _: True)


def _goal(context: Context) -> str:
    return "".join(each for each in context.spec.goal if each in "\n\t" or each.isprintable()).strip()


def _changed_names(context: Context, candidate: Candidate) -> list[str]:
    kept = [each.candidate for each in context.attempts if each.kept and each.candidate]
    labels = [label.partition(":") for each in (*kept, candidate) for label in each.symbols]
    own = [name for path, _, name in labels if not is_test_path(path)]
    return list(dict.fromkeys(own or [name for _, _, name in labels]))


def own_subject(context: Context, candidate: Candidate) -> str:
    """The goal's first sentence, if that is an order which says what was changed."""
    sentence = " ".join(re.split(r"(?<!e\.g)(?<!i\.e)\.\s|\n", _goal(context))[0].split()).rstrip(".:")
    intent, names = context.intent or Intent(), _changed_names(context, candidate)
    places = {*(name.rpartition(".")[2] for name in names), *map(stem, candidate.files), *intent.gone}
    is_telling = not identifiers(sentence.lower()).isdisjoint(map(str.lower, places))
    is_telling |= len(sentence.split()) > 3 and not intent.about_checks
    is_order = _IMPERATIVE.match(sentence) or CONVENTIONAL.match(sentence)
    if not (is_order and is_telling) or len(sentence) > SUBJECT_WIDTH or _CHATTER.search(sentence):
        return ""
    return sentence if CONVENTIONAL.match(sentence) else sentence[0].upper() + sentence[1:]


def described_subject(context: Context, candidate: Candidate) -> str:
    intent, names = context.intent or Intent(), _changed_names(context, candidate)
    files = [path for path in candidate.files if not is_test_path(path)] or list(candidate.files)
    where = some_of(list(dict.fromkeys(map(basename, files))), 2)
    verb = _WORDS["fix" if intent.kind == "unknown" and context.targets else intent.kind][0]
    subjects = [f"{verb} {some_of(names)} in {where}", f"{verb} {some_of(names, 1)}"] if names else []
    if intent.renames or intent.subjects or intent.new_names:
        label = intent.label[0].upper() + intent.label[1:]
        subjects = [f"{label} to {where}", label] if intent.kind == "add" else [label]
    fitting = (each for each in (*subjects, f"{verb} {where}") if len(each) <= SUBJECT_WIDTH)
    return next(fitting, f"{verb} {len(files)} files")


def in_style(subject: str, context: Context, candidate: Candidate, history: Sequence[str]) -> str:
    """With the prefix, the first letter and the ending that most subjects in the history have."""

    def is_usual(pattern: re.Pattern[str], subjects: Sequence[str] = history) -> bool:
        return len(subjects) > 1 and 2 * sum(bool(pattern.match(each)) for each in subjects) > len(subjects)

    if CONVENTIONAL.match(subject) or (_AREA.match(subject) and is_usual(_AREA)):
        return subject
    parts = {part for path in candidate.files if not is_test_path(path) for part in re.split(r"[/.]", path)}
    prefixes = (CONVENTIONAL.match(each) or _AREA.match(each) for each in history)
    areas = Counter(found[1] for found in prefixes if found and found[1] in parts)
    area = max(areas, key=areas.__getitem__, default="")
    bare = [_AREA.sub("", CONVENTIONAL.sub("", each, 1), 1) for each in history]
    subject = _lowered(subject) if is_usual(regex("[a-z]"), bare) else subject
    subject += "." * (is_usual(regex(r".*[^.]\.$")) and not subject.endswith("."))
    if is_usual(CONVENTIONAL):
        return conventional(subject, context, area)
    return f"{area or stem(candidate.files[0])}: {subject}" if is_usual(_AREA) else subject


def conventional(subject: str, context: Context, scope: str = "") -> str:
    kind = _WORDS[context.intent.kind if context.intent else "fix"][1]
    subject = re.sub(r"^([Ff])ix ", lambda found: f"{'C' if found[1] == 'F' else 'c'}orrect ", subject)
    return f"{kind}{f'({scope})' * bool(scope)}: {subject}"


def other_forms(subject: str, context: Context, candidate: Candidate, complaint: str) -> list[str]:
    """What a commit-msg hook commonly asks for: a conventional prefix, a ticket, or a shorter line."""
    plain = CONVENTIONAL.sub("", subject, 1).rstrip(".")
    short = f"{plain.split()[0]} {some_of(_changed_names(context, candidate) or candidate.files, 1)}"
    forms = [conventional(_lowered(plain), context, scope) for scope in ("", stem(candidate.files[0]))]
    for ticket in re.findall(r"\b[A-Z][A-Z\d]+-\d+\b|#\d+\b", context.spec.goal)[:1]:
        forms += [f"{ticket}: {plain}", f"{ticket} {plain}", f"[{ticket}] {plain}", f"{forms[0]} ({ticket})"]
    tags = re.findall(r"\[[A-Za-z]{3,10}\]|\b[A-Z]{3,10}:(?= |$)", complaint)
    forms += [f"{tag} {plain}" for tag in tags[:1]]
    return [*forms, plain[0].upper() + plain[1:], short, conventional(_lowered(short), context)]


def _lowered(subject: str) -> str:
    return subject[0].lower() + subject[1:] if subject.split()[0].istitle() else subject
