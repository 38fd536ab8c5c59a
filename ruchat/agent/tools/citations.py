"""`file:line` citations in a model's answer, held to the files that exist."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import ClassVar

from ruchat.agent.tools.tool import Tool, Workbench
from ruchat.core.text import plain_text, regex, split_lines
from ruchat.core.work import Answer

UNFOUNDED = "[no such place]"
_CITATION = regex(
    r"(?<![\w./:@-])(?P<path>/?[\w.@-]{1,100}(?:/[\w.@-]{1,100}){0,20}):L?(?P<start>[0-9]{1,9})"
    r"(?:-L?(?P<end>[0-9]{1,9}))?(?!\w)"
)
_FILE_NAME = regex(r"\.(?!(com|org|net|io|dev|local)$)[A-Za-z]\w{0,7}$")  # and not a host before its port


@dataclass(frozen=True)
class Citations:
    paths: Collection[str]
    read: Callable[[str], bytes | None]
    quotable: str = ""  # what the user wrote may be repeated, such as a line of a log

    def checked(self, text: str) -> tuple[str, tuple[str, ...]]:
        """The text with full paths and no citation that leads nowhere, and the citations that remain."""
        sound: dict[str, None] = {}

        def mend(found: re.Match[str]) -> str:
            path, start = self._resolve(found["path"]), int(found["start"])
            length = len(split_lines(plain_text(self.read(path) or b"") or "")) if path else 0
            if not 1 <= start <= length:
                return (
                    UNFOUNDED
                    if (path or _FILE_NAME.search(found["path"])) and found[0] not in self.quotable
                    else found[0]
                )
            end = min(int(found["end"] or 0), length)
            sound[f"{path}:{start}"] = None
            return f"{path}:{start}-{end}" if end > start else f"{path}:{start}"

        return _CITATION.sub(mend, text), tuple(sound)

    def _resolve(self, written: str) -> str | None:
        path = written.removeprefix("./")
        fitting = [path] if path in self.paths else [each for each in self.paths if each.endswith(f"/{path}")]
        return fitting[0] if len(fitting) == 1 else None


class CheckCitations(Tool[Answer]):
    name: ClassVar = "check_citations"
    text: str

    async def run(self, bench: Workbench) -> Answer:
        citations = Citations(bench.worktree.blobs(), bench.worktree.read, bench.spec.users_words)
        text, cited = citations.checked(self.text)
        return Answer(text=text, citations=cited)
