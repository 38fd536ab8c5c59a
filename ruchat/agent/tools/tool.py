"""A tool is a name, pydantic arguments, an effect and a function, which works on the run's workbench."""

import asyncio
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from inspect import cleandoc
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_type_hints

from pydantic import BaseModel, TypeAdapter

from ruchat.checks.checker import Checker
from ruchat.checks.programs import Programs
from ruchat.checks.runner import Runner
from ruchat.code.index import CodeIndex
from ruchat.code.syntax import TreeSitterSyntax
from ruchat.config.settings import Settings
from ruchat.core.chat import ToolSpec
from ruchat.core.checks import Baseline, Judgement, Observation, Snippet
from ruchat.core.data import Strict
from ruchat.core.retrieval import Library
from ruchat.core.spec import RunSpec
from ruchat.core.text import plain_text
from ruchat.edits.changes import Change
from ruchat.edits.guards.whole_change import Overlay
from ruchat.git import trees
from ruchat.git.repository import Repository
from ruchat.git.worktree import Worktree, content_of
from ruchat.goal.examples import examples_in

Value = TypeVar("Value")

Outcome = TypeVar("Outcome")


def as_changes(worktree: Worktree, changed: Mapping[str, trees.TreeChange]) -> list[Change]:
    return [
        Change.of(path, *(content_of(worktree, path, side) for side in sides))
        for path, sides in changed.items()
    ]


class Workbench:
    def __init__(
        self,
        spec: RunSpec,
        repository: Repository,
        worktree: Worktree,
        settings: Settings,
        cache_dir: Path,
        library: Callable[[], Library],
        runners: Iterable[Runner] = (),
    ) -> None:
        self.spec = spec
        self.base_tree = spec.snapshot.tree
        self.repository = repository
        self.worktree = worktree
        self.library = library  # a function, since most runs never load it
        self.syntax = TreeSitterSyntax()
        self.sandbox = settings.sandbox
        self._links = settings.link  # of today, since a hint may have led the user to add one
        self._runners = tuple(runners)  # from plugins
        self.programs = Programs(
            worktree, self.base_tree, spec.commands, spec.checks, self.sandbox, cache_dir, self._runners
        )
        self._cache_dir = cache_dir
        self._turn = asyncio.Lock()
        self._clean_tree: str | None = None
        self._index: tuple[str, CodeIndex] | None = None
        self._baseline: Baseline | None = None
        self._changes: dict[tuple[str, str], list[Change]] = {}  # the latest, by their two trees
        self._observed: dict[tuple[str, Snippet], Observation | None] = {}
        self.judgements: dict[tuple[str, Hashable], Judgement] = {}  # by tree and question

    def aim(self, spec: RunSpec, base_tree: str) -> None:
        """A sub-team has its own goal and baseline, and a Tester moves the baseline."""
        if (spec.goal, spec.checks, base_tree) != (self.spec.goal, self.spec.checks, self.base_tree):
            self._baseline, self.judgements = None, {}
            self.__dict__.pop("checker", None)
        self.spec, self.base_tree = spec, base_tree

    def prepare(self, tree: str, *, read_only: bool) -> None:
        """Make the files exactly `tree`. This is also how a rejected candidate is rolled back."""
        if tree != self._clean_tree:
            self.worktree.restore(tree)
        self._clean_tree = tree if read_only else None

    async def use(
        self, tree: str, work: Callable[["Workbench"], Awaitable[Value]], *, read_only: bool
    ) -> Value:
        """Tools of stages that run side by side take turns."""
        async with self._turn:
            self.prepare(tree, read_only=read_only)
            return await work(self)

    @cached_property
    def checker(self) -> Checker:
        return Checker(
            self.worktree,
            self.repository.root,
            self.spec.checks.model_copy(
                update={"link": tuple(dict.fromkeys(self.spec.checks.link + self._links))}
            ),
            self.sandbox,
            self._cache_dir,
            self._runners,
        )

    @property
    def index(self) -> CodeIndex:
        tree = self.worktree.tree
        if self._index is None or self._index[0] != tree:
            self._index = (
                tree,
                CodeIndex(self.worktree, self.syntax, self.repository.state_dir, self.spec.checks.start),
            )
        return self._index[1]

    def index_with(self, contents: Mapping[str, bytes | None]) -> CodeIndex:
        files = Overlay(self.worktree, dict(contents))
        return CodeIndex(files, self.syntax, self.repository.state_dir, self.spec.checks.start)

    def changes_since(self, tree: str) -> list[Change]:
        pair = tree, self.worktree.tree
        if pair not in self._changes:
            self._changes = {pair: as_changes(self.worktree, trees.changes(self.repository.git, *pair))}
        return list(self._changes[pair])

    async def baseline(self) -> Baseline:
        """The checks on the base tree, with the goal's examples. The files are left as they were found."""
        spec, tree = self.spec, self.worktree.tree
        if not spec.checks.enabled:
            return Baseline()
        if self._baseline is None:
            if tree != self.base_tree:
                self.worktree.restore(self.base_tree)
            is_wanted = spec.checks.examples and not spec.tests
            examples = examples_in(self.index, spec.goal, spec.files) if is_wanted else []
            known = await self.checker.baseline(self.base_tree)
            self._baseline = await self.checker.with_examples(self.base_tree, known, examples)
            if tree != self.worktree.tree:
                self.worktree.restore(tree)
        return self._baseline

    @property
    def may_observe(self) -> bool:
        """Nobody has chosen such calls as safe, so they run only where a model's script may."""
        return self.spec.checks.enabled and self.spec.checks.examples and self.programs.runs_scripts

    async def observe(self, snippets: Sequence[Snippet], tree: str = "") -> list[Observation | None]:
        here = self.worktree.tree
        tree = tree or here
        if self.may_observe and (new := [each for each in snippets if (tree, each) not in self._observed]):
            seen = await self.checker.observe(self.base_tree, tree, new)
            self._observed |= {(tree, each): one for each, one in zip(new, seen, strict=True)}
            self.worktree.restore(here)
        return [self._observed.get((tree, each)) for each in snippets]

    def text(self, path: str) -> str | None:
        """None for a missing or binary file."""
        data = self.worktree.read(path)
        return None if data is None else plain_text(data)


