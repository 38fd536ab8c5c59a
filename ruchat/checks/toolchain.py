"""The environment that a project's checks run in: its interpreter, its packages and its caches."""

import ast
import importlib.util
import inspect
import os
import posixpath
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from ruchat.checks.runner import Check, Project, Runner, python_folders
from ruchat.checks.runners import built_in
from ruchat.core.data import Frozen
from ruchat.core.repository import is_secret_path
from ruchat.core.text import regex
from ruchat.git.command import Git, nul_split
from ruchat.git.hidden import installed_among, is_environment, is_python_environment
from ruchat.sandbox.sandbox import Sandbox

# CI: no watch mode, and no new snapshots. A sync by uv would point an editable install at the worktree.
_VARIABLES = {"PYTHONUNBUFFERED": "1", "COLUMNS": "200", "CI": "1", "UV_NO_SYNC": "1"}
_VENVS = (".venv", "venv", "env")
_PROGRAMS = ("python", "python3", "cc")
_INSTALLS = ("node_modules", "node_modules/.package-lock.json", "node_modules/.modules.yaml")
_GENERATED = regex(r"^_*(\w+_)?version_*\.py$|_pb2(_grpc)?\.py$")
_QUESTION = (
    "import sys, json, importlib.util as u; print(); print(json.dumps(dict(executable=sys.executable,"
    " version=sys.version_info[:2], path=sys.path, modules=[m for m in sys.argv[1:] if u.find_spec(m)])))"
)


class Python(Frozen):
    executable: str
    version: tuple[int, int] = (0, 0)
    path: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()  # those of the runners' that it has
    borrowed: bool = False  # ruchat's own interpreter, standing in for the project's

    @property
    def site_folders(self) -> list[Path]:
        return [Path(entry) for entry in self.path if entry.endswith(("site-packages", "dist-packages"))]


def installed_folders(project: Project, checkout: Path) -> list[str]:
    """The checkout's virtual environments and node_modules."""
    beside = (each for folder in {"", *python_folders(project)} for each in (checkout / folder).glob("*/"))
    venvs = [each.relative_to(checkout).as_posix() for each in beside if is_python_environment(each)]
    modules = [posixpath.join(f, "node_modules") for f in {"", *project.folders_with("package.json")}]
    return sorted({*venvs, *(path for path in modules if (checkout / path).is_dir()), *_untracked(checkout)})


def _untracked(checkout: Path) -> Iterator[str]:
    """What the snapshot leaves out as installed, though nobody has ignored it."""
    others = ("ls-files", "-z", "--others", "--directory", "--exclude-standard")
    paths = [path.rstrip("/") for path in nul_split(Git(checkout).call(*others, ok=(0, 128)).stdout)]
    added = installed_among(paths, [checkout])  # to an environment that git tracks
    yield from (path for path in added if not is_secret_path(path))
    for path in set(paths) - added:
        for folder, inner, _ in os.walk(checkout / path) if not (checkout / path).is_symlink() else ():
            if is_environment(Path(folder)):
                yield Path(folder).relative_to(checkout).as_posix()
                inner.clear()
            elif ".git" in inner:
                inner.clear()


def generated_modules(project: Project, checkout: Path) -> list[str]:
    """Ignored modules that a build wrote into a package, such as `_version.py`. Others may be private."""
    tracked = set(project.paths)
    found = [
        path
        for folder in project.folders_with("__init__.py")
        for file in (checkout / folder).glob("*.py")
        if (path := posixpath.join(folder, file.name)) not in tracked and _GENERATED.search(file.name)
    ]
    ignored = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", *found)
    return nul_split(Git(checkout).call(*ignored, ok=(0, 128)).stdout) if found else []


