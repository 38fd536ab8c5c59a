"""What a role is shown: the parts of a prompt, and its template, filled by priority to fit the window."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import SandboxedEnvironment

from ruchat.agent.step import Step
from ruchat.agent.tools.briefings import FailingTest, FileView
from ruchat.core.context import Context
from ruchat.core.errors import PromptTooLargeError
from ruchat.core.spec import Technique
from ruchat.core.symbols import Suspect
from ruchat.core.text import clip, some_of
from ruchat.core.work import Attempt, Candidate

TEMPLATE_TOKENS = 64  # for the chat template around the messages
HEADING_TOKENS = 12  # for what a template puts around an optional part
SMALLEST_USEFUL_TOKENS = 40
MAX_COMPLAINT_CHARACTERS = 600


def built_in_prompts() -> dict[str, str]:
    return {
        path.stem: path.read_text("utf-8")
        for path in sorted((Path(__file__).parent / "prompts").glob("*.md"))
    }


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+", f"`\n{code}")))
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"


@cache
def _compile(source: str) -> Template:
    environment = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["fenced"] = fenced
    environment.globals["thread"] = ""
    return environment.from_string(source)


def render(source: str, **values: Any) -> str:
    return _compile(source).render(**values).strip()


@dataclass(frozen=True)
class Prompt:
    template: str
    required: Mapping[str, Any]
    # Most important first. A text is clipped to fit, and a list keeps the items that fit whole.
    optional: Mapping[str, str | Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Prompter:
    """One role, in one stage."""

    context: Context
    step: Step
    role: str
    changes: Mapping[str, Any] = field(default_factory=dict)  # to its technique

    @property
    def technique(self) -> Technique:
        technique = self.context.spec.actors[self.role].profile.technique.model_copy(update=self.changes)
        window = min(technique.window, self.step.window(self.role))
        reply = (
            technique.reply_tokens if window == technique.window else min(technique.reply_tokens, window // 3)
        )
        return technique.model_copy(update={"window": window, "reply_tokens": reply})

    @property
    def room(self) -> int:
        """The most that a prompt may take while the reply still fits."""
        reply = self.context.spec.actors[self.role].options.num_predict or self.technique.reply_tokens
        reply += self.technique.think * min(self.technique.thinking_tokens, self.technique.window // 8)
        return self.technique.window - min(reply, self.technique.window // 2) - TEMPLATE_TOKENS

    @property
    def budget(self) -> int:
        return min(self.technique.prompt_tokens, self.room)

    @property
    def thread_tokens(self) -> int:
        return self.budget // 4

    @property
    def thread(self) -> str:
        """What was said before the goal, and about it since. Empty in a run that stands alone."""
        recap, asked = self.context.recap, self.context.consultations
        said = (
            f"You asked: {question}\nUser: {answer or 'Decide that yourself.'}" for question, answer in asked
        )
        parts = (recap.text if recap else "", "\n".join(said))
        return "\n".join(self.shorten(each, self.thread_tokens) for each in parts if each)

    def asks(self, *, when: bool) -> bool:
        ask = self.context.spec.actors[self.role].ask
        return ask == "always" or (ask == "auto" and when)

    def count(self, text: str) -> int:
        return self.step.count_tokens(self.role, text)

    def shorten(self, text: str, tokens: int) -> str:
        shortened, characters = text, len(text)
        while (size := self.count(shortened)) > tokens:
            characters = int(characters * tokens / size * 0.9)
            if characters < SMALLEST_USEFUL_TOKENS:
                return ""
            shortened = clip(text, characters)
        return shortened

    def render(self, template: str, values: Mapping[str, Any]) -> str:
        return render(
            self.context.spec.prompts[template], goal=self.context.goal, thread=self.thread, **values
        )

    def _question(self, prompt: Prompt, chosen: Mapping[str, Any]) -> str:
        own = self.context.spec.actors[self.role].prompt.strip()
        return f"{own}\n\n" * bool(own) + self.render(prompt.template, {**prompt.required, **chosen})

    def fit(self, prompt: Prompt, *, reserved: int = 0, thrifty: bool = False) -> str:
        """`thrifty` leaves out all that is optional."""
        chosen: dict[str, Any] = {name: part[:0] for name, part in prompt.optional.items()}
        needed = self.count(self._question(prompt, chosen)) + reserved
        if needed > self.room:
            hint = self.context.spec.actors[self.role].profile.window_hint
            raise PromptTooLargeError(
                f"The {self.role}'s prompt needs {needed} tokens, and the model's window leaves {self.room}.",
                hint or "Shorten the goal, or raise num_ctx under [options].",
            )
        # A large definition must not crowd out the failure that explains it.
        spare = 0 if thrifty else min(max(self.budget - needed, self.budget // 3), self.room - needed)
        for name, part in prompt.optional.items():
            chosen[name], used = self._part_within(part, spare - HEADING_TOKENS)
            spare -= used + HEADING_TOKENS * bool(used)
        return self._question(prompt, chosen)

    def _part_within(self, part: str | Sequence[str], tokens: int) -> tuple[str | list[str], int]:
        if isinstance(part, str):
            text = self.shorten(part, tokens) if part and tokens > 0 else ""
            return text, self.count(text) if text else 0
        return self.within(part, tokens)

    def within(self, items: Sequence[str], tokens: int) -> tuple[list[str], int]:
        """The items that fit whole, and their tokens."""
        kept, used = [], 0
        for item in items:
            if used + (size := self.count(item) + 2) <= tokens:
                kept.append(item)
                used += size
        return kept, used


def attempt_history(context: Context) -> str:
    """The summary, then a line for each attempt since, with repeats collapsed."""
    lines = Counter(_attempt_line(attempt) for attempt in context.attempts[context.summarized :])
    told = [f"- {line}{f' ({times} times)' if times > 1 else ''}" for line, times in lines.items()]
    return "\n".join(filter(None, [context.summary, *told]))


def _attempt_line(attempt: Attempt) -> str:
    outcome = (
        "kept as partial progress" if attempt.kept else " ".join(attempt.complaint.split()) or "proposed"
    )
    return f"{attempt.subject}: {outcome[:MAX_COMPLAINT_CHARACTERS]}"


def latest_setback(context: Context) -> str:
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
    return "\n\n".join(
        filter(None, [context.spec.imputations.context, *notes_of_others(context), context.documents])
    )


def notes_of_others(context: Context) -> list[str]:
    return [f"{name} says: {text}" for name, text in context.notes.items() if name != context.name]


def suspect_lines(suspects: Sequence[Suspect]) -> list[str]:
    return [f"{each.symbol.label} ({'; '.join(each.reasons) or 'no evidence'})" for each in suspects]


def failing_tests(tests: Sequence[FailingTest], language: str, *, detailed: bool) -> list[str]:
    def show(test: FailingTest) -> str:
        said = (test.failure.detail if detailed or not test.source else "") or test.failure.summary
        return f"{fenced(test.source, language)}\nFails with: {said}" if test.source else said

    return [show(test) for test in tests]


def fenced_files(views: Sequence[FileView]) -> list[str]:
    return [f"{view.path}\n{fenced(view.text, view.language)}" for view in views if view.text]


def without_headers(diff: str) -> str:
    """A diff without the header lines that tell a reviewer nothing."""
    return "".join(
        line for line in diff.splitlines(True) if not line.startswith(("diff --git ", "index ", "--- a/"))
    )
