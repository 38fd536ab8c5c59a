"""What a goal in plain English says about code."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ruchat.code.catalog import Catalog, in_tests, owner_of
from ruchat.code.languages import LANGUAGES
from ruchat.code.words import identifiers, words
from ruchat.core.checks import Location
from ruchat.core.repository import basename, new_path
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex

_MAX_CHARACTERS = 20_000
_MAX_MENTIONS = 60
_MAX_NAMESAKES = 8
KINDS = "function|method|class|struct|type|helper|func|fn|property|getter|constant|enum|interface|trait|macro"


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_CHAIN = regex(r"(?<![\w/\\-])[^\W\d]\w*(?:(?:\.|::|#)[^\W\d]\w*)*(?![\w/-])")
_CODE_SHAPE = regex(r"_|[a-z\d][A-Z]|\w\w(\.|::|#)\w\w")
_KIND_BEFORE = _pattern(rf"\b(?:{KINDS})s?(?: called| named)? $")
_KIND_AFTER = _pattern(rf" (?:{KINDS})s?\b")
_VERB_BEFORE = _pattern(
    r"\b(?:fix|implement|rename|refactor|rewrite|finish|complete|make|change|update|simplify|optimi[sz]e"
    r"|correct|repair|document|remove|delete|extend|debug|calling|speed up|(?:bug|error|crash|typo) in"
    r"|tests? for) $"
)
_VERB_AFTER = _pattern(
    r" (?:returns|raises|throws|crashes|panics|gives|fails|breaks|hangs|should|must|needs|is|isn't|does"
    r"|doesn't|never|always|ignores|drops|skips|loses|forgets|misses|counts|accepts|rejects)\b"
)
_PREPOSITION_BEFORE = _pattern(r"\b(?:from|in|for|(?<!next )to|have|let) $")
_CLAUSE_ENDS = _pattern(r"\s*(?:[.,;:](?:\s|$)|$)| (?:when|so|if|return|raise|throw)\b")
_OWNED = regex(r"\b(?!Let|It|That|There)[A-Z]\w+`?'s $")
_SENTENCE_START = _pattern(r"(?:^|[.:;!?,\n]|\b(?:that|because|but|and|so))\s*$")
_NOUN_FOLLOWS = _pattern(r" (?:a|an|the|it|sure|tests?|errors?|bugs?|messages?|files?|handling|support)\b")
_FILE = regex(
    r"""[`"']([^`"'\n]+\.\w+)[`"'](?:, line (\d+))?|((?:[\w.@~-]*/)*[\w.-]*\w)(?:(?::|,? line )(\d+))?"""
)

_CHECKS = r"(?:tests?|specs?|suite|checks?|ci|pytest|build|lint(?:er)?|mypy|clippy|tsc)"
_CHECK_WORDS = (
    "cargo npm go pytest run get again suite spec check ci build compile error green red everything "
    "something whatever broke find problem issue repo project missing unimplemented stubs todos"
    " functions methods"
)
_DISTRESS = _pattern(r"\b(?:fix|broke|pass|green|fail|work|implement|fill in|finish)")
_REQUEST_VERB = _pattern(
    r"(?:^|(?<=[.,;:] )|(?<=please ))(?:add|create|write|change|update|implement|finish|fill|give)\b"
    rf"(?!\(|{_VERB_AFTER.pattern})"
)
_ABOUT_FAILURES = _pattern(
    rf"\b(?:failing|broken|red|failed)\s+(?:\w+\s+)?{_CHECKS}\b"
    rf"|\b{_CHECKS}\b\W*(?:\S+\s+){{0,3}}?(?:fail\w*|pass(?:es|ing)?|green|red|broken?|errors?|succeeds?)\b"
    rf"|\b(?:fix|repair|unbreak)\s+(?:(?:the|all|my|our|these|those|unit|this)\s+)*(?:{_CHECKS}|failures?)\b"
    rf"|\bpass\s+(?:\w+\s+){{0,2}}{_CHECKS}\b|\bcompil(?:e|er|ation)\s+(?:errors?|fail)"
    r"|(?:n't|\bnot|\bno longer|\bfails? to|\b(?:make|get) (?:\w+ ){1,2}?(?:to )?)\s*(?:compil|build)"
)
_AS_A_CONDITION = _pattern(
    r"\b(?:keep(?:ing)?|without|make sure|ensure|ensuring|don't|do not|ignore|ignoring|leave)\b[^.;,\n]*"
    rf"|\b{_CHECKS} (?:must|should) (?:still|keep|stay|continue|remain)[^.;\n]*|\b{_CHECKS} still pass"
)
_ABOUT_AN_ERROR = _pattern(
    r"\b(?:fix|resolve|debug|getting|get|got|see)\s+(?:\w+\s+){0,3}?\w*(?:errors?|exception|crash|panic)\b"
    r"(?! (?:messages?|handling|codes?|text))|Traceback \(most recent|\b(?:fails|crashes|dies) with\b"
)
_WANTS_TESTS = _pattern(
    r"\b(?:add|write|create|update|change|rewrite|extend|adjust|improve|refactor|correct|remove|delete|port)\s+"
    r"(?:(?!so\b|to\b|that\b|until\b|for\b|make\b|pass\b)\S+\s+){0,3}?`?(?:tests?\b|test_|specs?\b|assertions?\b)"
    r"|\btests?\w*`? (?:itself )?(?:is|are) (?:wrong|outdated|out of date|incorrect)|\bcover\b.*\btests?\b"
)


