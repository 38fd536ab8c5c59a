"""What a test runner is: it finds suites in a Project, and each suite is a Check."""

import os
import posixpath
import shlex
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ruchat.checks.formats import read_junit
from ruchat.checks.reading import CheckRun, Reading
from ruchat.core.repository import Files, is_test_path
from ruchat.core.text import plain_text, regex
from ruchat.git.trees import folders_of

PYTHON = (".py", ".pyi")
SCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
JVM = (".java", ".kt", ".groovy", ".scala")
PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
PYTHON_TEST = regex(r"(^|/)(test[^/]*|[^/]*_tests?)\.py$")

_FOREIGN = regex(
    r"(^|/)(\.[^/]+|node_modules|venv|vendor|third[_-]party|testdata|fixtures?|examples?|templates?|docs?)/"
)

Ask = Callable[[Sequence[str]], Awaitable[str]]


def within(path: str, folder: str) -> bool:
    return not folder or path.startswith(folder + "/")


def outermost(folders: list[str]) -> list[str]:
    return [one for one in folders if not any(other != one and within(one, other) for other in folders)]


def python_folders(project: "Project") -> list[str]:
    manifests = outermost(project.folders_with(*PYTHON_MANIFESTS))
    tests = filter(PYTHON_TEST.search, project.paths)
    loose = any(not any(within(path, folder) for folder in manifests) for path in tests)
    folders = ["", *manifests] if loose else manifests
    return list(dict.fromkeys([*folders, *_project_at_start(project)]))


def _project_at_start(project: "Project") -> list[str]:
    """In a monorepo, the user's own project has a suite apart, as its modules' names may recur in others."""
    for folder in filter(None, [project.start, *folders_of(project.start)]):
        own = [path for path in project.paths if within(path, folder) and path.endswith(".py")]
        has_both = any(map(PYTHON_TEST.search, own)) and not all(map(is_test_path, own))
        is_declared = any(project.has(folder, name) for name in (*PYTHON_MANIFESTS, "requirements.txt"))
        is_part = project.has(folder, "__init__.py") or posixpath.basename(folder) in ("src", "lib")
        is_configured_above = any(
            "pytest" in project.text(name) for name in PYTHON_MANIFESTS if name != "tox.ini"
        )
        if has_both and (is_declared or not (is_part or (is_configured_above and _is_alone(project, own)))):
            return [folder]
    return []


def _is_alone(project: "Project", own: Sequence[str]) -> bool:
    names = {posixpath.basename(path) for path in own} - {"__init__.py", "conftest.py"}
    return not any(posixpath.basename(path) in names for path in set(project.paths) - set(own))


class Project:
    """A tree's own `paths`, without what it vendors or keeps as samples."""

    def __init__(self, files: Files, checkout: Path = Path(os.devnull), start: str = "") -> None:
        self._files = files
        self.checkout = checkout  # for what git ignores
        self.start = start  # the folder that the user was in
        self.paths = sorted(path for path in files.blobs() if not _FOREIGN.search(path.removeprefix(start)))
        self._known = set(self.paths)
        self.installed: dict[Path, list[str]] = {}  # what `installed_folders` has found, by checkout
        self.suites: list[Check] = []  # those that earlier runners have found
        self.can_import: Callable[[str, str], bool] = lambda folder, module: False

    def text(self, folder: str, name: str = "") -> str:
        path = posixpath.join(folder, name) if name else folder
        return (path in self._known and plain_text(self._files.read(path) or b"")) or ""

    def has(self, folder: str, name: str) -> bool:
        return posixpath.join(folder, name) in self._known

    def folders_with(self, *names: str) -> list[str]:
        return sorted({posixpath.dirname(path) for path in self.paths if posixpath.basename(path) in names})


