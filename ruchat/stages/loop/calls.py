"""Serves the calls of one reply, each on the draft that the one before left."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from ruchat.core.chat import Message, ToolCall
from ruchat.core.dialogue import Dialogue, Entry
from ruchat.core.patches import Refusal, Scope
from ruchat.core.text import some_of
from ruchat.engine.step import Step
from ruchat.stages.prompting import Speaker
from ruchat.tools.editing import Edit, Edited
from ruchat.tools.healing import Unusable, heal
from ruchat.tools.inspection import RunChecks
from ruchat.tools.patching import RequestScope
from ruchat.tools.survey import FilesLike
from ruchat.tools.tool import Call, Tool

REPEATED = "You made this very call on this very draft, and its result is above. Do something else."
AFTER_A_REFUSAL = "Not done, because an earlier call of this reply was refused."
TOO_LONG = "[There is no room for all of it. Ask for less at a time.]"
SHORT_RESULT_TOKENS = 150
AFTER_THE_ANSWER = "Not done, because it came after your answer."


@dataclass
class Calls:
    speaker: Speaker
    scope: Scope
    tools: Sequence[type[Call]]
    dialogue: Dialogue
    are_native: bool
    results: list[Entry] = field(default_factory=list)
    answer: tuple[int, Call] | None = None  # with the place of its result, which the turn fills in
    brought_news: bool = False
    was_refused: bool = False

    async def serve(self, calls: Sequence[ToolCall], room: int) -> None:
        spare = room // 3  # for all of its results, so that a fold can keep them
        for number, written in enumerate(calls):
            # A lane each, so that a resumed turn finds its records whichever calls it now passes over.
            text, digest = await self._serve(written, self.speaker.step.lane(f"{number}:"))
            if (shown := self.speaker.shorten(text, max(spare, SHORT_RESULT_TOKENS))) != text:
                # Asked for alone, it may well fit, so it does not count as seen.
                text, digest = f"{shown}\n{TOO_LONG}", digest * (number == 0)
            spare -= self.speaker.count(text)
            self.results.append(self._entry(written.name, text, digest))

    def conclude(self, text: str) -> None:
        if self.answer:
            place, call = self.answer
            self.results[place] = self._entry(call.name, text, "")

    def _entry(self, name: str, text: str, digest: str) -> Entry:
        message = Message(role="tool" if self.are_native else "user", content=text, tool_name=name)
        return Entry(message=message, call=digest, draft=self.dialogue.draft)

    async def _serve(self, written: ToolCall, step: Step) -> tuple[str, str]:
        draft = self.dialogue.draft
        if self.answer:
            return AFTER_THE_ANSWER, ""
        healed = heal(written, self.tools, await step.call(FilesLike(written=written), draft))
        if isinstance(healed, Unusable):
            self.was_refused = True
            return healed.message, ""
        for repair in healed.repairs:
            step.note("repair", repair)
        call = healed.call
        if isinstance(call, RequestScope):
            fence = f"Only these files may change: {', '.join(self.scope.files)}."
            return "You may edit any file." if self.scope.is_open else fence, ""
        if call.is_answer or not isinstance(call, Tool):
            self.answer = None if self.was_refused else (len(self.results), call)
            return AFTER_A_REFUSAL, ""
        digest = hashlib.sha256(f"{draft} {call.name} {call.model_dump_json()}".encode()).hexdigest()[:16]
        # An edit that took the draft somewhere is wanted again after it was undone.
        if any(each.call == digest and each.draft == draft for each in self._in_view):
            self.was_refused |= isinstance(call, Edit)
            return REPEATED, ""
        if isinstance(call, Edit):
            outcome = await step.call(call.model_copy(update={"scope": self.scope}), draft, is_asked_for=True)
            return self._after_edit(outcome, step), digest
        if isinstance(call, RunChecks):
            targets = tuple(each.id for each in self.speaker.context.targets or ())
            call = call.model_copy(update={"targets": targets})
        self.brought_news = True
        return str(await step.call(call, draft, is_asked_for=True)), digest

    def _after_edit(self, outcome: Edited | Refusal, step: Step) -> str:
        if isinstance(outcome, Refusal):
            self.was_refused |= outcome.kind != "unchanged"
            return f"Refused, and the draft is as it was. {outcome.message}"
        known = {self.speaker.context.tree, *(each.draft for each in self._in_view)}
        self.brought_news |= outcome.draft not in known or not outcome.files
        first = [path for path in outcome.files if path not in self.dialogue.edited]
        if beyond := [path for path in first if path not in self.scope.files]:
            step.note("info", f"Beyond the plan: {some_of(beyond)}.")
        changes = {"draft": outcome.draft, "edited": (*self.dialogue.edited, *first)}
        self.dialogue = self.dialogue.model_copy(update=changes)
        return outcome.message

    @property
    def _in_view(self) -> list[Entry]:
        return [*self.dialogue.entries, *self.results]
