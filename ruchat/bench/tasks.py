"""Task files, and the suite that a folder of them makes."""

import hashlib
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, StringConstraints, model_validator

from ruchat.config.files import load_file, suggest
from ruchat.core.data import Frozen, Strict
from ruchat.core.errors import UsageError

BUILT_IN = Path(__file__).with_name("suite")
SHARED_FOLDER = "projects"

Split = Literal["tune", "held-out"]
Wording = Literal["plain", "reworded"]
Style = Literal["terse", "chatty", "issue", "foreign"]
Kind = Literal[
    "failing-tests",
    "described-bug",
    "stub",
    "new-function",
    "untested-change",
    "missing-import",
    "compile-error",
    "rename",
    "signature-change",
    "impossible",
]

ALWAYS_FAILING: tuple[Kind, ...] = ("failing-tests", "compile-error", "impossible")
_USUALLY_FAILING: tuple[Kind, ...] = (*ALWAYS_FAILING, "stub", "missing-import")
_BUGS: tuple[Kind, ...] = ("described-bug", "failing-tests", "missing-import")
# These only sort a trial in the report, so changing one must not make it run again.
_LABELS = {"split", "group", "failing_test", "project"}


def inside_repository(name: str) -> str:
    path = PurePosixPath(name)
    if not path.parts or path.is_absolute() or {"..", ".git"} & {part.lower() for part in path.parts}:
        raise ValueError(f"{name!r} is not a path inside the repository")
    return str(path)


def _command(text: str) -> str:
    if not shlex.split(text):
        raise ValueError("the command is empty")
    return text


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
RepoPath = Annotated[Text, AfterValidator(inside_repository)]
Command = Annotated[Text, AfterValidator(_command)]


class Wheel(Strict):
    """A wheel from PyPI, whose content becomes the repository."""

    requirement: str = Field(pattern=r"^\w[\w.-]*==\w[\w.!+-]*$")
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


class TaskProject(Strict):
    """A repository in working order, which several tasks may share."""

    library: Wheel | None = None
    files: dict[RepoPath, str] = {}


class Defect(Strict):
    """The agent is given `bad` in the place of `good`. The reference solution has `good`."""

    path: RepoPath
    good: str = Field(min_length=1)
    bad: str


class SolutionEdit(Strict):
    """A part of the reference solution. Without `old`, `new` is appended, to a new file if need be."""

    path: RepoPath
    old: str = ""
    new: str
    count: PositiveInt = 1


class Rewording(Strict):
    """The same task in other words."""

    goal: Text
    style: Style
    without_tests: tuple[Text, ...] = ()  # all the visible tests that fail, or none


class TaskFile(TaskProject):
    goal: Text
    kind: Kind
    language: Text
    split: Split = "tune"
    group: Text | None = None  # also reported on its own
    failing_test: bool | None = None  # whether a visible test fails at the start; else as usual for the kind
    project: Text | None = None
    test: Command | None = None  # runs the visible tests
    judge: Command
    defects: tuple[Defect, ...] = ()
    solution: tuple[SolutionEdit, ...] = ()
    hidden: dict[RepoPath, str] = {}
    reworded: Rewording | None = None

    @property
    def possible(self) -> bool:
        return self.kind != "impossible"

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if not (self.project or self.library or self.files):
            raise ValueError("a task needs a repository: give it files, a project or a library")
        if self.possible and not (self.defects or self.solution):
            raise ValueError("a task needs a reference solution: give it [[defects]] or [[solution]]")
        if self.possible and not self.hidden:
            raise ValueError("a task needs [hidden] tests")
        if not self.possible and (self.defects or self.solution):
            raise ValueError("an impossible task has no [[defects]] and no [[solution]]")
        if self.reworded and self.reworded.without_tests and not self.test:
            raise ValueError("without_tests needs `test`, which shows that no failing test is left")
        return self


class BenchTask(Frozen):
    path: Path
    spec: TaskFile  # with its project merged in
    rewording: Rewording | None = None  # set where this is the reworded variant

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def wording(self) -> Wording:
        return "reworded" if self.rewording else "plain"

    @property
    def goal(self) -> str:
        return (self.rewording or self.spec).goal

    @property
    def without_tests(self) -> tuple[str, ...]:
        return self.rewording.without_tests if self.rewording else ()

    @property
    def has_failing_test(self) -> bool:
        if self.without_tests:
            return False
        stated = self.spec.failing_test
        return self.spec.kind in _USUALLY_FAILING if stated is None else stated

    @property
    def is_bug_report(self) -> bool:
        """Only the goal tells of the wrong behaviour."""
        return self.spec.kind in _BUGS and not self.has_failing_test

    def worded(self, wording: Wording) -> Self | None:
        """None where the task has no such wording."""
        if wording == "plain":
            return self.model_copy(update={"rewording": None})
        return self.model_copy(update={"rewording": self.spec.reworded}) if self.spec.reworded else None

    @property
    def digest(self) -> str:
        """Changes with the task, so that old trials are not taken for the new one's."""
        content = self.spec.model_dump_json(exclude={*_LABELS, "reworded"}, exclude_defaults=True)
        if self.rewording:
            content += self.rewording.model_dump_json(exclude={"style"}, exclude_defaults=True)
        return hashlib.sha256(content.encode()).hexdigest()[:12]


def load_task(path: Path) -> BenchTask:
    spec = load_file(path, TaskFile)
    if spec.project:
        shared = load_file(path.parent / spec.project, TaskProject)
        merged = {"files": shared.files | spec.files, "library": spec.library or shared.library}
        spec = spec.model_copy(update=merged)
    return BenchTask(path=path, spec=spec)


def load_suite(
    folder: Path | None = None, globs: Sequence[str] = (), split: str | None = None
) -> list[BenchTask]:
    """The chosen tasks, by name."""
    folder = folder or BUILT_IN
    paths: dict[str, Path] = {}
    for path in sorted(folder.rglob("*.toml")):
        if SHARED_FOLDER in path.relative_to(folder).parts:
            continue
        if paths.setdefault(path.stem, path) != path:
            raise UsageError(f"{paths[path.stem]} and {path} have the same name.", "Rename one of them.")
    if not paths:
        raise UsageError(f"{folder} is not a folder with task files.", "Name one that holds *.toml tasks.")
    for glob in globs:
        if not any(fnmatchcase(name, glob) for name in paths):
            raise UsageError(f"No task matches {glob!r}.", suggest(glob, paths))
    names = [name for name in sorted(paths) if any(fnmatchcase(name, glob) for glob in globs or ["*"])]
    tasks = [task for name in names if split in (None, (task := load_task(paths[name])).spec.split)]
    if not tasks:
        raise UsageError(f"None of these tasks is in the split {split!r}.", "Leave --split out.")
    return tasks


def in_wordings(tasks: Sequence[BenchTask], wordings: Sequence[Wording]) -> list[BenchTask]:
    """Each task in each of these wordings that it has."""
    variants = []
    for wording in dict.fromkeys(wordings):
        found = [variant for task in tasks if (variant := task.worded(wording))]
        if not found:
            raise UsageError("None of these tasks has a [reworded] table.", "Leave --wording out.")
        variants += found
    return variants
