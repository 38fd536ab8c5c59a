"""How a reply about one definition begins and where it is complete. Code keeps all the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from ruchat.agent.tools.briefings import Briefing
from ruchat.code.references import closing_bracket, statement_end
from ruchat.core.text import regex, split_lines
from ruchat.edits.document import indent_of
from ruchat.edits.guards.elision import is_elision

FENCE = "```"
DOCUMENTATION_LINES = 7
SPECIFICATION_LINES = 24

_CLOSERS = ("}", ")", "]")

# What is kept of a statement, so that the ones after it still make sense.
_HEAD = regex(
    r"(?:\} )?(?:else )?(?:if|elif|while|return|yield|for(?: .+? (?:in|of|range))?)\b"
    r"|(?:(?:let|const|var|mut) )*[\w.\[\], :]*?[\w\]](?= [-+*/:]?= )"
)
_NOT_WORTH_ASKING = regex(r"#|//|/?\*|(?:raise|throw|try|except|import|def|class)\b|(?:\W|else)*$")
_CLOSED_FENCE = regex(r"^ *```(\w*)\n(.*?)^ *```\n", re.M | re.S)
_EDIT_MARK = regex(r"^(<{4}|@@|--- )", re.M)
_REMARK = regex(r'(?s:""".*?"""|/\*.*?\*/)|(^|\s)(#|//).*', re.M)


@dataclass(frozen=True)
class Prefill:
    language: str
    source: str  # the definition as it is shown
    header: str  # the same without its body
    begun: str  # the code with which the reply starts
    real: str  # what that stands for in the file
    indent: int | None  # of the definition, where indentation tells its end

    @property
    def prefill(self) -> str:
        return f"{FENCE}{self.language}\n{self.begun}"

    def end_of_answer(self, text: str) -> int | None:
        """At the closing fence, or at the first line that is no longer part of the definition."""
        position = text.rfind("\n", 0, len(self.prefill)) + 1
        for line in split_lines(text[position:]):
            code, is_ours = line.lstrip(), position < len(self.prefill)
            outside = (
                self.indent is not None and code and len(line) - len(code) <= self.indent and not is_ours
            )
            in_string = text.count('"""', 0, position) % 2 == 1
            if line.startswith(FENCE) and not is_ours and not in_string:
                return position
            if outside and not in_string and not code.startswith(("`", "{", "where")):
                if not code.startswith(_CLOSERS):
                    return position
                if line.endswith("\n") and not line.rstrip().endswith((":", "{")):
                    return position + len(line)
            position += len(line)
        return None

    def restore(self, text: str) -> str:
        """The reply as a closed fence, with the documentation that the prompt left out."""
        if not text.startswith(self.prefill):
            return text
        written, docstring = text.removeprefix(self.prefill), "".join(self.begun.partition('"""')[1:])
        if docstring and written.lstrip().startswith(docstring):  # the model wrote it out again
            written = written.lstrip().removeprefix(docstring)
        code = self.real + written
        return _closed_fence(self.language, code.rstrip().removesuffix(FENCE))


@dataclass(frozen=True)
class Infill:
    language: str
    begun: str  # the code with which the reply starts
    before: str  # the real definition up to what is left out
    after: str
    is_statement: bool  # else it is a call's arguments

    @property
    def prefill(self) -> str:
        return f"{FENCE}{self.language}\n{self.begun}"

    def end_of_answer(self, text: str) -> int | None:
        start = len(self.prefill)
        if not self.is_statement:
            return closing_bracket(text, start)
        return statement_end(text, len(text) - len(text[start:].lstrip()))

    def restore(self, text: str) -> str:
        written = text.removeprefix(self.prefill).partition(FENCE)[0].rstrip()
        return _closed_fence(self.language, self.before + written + self.after)


