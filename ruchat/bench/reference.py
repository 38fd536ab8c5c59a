"""A true change as the tool calls that a perfect model would make, and what refused them."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from ruchat.code.syntax import TreeSitterSyntax
from ruchat.core.events import CommitRefused, Event, Judged, Proposed, ToolRan
from ruchat.core.symbols import Syntax
from ruchat.core.text import clip, plain_text
from ruchat.core.work import Refusal
from ruchat.edits.guards.basic import problems_in
from ruchat.git.command import Git
from ruchat.models.tokens import estimate_tokens

REPLY_TOKENS = 4000
_FILE_MODES = ("100644", "100755")

Call = dict[str, str]


@dataclass
class ReferenceCalls:
    calls: list[Call] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # what no tool can write

    def replies(self, summary: str) -> list[str]:
        replies = [""]
        for text in (json.dumps(call, ensure_ascii=False) + "\n" for call in self.calls):
            if replies[-1] and estimate_tokens(replies[-1] + text) > REPLY_TOKENS:
                replies.append("")
            replies[-1] += text
        return [*filter(None, replies), json.dumps({"tool": "finish", "summary": summary})]


def script_of(git: Git, old_tree: str, new_tree: str) -> ReferenceCalls:
    script, syntax = ReferenceCalls(), TreeSitterSyntax()
    deletions: list[Call] = []
    moves: list[Call] = []
    fields = iter(git.fields("diff-tree", "-r", "-z", "-M", old_tree, new_tree))
    for row in fields:
        old_mode, new_mode, old_id, new_id, status = row[1:].split()
        source = next(fields)
        path = next(fields) if status[0] == "R" else source
        if status == "D":
            deletions.append({"tool": "delete_file", "path": path})
            continue
        old, new = _text(git, old_mode, old_id), _text(git, new_mode, new_id)
        if path != source and not _moves_as_it_is(source, path, syntax):
            deletions.append({"tool": "delete_file", "path": source})
            source, old = path, None
        elif path != source:
            moves.append({"tool": "move_file", "path": source, "to": path})
        if old_id == new_id and (old is not None or path != source):
            continue
        if new is None:
            script.left_out.append(path)
        elif old and old.strip():
            script.calls += _edits(source, old, new, _hunks(git, old_id, new_id), syntax)
        else:
            script.calls.append({"tool": "write_file", "path": source, "content": new})
    # A folder may take a deleted file's name. A move comes last, when its importers need no update.
    script.calls = [*deletions, *script.calls, *moves]
    return script


def _text(git: Git, mode: str, id: str) -> str | None:
    return plain_text(git.call("cat-file", "blob", id).stdout) if mode in _FILE_MODES else None


def _moves_as_it_is(source: str, target: str, syntax: Syntax) -> bool:
    """In another folder, `move_file` would rewrite the relative imports that are already right."""
    same_folder = posixpath.dirname(source) == posixpath.dirname(target)
    return syntax.language(source) == syntax.language(target) and (same_folder or not syntax.language(source))


def _hunks(git: Git, old_id: str, new_id: str) -> list[tuple[int, int, int, int]]:
    """The start and end in the old lines, and in the new ones."""
    options = ("-U0", "--inter-hunk-context=2", "--text", "--no-ext-diff", "--no-textconv", "--no-color")
    diff = git.text("diff", *options, old_id, new_id)

    def span(line: str, length: str) -> tuple[int, int]:
        start = int(line) - (length != "0")
        return start, start + int(length or 1)

    headers = re.findall(r"^@@ -(\d+),?(\d*) \+(\d+),?(\d*) @@", diff, re.M)
    return [(*span(*header[:2]), *span(*header[2:])) for header in headers]


def _edits(
    path: str, old: str, new: str, hunks: Sequence[tuple[int, int, int, int]], syntax: Syntax
) -> Iterator[Call]:
    """From top to bottom. A hunk after which the file does not parse joins the next."""
    before, after = (re.findall(r".*\n|.+", text.replace("\r\n", "\n")) for text in (old, new))
    allowed = max(len(problems_in(path, "".join(lines), syntax)) for lines in (before, after))
    lines, start = before, None
    for _, old_end, new_start, new_end in hunks:
        start = new_start if start is None else start
        edited = after[:new_end] + before[old_end:]
        if edited != lines and len(problems_in(path, "".join(edited), syntax)) <= allowed:
            yield _edit(path, lines, edited, start, kept=len(before) - old_end)
            lines, start = edited, None


def _edit(path: str, lines: Sequence[str], edited: Sequence[str], start: int, kept: int) -> Call:
    """The two differ from `start` on, but for their last `kept` lines."""
    text = "".join(lines)
    for context in count(1):
        first, last = max(start - context, 0), max(kept - context, 0)
        old, new = ("".join(each[first : len(each) - last]) for each in (lines, edited))
        if old.strip() and text.find(old.strip()) == text.rfind(old.strip()):
            break
    return {"tool": "edit_file", "path": path, "old": old, "new": new}


def refusals(events: Iterable[Event]) -> Iterator[str]:
    for event in events:
        match event:
            case ToolRan(result={"kind": str(kind), "message": str(message)}):
                call = f"{event.tool} {event.arguments.get('path', '')}".strip()
                yield f"{call} was refused ({kind}): {clip(message, 400)}"
            case Proposed(outcome=Refusal() as refusal):
                yield f"The change was refused ({refusal.kind}): {clip(refusal.message, 400)}"
            case Judged(judgement=judgement):
                for what, failures in (
                    ("regressed", judgement.regressed),
                    ("still fail", judgement.remaining),
                ):
                    if failures:
                        yield f"Checks: {len(failures)} {what}, first {failures[0].line}"
            case CommitRefused():
                yield f"The commit was refused: {clip(event.output, 400)}"
            case _:
                pass
