"""Signatures: as a goal spells them, and as a change leaves them."""

import re
from collections.abc import Collection

from ruchat.code.index import CodeIndex
from ruchat.code.references import closing_bracket, split_at_commas
from ruchat.code.words import identifiers
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex

_CLAUSE_START = regex(r"(?=[.;,] |(?<![.;,]) (?:and|while|but) )")

# How a definition starts: (language, is a method).
_STARTS = {
    ("python", False): "def {name}(",
    ("python", True): "    def {name}(self",
    ("javascript", False): "function {name}(",
    ("javascript", True): "  {name}(",
    ("typescript", False): "export function {name}(",
    ("typescript", True): "  {name}(",
    ("rust", False): "pub fn {name}(",
    ("rust", True): "    pub fn {name}(",
    ("go", False): "func {name}(",
    ("go", True): "func ({receiver}) {name}(",
}
_PARAMETER_NAME = regex(
    r"(?:[&*.]*|mut |&mut )(?!(?:[Tt]rue|[Ff]alse|None|null)\b)[a-z_]\w*(?:$|\??[ :=])|[*/]$"
)
_UNUSUAL = regex(r"(?i)\b(?:async|static|class ?method|property|getter|generic)")
_TYPE = r"[&*]?(?:\[\])?(?:[\w.:]+(?:<[^\n]*?>+|\[[^\n]*?\]+\w*)?|\([^()\n]*\))(?: \| \w+)*"
_RESULTS = {
    "python": rf" ?(-> ?{_TYPE})",
    "rust": rf" ?(-> ?{_TYPE})",
    "typescript": rf"(: {_TYPE})",
    "go": rf" (?=(?:u?int\d*|float\d+|string|bool|error|byte|rune)\b|[A-Z*\[(]|map\[|\w+\.[A-Z])({_TYPE})",
}


def without_clauses_on(text: str, others: Collection[str], own: str) -> str:
    """The goal without what it says only of other definitions. A small model mixes their details up."""
    clauses = [""]
    for piece in _CLAUSE_START.split(text):
        is_in_a_list = piece[:1] not in ".;" and clauses[-1].rstrip("`()").endswith((*others, own))
        clauses[-1:] = [clauses[-1] + piece] if is_in_a_list else [clauses[-1], piece]
    kept = (each for each in clauses if own in identifiers(each) or identifiers(each).isdisjoint(others))
    return "".join(kept).lstrip(",;. ")


def declaration_for(index: CodeIndex, symbol: Symbol, goal: str) -> str:
    """How a definition that does not exist yet starts, as far as that is certain."""
    language = index.syntax.language(symbol.path) or ""
    is_plain = symbol.kind != "class" and not _UNUSUAL.search(goal)
    start = _STARTS.get((language, symbol.kind == "method"), "") if is_plain else ""
    start = start.format(name=symbol.short_name, receiver=_receiver(index, symbol))
    spelt = spelt_parameters(goal, symbol.short_name) if start else None
    if spelt is None:
        return start
    parameters, rest = spelt
    if language == "python" and symbol.kind == "method":
        parameters = ["", *(each for each in parameters if each != "self")]
    elif language in ("rust", "go"):
        is_typed = all(" " in each or ":" in each or each.endswith("self") for each in parameters[-1:])
        lacks_self = language == "rust" and symbol.kind == "method" and "self" not in "".join(parameters[:1])
        if not is_typed or lacks_self:
            return start
    found = re.match(_RESULTS.get(language, "(?!)"), rest)
    if not found and not parameters:  # `name()` is just how people write a function's name
        return start
    result = "" if not found else " " * (language != "typescript") + found[1].rstrip(".:")
    ending = ":" if language == "python" else " {" if result or language == "javascript" else ""
    return f"{start}{', '.join(parameters)}){result}{ending}"


def keeps_calls_valid(old: str, new: str, name: str) -> bool:
    """Whether the new header only adds parameters that may be left out."""
    before, after = (parameters_of(header, name) for header in (old, new))
    names = [[re.split(r"[:=]", each)[0].strip() for each in side] for side in (before, after)]
    added = after[len(before) :]
    is_optional = (re.search(r"=|\?:|^\*|\.\.\.", each) for each in added)
    return bool(added) and names[1][: len(before)] == names[0] and all(is_optional)


def parameters_of(source: str, name: str) -> list[str]:
    opens = re.search(rf"(?m)^(?!\s*[/*#@]).*?\b{re.escape(name)}\b[^(\n]*\(", source)
    end = closing_bracket(source, opens.end()) if opens else None
    return split_at_commas(source[opens.end() : end]) if opens and end else []


def spelt_parameters(goal: str, name: str) -> tuple[list[str], str] | None:
    """The parameters, and the text after them. An example call has values instead."""
    for opens in re.finditer(rf"\b{re.escape(name)}\(", goal):
        if (end := closing_bracket(goal, opens.end())) is not None:
            parameters = split_at_commas(goal[opens.end() : end])
            if all(_PARAMETER_NAME.match(each) for each in parameters):
                return parameters, goal[end + 1 :]
    return None


def _receiver(index: CodeIndex, method: Symbol) -> str:
    """In Go, as the type's other methods have it."""
    owner = method.name.rpartition(".")[0]
    used = re.findall(rf"(?m)^func \((\w+ \*?{re.escape(owner)})\)", index.text(method.path)) if owner else []
    return max(used, key=used.count, default=f"{owner[:1].lower()} *{owner}")
