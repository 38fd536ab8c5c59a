"""What a goal holds for certain: paths, identifiers and whether they exist, fences and tracebacks."""

import builtins
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ruchat.code.catalog import Catalog, in_tests, owner_of
from ruchat.code.languages import LANGUAGES
from ruchat.code.references import code_only
from ruchat.code.words import IDENTIFIER, identifiers, words
from ruchat.core.checks import Failure, Location
from ruchat.core.intent import Intent
from ruchat.core.repository import basename, is_test_path, new_path
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex
from ruchat.goal.values import spaced

_MAX_CHARACTERS = 20_000
_MAX_MENTIONS = 60
_MAX_NAMESAKES = 8
KINDS = "function|method|class|struct|type|helper|func|fn|property|getter|constant|enum|interface|trait|macro"


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_CHAIN = regex(r"(?<![\w/\\-])[^\W\d]\w*(?:(?:\.|::|#)[^\W\d]\w*)*(?![\w/-])")
CODE_SHAPE = regex(r"_|[a-z\d][A-Z]|\w\w(\.|::|#)\w\w")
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
PASTED = regex(r"(?s:```.*?(?:```|\Z))|^(?:>>> |\.\.\. |\$ |Traceback |    |  File |\s+at ).*", re.M)
_FRAMES = regex(r'^(?:Traceback \(most.*|  File ".*(?:\n    .*)*| +at .*:\d+\)?)\n', re.M)
ERROR = regex(r"\b(?:[A-Z]\w*(?:Error|Exception)|StopIteration|panic(?=ked|s?\b))")
_FILE = regex(
    r"""[`"']([^`"'\n]+\.\w+)[`"'](?:, line (\d+))?|((?:[\w.@~-]*/)*[\w.-]*\w)(?:(?::|,? line )(\d+))?"""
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
    prose: str  # the text with its files blanked
    intent: Intent = field(default_factory=Intent)

    @property
    def symbols(self) -> list[Symbol]:
        return list(dict.fromkeys(symbol for mention in self.mentions for symbol in mention.symbols))

    @property
    def requests(self) -> list[Mention]:
        """The names that are to be defined."""
        wanted = self.intent.new_names if self.intent.kind == "add" else ()
        return [each for each in self.mentions if each.name in wanted]


def facts_of(catalog: Catalog, text: str, names: Collection[str] = ()) -> Goal:
    """`names` are known to be meant as code."""
    text = spaced(text[:_MAX_CHARACTERS].replace("\u2019", "'"))
    files, new_files, locations, prose = _files(catalog, text)
    return Goal(
        text=text,
        mentions=tuple(_mentions(catalog, prose, files, names)),
        files=tuple(files),
        new_files=tuple(new_files),
        locations=tuple(locations),
        words=frozenset(words(prose)),
        prose=prose,
    )


def named_definitions(catalog: Catalog, goal: Goal) -> list[Symbol]:
    """Those that are spelt or placed as names; failing that, those that any word is the name of."""
    return _of_the_code(goal.symbols) or homonyms(catalog, goal)


def homonyms(catalog: Catalog, goal: Goal) -> list[Symbol]:
    spelt = list(filter(words, dict.fromkeys(IDENTIFIER.findall(goal.prose)[:200])))
    return _of_the_code(
        each for word in spelt for each in _narrow(catalog, catalog.find(word), goal.files, set(spelt))
    )


def _of_the_code(symbols: Iterable[Symbol]) -> list[Symbol]:
    return [each for each in symbols if not in_tests(each) and each.kind != "lines"]


def absent_names(catalog: Catalog, goal: Goal) -> list[Mention]:
    """What the user's own sentences spell as code, though the project's code has no such name."""
    own = identifiers(PASTED.sub("", goal.prose))
    found: dict[str, Mention] = {}
    for mention in (each for each in goal.mentions if each.marked and not each.symbols):
        owner, _, name = mention.name.rpartition(".")
        is_foreign = hasattr(builtins, name) or ERROR.match(name) or name.startswith("test_")
        if name in own and not is_foreign and (not owner or catalog.find(owner)):
            users = (path for path in catalog.search("uses", [name]) if not is_test_path(path))
            if not any(name in identifiers(code_only(path, catalog.text(path))) for path in users):
                found.setdefault(name, mention)
    return list(found.values())


def quoted_traceback(goal: Goal) -> Failure | None:
    said = [line.strip() for line in goal.text.split("\n") if re.match(rf"\s*[\w.]*{ERROR.pattern}:", line)]
    if not (said and goal.locations):
        return None
    # Python prints the innermost frame last, and the others first.
    locations = goal.locations if "Traceback" in goal.text else goal.locations[::-1]
    return Failure(id="the report", check="the report", summary=said[-1][:300], locations=locations[-8:])


def without_frames(text: str) -> str:
    """A traceback shrinks to its error."""
    return _FRAMES.sub("", text)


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


def _mentions(
    catalog: Catalog, prose: str, files: Sequence[str], names: Collection[str]
) -> Iterator[Mention]:
    quoted = {at for span in re.finditer(r"`[^`]+`", prose) for at in range(*span.span())}
    spelt = identifiers(prose)
    count = 0
    for match in _CHAIN.finditer(prose):
        name = re.sub("::|#", ".", match[0])
        before, after = (
            prose[max(match.start() - 80, 0) : match.start()],
            prose[match.end() : match.end() + 80],
        )
        marked = match.start() in quoted or after.startswith("(") or bool(CODE_SHAPE.search(match[0]))
        marked = marked or name in names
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