class Runner:
    """A way to run tests. Any command may start any runner, so each has a say in every check."""

    name: str = "shell"
    markers: tuple[str, ...] = ()  # names of files that show a suite in their folder
    command: str = ""  # the shell line that runs it there
    reports: tuple[str, ...] = ()  # globs of the JUnit XML that it writes, there or under $RUCHAT_REPORTS
    suffixes: tuple[str, ...] = ()  # of the files that it tests
    order: int = 50  # of two suites for one folder and the same suffixes, the lower wins
    takes_files: bool = False  # as arguments, to run only their tests
    takes_ids: bool = False  # also FILE::TEST
    compiles: bool = False  # so its time says little about the next run's
    programs: tuple[str, ...] = ()  # that it needs on the PATH
    installs: tuple[str, ...] = ()  # paths under the home folder that change when its tools do
    module: str = ""  # that the project's Python must have for it
    in_recipe: str = ""  # a pattern for a Makefile that only wraps it
    in_test: str = ""  # a pattern for output that ends inside a test: a stall there is that test's hang
    no_tests: str = ""  # a pattern for output that says that there are none
    no_tests_status: int | None = None  # an exit status that says so, beside a report of no tests
    traces: str = ""  # a pattern for the ids whose lines its probe records, where a command names it
    test_words: tuple[str, ...] = ()  # these tell a command that runs tests from a linter

    def detect(self, project: Project) -> Iterable["Check"]:
        """By default a suite in each outermost folder with one of the `markers`."""
        return [self.suite(folder) for folder in outermost(project.folders_with(*self.markers))]

    def suite(self, folder: str, line: str = "", everything: Iterable[str] = ()) -> "Check":
        name = f"{self.name} ({folder})" if folder else self.name
        return Check(name, line or self.command, "tests", self, folder, tuple(everything))

    def links(self, project: Project) -> list[str]:
        """Ignored paths of the checkout that its suites need, such as installed packages."""
        return []

    def needs_module(self, project: Project, folder: str) -> bool:
        """If so, and the project's Python lacks `module`, ruchat's own stands in."""
        return False

    def select(self, check: "Check", paths: Sequence[str], names: Sequence[str]) -> list[str]:
        """Arguments for the tests in these files or folders, or of these names. With none, all run."""
        return [f"./{check.relative(path)}" for path in paths if self.takes_files]

    def collects(self, check: "Check", path: str, groups: set[str]) -> bool:
        """Whether the whole suite ran this file. `groups` are its ids up to their first `::`."""
        return path in groups or check.relative(path) in map(posixpath.normpath, check.everything)

    def names_in(self, path: str, text: str) -> list[str]:
        """What stands for the tests of a file, where their ids hold no path."""
        return []

    def variables(self, check: "Check", cache: Path, offline: bool) -> dict[str, str]:
        """`cache` is writable, and outlasts a run. An empty value takes back one of ruchat's."""
        return {}

    async def preamble(self, project: Project, commands: str, ask: Ask) -> str:
        """Shell code to run before each check. `await ask(argv)` is a contained program's output."""
        return ""

    def instrument(self, line: str, imports: Path) -> str:
        """The line as it is to run. `imports` is a new folder that leads PYTHONPATH."""
        return line

    def read(self, run: CheckRun) -> Reading | None:
        """None where the run shows no sign of this runner. By default from the `reports`."""
        is_due = bool(self.reports) and run.check.runner is self  # so that leaving early passes nothing
        return read_junit(run, self.reports) or (Reading() if is_due else None)

    def why_unstarted(self, run: CheckRun) -> str:
        """The cause, where a command failed with no result because this runner could not start."""
        return ""


_SHELL = Runner()


@dataclass(frozen=True)
class Check:
    """One command to run. `Runner.suite` makes one."""

    name: str
    line: str  # for the shell
    role: Literal["tests", "required", "compare", "example"] = "tests"
    runner: Runner = _SHELL
    folder: str = ""
    everything: tuple[str, ...] = ()  # the arguments that ask for the whole suite
    problem: str = ""  # why it cannot start, with the remedy

    @property
    def is_required(self) -> bool:
        return self.role in ("required", "example")

    @property
    def is_given(self) -> bool:
        """A user's own line takes no arguments. A selection is then test names, which the probes obey."""
        return self.runner is _SHELL

    def command(self, selection: Sequence[str] = ()) -> str:
        return f"{self.line} {shlex.join(() if self.is_given else selection or self.everything)}".strip()

    def holds(self, path: str) -> bool:
        return within(path, self.folder) and path.endswith(self.runner.suffixes)

    def relative(self, path: str) -> str:
        return posixpath.relpath(path, self.folder or ".")
