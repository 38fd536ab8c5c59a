"""A run as the protocol tells it: a plan, tool calls, thoughts and the answer."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from acp import schema as s

from ruchat.core import events as e
from ruchat.core.context import Context
from ruchat.core.result import output_of
from ruchat.core.text import clip, well_formed
from ruchat.runs.history import JournalEntry
from ruchat.runs.updates import LiveText

OUTPUT_CHARACTERS = 4_000

Update = (
    s.AgentMessageChunk
    | s.AgentThoughtChunk
    | s.AgentPlanUpdate
    | s.ToolCallStart
    | s.ToolCallProgress
    | s.UsageUpdate
)
Kind = Literal["read", "edit", "delete", "move", "search", "execute", "think", "other"]

_STAGES: dict[str, tuple[str, Kind]] = {
    "scoper": ("Find the place", "search"),
    "checks": ("Run the checks", "execute"),
    "reviewer": ("Review the change", "think"),
}
# By the first word of a tool's name.
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("read", "list", "git"), "read"),
    **dict.fromkeys(("grep", "symbols"), "search"),
    **dict.fromkeys(("edit", "write", "rename", "apply"), "edit"),
    **dict.fromkeys(("run", "lint"), "execute"),
    "delete": "delete",
    "move": "move",
}


def text_block(text: str) -> s.TextContentBlock:
    return s.TextContentBlock(type="text", text=well_formed(text))


def output(text: str) -> list[s.ContentToolCallContent]:
    return [
        s.ContentToolCallContent(type="content", content=text_block(clip(text, OUTPUT_CHARACTERS)))
    ] * bool(text)


@dataclass
class Translator:
    root: Path
    streamed: str = ""  # what the editor has had of the answer
    _context: Context | None = None
    _stage: str = ""  # the id of the call that stands for the present stage
    _events: list[e.Event] = field(default_factory=list)  # of that stage

    def updates(self, update: JournalEntry | LiveText) -> Iterator[Update]:
        if isinstance(update, JournalEntry):
            self._context = update.context
            yield from self._of_event(update.event, update.context, f"{update.run}-{update.seq}")
        elif update.kind == "answer":
            yield from self.rest_of(update.text)
        elif update.kind == "notice":
            yield s.AgentThoughtChunk(content=text_block(f"\n{update.text}\n"))
        elif update.is_thinking or update.role == "Worker":
            yield s.AgentThoughtChunk(content=text_block(update.text))

    def rest_of(self, answer: str) -> Iterator[Update]:
        """An answer that starts again, after a retry or a tool call, starts a new paragraph."""
        new = answer.removeprefix(self.streamed) if answer.startswith(self.streamed) else f"\n\n{answer}"
        self.streamed = answer
        yield from [s.AgentMessageChunk(content=text_block(new))] * bool(new)

    def halted(self) -> Iterator[Update]:
        """Leaves nothing spinning in the editor."""
        yield from self._end_of_stage(has_failed=not (self._context and self._context.question))
        if self._context and self._context.plan:
            yield _plan(self._context, "completed" if self._context.delivery else "pending")

    def _of_event(self, event: e.Event, context: Context, id: str) -> Iterator[Update]:
        self._events.append(event)
        match event:
            case e.StageStarted():
                yield from self._end_of_stage(has_failed=False)
                if shown := _STAGES.get(context.spec.team.stages[event.stage].kind):
                    self._stage = id
                    yield s.ToolCallStart(
                        tool_call_id=id, title=shown[0], kind=shown[1], status="in_progress"
                    )
            case e.StageFinished():
                yield from self._end_of_stage(has_failed=event.signal in ("failed", "stuck"))
            case e.Planned():
                yield _plan(context, "in_progress")
            case e.ToolRan(is_asked_for=True):
                yield self._tool_call(event, id)
            case e.Reviewed(review=review):
                title = well_formed(f"Critic {review.critic}: {review.verdict}")
                yield s.ToolCallStart(
                    tool_call_id=id,
                    title=title,
                    kind="think",
                    status="completed",
                    content=[*output(review.reason)],
                )
            case e.ModelAnswered(reply=reply) if reply:
                yield s.UsageUpdate(used=reply.prompt_tokens + reply.output_tokens, size=event.request.window)

    def _end_of_stage(self, *, has_failed: bool) -> Iterator[Update]:
        id, said = self._stage, output_of(self._events)
        self._stage, self._events = "", []
        if id:
            status: Literal["failed", "completed"] = "failed" if has_failed else "completed"
            yield s.ToolCallProgress(tool_call_id=id, status=status, content=[*output(said)])

    def _tool_call(self, event: e.ToolRan, id: str) -> s.ToolCallStart:
        path = event.arguments.get("path")
        is_placed = (
            isinstance(path, str) and not event.refusal and ".." not in path and not path.startswith("/")
        )
        return s.ToolCallStart(
            tool_call_id=id,
            title=well_formed(event.label),
            kind=_KINDS.get(event.tool.partition("_")[0], "other"),
            status="failed" if event.refusal else "completed",
            content=[*output(event.result if isinstance(event.result, str) else event.refusal)],
            locations=[s.ToolCallLocation(path=well_formed(f"{self.root}/{path}"))] * is_placed,
        )


def _plan(context: Context, status: Literal["pending", "in_progress", "completed"]) -> s.AgentPlanUpdate:
    assert context.plan
    steps = [each.label + f": {each.action}" * bool(each.action) for each in context.plan.steps]
    entries = [s.PlanEntry(content=well_formed(each), priority="medium", status=status) for each in steps]
    return s.AgentPlanUpdate(entries=entries)
