"""The environment that a project's checks run in: its interpreter, its packages and its caches."""

import ast
import importlib.util
import os
import posixpath
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from ruchat.checks.check import Check
from ruchat.checks.detection import Project
from ruchat.core.data import Frozen
from ruchat.core.repository import is_secret_path
from ruchat.core.text import regex
from ruchat.git.command import Git, nul_split
from ruchat.git.hidden import installed_among, is_environment, is_python_environment
from ruchat.sandbox.sandbox import Sandbox

_VENVS = (".venv", "venv", "env")
_PROGRAMS = ("python", "python3", "node", "npm", "cargo", "go", "make", "cc")
_INSTALLS = ("node_modules", "node_modules/.package-lock.json", "node_modules/.modules.yaml")
_GENERATED = regex(r"^_*(\w+_)?version_*\.py$|_pb2(_grpc)?\.py$")
_QUESTION = (
    "import sys, json, importlib.util as u; print(); print(json.dumps(dict(executable=sys.executable,"
    " version=sys.version_info[:2], path=sys.path, has_pytest=bool(u.find_spec('pytest')))))"
)


class Python(Frozen):
    executable: str
    version: tuple[int, int] = (0, 0)
    path: tuple[str, ...] = ()
    has_pytest: bool = False
    borrowed: bool = False  # ruchat's own interpreter, standing in for the project's

    @property
    def site_folders(self) -> list[Path]:
        return [Path(entry) for entry in self.path if entry.endswith(("site-packages", "dist-packages"))]


def installed_folders(project: Project, checkout: Path) -> list[str]:
    """The checkout's virtual environments and node_modules."""
    beside = (each for folder in {"", *project.python_folders()} for each in (checkout / folder).glob("*/"))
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
    project_folders: tuple[str, ...]  # of the Python projects
    installed: tuple[str, ...]
    pythons: dict[str, Python]
    sandbox: Sandbox
    checkout: Path
    node_reports: bool  # whether node's runner can be given a reporter

    @classmethod
    async def find(
        cls, project: Project, sandbox: Sandbox, checkout: Path, commands: str | None
    ) -> "Toolchain":
        """`commands` are the lines of the checks. None is for programs that need no test runner."""
        for_checks, commands = commands is not None, commands or ""
        installed = installed_folders(project, checkout)
        folders = project.python_folders()
        pythons = {}
        for folder in {
            *folders,
            *([""] if (commands or not for_checks) and any(p.endswith(".py") for p in project.paths) else []),
        }:
            wants_pytest = "pytest" in commands or (folder in folders and project.needs_pytest(folder))
            path = _search_path(folder, installed, checkout, folders)
            pythons[folder] = await _find_python(sandbox, path, folder, wants_pytest and for_checks)
        scripts = [project.text(p) for p in project.paths if p.endswith(("package.json", "akefile"))]
        has_own = "--test-reporter" in "".join([commands, *scripts])
        uses_node = any(path.endswith(("js", "ts")) for path in project.paths)
        reports = for_checks and uses_node and not has_own and await _node_version(sandbox) >= 20
        return cls(tuple(folders), tuple(installed), pythons, sandbox, checkout, reports)

    def variables(self, check: Check) -> dict[str, str]:
        root, scratch = self.sandbox.root, self.sandbox.place.scratch
        path = _search_path(check.folder, self.installed, self.checkout, self.project_folders)
        variables = {
            "PYTHONUNBUFFERED": "1",
            "COLUMNS": "200",
            "npm_config_update_notifier": "false",
        }
        variables |= {
            "CARGO_TARGET_DIR": str(scratch / "cargo"),
            "RUST_BACKTRACE": "1",
            "RUST_TEST_THREADS": "1",
        }
        variables |= {"GOCACHE": str(scratch / "go-build"), "RUCHAT_ROOT": str(root)}
        variables["UV_NO_SYNC"] = "1"  # a sync would point the user's editable install at the worktree
        if "pytest" not in check.line:  # pytest would answer with whole diffs, which can take minutes
            variables["CI"] = "1"  # no watch mode, and no new snapshots
        if not self.sandbox.settings.network:
            variables |= {"CARGO_NET_OFFLINE": "true", "GOPROXY": "off", "npm_config_offline": "true"}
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
        own = [
            root / one for one in dict.fromkeys([*folders, Path(check.folder)]) if (worktree / one).is_dir()
        ]
        same_version = python.borrowed and python.version == sys.version_info[:2]
        return own + (python.site_folders if same_version else [])

    def _in_tree(self, entry: str) -> Path | None:
        path = Path(os.path.realpath(entry))
        if not entry or not path.is_relative_to(self.checkout) or "site-packages" in path.parts:
            return None
        return path.relative_to(self.checkout)

    def fingerprint(self) -> list[object]:
        """Changes when a program or a package is installed, upgraded or removed."""
        watched = [Path(found) for name in _PROGRAMS if (found := shutil.which(name))]
        watched += [folder for python in self.pythons.values() for folder in python.site_folders]
        watched += [self.checkout / posixpath.dirname(f) / name for f in self.installed for name in _INSTALLS]
        watched += [Path.home() / name for name in (".rustup/update-hashes", ".rustup/settings.toml")]
        for link in self.sandbox.place.links:
            watched += (
                [] if link in self.installed else [self.checkout / link, *(self.checkout / link).rglob("*")]
            )
        stamps = [(str(path), path.stat().st_mtime_ns) for path in watched if path.exists()]
        return [stamps, sorted((folder, python.model_dump()) for folder, python in self.pythons.items())]