class Call(Strict):
    """Something that a model can ask for. Fields are the arguments; the docstring is what the model reads."""

    name: ClassVar[str]
    effect: ClassVar[Literal["read", "write", "execute"]] = "read"
    budget: ClassVar[int] = 4  # uses in one question
    is_answer: ClassVar[bool] = False  # ends the question, and the stage decides what follows

    @classmethod
    def spec(cls) -> ToolSpec:
        return spec_of(cls.name, cleandoc(cls.__doc__ or ""), cls)


@lru_cache(maxsize=128)  # each turn of a loop lists every tool
def spec_of(name: str, description: str, arguments: type[BaseModel]) -> ToolSpec:
    schema = arguments.model_json_schema()
    properties = {
        field: {key: value for key, value in facts.items() if key in ("type", "description", "enum", "items")}
        for field, facts in schema["properties"].items()
    }
    parameters = {"type": "object", "properties": properties, "required": schema.get("required", [])}
    return ToolSpec(name=name, description=description, parameters=parameters)


class Tool(Call, Generic[Outcome]):
    is_repeatable: ClassVar[bool] = True  # whether a replay may run it again, and expect the same outcome

    @abstractmethod
    async def run(self, bench: Workbench) -> Outcome: ...


@cache
def outcome_codec(tool: type[Tool[Any]]) -> TypeAdapter[Any]:
    """Carries a tool's outcome into the journal and back."""
    return TypeAdapter(get_type_hints(tool.run)["return"])