@dataclass(frozen=True)
class Mention:
    """A word that the goal means as code. `symbols` is empty when no such thing is defined."""

    name: str  # dotted
    before: str
    after: str
    marked: bool  # spelt as code, rather than only placed like a name in the sentence
    symbols: tuple[Symbol, ...]


@dataclass(frozen=True)
class Goal:
    text: str
    mentions: tuple[Mention, ...]
    files: tuple[str, ...]
    new_files: tuple[str, ...]
    locations: tuple[Location, ...]
    words: frozenset[str]
    about_failures: bool
    about_an_error: bool
    wants_tests: bool

    @property
    def symbols(self) -> list[Symbol]:
        return list(dict.fromkeys(symbol for mention in self.mentions for symbol in mention.symbols))


def read_goal(catalog: Catalog, text: str) -> Goal:
    text = text[:_MAX_CHARACTERS].replace("\u2019", "'")
    files, new_files, locations, prose = _files(catalog, text)
    request = _AS_A_CONDITION.sub("", text)
    content = words(_REQUEST_VERB.sub("", prose))
    is_vague = not files and bool(_DISTRESS.search(request)) and content <= words(_CHECK_WORDS)
    about_failures = is_vague or bool(_ABOUT_FAILURES.search(request))
    return Goal(
        text=text,
        mentions=tuple(_mentions(catalog, prose, files)),
        files=tuple(files),
        new_files=tuple(new_files),
        locations=tuple(locations),
        words=frozenset(content - words(_CHECK_WORDS) if about_failures else content),
        about_failures=about_failures,
        about_an_error=bool(_ABOUT_AN_ERROR.search(request)),
        wants_tests=bool(_WANTS_TESTS.search(request)),
    )


def _files(catalog: Catalog, text: str) -> tuple[list[str], list[str], list[Location], str]:
    """Existing files, new files and lines that the text names; and the text with those blanked."""
    files: list[str] = []
    new_files: list[str] = []
    locations: list[Location] = []
    extensions = tuple(extension for language in LANGUAGES for extension in language.extensions)

    def take(match: re.Match[str]) -> str:
        name, line = (match[1] or match[3]).removeprefix("./"), match[2] or match[4]
        found = _paths(catalog, name)
        if not found and text.startswith(" module", match.end()):
            stem = name.replace(".", "/")
            files.extend(path for extension in extensions for path in catalog.named(stem + extension))
        files.extend(found)
        if len(found) == 1 and line and len(line) < 9:
            locations.append(Location(path=found[0], line=int(line)))
        is_new = (
            not found and name.endswith(extensions) and not re.search(r"^[/~]|\.\.|\s|^[Nn]ode\.js$", name)
        )
        if is_new:
            new_files.append(new_path(name, catalog.start, catalog.paths))
        return "\ufffc" if found or is_new else match[0]

    prose = _FILE.sub(take, text)
    return list(dict.fromkeys(files)), new_files, locations, prose


