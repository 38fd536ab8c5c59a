"""A definition with one piece left out. The model writes that piece, and code keeps all the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ruchat.core.brackets import closing, statement_end
from ruchat.core.regex import regex
from ruchat.stages.openings import FENCE, abridged, closed_fence
from ruchat.tools.briefings import Briefing

# What is kept of a statement, so that the ones after it still make sense.
_HEAD = regex(
    r"(?:\} )?(?:else )?(?:if|elif|while|return|yield|for(?: .+? (?:in|of|range))?)\b"
    r"|(?:(?:let|const|var|mut) )*[\w.\[\], :]*?[\w\]](?= [-+*/:]?= )"
)
_NOT_WORTH_ASKING = regex(r"#|//|/?\*|(?:raise|throw|try|except|import|def|class)\b|(?:\W|else)*$")


@dataclass(frozen=True)
class Gap:
    language: str
    begun: str  # the code with which the reply starts
    before: str  # the real definition up to the gap
    after: str
    is_statement: bool  # else it is a call's arguments

    @property
    def prefill(self) -> str:
        return f"{FENCE}{self.language}\n{self.begun}"

    def end_of_answer(self, text: str) -> int | None:
        start = len(self.prefill)
        if not self.is_statement:
            return closing(text, start)
        return statement_end(text, len(text) - len(text[start:].lstrip()))

    def restore(self, text: str) -> str:
        written = text.removeprefix(self.prefill).partition(FENCE)[0].rstrip()
        return closed_fence(self.language, self.before + written + self.after)


def statement_gaps(brief: Briefing) -> Iterator[tuple[int, Gap]]:
    """Each with its line in the file."""
    source, start = brief.source.rstrip("\n") + "\n", len(brief.header)
    while (end := statement_end(source, start)) is not None:
        statement = source[start:end].lstrip()
        if not _NOT_WORTH_ASKING.match(statement):
            head = _HEAD.match(statement)
            # With no head, the model chooses its usual token for the line break and the indentation.
            cut = end - len(statement) + head.end() if head else start - 1
            begun = (abridged(brief.header, whole=True) + source[len(brief.header) :])[: cut - len(source)]
            line = brief.symbol.start + source.count("\n", 0, start)
            yield line, Gap(brief.language, begun, source[:cut], source[end:], is_statement=True)
        start = end + 1


def call_gaps(brief: Briefing, name: str) -> Iterator[Gap]:
    source = brief.source
    for call in re.compile(rf"\b{re.escape(name)}\(").finditer(source, len(brief.header)):
        line = source[source.rfind("\n", 0, call.start()) + 1 : call.end()]
        if (end := closing(source, call.end())) is not None and not line.lstrip().startswith(("#", "//")):
            yield Gap(brief.language, line, source[: call.end()], source[end:], is_statement=False)
