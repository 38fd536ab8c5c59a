"""The names that code uses. Read lexically, which also works inside macros and in broken files."""

import re
from typing import NamedTuple

from ruchat.code.languages import family_of
from ruchat.core.regex import regex

# An unclosed string runs to the end of its line, or every later quote would start the scan again.
_DOUBLE = r'"(?:\\.|[^"\\\n])*"?'
_SINGLE = r"'(?:\\.|[^'\\\n])*'?"
_CHARACTER = r"'(?:\\.[^'\n]{0,8}|[^'\\\n])'"
_SLASHED = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_PROSE = {
    family: regex(pattern, re.DOTALL)
    for family, pattern in {
        "python": r'#[^\n]*|(?:\b[rR]?[fF][rR]?)?(?:"""(?:\\.|[^\\])*?"""|'
        + rf"'''(?:\\.|[^\\])*?'''|{_DOUBLE}|{_SINGLE})",
        "javascript": rf"{_SLASHED}|{_DOUBLE}|{_SINGLE}|`(?:\\.|[^`\\])*`?"
        + r"|(?<=[(=,] |.[(=,])/(?:\\.|[^/\\\n])+/",
        "rust": rf'{_SLASHED}|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"?|{_CHARACTER}',
        "go": rf"{_SLASHED}|{_DOUBLE}|{_CHARACTER}|`[^`]*`",
        "java": rf'{_SLASHED}|""".*?"""|{_DOUBLE}|{_CHARACTER}',
        "c": rf"{_SLASHED}|{_DOUBLE}|{_CHARACTER}",
    }.items()
}
_INTERPOLATED = regex(r"`|[rR]?[fF]")
_CHAIN = regex(
    r"(?P<dot>(?<!\.)\.\s*|>::|(?<! )->)?(?P<names>(?<!\w)[^\W\d]\w*(?:(?:[?!]?\.|::|->)#?[^\W\d]\w*)*)"
    r"(?P<after>!?\(| ?=(?![=>]))?"
)
_DECLARES = regex(r"\b(?:def|fn|func|function|class|struct|let|const|var|mut) $")


class Reference(NamedTuple):
    """`a.b.c(` has the names a, b, c. A chain that follows an expression starts with an empty name."""

    names: tuple[str, ...]
    called: bool


def code_only(path: str, text: str) -> str:
    """The same lines without comments and strings. Interpolated expressions stay."""
    pattern = _PROSE.get(family_of(path))
    return pattern.sub(_blank, text) if pattern else ""


def _blank(match: re.Match[str]) -> str:
    prose = match[0]
    kept = " ".join(re.findall(r"\{([^{}\n'\"]*)", prose)) if _INTERPOLATED.match(prose) else ""
    return f" {kept} " + "\n" * prose.count("\n")


def references(code: str) -> list[Reference]:
    """In order of first use. Names that are only being declared or assigned are left out."""
    found: dict[Reference, None] = {}
    for match in _CHAIN.finditer(code):
        names = (*([""] if match["dot"] else []), *re.findall(r"\w+", match["names"]))
        after = match["after"] or ""
        declared = after.endswith("=") or _DECLARES.search(code, max(match.start() - 10, 0), match.start())
        is_annotation = code[max(match.start() - 2, 0) : match.start()] == ": "
        if len(names) > 1 or not declared or is_annotation:
            found[Reference(names, after.endswith("("))] = None
    return list(found)