def _search_path(
    folder: str, installed: list[str] | tuple[str, ...], checkout: Path, projects: list[str] | tuple[str, ...]
) -> list[str]:
    venvs = [posixpath.join(place, name) for place in (folder, "", *projects[:1]) for name in _VENVS]
    own = [str(checkout / venv / "bin") for venv in venvs if venv in installed][:1]
    active = [f"{venv}/bin"] if (venv := os.environ.get("VIRTUAL_ENV")) else []
    others = [each for each in installed if posixpath.dirname(each) in (folder, "")]
    others = [str(checkout / each / "bin") for each in others if is_python_environment(checkout / each)]
    is_the_one = len(others) == 1 and not (own or active or os.environ.get("CONDA_PREFIX"))
    return own + active + others * is_the_one + os.environ.get("PATH", os.defpath).split(os.pathsep)


async def _find_python(sandbox: Sandbox, search: list[str], folder: str, wants_pytest: bool) -> Python:
    found = (shutil.which(name, path=entry) for entry in search for name in ("python3", "python"))
    python = None
    if program := next(filter(None, found), None):
        env = {"PATH": os.pathsep.join(search)}
        answer = await sandbox.run([program, "-c", _QUESTION], env=env, timeout=60, cwd=folder)
        try:
            python = Python.model_validate_json(answer.output.strip().rpartition("\n")[2])
        except ValidationError:
            python = None
    if python and (python.has_pytest or not wants_pytest):
        return python
    own = {
        "executable": sys.executable,
        "has_pytest": bool(importlib.util.find_spec("pytest")),
        "borrowed": True,
    }
    if python and not own["has_pytest"]:
        return python
    return python.model_copy(update=own) if python else Python.model_validate(own)


async def _node_version(sandbox: Sandbox) -> int:
    version = re.match(r"v(\d+)", (await sandbox.run(["node", "--version"], timeout=60)).output)
    return int(version[1]) if version else 0


def _editable_mapping(python: Python) -> dict[str, str]:
    """setuptools keeps packages whose folder has another name in a table inside a generated module."""
    mapping: dict[str, str] = {}
    for finder in (file for folder in python.site_folders for file in folder.glob("__editable__*_finder.py")):
        table = re.search(r"^MAPPING\b.*?= (\{.*\})$", finder.read_text(encoding="utf-8"), re.M)
        mapping |= ast.literal_eval(table[1]) if table else {}
    return {name: source for name, source in mapping.items() if name.isidentifier()}
