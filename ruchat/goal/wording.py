"""What the wording of a goal or a plan says for certain: new files, signatures and renames."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ruchat.code.index import CodeIndex
from ruchat.code.languages import language_of
from ruchat.code.references import closing_bracket, split_at_commas
from ruchat.code.words import identifiers
from ruchat.core.repository import basename, is_test_path, new_path
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex

_NOT_PROSE = regex(r"```.*?(?:```|\Z)|\b[a-z]{2,8}://\S+|\bwww\.\S+", re.DOTALL)
_LITERAL = r"""(?:"[^"\n]*"|'[^'\n]*')"""
_DATA = regex(
    rf"\w\([^()\n]*{_LITERAL}[^()\n]*\)|\[\s*{_LITERAL}[^\[\]\n]*\]"
    r"|(?:==|->|=>|\b(?:returns?|gives?|prints?|yields?|becomes?|given|such as|e\.g\.,?|for example,?))"
    r"""\s+["'`]*[\w./-]+\.(?:txt|csv|json|log|pdf|png|jpe?g|gz|zip)\b"""
    rf"|(?:==|->|=>|\b(?:returns?|gives?|prints?|yields?|becomes?|given))\s+{_LITERAL}"
)
_TOKEN = regex(r"[\w./@+-]+")
_NEW_PATH = regex(r"(?:\.?[\w@+-][\w.@+-]*/)*[\w.+-]*\.([A-Za-z]\w*)")
_OTHER_EXTENSIONS = regex(r"md|rst|txt|toml|ya?ml|json|ini|cfg|csv|html|s?css|sh|sql|xml|rb|php|gitignore")
_PRODUCT = regex(r"(node|next|nuxt|vue|react|express|three|d3|chart|angular|ember|moment)\.js", re.I)
_CONVENTIONAL = ("Makefile", "Dockerfile", "README.md", "CHANGELOG.md", "LICENSE", "CONTRIBUTING.md")
_CREATES = regex(
    r"\b(?:create|add|write|generate|new)"
    r"(?: (?:an?|the|new|empty|file|module|script|header|called|named))*:? [`'\"]?$",
    re.I,
)
_PLACES = regex(
    r"\b(?:create|add|write|implement|move|extract|put|split|define|rename)\b[^\n]*"
    r"(?:\b(?:in|into|to|as|and|called|named)|,)(?: (?:an?|the|its own|new|file|module))* [`'\"]?$"
    r"|(?:^|\n)[\s\d.)*`-]*$",
    re.I,
)
_CHANGES_TESTS = regex(
    r"\b(?:add|write|create|update|change|extend|rewrite|remove|delete|rename|adjust|convert|port|edit)"
    r"(?: (?!so\b|that\b|for\b|make\b|until\b|without\b|to\b|and\b)[\w`'-]+){0,3}"
    r" [`'\"]?(?:[\w./-]*[/._-])?(?:tests?|specs?|conftest)(?![a-z])"
    r"|\b(?:tests?|assertions?) (?:itself |themselves )?(?:is|are) (?:wrong|outdated|incorrect)",
    re.I,
)
_NEGATED = regex(r"\b(?:do not|don['\u2019]t|never|without|must not)\b(?:[^.,;\n]|\.\w)*", re.I)

_CLAUSE_START = regex(r"(?=[.;,] |(?<![.;,]) (?:and|while|but) )")

