"""Gathering the text that goes into prompts."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from textwrap import dedent
from typing import ClassVar

from ruchat.agent.tools.tool import Tool, Workbench
from ruchat.code.briefing import is_stub, needs, repository_map
from ruchat.code.catalog import lexical_scores
from ruchat.code.words import words
from ruchat.config.files import chosen_among, users_text, warn_unread
from ruchat.core.checks import Failure
from ruchat.core.data import Frozen
from ruchat.core.errors import ForbiddenPathError, UsageError, warn
from ruchat.core.repository import is_test_path
from ruchat.core.symbols import Symbol
from ruchat.core.text import clip, regex, split_lines
from ruchat.goal.signatures import declaration_for

RULES_FILE = "AGENTS.md"
_RULES_NAME = regex(r"(?i)(^|/)\.?agents?\.(md|markdown)(\.txt|\.md)?$")
MAX_RULES_CHARACTERS = 32_000
MAX_TEST_CHARACTERS = 1_500
MAX_TESTS = 4
TOP_LINES = 30
GLIMPSE_CHARACTERS = 5_000
PLACEHOLDER_WORDS = 6


class FailingTest(Frozen):
    failure: Failure
    source: str = ""


class Briefing(Frozen):
    """One definition, and what someone who rewrites it has to know."""

    symbol: Symbol
    language: str
    source: str  # empty for a definition that does not exist yet
    header: str  # up to the body: decorators, signature and documentation
    needs: tuple[str, ...]
    tests: tuple[FailingTest, ...]
    declaration: str = ""  # how a definition that does not exist yet starts
    is_blank: bool = False  # a stub whose body says nothing worth reading
    is_blamed: bool = False  # by one of the failures


class BriefDefinition(Tool[Briefing]):
    name: ClassVar = "brief_definition"
    symbol: Symbol
    failures: tuple[Failure, ...] = ()

    async def run(self, bench: Workbench) -> Briefing:
        symbol, index = self._as_it_is_now(bench), bench.index
        lines = split_lines(bench.text(symbol.path) or "")
        body = "".join(lines[symbol.body - 1 : symbol.end])
        reaching = [failure for failure in self.failures[:50] if symbol in index.reach(failure)]
        return Briefing(
            symbol=symbol,
            language=bench.syntax.language(symbol.path) or "",
            source="".join(lines[symbol.start - 1 : symbol.end]),
            header="".join(lines[symbol.start - 1 : min(symbol.body - 1, symbol.end)]),
            needs=tuple(needs(index, symbol, bench.spec.goal)),
            tests=_failing_tests(bench, reaching or self.failures),
            declaration=declaration_for(index, symbol, bench.spec.goal) if symbol.end < symbol.start else "",
            is_blank=bool(body) and len(body.split()) <= PLACEHOLDER_WORDS and is_stub(index, symbol),
            is_blamed=any(_blames(failure, symbol) for failure in reaching),
        )

    def _as_it_is_now(self, bench: Workbench) -> Symbol:
        """Earlier edits move lines."""
        same = [each for each in bench.index.symbols(self.symbol.path) if each.name == self.symbol.name]
        return min(same, key=lambda each: abs(each.start - self.symbol.start), default=self.symbol)


def _blames(reaching: Failure, symbol: Symbol) -> bool:
    """A compiler says where it is unhappy. A test blames all that it reaches."""
    lines = [place.line for place in reaching.locations if place.path == symbol.path]
    return reaching.kind != "load" or any(symbol.start <= line <= symbol.end for line in lines)


class FileView(Frozen):
    path: str
    language: str
    text: str
    state: str = ""  # how it falls short of the whole file


class Overview(Frozen):
    files: tuple[FileView, ...]
    tests: tuple[FailingTest, ...]
    map: str


class ShowFiles(Tool[Overview]):
    """Whole files while they fit; after that, the definitions that matter and an outline."""

    name: ClassVar = "show_files"
    paths: tuple[str, ...]
    symbols: tuple[Symbol, ...]
    failures: tuple[Failure, ...]
    characters: int
    map_characters: int
    can_read_on: bool = False  # the reader has tools, so it needs little of a long document or test file

    async def run(self, bench: Workbench) -> Overview:
        views, room = [], self.characters
        for number, path in enumerate(self.paths):
            reserved = room // 8 * min(len(self.paths) - number - 1, 4)
            views.append(self._view(bench, path, max(room - reserved, 200)))
            room -= len(views[-1].text)
        outline = repository_map(bench.index, self.paths, self.map_characters) if self.map_characters else ""
        return Overview(files=tuple(views), tests=_failing_tests(bench, self.failures), map=outline)

    def _view(self, bench: Workbench, path: str, room: int) -> FileView:
        text, language = bench.text(path), bench.syntax.language(path) or ""
        if text is None:
            return FileView(path=path, language=language, text="", state="does not exist yet")
        if self.can_read_on and (not language or is_test_path(path)):
            room = min(room, GLIMPSE_CHARACTERS)
        if len(text) <= room:
            return FileView(path=path, language=language, text=text)
        lines = split_lines(text)
        spans = [(each.start, each.end) for each in bench.syntax.imports(path, text)[:30]]
        if not language:  # the newest entries of a changelog, or the title of a page
            spans.append((1, TOP_LINES))
        wanted_here = [each for each in self.symbols if each.path == path]
        spans += [(each.start, each.end) for each in wanted_here or _nearest(bench, path)]
        shown: set[int] = set()
        for start, end in spans:
            wanted = shown | set(range(start - 1, min(end, len(lines))))
            if sum(len(lines[number]) for number in wanted) <= room:
                shown = wanted
        parts = [("" if n - 1 in shown or n == 0 else "\n⋮\n\n") + lines[n] for n in sorted(shown)]
        excerpt = "".join(parts) or clip(text, room)
        return FileView(path=path, language=language, text=excerpt, state="excerpts; ⋮ marks a gap")


def _nearest(bench: Workbench, path: str) -> list[Symbol]:
    """The few functions of a file that share the most with the goal's words, and its last one."""
    scores = lexical_scores(bench.index, words(bench.spec.goal), [path], tests=True)
    functions = [each for each in bench.index.symbols(path) if each.kind in ("function", "method")]
    return [*sorted(filter(scores.get, functions), key=lambda each: -scores[each])[:3], *functions[-1:]]


