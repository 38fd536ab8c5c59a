"""Choosing a commit's message, and another when the commit-msg hook refuses it."""

from contextlib import suppress
from dataclasses import dataclass, field

from ruchat.agent import prompting
from ruchat.agent.asking import ask, read_json
from ruchat.agent.commit_message import described_subject, in_style, message_for, other_forms, own_subject
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.step import BudgetSpentError, Step
from ruchat.agent.tools.verification import RecentSubjects
from ruchat.core.context import Context
from ruchat.core.data import Frozen
from ruchat.core.errors import BackendError, PromptTooLargeError
from ruchat.core.text import clip, plain
from ruchat.core.work import Candidate

SUBJECT_TOKENS = 60
MOST_QUESTIONS = 2  # after a refusal
LONGEST_SUBJECT = 100
_SCHEMA = {
    "type": "object",
    "properties": {"subject": {"type": "string", "maxLength": LONGEST_SUBJECT}},
    "required": ["subject"],
}


class Written(Frozen):
    subject: str


@dataclass
class Wording:
    context: Context
    step: Step
    candidate: Candidate
    history: tuple[str, ...] = ()
    tried: list[str] = field(default_factory=list)
    asked: int = 0

    async def first(self) -> str:
        context, candidate = self.context, self.candidate
        if context.spec.message:
            return context.spec.message
        if context.spec.reads_intent:
            self.history = await self.step.call(RecentSubjects(), candidate.tree)
        is_plain = context.intent is not None and bool(context.intent.renames)
        subject = own_subject(context, candidate) or (not is_plain and await self._asked(""))
        styled = in_style(subject or described_subject(context, candidate), context, candidate, self.history)
        return self._tried(message_for(context, candidate, styled))

    async def mended(self, complaint: str) -> str:
        """Empty where nothing is left to try. The user's own message is never changed."""
        if not self.tried:
            return ""
        first = self.tried[0].partition("\n")[0]
        self.asked += 1
        answer = await self._asked(complaint) if self.asked <= MOST_QUESTIONS else ""
        subjects = list(
            filter(None, [answer, *other_forms(first, self.context, self.candidate, complaint), first])
        )
        messages = [*(message_for(self.context, self.candidate, each) for each in subjects), *subjects]
        return self._tried(next((each for each in messages if each not in self.tried), ""))

    def _tried(self, message: str) -> str:
        self.tried.append(message)
        return message

    async def _asked(self, complaint: str) -> str:
        context = self.context
        if context.budget_spent or not context.spec.has_side_role("Subject"):
            return ""
        prompter = Prompter(context, self.step, "Subject")
        if not prompter.asks(when=prompter.technique.plans):
            return ""
        required = {
            "request": clip(context.goal, 1500),
            "diff": prompter.shorten(prompting.without_headers(self.candidate.diff), prompter.budget // 4),
            "complaint": clip(complaint, 1500),
            "refused": "".join(self.tried[-1:]).partition("\n")[0],
        }
        prompt = Prompt("subject", required, {"subjects": self.history[:8]})
        # A verified change is not held up for the sake of its wording.
        with suppress(BudgetSpentError, PromptTooLargeError, BackendError):
            reply = await ask(prompter, prompt, SUBJECT_TOKENS, json_schema=_SCHEMA)
            if written := read_json(reply, Written) if reply else None:
                return " ".join(plain(written.subject).split())[:LONGEST_SUBJECT]
        return ""
