"""One turn of the loop: the model is asked, its calls edit the draft, and the draft may go to the checks."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ruchat.agent.asking import loop_tools
from ruchat.agent.prompting import Prompter
from ruchat.agent.stages.worker.messages import brought_up_to_date, said, system_text
from ruchat.agent.stages.worker.questions import answer_to, is_question, note_assumption
from ruchat.agent.stages.worker.wide import apply_answer
from ruchat.agent.step import Question, Step
from ruchat.agent.tools.editing import AskUser, Edit, Edited, Finish
from ruchat.agent.tools.healing import Unusable, calls_in, heal, holds_broken_call, holds_code
from ruchat.agent.tools.inspection import RunChecks
from ruchat.agent.tools.patching import ApplyPatch, CloseDraft, GiveUp, RequestScope
from ruchat.agent.tools.survey import FilesLike
from ruchat.agent.tools.tool import Call, Tool
from ruchat.agent.tools.verification import WholeChange
from ruchat.core.chat import Message, Reply, ToolCall
from ruchat.core.context import Context
from ruchat.core.errors import PromptTooLargeError
from ruchat.core.events import Conversed
from ruchat.core.text import clip, some_of
from ruchat.core.work import DRAFTED, Candidate, Dialogue, DialogueEntry, Plan, Refusal, Scope
from ruchat.edits.patch import asks_for_more

MAX_IDLE_TURNS = 5
SMALLEST_WINDOW = 2048
SUMMARY_CHARACTERS = 600
SHORT_RESULT_TOKENS = 150

REPEATED = "You made this very call on this very draft, and its result is above. Do something else."
AFTER_A_REFUSAL = "Not done, because an earlier call of this reply was refused."
AFTER_A_QUESTION = "Not done, because it came after your question."
TOO_LONG = "[There is no room for all of it. Ask for less at a time.]"
AFTER_THE_ANSWER = "Not done, because it came after your answer."

CUT_OFF = "Your reply was cut off, so nothing in it was done. Work in parts, with one short call at a time."
BROKEN_CALL = (
    "A call in your reply cannot be read, so nothing was done. Write valid JSON, with quotes and backslashes"
    ' escaped: {"name": "TOOL", "arguments": {...}}'
)
BLANK = "Your reply was empty. Go on with the next call, or call finish if the whole goal is met."
ONLY_CALLS_EDIT = (
    "Code beside a call changes no file. To make that change, call edit_file with path, old and new."
)
EMPTY_DRAFT = "No file has been changed yet. Call edit_file with path, old and new first, or give_up."
STALLED = Refusal(kind="exhausted", message=f"The Worker made no progress in {MAX_IDLE_TURNS} turns.")


@dataclass(frozen=True)
class Stop:
    """The Worker has nothing to add. The best candidate so far, if there is one, is delivered."""

    reason: str = ""


Result = Candidate | Refusal | GiveUp | Stop | None  # None: another turn follows


@dataclass
class Turn:
    context: Context
    step: Step
    plan: Plan
    scope: Scope
    dialogue: Dialogue
    is_of_draft: bool = False  # whether the result is the draft itself, and not a change on top of it
    is_last: bool = False  # the dialogue ends here, and the draft with it

    async def take(self, sample: int) -> Result:
        context, turns = self.context, self._prompter.technique.turns
        if context.budget_spent or context.turns >= turns:
            return await self._hand_in() or Stop(f"The Worker's {turns} turns are spent (technique.turns).")
        if context.latest and context.latest.passed and len(context.attempts) > self.dialogue.heard:
            self._update(idle=0)  # what passed was progress, and what is said against it is news
        if self.dialogue.idle >= MAX_IDLE_TURNS:
            handed = await self._hand_in()
            self.is_last = handed is None
            was_cut = self.dialogue.entries[-1] == said(CUT_OFF)
            return handed or (Refusal(kind="cut_off", message=CUT_OFF) if was_cut else STALLED)
        offered, accepted = await loop_tools(self._prompter)
        specs = tuple(tool.spec() for tool in offered)
        teller = replace(self._prompter, step=self.step.lane("opening:"))
        system, room = system_text(teller, specs)
        self.dialogue = await brought_up_to_date(teller, self.plan, self.dialogue, system, room)
        technique = self._prompter.technique
        question = Question(
            tuple(each.message for each in self.dialogue.entries),
            technique.reply_tokens,
            tools=specs if technique.native_tools else (),
            sample=sample + self.dialogue.idle,  # a greedy model would say the same again
        )
        try:
            reply = await self.step.chat("Worker", question)
        except PromptTooLargeError:  # an estimated count can be too low, and the server has the last word
            window = min(self.step.window("Worker"), technique.window * 3 // 4)
            if window < SMALLEST_WINDOW:
                raise
            self._update(window=window)
            return None
        if reply is None:
            return await self._hand_in() or Stop()
        return await self._answer(reply, accepted, room)

    @property
    def event(self) -> Conversed:
        """It holds only the entries that are new."""
        old = self.context.dialogue.entries if self.context.dialogue else ()
        new = self.dialogue.entries
        kept = len(old) if new[: len(old)] == old else 0
        rest = self.dialogue.model_copy(update={"entries": new[kept:]})
        return Conversed(dialogue=None if self.is_last else rest, kept=kept)

    @property
    def _prompter(self) -> Prompter:
        window = self.dialogue.window
        return Prompter(self.context, self.step, "Worker", {"window": window} if window else {})

    def _update(self, *entries: DialogueEntry, **changes: Any) -> None:
        grown = {"entries": (*self.dialogue.entries, *entries), **changes}
        self.dialogue = self.dialogue.model_copy(update=grown)

    async def _answer(self, reply: Reply, tools: tuple[type[Call], ...], room: int) -> Result:
        idle = self.dialogue.idle + 1
        if reply.cut_off:
            start = Message(role="assistant", content=f"{reply.text[:300]} [cut off]".strip())
            self._update(DialogueEntry(message=start), said(CUT_OFF), idle=idle)
            return None
        spoken = Message(
            role="assistant", content=reply.text, tool_calls=reply.tool_calls, thinking=reply.thinking
        )
        self._update(DialogueEntry(message=spoken))
        note_assumption(self._prompter, reply.text)
        if holds_broken_call(reply, tools):
            self._update(said(BROKEN_CALL), idle=idle)
            return None
        if not (written := calls_in(reply)):
            result = await self._without_a_call(reply.text)
            if isinstance(result, str):
                self._update(said(result), idle=0 if self.step.consultations else idle)
            return None if isinstance(result, str) else result
        calls = Calls(self._prompter, self.scope, tools, self.dialogue, bool(reply.tool_calls))
        await calls.serve(written, room)
        self.dialogue = calls.dialogue
        answer = await self._follow(calls.answer[1]) if calls.answer else ""
        calls.conclude(answer if isinstance(answer, str) else "Handed to the checks.")
        is_idle = isinstance(answer, str) and not calls.brought_news
        has_calls = self.dialogue.has_calls or len(written) > bool(calls.answer)
        is_misled = (
            answer == "" and not self.dialogue.has_edits and not calls.was_refused and holds_code(reply)
        )
        self._update(*calls.results, *[said(ONLY_CALLS_EDIT)] * is_misled)
        self._update(idle=idle if is_idle else 0, has_calls=has_calls)
        return None if isinstance(answer, str) else answer

    async def _follow(self, answer: Call) -> Result | str:
        """A text is what the model is told, where the dialogue goes on at once."""
        if isinstance(answer, ApplyPatch):
            return await apply_answer(self._prompter, self.plan, self.scope, answer, self.dialogue.draft)
        if isinstance(answer, Finish):
            self._update(summary=clip(answer.summary, SUMMARY_CHARACTERS))
            note_assumption(replace(self._prompter, step=self.step.lane("finish:")), answer.summary)
        self.is_last = isinstance(answer, GiveUp)
        return answer if isinstance(answer, GiveUp) else await self._finish()

    async def _without_a_call(self, text: str) -> Result | str:
        if not self.dialogue.has_edits or self.dialogue.draft == self.context.base_tree:
            outcome = await self._follow(ApplyPatch(diff=text))
            if not (isinstance(outcome, Refusal) and is_question(text, outcome)):
                return outcome
            answer = answer_to(self._prompter, text)
            # Unanswered, it is a reply that brought nothing, and costs an attempt.
            return answer if self.context.spec.attended else Refusal(kind="no_edit", message=answer)
        if not text.strip():
            return BLANK
        done = await self.step.call(WholeChange(), self.dialogue.draft)
        if asks_for_more(text, done.diff, self.scope.files):
            result = await self._follow(ApplyPatch(diff=text))
            if not (isinstance(result, Refusal) and result.kind in ("unchanged", "no_edit")):
                return result
        return await self._follow(Finish(summary=text))

    async def _finish(self) -> Result | str:
        draft, attempts = self.dialogue.draft, self.context.attempts
        twins = [a for a in attempts if a.candidate and a.candidate.tree == draft]
        if draft == self.dialogue.submitted and not twins:  # `setup` has added to it
            twins = [a for a in attempts if a.method == DRAFTED][-1:]
        for twin in twins[-1:]:
            if not twin.passed or twin.denial is not None or twin.hook_output is not None:
                return f"This very draft was already turned down, so change it. {twin.complaint}"
            self._update(stands_by=attempts.index(twin))
            return Stop("The Worker stands by its change.")
        if draft == self.context.base_tree:
            return EMPTY_DRAFT
        closed = await self.step.call(CloseDraft(scope=self.scope), draft)
        if isinstance(closed, Refusal):
            return f"Not finished, and the draft is kept. {closed.message}"
        return self._submitted(closed)

    async def _hand_in(self) -> Candidate | Refusal | None:
        """A draft that the checks have not seen goes to them, finished or not."""
        if self.dialogue.draft in (self.context.tree, self.dialogue.submitted):
            return None
        return self._submitted(await self.step.call(CloseDraft(scope=self.scope), self.dialogue.draft))

    def _submitted(self, closed: Candidate | Refusal) -> Candidate | Refusal:
        self.is_of_draft = True
        self._update(submitted=self.dialogue.draft, stands_by=None)
        return closed


@dataclass
class Calls:
    prompter: Prompter
    scope: Scope
    tools: Sequence[type[Call]]
    dialogue: Dialogue
    are_native: bool
    results: list[DialogueEntry] = field(default_factory=list)
    answer: tuple[int, Call] | None = None  # with the place of its result, which the turn fills in
    brought_news: bool = False
    was_refused: bool = False
    has_asked: bool = False

    async def serve(self, calls: Sequence[ToolCall], room: int) -> None:
        spare = room // 3  # for all of its results, so that a fold can keep them
        for number, written in enumerate(calls):
            # A lane each, so that a resumed turn finds its records whichever calls it now passes over.
            text, digest = await self._serve(written, self.prompter.step.lane(f"{number}:"))
            if (shown := self.prompter.shorten(text, max(spare, SHORT_RESULT_TOKENS))) != text:
                # Asked for alone, it may well fit, so it does not count as seen.
                text, digest = f"{shown}\n{TOO_LONG}", digest * (number == 0)
            spare -= self.prompter.count(text)
            self.results.append(self._entry(written, text, digest))

    def conclude(self, text: str) -> None:
        if self.answer:
            place, call = self.answer
            healed = ToolCall(name=call.name, id=self.results[place].message.tool_call_id)
            self.results[place] = self._entry(healed, text, "")

    def _entry(self, call: ToolCall, text: str, digest: str) -> DialogueEntry:
        message = call.answered(text, natively=self.are_native)
        return DialogueEntry(message=message, call=digest, draft=self.dialogue.draft)

    async def _serve(self, written: ToolCall, step: Step) -> tuple[str, str]:
        draft = self.dialogue.draft
        if self.answer or self.has_asked:
            return AFTER_THE_ANSWER if self.answer else AFTER_A_QUESTION, ""
        # A model may ask though it was not offered that, and is then told that nobody is there.
        tools: Sequence[type[Call]] = (AskUser, *self.tools) if written.name == AskUser.name else self.tools
        healed = heal(written, tools, await step.call(FilesLike(written=written), draft))
        if isinstance(healed, Unusable):
            self.was_refused = True
            return healed.message, ""
        for repair in healed.repairs:
            step.note("repair", repair)
        call = healed.call
        if isinstance(call, RequestScope):
            fence = f"Only these files may change: {', '.join(self.scope.files)}."
            return "You may edit any file." if self.scope.is_open else fence, ""
        if isinstance(call, AskUser):
            self.brought_news |= self.prompter.context.spec.attended
            self.has_asked = True
            return answer_to(replace(self.prompter, step=step), call.question), ""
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
            targets = tuple(each.id for each in self.prompter.context.targets or ())
            call = call.model_copy(update={"targets": targets})
        self.brought_news = True
        return str(await step.call(call, draft, is_asked_for=True)), digest

    def _after_edit(self, outcome: Edited | Refusal, step: Step) -> str:
        if isinstance(outcome, Refusal):
            self.was_refused |= outcome.kind != "unchanged"
            return f"Refused, and the draft is as it was. {outcome.message}"
        known = {self.prompter.context.tree, *(each.draft for each in self._in_view)}
        self.brought_news |= outcome.draft not in known or not outcome.files
        first = [path for path in outcome.files if path not in self.dialogue.edited]
        if beyond := [path for path in first if path not in self.scope.files]:
            step.note("info", f"Beyond the plan: {some_of(beyond)}.")
        changes = {"draft": outcome.draft, "edited": (*self.dialogue.edited, *first)}
        self.dialogue = self.dialogue.model_copy(update=changes)
        return outcome.message

    @property
    def _in_view(self) -> list[DialogueEntry]:
        return [*self.dialogue.entries, *self.results]