def _failing_tests(bench: Workbench, failures: Sequence[Failure]) -> tuple[FailingTest, ...]:
    """One case of each test: the other parameters say little more."""
    tests: dict[str, FailingTest] = {}
    for failure in failures:
        test = bench.index.test_of(failure)
        source = clip(dedent(bench.index.source(test)), MAX_TEST_CHARACTERS) if test else ""
        tests.setdefault(source or failure.summary, FailingTest(failure=failure, source=source))
        if len(tests) == MAX_TESTS:
            break
    return tuple(tests.values())


class ReadRules(Tool[str]):
    """The AGENTS.md files from a path's folder up to the root, nearest first."""

    name: ClassVar = "read_rules"
    near: str = RULES_FILE

    async def run(self, bench: Workbench) -> str:
        texts, alike = [], [path for path in bench.worktree.view.entries if _RULES_NAME.search(path)]
        for folder in PurePosixPath(self.near).parents:
            wanted, here = (
                str(folder / RULES_FILE),
                [path for path in alike if PurePosixPath(path).parent == folder],
            )
            found = chosen_among(here, [wanted])[:1]
            for path in () if found else here:
                warn_unread(path, wanted)
            for path in found:
                try:
                    texts.append(users_text(bench.worktree.read(path) or b"", path))
                except (ForbiddenPathError, UsageError) as error:
                    warn(f"{path} is not read. {error}")
        return "\n\n".join(text.strip() for text in texts if text.strip())[:MAX_RULES_CHARACTERS]