_PARAMETER = r"(?:param(?:eter)?s?|arg(?:ument)?s?|kwargs?)\b"
_FILLING = (
    r"(?: (?!(?:when|if|for|that|to|of|on|in|from|so|with|where|because|against|command-line|cli)\b)[^\s]+)"
)
_NEW_SIGNATURE = regex(
    r"\b(?:add|remove|drop|delete|reorder|swap|rename|retype|introduce|replace|give)"
    rf"{_FILLING}{{0,5}} {_PARAMETER}(?! (?:check|valid|pars|handl|count|doc))"
    r"|\b(?:change|update|alter|extend|simplify|new)"
    rf"{_FILLING}{{0,3}} (?:signatures?(?! (?:check|verif|valid|header))|return type)\b"
    rf"|\b(?:change|swap|reverse|switch) the (?:order|type|name) of{_FILLING}{{0,4}} {_PARAMETER}"
    rf"|\b(?:change|swap|reverse|make){_FILLING}{{0,3}} {_PARAMETER}(?: \S+){{0,3}}"
    r" (?:order|optional|required|keyword-only|to an?|from)\b"
    r"|\b(?:make \S+|change \S+ to|let \S+|should|must|needs to)(?: also| now)? take"
    r" (?!(?:\S+ ){0,4}into account|care|less|at most|no more|precedence|effect|the (?:last|first)\b)"
    rf"|\b(?:make \S+|change \S+ to|let \S+|should|must|needs to)(?: also| now)? accept{_FILLING}{{0,4}}"
    rf" (?:{_PARAMETER}|optional\b)"
    r"|\breturn (?:an? )?(?:Result|Option|Promise)\b\S* instead",
    re.I,
)

_KIND = (
    r"(?:the |helper |function |func |method |class |constant |const |struct |type |enum |trait |interface )*"
)
_NAME = r"[^\W\d]\w*"
_PLACE = (
    r"(?: \(?(?:defined )?(?:in|of|on|from) " + _KIND + r"(?P<{}>[\w./-]*\w)(?: class| module| struct)?\)?)?"
)
_PAIR = regex(
    rf"{_KIND}(?P<old>{_NAME}(?:(?:\.|::|#){_NAME})*)(?: (?:function|method|class|constant|struct|helper))?"
    + _PLACE.format("place")
    + r" (?:to|as|into|->|=>|\u2192|(?:should|must) be (?:called|named|renamed(?: to)?))"
    + rf" (?:(?P<home>{_NAME})(?:\.|::|#))?(?P<new>{_NAME})"
    + r"(?: in (?P<file>[\w./-]+\.\w+))?",
    re.IGNORECASE,
)
_ASKS = regex(r"\brename\b|\bbe (?:called|named|renamed)\b|\bchange the name of\b", re.IGNORECASE)
_OPENING = regex(r"\b(?:rename|change the name of)\b:?", re.IGNORECASE)
# A number, a second order ("and export it"), or the rename (%) of what is no symbol.
_SOMETHING_ELSE = regex(r"\d|\b(?:and|then|also) \w+ (?:it|them)\b|\b(?:file|package|crate) +%")
_ONLY_THE_RENAME = identifiers(
    "please and also then too update updating fix adjust all every each of its it s their "
    "the them any callers "
    "caller call calls sites site uses use used is are usages usage references reference "
    "imports import exports "
    "export everywhere across throughout in whole entire project codebase code base repo "
    "repository crate package "
    "including tests test accordingly to match where wherever files file that definition "
    "as well keep passing "
    "make sure still pass so consistently new name already behaviour behavior unchanged same both"
)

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


class Rename(NamedTuple):
    old: str  # perhaps qualified
    new: str
    place: str  # a file, module or class; may be empty
    home: str = ""  # what qualifies the new name; unless the definition is already there, this is a move


def files_named_in(text: str, known: Collection[str], start: str = "") -> list[str]:
    """Known files and plainly meant new ones, in order. Tests count only where they are to be written."""
    prose = _NEGATED.sub("", _DATA.sub(" ", _NOT_PROSE.sub(" ", text))).replace("\\", "/")
    paths = dict.fromkeys(path for _, path in sorted(_mentions(prose, known, start)))
    with_tests = _CHANGES_TESTS.search(prose) is not None
    return [path for path in paths if with_tests or not is_test_path(path)]


def _mentions(prose: str, known: Collection[str], start: str) -> Iterator[tuple[int, str]]:
    by_name = defaultdict(list)
    for path in known:
        by_name[basename(path)].append(path)
    for path in sorted((path for path in known if not _TOKEN.fullmatch(path)), key=len, reverse=True):
        name = basename(path)
        is_distinct = len(by_name[name]) == 1 and not _TOKEN.fullmatch(name)
        for spelt in (path, name) if is_distinct else (path,):
            if (at := prose.find(spelt)) >= 0:
                yield at, path
                prose = prose.replace(spelt, " " * len(spelt))
    for token in _TOKEN.finditer(prose):
        spelt, before = (
            token[0].rstrip(".-").removeprefix("./"),
            prose[max(token.start() - 160, 0) : token.start()],
        )
        near = posixpath.normpath(posixpath.join(start, spelt))
        if found := [near] if near in by_name.get(basename(spelt), ()) else _known_as(spelt, by_name):
            found = [path for path in found if path.startswith(f"{start}/")] or found
            if len(found) == 1 and (
                not spelt.islower() or not spelt.isalpha() or spelt in ("readme", "changelog")
            ):
                yield token.start(), found[0]
        elif new := _new_file(spelt, before):
            yield token.start(), new_path(new, start, known)


