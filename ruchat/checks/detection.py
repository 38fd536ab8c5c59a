"""Finds a tree's test suites and linters from its files."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from ruchat.checks.check import RUNNERS, Check
from ruchat.core.checks import CheckSettings
from ruchat.core.repository import Files
from ruchat.core.text import plain_text, regex

_FOREIGN = regex(
    r"(^|/)(\.[^/]+|node_modules|venv|vendor|third[_-]party|testdata|fixtures?|examples?|templates?|docs?)/"
)
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
_PYTEST_FILE = regex(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_UNITTEST_FILE = regex(r"(^|/)(test[^/]*|[^/]*_tests?)\.py$")
_NEEDS_PYTEST = regex(r"^\s*(import|from) pytest\b|^(async )?def test|^class Test\w*(\(\))?:", re.M)
_NODE_TEST = regex(r"(^|/)(test/.*|test|test-[^/]*|[^/]*[._-]test)\.[cm]?js$")
_OTHER_RUNNERS = regex(r"pytest|unittest|\b[tn]ox\b|cargo|(\bgo|\(GO\w*\)) test|\b(p?npm|yarn|node)\b", re.I)

# The last program of an npm script: the arguments that make it name every test, and its kind of runner.
_SCRIPT_RUNNERS = (
    (r"(jest|react-scripts test)\b.*", '--json --outputFile="$RUCHAT_JEST_REPORT"', "node"),
    (r"vitest\b.*", '--reporter=json --outputFile="$RUCHAT_JEST_REPORT"', "node"),
    (r"mocha\b.*", "--reporter=tap", "npm"),  # the last reporter wins
    (r"ava\b.*", "--tap", "npm"),
    (r"node --test", "", "node"),
)

# A file that configures a linter, what it must hold, the files that it reads, and its command.
_LINTERS = (
    (
        ("ruff.toml", ".ruff.toml"),
        "",
        ".py",
        "ruff check --no-cache --no-fix --output-format=concise {paths}",
    ),
    (
        ("pyproject.toml",),
        "[tool.ruff",
        ".py",
        "ruff check --no-cache --no-fix --output-format=concise {paths}",
    ),
    ((".flake8", "setup.cfg", "tox.ini"), "[flake8]", ".py", "flake8 {paths}"),
    (("mypy.ini", "setup.cfg"), "[mypy]", ".py", "mypy {paths}"),
    (("pyproject.toml",), "[tool.mypy]", ".py", "mypy {paths}"),
    (("package.json",), '"lint":', "", "npm run --silent lint"),
    (("Cargo.toml",), "", ".rs", "cargo clippy --quiet --message-format=short"),
    (("go.mod",), "", ".go", "go vet ./..."),
)


class Project:
    """The project's own files, without what it vendors or keeps as samples."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self.paths = sorted(path for path in files.blobs() if not _FOREIGN.search(path))
        self._known = set(self.paths)

    def text(self, folder: str, name: str = "") -> str:
        path = posixpath.join(folder, name) if name else folder
        return (path in self._known and plain_text(self._files.read(path) or b"")) or ""

    def has(self, folder: str, name: str) -> bool:
        return posixpath.join(folder, name) in self._known

    def folders_with(self, *names: str) -> list[str]:
        return sorted({posixpath.dirname(path) for path in self.paths if posixpath.basename(path) in names})

    def python_folders(self) -> list[str]:
        manifests = _outermost(self.folders_with(*_PYTHON_MANIFESTS))
        tests = [path for path in self.paths if _UNITTEST_FILE.search(path)]
        loose = any(not any(_within(path, folder) for folder in manifests) for path in tests)
        return ["", *manifests] if loose else manifests

    def needs_pytest(self, folder: str) -> bool:
        tests = (path for path in self.paths if _within(path, folder) and _PYTEST_FILE.search(path))
        return self.configures_pytest(folder) or any(_NEEDS_PYTEST.search(self.text(path)) for path in tests)

    def configures_pytest(self, folder: str) -> bool:
        sections = (re.search(r"^\[(tool[.:])?pytest", self.text(folder, n), re.M) for n in _PYTHON_MANIFESTS)
        return any(sections)


def configured(settings: CheckSettings) -> list[Check]:
    required = [Check(line, line, "required") for line in dict.fromkeys(settings.commands)]
    return required + [Check(name, line, "compare") for name, line in settings.compare.items()]


def detect(project: Project, has_pytest: dict[str, bool]) -> list[Check]:
    """`has_pytest` tells, for each Python folder, whether its interpreter can import pytest."""
    suites = [*_python(project, has_pytest), *_cargo(project), *_go(project), *_node(project)]
    return suites + list(_make(project, suites))


