"""An answer while it is being written, with no citation that leads nowhere."""

from functools import cache
from pathlib import Path

from ruchat.agent.tools.citations import Citations
from ruchat.core.spec import RunSpec
from ruchat.core.text import regex
from ruchat.git.repository import Repository
from ruchat.git.view import TreeReader

_TOOL_CALL = regex(r"\s*(\{|<tool_call|```(json|tool_call|\s*\{|\s*$))")


class AnswerPreview:
    def __init__(self, repo: Path, spec: RunSpec) -> None:
        reader = TreeReader(Repository.discover(repo), spec.snapshot.tree)
        self._citations = Citations(
            reader.blobs, cache(lambda path: next(reader.contents([path]))[1]), spec.users_words
        )

    def settled(self, text: str) -> str:
        """The part that the words to come cannot change."""
        whole_words = text[: max(text.rfind(" "), text.rfind("\n"), 0)].strip()
        return "" if _TOOL_CALL.match(whole_words) else self._citations.checked(whole_words)[0]
