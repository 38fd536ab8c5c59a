"""Checking an answer to a question."""

from typing import ClassVar

from ruchat.code.citations import Citations
from ruchat.core.work import Answer
from ruchat.tools.tool import Tool
from ruchat.tools.workbench import Workbench


class CheckCitations(Tool[Answer]):
    name: ClassVar = "check_citations"
    text: str

    async def run(self, bench: Workbench) -> Answer:
        citations = Citations(bench.worktree.blobs(), bench.worktree.read, bench.spec.users_words)
        text, cited = citations.checked(self.text)
        return Answer(text=text, citations=cited)