def linters(project: Project, paths: Iterable[str]) -> list[Check]:
    found: dict[tuple[str, str], Check] = {}
    for names, marker, suffix, line in _LINTERS:
        for folder in _outermost(project.folders_with(*names)):
            own = [
                f"./{posixpath.relpath(p, folder or '.')}"
                for p in paths
                if _within(p, folder) and p.endswith(suffix)
            ]
            if (own or not paths) and any(
                project.has(folder, n) and marker in project.text(folder, n) for n in names
            ):
                name = _name(line.split()[0], folder)
                command = line.format(paths=shlex.join(own or ["."]))
                found[folder, line] = Check(name, command, "compare", folder=folder)
    return list(found.values())


def _within(path: str, folder: str) -> bool:
    return not folder or path.startswith(folder + "/")


def _outermost(folders: list[str]) -> list[str]:
    return [one for one in folders if not any(other != one and _within(one, other) for other in folders)]


def _name(runner: str, folder: str) -> str:
    return f"{runner} ({folder})" if folder else runner


def _suite(runner: str, folder: str, line: str, everything: Iterable[str] = (), problem: str = "") -> Check:
    return Check(_name(runner, folder), line, "tests", RUNNERS[runner], folder, tuple(everything), problem)


def _python(project: Project, has_pytest: dict[str, bool]) -> Iterator[Check]:
    folders = project.python_folders()
    for folder in folders:
        inner = [other for other in folders if other and not folder]
        paths = [p for p in project.paths if _within(p, folder) and not any(_within(p, one) for one in inner)]
        collectable = any(_PYTEST_FILE.search(path) for path in paths) or project.configures_pytest(folder)
        if collectable and (has_pytest[folder] or project.needs_pytest(folder)):
            line = '"$RUCHAT_PYTHON" -m pytest -p ruchat_probe.pytest_plugin --tb=short --maxfail=0'
            line += " --continue-on-collection-errors" + "".join(f" --ignore={shlex.quote(f)}" for f in inner)
            problem = (
                "" if has_pytest[folder] else "pytest is not installed. Install it in the project's .venv."
            )
            yield _suite("pytest", folder, line, problem=problem)
            continue
        cases = [
            p for p in paths if _UNITTEST_FILE.search(p) and re.search("TestCase|unittest", project.text(p))
        ]
        if cases:
            files = [
                posixpath.relpath(p, folder or ".") for p in paths if p in cases or _PYTEST_FILE.search(p)
            ]
            yield _suite("unittest", folder, '"$RUCHAT_PYTHON" -m ruchat_probe.unittest_main --files', files)


def _cargo(project: Project) -> Iterator[Check]:
    folders = project.folders_with("Cargo.toml")
    workspaces = [folder for folder in folders if "[workspace" in project.text(folder, "Cargo.toml")]
    for folder in _outermost(folders):
        yield _suite(
            "cargo", folder, f"cargo test --no-fail-fast{' --workspace' * (folder in workspaces)} --"
        )


def _go(project: Project) -> Iterator[Check]:
    for folder in project.folders_with("go.mod"):
        yield _suite("go", folder, 'go test -v -count=1 -timeout="$RUCHAT_TEST_SECONDS"s', ["./..."])


def _test_script(project: Project, folder: str) -> str:
    try:
        manifest: Any = json.loads(project.text(folder, "package.json"))
        script = manifest["scripts"]["test"]
    except (ValueError, KeyError, TypeError):
        return ""
    return script if isinstance(script, str) and "no test specified" not in script else ""


def _node(project: Project) -> Iterator[Check]:
    packages = project.folders_with("package.json")
    scripted = _outermost([folder for folder in packages if _test_script(project, folder)])
    for folder in scripted:
        last = re.split(r"&&|\|\||[;|]", _test_script(project, folder))[-1].strip()
        last = re.sub(r"^(\w+=\S*\s+|(npx|cross-env|c8|nyc)\s+)+", "", last)
        arguments, kind = next(
            ((a, k) for form, a, k in _SCRIPT_RUNNERS if re.fullmatch(form, last)), ("", "npm")
        )
        line = f"npm test --silent -- {arguments}".strip()
        yield Check(_name("npm", folder), line, "tests", RUNNERS[kind], folder)
    tests = [p for p in project.paths if _NODE_TEST.search(p) and not any(_within(p, f) for f in scripted)]
    tests = [
        path
        for path in tests
        if re.search(r"""["'](node:test|(node:)?assert[/\w]*)["']""", project.text(path))
    ]
    if tests:
        yield _suite("node", "", "node --test", [f"./{path}" for path in tests])


def _make(project: Project, suites: list[Check]) -> Iterator[Check]:
    names = ("GNUmakefile", "makefile", "Makefile")
    for folder in _outermost(project.folders_with(*names)):
        text = "\n".join(project.text(folder, name) for name in names)
        goal = next((goal for goal in ("test", "check") if re.search(rf"^{goal}\s*:(?!=)", text, re.M)), None)
        wraps_another = suites and _OTHER_RUNNERS.search(text)
        if goal and not wraps_another:
            yield Check(_name("make", folder), f"make {goal}", folder=folder)
