"""A task's repository as the agent gets it, as it is solved and as it is judged, and what that downloads."""

import hashlib
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Generic, TypeVar

from filelock import FileLock

from ruchat.bench.cutting import without_test
from ruchat.bench.tasks import BenchTask, Wheel, inside_repository
from ruchat.config.settings import cache_dir
from ruchat.core.errors import UsageError
from ruchat.core.repository import is_test_path
from ruchat.core.text import clip

PYTEST = "pytest>=8,<10"

Tree = Mapping[str, bytes]
Content = TypeVar("Content")  # a file's bytes, or its entry in a git tree

# Through these a change could switch tests off.
_RUNNER_SETTINGS = {"pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml"}
_GIT_SETTINGS = {
    "user.name": "ruchat bench",
    "user.email": "bench@localhost",
    "commit.gpgsign": "false",
    "core.hooksPath": ".git/hooks",
    "core.autocrlf": "false",
    "gc.auto": "0",
}


@dataclass(frozen=True)
class Trees(Generic[Content]):
    given: Mapping[str, Content]
    solved: Mapping[str, Content]
    hidden: Mapping[str, Content]

    @property
    def right_files(self) -> list[str]:
        """Those that the reference solution changes."""
        return sorted(path for path, data in self.solved.items() if self.given.get(path) != data)

    def for_judging(self, delivered: Mapping[str, Content]) -> Mapping[str, Content]:
        """The delivered code under the reference's tests, whatever the change did to its own."""
        needed = self.right_files

        def is_the_judges(path: str) -> bool:
            return is_test_path(path) or (PurePosixPath(path).name in _RUNNER_SETTINGS and path not in needed)

        code = {path: data for path, data in delivered.items() if not is_the_judges(path)}
        tests = {path: data for path, data in self.solved.items() if is_the_judges(path)}
        return {**code, **tests, **self.hidden}


def trees_of(task: BenchTask) -> Trees[bytes]:
    spec = task.spec
    working = (_library_files(spec.library) if spec.library else {}) | _encoded(spec.files)
    given, solved = dict(working), dict(working)
    for defect in spec.defects:
        given[defect.path] = _replaced(task, given, defect.path, defect.good, defect.bad, 1)
    for name in task.without_tests:
        given |= _cut(task, given, name)
    for edit in spec.solution:
        if edit.old:
            solved[edit.path] = _replaced(task, solved, edit.path, edit.old, edit.new, edit.count)
        else:
            solved[edit.path] = solved.get(edit.path, b"") + edit.new.encode()
    hidden = _encoded(spec.hidden)
    paths = {*solved, *hidden}
    if clashes := paths & {str(folder) for path in paths for folder in PurePosixPath(path).parents}:
        raise UsageError(f"{task.path}: {min(clashes)!r} is both a file and a folder.", "Rename one of them.")
    return Trees(given, solved, hidden)


def _encoded(files: Mapping[str, str]) -> dict[str, bytes]:
    return {path: text.encode() for path, text in files.items()}


def _replaced(task: BenchTask, tree: Tree, path: str, old: str, new: str, count: int) -> bytes:
    if path not in tree:
        raise UsageError(f"{task.path}: the repository has no file {path!r}.", "Correct the path.")
    if (found := tree[path].count(old.encode())) != count:
        raise UsageError(
            f"{task.path}: {old!r} occurs {found} times in {path}, not {count}.",
            "Quote the file's text exactly, and enough of it to tell the places apart.",
        )
    return tree[path].replace(old.encode(), new.encode())


def _cut(task: BenchTask, tree: Tree, name: str) -> Tree:
    """Only from test files: the judge would not put back a test inside a source file."""
    cuts = [
        (path, rest)
        for path, data in tree.items()
        if name.encode() in data and is_test_path(path)
        for rest in without_test(data, name)
    ]
    if len(cuts) != 1:
        raise UsageError(
            f"{task.path}: the test files have {len(cuts)} tests called {name!r}, not 1.",
            "In without_tests, give the name of a test's function, or its title in JavaScript.",
        )
    return dict(cuts)