def _known_as(spelt: str, by_name: dict[str, list[str]]) -> list[str]:
    same = by_name.get(basename(spelt), [])
    if spelt in same:
        return [spelt]
    if found := [path for path in same if path.endswith(f"/{spelt}")]:
        return found
    if spelt.lower() in ("readme", "changelog") or spelt in ("LICENSE", "CONTRIBUTING"):
        named = [
            path
            for name in by_name
            if name.partition(".")[0].upper() == spelt.upper()
            for path in by_name[name]
        ]
        return [path for path in named if "/" not in path] or named
    return []


def _new_file(spelt: str, before: str) -> str | None:
    is_created = _CREATES.search(before) is not None
    if conventional := next((name for name in _CONVENTIONAL if name.removesuffix(".md") == spelt), None):
        return conventional if is_created else None
    shape = _NEW_PATH.fullmatch(spelt)
    if not shape or _PRODUCT.fullmatch(spelt):
        return None
    if language_of(spelt):
        return spelt if is_created or _PLACES.search(before) else None
    return spelt if is_created and _OTHER_EXTENSIONS.fullmatch(shape[1]) else None


def without_clauses_on(text: str, others: Collection[str], own: str) -> str:
    """The goal without what it says only of other definitions. A small model mixes their details up."""
    clauses = [""]
    for piece in _CLAUSE_START.split(text):
        is_in_a_list = piece[:1] not in ".;" and clauses[-1].rstrip("`()").endswith((*others, own))
        clauses[-1:] = [clauses[-1] + piece] if is_in_a_list else [clauses[-1], piece]
    kept = (each for each in clauses if own in identifiers(each) or identifiers(each).isdisjoint(others))
    return "".join(kept).lstrip(",;. ")


def renames_in(goal: str) -> list[Rename]:
    if len(goal) > 2000 or not _ASKS.search(goal):
        return []
    plain = " ".join(_OPENING.sub(" ", re.sub(r"[`\"]|\(\)|(?<!\w)'|'(?!\w)", "", goal)).split())
    rest = _PAIR.sub(lambda pair: pair[0] if _is_prose(pair) else " % ", plain).lower()
    if identifiers(rest) - _ONLY_THE_RENAME or _SOMETHING_ELSE.search(rest):
        return []
    return [
        Rename(
            re.sub("::|#", ".", pair["old"]),
            pair["new"],
            pair["place"] or pair["file"] or "",
            pair["home"] or "",
        )
        for pair in _PAIR.finditer(plain)
        if not _is_prose(pair)
    ]


def _is_prose(pair: re.Match[str]) -> bool:
    """As in "update the callers to match"."""
    return pair["old"] in _ONLY_THE_RENAME and pair["new"] in _ONLY_THE_RENAME


def asks_for_new_signature(text: str) -> bool:
    """Whether a function's parameters or return type are to change, so that its callers must follow."""
    return _NEW_SIGNATURE.search(" ".join(_NEGATED.sub("", text).split())) is not None


def declaration_for(index: CodeIndex, symbol: Symbol, goal: str) -> str:
    """How a definition that does not exist yet starts, as far as that is certain."""
    language = index.syntax.language(symbol.path) or ""
    is_plain = symbol.kind != "class" and not _UNUSUAL.search(goal)
    start = _STARTS.get((language, symbol.kind == "method"), "") if is_plain else ""
    start = start.format(name=symbol.short_name, receiver=_receiver(index, symbol))
    spelt = _spelt_out(goal, symbol.short_name) if start else None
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


def _spelt_out(goal: str, name: str) -> tuple[list[str], str] | None:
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
