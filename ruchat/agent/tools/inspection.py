"""The tools with which a model looks around. None of them changes a file, and none is a shell."""

import re
from abc import abstractmethod
from itertools import accumulate
from typing import Annotated, ClassVar

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from ruchat.agent.tools.healing import resolve_path
from ruchat.agent.tools.tool import Tool, Workbench
from ruchat.core.errors import ForbiddenPathError, UsageError
from ruchat.core.repository import is_test_path
from ruchat.core.text import clip, some_of, split_lines
from ruchat.git import history

MAX_OUTPUT_CHARACTERS = 16_000
MAX_LINES = 400

Line = Annotated[int, Field(ge=1)]


class Inspection(Tool[str]):
    """Bounds the output, and turns a refusal into an answer that the model can act on."""

    async def run(self, bench: Workbench) -> str:
        try:
            return clip(await self.look(bench), MAX_OUTPUT_CHARACTERS) or "Nothing found."
        except (ForbiddenPathError, UsageError) as error:
            return f"Refused: {error.cause}"

    @abstractmethod
    async def look(self, bench: Workbench) -> str: ...


class ReadFile(Inspection):
    """Show a file, or some of its lines."""

    name: ClassVar = "read_file"
    budget: ClassVar = 6
    path: str
    start: Line = 1
    end: int = 0

    async def look(self, bench: Workbench) -> str:
        text = bench.text(self.path)
        if text is None:
            return f"{self.path} does not exist, or is not text."
        lines = split_lines(text)
        if self.start > len(lines):
            return f"{self.path} has {len(lines)} lines."
        end = min(self.end if self.end >= self.start else len(lines), len(lines), self.start + MAX_LINES - 1)
        sizes = accumulate(map(len, lines[self.start - 1 : end]))  # so that no gap hides in the middle
        end = self.start - 1 + max(sum(size < MAX_OUTPUT_CHARACTERS - 500 for size in sizes), 1)
        return (
            f"{self.path}, lines {self.start}-{end} of {len(lines)}:\n{''.join(lines[self.start - 1 : end])}"
        )


class ListDir(Inspection):
    """List a folder."""

    name: ClassVar = "list_dir"
    path: str = "."

    async def look(self, bench: Workbench) -> str:
        prefix = "" if self.path in (".", "") else f"{self.path.rstrip('/')}/"
        inside = (path.removeprefix(prefix) for path in bench.worktree.blobs() if path.startswith(prefix))
        return "\n".join(sorted({"".join(path.partition("/")[:2]) for path in inside}))


class Grep(Inspection):
    """Find the lines that hold a text."""

    name: ClassVar = "grep"
    pattern: str
    path: str = ""
    regex: bool = False

    async def look(self, bench: Workbench) -> str:
        found = history.grep(bench.worktree, self.pattern, self.path or None, self.regex)
        if found == history.NO_MATCHES and not self.regex and re.search(r"[|\\^]|\.[*+]", self.pattern):
            return history.grep(bench.worktree, self.pattern, self.path or None, True)
        return found


class Symbols(Inspection):
    """Outline a file, or show a definition and its callers."""

    name: ClassVar = "symbols"
    path: str = ""
    symbol: str = ""

    async def look(self, bench: Workbench) -> str:
        index = bench.index
        if not self.symbol:
            return (
                index.outline(self.path)
                if bench.text(self.path)
                else "Give a symbol, or a source file's path."
            )
        return "\n".join(
            f"{found.path}, lines {found.start}-{found.end}:\n{index.source(found)}\n"
            f"Used by: {', '.join(caller.label for caller in index.callers(found)) or 'nothing'}"
            for found in index.find(self.symbol)[:5]
            if self.path in ("", found.path)
        )


class GitLog(Inspection):
    """List recent commits."""

    name: ClassVar = "git_log"
    budget: ClassVar = 2
    path: str = ""
    count: Annotated[int, Field(ge=1, le=100)] = 10

    async def look(self, bench: Workbench) -> str:
        return history.log(bench.worktree, self.path or None, self.count)