def write_tree(root: Path, tree: Tree) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    for path, data in tree.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data)
    return root


def init_repository(root: Path, *options: str) -> None:
    """The user's own hooks, signing and line endings stay out of it."""
    root.mkdir(parents=True, exist_ok=True)
    git(root, "init", "--quiet", "--template=", "--initial-branch=main", *options)
    for key, value in _GIT_SETTINGS.items():
        git(root, "config", key, value)


def make_repository(root: Path, tree: Tree) -> Path:
    init_repository(write_tree(root, tree))
    git(root, "add", "--all", "--force")
    git(root, "commit", "--quiet", "--allow-empty", "--message=Start")
    return root


def read_tree(root: Path, revision: str) -> Tree:
    with tarfile.open(fileobj=io.BytesIO(git(root, "archive", revision))) as archive:
        files = ((entry.name, archive.extractfile(entry)) for entry in archive if entry.isfile())
        return {name: file.read() for name, file in files if file}


def outside_any_repository() -> dict[str, str]:
    """The environment without what would point git at another repository, as inside a hook."""
    kept = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH")
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name in kept}


def git(root: Path, *arguments: str) -> bytes:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=root, env=outside_any_repository(), capture_output=True, check=False
        )
    except FileNotFoundError as error:
        raise UsageError("git is not installed.", "Install it.") from error
    if done.returncode:
        raise UsageError(f"git {arguments[0]} failed in {root}: {done.stderr.decode(errors='replace')}")
    return done.stdout


def bench_cache() -> Path:
    folder = cache_dir() / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def python_environment() -> Path:
    """Holds pytest alone, so that no plugin or package of the user's changes a result."""
    return bench_cache() / f"python{sys.version_info.major}.{sys.version_info.minor}"


def python_programs() -> Path:
    programs = python_environment() / "bin"
    with FileLock(bench_cache() / "python.lock"):
        if not ((programs / "pytest").exists() and (programs / "python").exists()):
            shutil.rmtree(programs.parent, ignore_errors=True)
            _fetch("pytest", sys.executable, "-m", "venv", programs.parent)
            _fetch("pytest", programs / "python", "-m", "pip", "install", "--quiet", PYTEST)
    return programs


def _library_files(library: Wheel) -> dict[str, bytes]:
    wheel = bench_cache() / f"{library.sha256}.whl"
    if not _is_pinned(wheel, library):
        _download(library, wheel)
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if ".dist-info/" not in name and not name.endswith("/")]
        try:
            return {inside_repository(name): archive.read(name) for name in names}
        except ValueError as error:
            raise UsageError(f"In {library.requirement}, {error}.", "Use another library.") from error


def _download(library: Wheel, wheel: Path) -> None:
    with tempfile.TemporaryDirectory(dir=wheel.parent) as folder:
        # Wheels only: a source distribution would run its own code to be downloaded.
        download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", folder]
        _fetch(library.requirement, python_programs() / "python", "-m", "pip", *download, library.requirement)
        fetched = next(Path(folder).glob("*.whl"))
        if not _is_pinned(fetched, library):
            raise UsageError(
                f"{fetched.name} does not have the sha256 that the task pins.",
                "Check the task's [library] table and pip's index.",
            )
        fetched.replace(wheel)


def _is_pinned(wheel: Path, library: Wheel) -> bool:
    return wheel.is_file() and hashlib.sha256(wheel.read_bytes()).hexdigest() == library.sha256


def _fetch(what: str, *argv: str | os.PathLike[str]) -> None:
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UsageError(
            f"The benchmark could not fetch {what}: {clip((done.stderr or done.stdout).strip(), 600)}",
            "It needs Python's venv module and, once, access to PyPI.",
        )
