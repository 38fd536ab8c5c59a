"""The environment that a project's checks run in: its interpreter, its packages and its caches."""

import inspect
import os
import posixpath
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ruchat.checks.neighbours import editable_installs, editable_mapping
from ruchat.checks.pythons import Python, find_python, installed_folders, outward, search_path
from ruchat.checks.runner import Check, Project, Runner, python_folders
from ruchat.checks.runners import built_in
from ruchat.core.text import regex
from ruchat.git.command import Git, nul_split
from ruchat.sandbox.sandbox import Sandbox

# CI: no watch mode, and no new snapshots. A sync by uv would point an editable install at the worktree.
_VARIABLES = {"PYTHONUNBUFFERED": "1", "COLUMNS": "200", "CI": "1", "UV_NO_SYNC": "1"}
_PROGRAMS = ("python", "python3", "cc")
_INSTALLS = ("node_modules", "node_modules/.package-lock.json", "node_modules/.modules.yaml")
_GENERATED = regex(r"^_*(\w+_)?version_*\.py$|_pb2(_grpc)?\.py$")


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
        for folder in {*folders, *[""] * bool(is_loose or project.folders_with("manage.py"))}:
            needed = [r for r in users if folder in folders and r.needs_module(project, folder)]
            wanted = {r.module for r in users if r in needed or r.module in commands}
            path = search_path(folder, installed, checkout, folders)
            pythons[folder] = await find_python(sandbox, path, folder, modules, wanted)
        sites = [site for python in pythons.values() for site in python.site_folders]
        sandbox.show(editable_installs(sites, checkout))
        project.can_import = lambda folder, module: folder in pythons and module in pythons[folder].modules

        async def ask(argv: Sequence[str]) -> str:
            return (await sandbox.run(argv, timeout=60)).output

        preambles = [await runner.preamble(project, commands, ask) for runner in runners if for_checks]
        return cls(folders, installed, pythons, sandbox, checkout, runners, "\n".join(preambles))

    def variables(self, check: Check) -> dict[str, str]:
        root, scratch = self.sandbox.root, self.sandbox.place.scratch
        path = search_path(check.folder, self.installed, self.checkout, self.project_folders)
        variables = _VARIABLES | {"RUCHAT_ROOT": str(root), "UV_CACHE_DIR": str(scratch / "uv")}
        variables["UV_OFFLINE"] = "1" * (not self.sandbox.settings.network)
        for runner in self.runners:
            variables |= runner.variables(check, scratch, not self.sandbox.settings.network)
        variables = {name: value for name, value in variables.items() if value}
        if not self.sandbox.contained:
            variables["RUCHAT_CHECKOUT"] = str(self.checkout)
        if python := self._python_of(check):
            home = Path(python.executable).parent
            variables["RUCHAT_PYTHON"] = python.executable
            if (home.parent / "pyvenv.cfg").is_file() and not python.borrowed:
                variables["VIRTUAL_ENV"] = variables["UV_PROJECT_ENVIRONMENT"] = str(home.parent)
            if python.borrowed:
                path.insert(0, str(home))
        programs = [*(str(root / folder / "node_modules/.bin") for folder in outward(check.folder)), *path]
        return variables | {"PATH": os.pathsep.join(programs)}

    def import_folders(self, check: Check, aliases: Path) -> list[Path]:
        """What goes first on PYTHONPATH, so that the patched code wins over any installed copy."""
        python = self._python_of(check)
        if python is None:
            return []
        root, worktree = self.sandbox.root, self.sandbox.place.worktree
        for name, source in editable_mapping(python.site_folders).items():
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

    def _python_of(self, check: Check) -> Python | None:
        return next(
            (self.pythons[folder] for folder in outward(check.folder) if folder in self.pythons), None
        )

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