@dataclass(frozen=True)
class Toolchain:
    project_folders: Sequence[str]  # of the Python projects
    installed: Sequence[str]
    pythons: dict[str, Python]
    sandbox: Sandbox
    checkout: Path
    runners: Sequence[Runner]
    preamble: str  # for the shell, before each check

    @classmethod
    async def find(
        cls, project: Project, sandbox: Sandbox, runners: Sequence[Runner], commands: str | None
    ) -> "Toolchain":
        """`commands` are the lines of the checks. None is for programs that need no test runner."""
        for_checks, commands = commands is not None, commands or ""
        checkout = sandbox.place.checkout
        installed, folders = installed_folders(project, checkout), python_folders(project)
        is_loose = (commands or not for_checks) and any(path.endswith(".py") for path in project.paths)
        modules, pythons = [runner.module for runner in runners if runner.module], {}
        users = [runner for runner in runners if runner.module and for_checks]
        for folder in {*folders, *[""] * bool(is_loose)}:
            needed = [r for r in users if folder in folders and r.needs_module(project, folder)]
            wanted = {r.module for r in users if r in needed or r.module in commands}
            path = _search_path(folder, installed, checkout, folders)
            pythons[folder] = await _find_python(sandbox, path, folder, modules, wanted)
        project.can_import = lambda folder, module: folder in pythons and module in pythons[folder].modules

        async def ask(argv: Sequence[str]) -> str:
            return (await sandbox.run(argv, timeout=60)).output

        preambles = [await runner.preamble(project, commands, ask) for runner in runners if for_checks]
        return cls(folders, installed, pythons, sandbox, checkout, runners, "\n".join(preambles))

    def variables(self, check: Check) -> dict[str, str]:
        root, scratch = self.sandbox.root, self.sandbox.place.scratch
        path = _search_path(check.folder, self.installed, self.checkout, self.project_folders)
        variables = _VARIABLES | {"RUCHAT_ROOT": str(root)}
        for runner in self.runners:
            variables |= runner.variables(check, scratch, not self.sandbox.settings.network)
        variables = {name: value for name, value in variables.items() if value}
        if not self.sandbox.contained:
            variables["RUCHAT_CHECKOUT"] = str(self.checkout)
        if python := self.pythons.get(check.folder):
            home = Path(python.executable).parent
            variables["RUCHAT_PYTHON"] = python.executable
            if (home.parent / "pyvenv.cfg").is_file() and not python.borrowed:
                variables["VIRTUAL_ENV"] = variables["UV_PROJECT_ENVIRONMENT"] = str(home.parent)
            if python.borrowed:
                path.insert(0, str(home))
        programs = [str(root / check.folder / "node_modules/.bin"), *path]
        return variables | {"PATH": os.pathsep.join(programs)}

    def import_folders(self, check: Check, aliases: Path) -> list[Path]:
        """What goes first on PYTHONPATH, so that the patched code wins over any installed copy."""
        python = self.pythons.get(check.folder)
        if python is None:
            return []
        root, worktree = self.sandbox.root, self.sandbox.place.worktree
        for name, source in _editable_mapping(python).items():
            if (inner := self._in_tree(source)) is not None:
                suffix = "" if (worktree / inner).is_dir() else ".py"
                (aliases / (name + suffix)).symlink_to(f"{root / inner}{suffix}")
        projects = [check.folder] if check.runner.suffixes else [check.folder, *self.project_folders]
        sources = [Path(folder, "src") for folder in projects]
        folders = [one for one in sources if not (worktree / one / "__init__.py").exists()]
        folders += [inner for entry in python.path if (inner := self._in_tree(entry)) is not None]
        own = [root / f for f in dict.fromkeys([*folders, Path(check.folder)]) if (worktree / f).is_dir()]
        same_version = python.borrowed and python.version == sys.version_info[:2]
        return own + (python.site_folders if same_version else [])

    def _in_tree(self, entry: str) -> Path | None:
        path = Path(os.path.realpath(entry))
        if not entry or not path.is_relative_to(self.checkout) or "site-packages" in path.parts:
            return None
        return path.relative_to(self.checkout)

    def fingerprint(self) -> list[object]:
        """Changes when a program, a package or a plugin's runner is installed, upgraded or removed."""
        programs = [*_PROGRAMS, *(name for runner in self.runners for name in runner.programs)]
        watched = [Path(found) for name in programs if (found := shutil.which(name))]
        watched += [folder for python in self.pythons.values() for folder in python.site_folders]
        watched += [self.checkout / posixpath.dirname(f) / name for f in self.installed for name in _INSTALLS]
        watched += [Path.home() / name for runner in self.runners for name in runner.installs]
        added = [runner for runner in self.runners if runner not in built_in()]
        watched += [Path(inspect.getfile(type(runner))) for runner in added]
        links = [self.checkout / link for link in self.sandbox.place.links if link not in self.installed]
        watched += [path for link in links for path in (link, *link.rglob("*"))]
        stamps = [(str(path), path.stat().st_mtime_ns) for path in watched if path.exists()]
        pythons = sorted((folder, python.model_dump()) for folder, python in self.pythons.items())
        return [stamps, pythons, [runner.name for runner in added]]


def _search_path(folder: str, installed: Sequence[str], checkout: Path, projects: Sequence[str]) -> list[str]:
    venvs = [posixpath.join(place, name) for place in (folder, "", *projects[:1]) for name in _VENVS]
    own = [str(checkout / venv / "bin") for venv in venvs if venv in installed][:1]
    active = [f"{venv}/bin"] if (venv := os.environ.get("VIRTUAL_ENV")) else []
    others = [each for each in installed if posixpath.dirname(each) in (folder, "")]
    others = [str(checkout / each / "bin") for each in others if is_python_environment(checkout / each)]
    is_the_one = len(others) == 1 and not (own or active or os.environ.get("CONDA_PREFIX"))
    return own + active + others * is_the_one + os.environ.get("PATH", os.defpath).split(os.pathsep)


async def _find_python(
    sandbox: Sandbox, search: list[str], folder: str, modules: list[str], wanted: set[str]
) -> Python:
    found = (shutil.which(name, path=entry) for entry in search for name in ("python3", "python"))
    python = None
    if program := next(filter(None, found), None):
        env = {"PATH": os.pathsep.join(search)}
        answer = await sandbox.run([program, "-c", _QUESTION, *modules], env=env, timeout=60, cwd=folder)
        with suppress(ValidationError):
            python = Python.model_validate_json(answer.output.strip().rpartition("\n")[2])
    lacking = wanted.difference(python.modules) if python else wanted
    if python and not (lacking and all(map(importlib.util.find_spec, wanted))):
        return python
    present = tuple(filter(importlib.util.find_spec, modules))
    own = {"executable": sys.executable, "modules": present, "borrowed": True}
    return python.model_copy(update=own) if python else Python.model_validate(own)


def _editable_mapping(python: Python) -> dict[str, str]:
    """setuptools keeps packages whose folder has another name in a table inside a generated module."""
    mapping: dict[str, str] = {}
    for finder in (file for folder in python.site_folders for file in folder.glob("__editable__*_finder.py")):
        table = re.search(r"^MAPPING\b.*?= (\{.*\})$", finder.read_text(encoding="utf-8"), re.M)
        mapping |= ast.literal_eval(table[1]) if table else {}
    return {name: source for name, source in mapping.items() if name.isidentifier()}