class GitBlame(Inspection):
    """Show which commit last changed some lines."""

    name: ClassVar = "git_blame"
    budget: ClassVar = 2
    path: str
    start: Line = 1
    end: int = 0

    async def look(self, bench: Workbench) -> str:
        return history.blame(bench.worktree, self.path, self.start, self.end or self.start + 40)


class GitDiff(Inspection):
    """Show what a commit changed; without a revision, what you have changed."""

    name: ClassVar = "git_diff"
    budget: ClassVar = 2
    revision: str = ""
    path: str = ""

    async def look(self, bench: Workbench) -> str:
        start, tree = bench.spec.snapshot.tree, bench.worktree.tree
        if not self.revision and tree != start:
            return bench.repository.diff(start, tree)
        return history.show_diff(bench.worktree, self.revision or "HEAD", self.path or None)


class GitSearchHistory(Inspection):
    """Find the commits that added or removed a text."""

    name: ClassVar = "git_search_history"
    budget: ClassVar = 2
    pattern: str

    async def look(self, bench: Workbench) -> str:
        return history.search_history(bench.worktree, self.pattern)


class RunChecks(Inspection):
    """Run the project's checks, or only some tests, and show the failures."""

    name: ClassVar = "run_checks"
    effect: ClassVar = "execute"
    budget: ClassVar = 1
    tests: Annotated[tuple[str, ...], Field(description="Test files or ids. All by default.")] = ()
    targets: SkipJsonSchema[tuple[str, ...]] = ()  # set by the stage

    async def look(self, bench: Workbench) -> str:
        tree, found = bench.worktree.tree, {given: _tests_like(bench, given) for given in self.tests}
        unknown = [given for given, tests in found.items() if not tests]
        tests = [] if unknown else [each for tests in found.values() for each in tests]
        report = await bench.checker.rehearse(
            bench.base_tree, await bench.baseline(), tree, tests, self.targets
        )
        return f"No test file or test is called {some_of(unknown)}, so all ran.\n" * bool(unknown) + report


def _tests_like(bench: Workbench, given: str) -> list[str]:
    """As `path::name`, from a file, an id, or a part of a name as pytest's `-k` takes it."""
    place, _, part = (each.strip(" '\"") for each in f" {given}".partition(" -k "))
    written, separator, name = place.replace(" > ", "::").partition("::")
    known = bench.worktree.blobs()
    path = resolve_path(written, known).rstrip("/")
    is_known = path in known or any(each.startswith(f"{path}/") for each in known)
    if is_known and not part:
        return [path + separator + name]
    part = part or re.split(r"::|\.", place.partition("[")[0])[-1]
    files = (each for each in known if is_test_path(each) and each.startswith(path * is_known))
    found = [
        symbol
        for each in files
        if part in (bench.text(each) or "")
        for symbol in bench.index.symbols(each)
        if symbol.is_test and part in symbol.short_name
    ] or [each for each in bench.index.find(part) if each.is_test]
    chosen = [each for each in found if each.short_name == part] or found
    return [f"{each.path}::{each.name.replace('.', '::')}" for each in chosen]


class Lint(Inspection):
    """Run the project's linters."""

    name: ClassVar = "lint"
    effect: ClassVar = "execute"
    budget: ClassVar = 1
    path: str = ""

    async def look(self, bench: Workbench) -> str:
        return await bench.checker.lint(bench.worktree.tree, [self.path] if self.path else [])


READING: tuple[type[Inspection], ...] = (
    ReadFile,
    ListDir,
    Grep,
    Symbols,
    GitLog,
    GitBlame,
    GitDiff,
    GitSearchHistory,
)
CHECKING: tuple[type[Inspection], ...] = (RunChecks, Lint)