def prefill_for(
    brief: Briefing, *, changes_signature: bool = False, hidden: bool = False, is_prefilled: bool = True
) -> Prefill:
    symbol, language = brief.symbol, brief.language
    if not brief.source:
        start = brief.declaration
        return Prefill(language, "", "", start, start, len(indent_of(start)) if start else None)
    if symbol.kind not in ("function", "method") or brief.header in ("", brief.source):
        return Prefill(language, brief.source, "", "", "", None)
    # Documentation that the model writes out again would stay as short as it was shown.
    header = _abridged(brief.header, whole=hidden) if is_prefilled and not changes_signature else brief.header
    source = header + brief.source.removeprefix(brief.header)
    if changes_signature and (
        found := re.search(rf"(?m)^(?!\s*[/*#@]).*?\b{re.escape(symbol.short_name)}\(", header)
    ):
        return Prefill(
            language, source, "", header[: found.end()], header[: found.end()], len(indent_of(source))
        )
    # Ending before the newline lets the model choose its usual token for the newline and the indentation.
    return Prefill(
        language, source, header, header.rstrip("\n"), brief.header.rstrip("\n"), len(indent_of(source))
    )


def end_of_definition(brief: Briefing, text: str) -> int | None:
    """With no prefill: after the first fence with a new version. Explanations and demos would follow."""
    name, old = re.escape(brief.symbol.short_name), brief.source or brief.declaration
    if not (text.endswith("\n") and (head := re.search(rf"(?m)^(?!\s*[/*#@]).*?\b{name}\(", old))):
        return None
    defines = re.compile(rf"^\s*{re.escape(head[0].strip())}.*[({{:,]\s*$", re.M)
    for fence in _CLOSED_FENCE.finditer(text):
        code = fence[2]
        if fence[1] == "diff" or _EDIT_MARK.search(code) or code.count('"""') % 2:
            return None
        is_sketch = any(map(is_elision, code.split("\n")))
        # A model often quotes the old code first, or a part of it, with remarks of its own.
        if defines.search(code) and not is_sketch and _brings_news(code, brief.source):
            return fence.end()
    return None


def _brings_news(code: str, source: str) -> bool:
    new, old = ("".join(_REMARK.sub("", each).split()) for each in (code, source))
    return not old or (old not in new and new not in old)


def statement_infills(brief: Briefing) -> Iterator[tuple[int, Infill]]:
    """Each with its line in the file."""
    source, start = brief.source.rstrip("\n") + "\n", len(brief.header)
    while (end := statement_end(source, start)) is not None:
        statement = source[start:end].lstrip()
        if not _NOT_WORTH_ASKING.match(statement):
            head = _HEAD.match(statement)
            # With no head, the model chooses its usual token for the line break and the indentation.
            cut = end - len(statement) + head.end() if head else start - 1
            begun = (_abridged(brief.header, whole=True) + source[len(brief.header) :])[: cut - len(source)]
            line = brief.symbol.start + source.count("\n", 0, start)
            yield line, Infill(brief.language, begun, source[:cut], source[end:], is_statement=True)
        start = end + 1


def call_infills(brief: Briefing, name: str) -> Iterator[Infill]:
    source = brief.source
    for call in re.compile(rf"\b{re.escape(name)}\(").finditer(source, len(brief.header)):
        line = source[source.rfind("\n", 0, call.start()) + 1 : call.end()]
        if (end := closing_bracket(source, call.end())) is not None and not line.lstrip().startswith(
            ("#", "//")
        ):
            yield Infill(brief.language, line, source[: call.end()], source[end:], is_statement=False)


def _abridged(header: str, *, whole: bool) -> str:
    """Beside the body, a long docstring is read twice and adds little. Alone, it is the specification."""
    lines = split_lines(header)
    opens = next((n for n, line in enumerate(lines) if line.lstrip(" \trRuU").startswith('"""')), None)
    most = SPECIFICATION_LINES if whole else DOCUMENTATION_LINES
    if opens is None or len(lines) - opens <= most + 2:
        return header
    kept = lines[: opens + most]
    last_gap = max((n for n, line in enumerate(kept) if n > opens and not line.strip()), default=len(kept))
    return "".join(kept[:last_gap]) + "".join(takewhile(str.isspace, lines[opens])) + '"""\n'


def _closed_fence(language: str, code: str) -> str:
    return f"`{FENCE}{language}\n{code.rstrip()}\n`{FENCE}\n"
