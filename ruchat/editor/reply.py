"""One turn in the editor: the run as it goes, then its change, which is applied once that is allowed."""

import asyncio
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal

from acp import Client, RequestError
from acp import schema as s

from ruchat.agent.prompting import fenced
from ruchat.core.errors import RuchatError
from ruchat.core.result import Pending, Result, gist_of
from ruchat.core.text import plain_text, some_of, well_formed
from ruchat.editor.attachments import Message
from ruchat.editor.updates import Translator, Update, output, text_block
from ruchat.git import trees
from ruchat.git.view import MAX_INDEXED_BYTES
from ruchat.runs.history import JournalEntry
from ruchat.runs.slash import Notice, respond
from ruchat.runs.thread import Thread, Unapplied
from ruchat.runs.updates import LiveText

Content = s.ContentToolCallContent | s.FileEditToolCallContent

_LATER = "It stays on its branch, and /apply brings it into your checkout."


class Reply:
    def __init__(self, client: Client, thread: Thread) -> None:
        self._client = client
        self._thread = thread
        self._translator = Translator(thread.repository.root)

    async def to(self, message: Message) -> None:
        outcome = await self._respond(message.text, message.attached)
        while isinstance(outcome, Result) and outcome.pending and not outcome.pending.is_question:
            if (is_approved := await self._approval(outcome.pending)) is None:
                return await self.say("It waits. Say yes, or what should be different.")
            outcome = await self._respond("yes" if is_approved else "no")
        if isinstance(outcome, Notice):
            lines = fenced(outcome.text) if outcome.is_verbatim else outcome.text
            return await self.say(fenced(outcome.diff, "diff") if outcome.diff else lines)
        await self._tell(outcome)
        if outcome.status == "committed" and (change := await asyncio.to_thread(self._thread.unapplied)):
            await self._offer(change)
        return None

    async def say(self, text: str) -> None:
        await self._send([s.AgentMessageChunk(content=text_block(f"{text}\n\n"))])

    async def _respond(self, text: str, attached: str = "") -> Result | Notice:
        async def show(update: JournalEntry | LiveText) -> None:
            await self._send(self._translator.updates(update))

        try:
            return await respond(self._thread, text, show, attached)
        finally:
            with suppress(ConnectionError):
                await self._send(self._translator.halted())

    async def _tell(self, result: Result) -> None:
        said, notes = gist_of(result), [*(f"Warning: {each}" for each in result.warnings), *result.hints]
        notes = [each for each in notes if each not in self._thread.said]
        self._thread.said.update(notes)
        said = said if result.answer is not None or result.pending else said.replace("\n", "  \n")
        await self._send(self._translator.rest_of("\n\n".join([said, *notes, ""])))

    async def _approval(self, pending: Pending) -> bool | None:
        shown = output(fenced(pending.text, "diff") if pending.is_diff else pending.text)
        id, is_approved = await self._permission(
            f"Approve {pending.stage}", "other", [*shown], "Approve", "Deny"
        )
        await self._end(id, "completed" if is_approved else "failed")
        return is_approved

    async def _offer(self, change: Unapplied) -> None:
        files = await asyncio.to_thread(
            trees.changes, self._thread.repository.git, change.before, change.after
        )
        diffs = await asyncio.to_thread(lambda: list(self._diffs(files)))
        title = f"Apply the change to {some_of(list(files))}"
        id, is_allowed = await self._permission(title, "edit", diffs, "Apply", "Reject")
        if is_allowed:
            try:
                said = await self._thread.apply()
            except RuchatError as error:
                await self._end(id, "failed")
                return await self.say(f"{error} {_LATER}")
            await self._end(id, "completed")
            return await self.say(said)
        await self._end(id, "failed")
        if is_allowed is None:
            return await self.say(_LATER)
        if (left := await asyncio.to_thread(self._thread.unapplied)) is None:
            return await self.say("Your checkout has gained that change meanwhile. /undo takes it out.")
        for _ in left.runs:
            await self._thread.undo()
        return await self.say("The change is dropped. Your files are as they were.")

    def _diffs(self, files: dict[str, trees.TreeChange]) -> Iterator[Content]:
        repository = self._thread.repository
        hidden = repository.hidden(files)

        def text(entry: trees.TreeEntry) -> str | None:
            data = repository.git.call("cat-file", "-p", entry.id).stdout if entry.exists else b""
            return plain_text(data) if len(data) <= MAX_INDEXED_BYTES else None

        for path, (old, new) in files.items():
            before, after = (None, None) if path in hidden else (text(old), text(new))
            if before is None or after is None:
                yield from output(f"{path} changes too. It is binary, hidden or too large to show.")
                continue
            where = well_formed(str(repository.root / path))
            yield s.FileEditToolCallContent(
                type="diff", path=where, old_text=before if old.exists else None, new_text=after
            )
            yield from output(f"{path} is deleted." * (not new.exists))

    async def _permission(
        self, title: str, kind: Literal["edit", "other"], content: list[Content], yes: str, no: str
    ) -> tuple[str, bool | None]:
        """The id of its tool call, and the choice. None where the user made none."""
        id, title = secrets.token_hex(6), well_formed(title)
        call = s.ToolCallUpdate(tool_call_id=id, title=title, kind=kind, status="pending", content=[*content])
        await self._send(
            [s.ToolCallStart(tool_call_id=id, title=title, kind=kind, status="pending", content=[*content])]
        )
        options = [
            s.PermissionOption(option_id="allow", name=yes, kind="allow_once"),
            s.PermissionOption(option_id="reject", name=no, kind="reject_once"),
        ]
        try:
            answer = await self._client.request_permission(
                session_id=self._thread.id, tool_call=call, options=options
            )
        except (RequestError, ValueError):  # the editor cannot ask, or its answer cannot be read
            return id, None
        chosen = answer.outcome.option_id if isinstance(answer.outcome, s.AllowedOutcome) else ""
        return id, {"allow": True, "reject": False}.get(chosen)

    async def _end(self, id: str, status: Literal["completed", "failed"]) -> None:
        await self._send([s.ToolCallProgress(tool_call_id=id, status=status)])

    async def _send(self, updates: Iterable[Update]) -> None:
        for update in updates:
            await self._client.session_update(self._thread.id, update)
