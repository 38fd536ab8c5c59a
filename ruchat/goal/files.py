"""The files that a goal or a plan names, new ones included."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from ruchat.code.languages import language_of
from ruchat.core.repository import basename, is_test_path, new_path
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
NEGATED = regex(r"\b(?:do not|don['\u2019]t|never|without|must not)\b(?:[^.,;\n]|\.\w)*", re.I)


def files_named_in(text: str, known: Collection[str], start: str = "") -> list[str]:
    """Known files and plainly meant new ones, in order. Tests count only where they are to be written."""
    prose = NEGATED.sub("", _DATA.sub(" ", _NOT_PROSE.sub(" ", text))).replace("\\", "/")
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