def _paths(catalog: Catalog, name: str) -> Sequence[str]:
    if name.isalpha() and name.islower():  # "build" and "test" are words first
        return []
    for path in (posixpath.normpath(posixpath.join(catalog.start, name)), name):
        if path in catalog.paths:
            return [path]
    same = catalog.named(name) or (catalog.named(f"{name}.md") if name.isupper() else [])
    if not same and "/" in name:  # a longer path, as a pasted traceback has
        same = [path for path in catalog.named(basename(name)) if name.endswith(f"/{path}")]
    return same if len(same) <= _MAX_NAMESAKES else []


def _mentions(catalog: Catalog, prose: str, files: Sequence[str]) -> Iterator[Mention]:
    quoted = {at for span in re.finditer(r"`[^`]+`", prose) for at in range(*span.span())}
    spelt = identifiers(prose)
    count = 0
    for match in _CHAIN.finditer(prose):
        name = re.sub("::|#", ".", match[0])
        before, after = (
            prose[max(match.start() - 80, 0) : match.start()],
            prose[match.end() : match.end() + 80],
        )
        marked = match.start() in quoted or after.startswith("(") or bool(_CODE_SHAPE.search(match[0]))
        if not marked and not _is_placed_as_name(name, before, after):
            continue
        found = _definitions(catalog, name)
        if not found and not marked and _SENTENCE_START.search(before):
            found = _definitions(catalog, name.lower())
        yield Mention(name, before, after, marked, _narrow(catalog, found, files, spelt))
        if (count := count + 1) == _MAX_MENTIONS:
            return


def _is_placed_as_name(name: str, before: str, after: str) -> bool:
    if not words(name) or name in ("called", "named"):
        return False
    if (
        _KIND_BEFORE.search(before)
        or _KIND_AFTER.match(after)
        or after.startswith("'s ")
        or _OWNED.search(before)
    ):
        return True
    if before.endswith(("'", '"')) and after.startswith(before[-1]):
        return bool(_VERB_BEFORE.search(before[:-1]) or _KIND_BEFORE.search(before[:-1])) or bool(
            _KIND_AFTER.match(after[1:]) or _VERB_AFTER.match(after[1:])
        )
    if _SENTENCE_START.search(before) and _VERB_AFTER.match(after):
        return True
    if _PREPOSITION_BEFORE.search(before) and _CLAUSE_ENDS.match(after):
        return True
    is_proper = name[0].isupper() and not _SENTENCE_START.search(before)
    return is_proper or bool(_VERB_BEFORE.search(before) and not _NOUN_FOLLOWS.match(after))


def _definitions(catalog: Catalog, name: str) -> Sequence[Symbol]:
    qualifier, _, short = name.rpartition(".")
    if (exact := catalog.find(name)) or not qualifier:
        return exact
    last = qualifier.rpartition(".")[2]
    found = catalog.find(short)
    placed = [s for s in found if last in identifiers(s.path) or last.lower() == owner_of(s).lower()]
    return placed or [symbol for symbol in found if symbol.kind == "method" and last.islower()]


def _narrow(
    catalog: Catalog, found: Sequence[Symbol], files: Sequence[str], spelt: set[str]
) -> tuple[Symbol, ...]:
    """Of several namesakes, those in the file, class or module that the goal also speaks of."""
    lowered = {word.lower() for word in spelt}

    def fit(symbol: Symbol) -> tuple[bool, bool, bool, int, bool]:
        folders = identifiers(symbol.path.rpartition(".")[0]) - {symbol.short_name}
        return (
            not in_tests(symbol),
            symbol.path in files,
            owner_of(symbol).lower() in lowered,
            len(folders & lowered),
            catalog.is_near(symbol.path),
        )

    best = max(map(fit, found), default=None)
    return tuple(symbol for symbol in found if fit(symbol) == best)[:_MAX_NAMESAKES]
