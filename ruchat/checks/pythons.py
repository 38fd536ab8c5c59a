"""Finding a project's installed packages, and the Python that has them."""

import base64
import hashlib
import importlib.util
import os
import posixpath
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path, user_data_path
from pydantic import ValidationError

from ruchat.checks.runner import Project, python_folders
from ruchat.core.data import Frozen
from ruchat.core.repository import is_secret_path
from ruchat.git.command import Git, nul_split
from ruchat.git.hidden import installed_among, is_environment, is_python_environment
from ruchat.git.trees import folders_of
from ruchat.sandbox.sandbox import Sandbox

_VENVS = (".venv", "venv", "env")
_OF_TOX_AND_NOX = (".tox", ".nox")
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


_answers: dict[str, tuple[Python, list[int]]] = {}


def outward(folder: str) -> list[str]:
    """The folder and those above it, up to the root."""
    return list(dict.fromkeys([folder, *folders_of(folder), ""]))


def installed_folders(project: Project, checkout: Path) -> list[str]:
    """The checkout's virtual environments and node_modules."""
    if checkout not in project.installed:
        project.installed[checkout] = _installed_folders(project, checkout)
    return project.installed[checkout]


def _installed_folders(project: Project, checkout: Path) -> list[str]:
    folders = {place for each in (project.start, *python_folders(project)) for place in outward(each)}
    folders |= {posixpath.join(folder, name) for folder in folders for name in _OF_TOX_AND_NOX}
    beside = (each for folder in folders for each in (checkout / folder).glob("*/"))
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


def search_path(folder: str, installed: Sequence[str], checkout: Path, projects: Sequence[str]) -> list[str]:
    """PATH, led by the environment that is most surely this folder's."""
    places = outward(folder)
    usual = [posixpath.join(place, name) for place in (*places, *projects[:1]) for name in _VENVS]
    own = [checkout / venv for venv in usual if venv in installed][:1]
    active = [Path(venv) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (venv := os.environ.get(name))][:1]
    # An environment that is active only so that ruchat can be started says nothing about the project.
    is_chosen = (
        bool(active) and active[0] != Path(sys.prefix) and os.environ.get("CONDA_DEFAULT_ENV") != "base"
    )
    managed = (
        [] if own or is_chosen else [*_made_for(checkout, places), *_for_tests(checkout, installed, places)]
    )
    others = [checkout / each for each in installed if posixpath.dirname(each) in places]
    others = list(filter(is_python_environment, others))
    venvs = [*own, *managed[:1], *active] or others * (len(others) == 1)
    return [str(venv / "bin") for venv in venvs] + os.environ.get("PATH", os.defpath).split(os.pathsep)


def _made_for(checkout: Path, places: Sequence[str]) -> Iterator[Path]:
    """Poetry, Hatch and Pipenv keep a project's environment elsewhere, under a digest of its path."""
    poetry = os.environ.get("POETRY_CACHE_DIR") or user_cache_path("pypoetry")
    for folder in (checkout / place for place in places):
        stores = {
            Path(
                os.environ.get("POETRY_VIRTUALENVS_PATH") or Path(poetry, "virtualenvs")
            ): f"*-{_digest(folder)}-py*",
            user_data_path("hatch") / "env/virtual": f"*/{_digest(folder)}/*",
            Path(
                os.environ.get("WORKON_HOME") or user_data_path("virtualenvs")
            ): f"*-{_digest(folder / 'Pipfile')}*",
        }
        yield from _best_first([venv for store, pattern in stores.items() for venv in store.glob(pattern)])


def _digest(path: Path) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(path)).digest()).decode()[:8]


def _for_tests(checkout: Path, installed: Sequence[str], places: Sequence[str]) -> list[Path]:
    homes = {posixpath.join(place, name) for place in places for name in _OF_TOX_AND_NOX}
    venvs = [checkout / each for each in installed if posixpath.dirname(each) in homes]
    return _best_first(
        [venv for venv in venvs if _has_pytest(venv) or venv.name.startswith(("py", "test", "3"))]
    )


def _best_first(venvs: Sequence[Path]) -> list[Path]:
    def merit(venv: Path) -> tuple[bool, bool, float]:
        return _has_pytest(venv), venv.name.startswith(("py", "test", "3")), (venv / "bin").stat().st_mtime

    return sorted((venv for venv in venvs if (venv / "bin/python").exists()), key=merit, reverse=True)


def _has_pytest(venv: Path) -> bool:
    return (venv / "bin/pytest").exists()


async def find_python(
    sandbox: Sandbox, search: list[str], folder: str, modules: list[str], wanted: set[str]
) -> Python:
    found = (shutil.which(name, path=entry) for entry in search for name in ("python3", "python"))
    program = next(filter(None, found), None)
    python = await _ask(sandbox, program, search, folder, modules, wanted) if program else None
    lacking = wanted.difference(python.modules) if python else wanted
    if python and not (lacking and all(map(importlib.util.find_spec, wanted))):
        return python
    present = tuple(filter(importlib.util.find_spec, modules))
    own = {"executable": sys.executable, "modules": present, "borrowed": True}
    return python.model_copy(update=own) if python else Python.model_validate(own)


async def _ask(
    sandbox: Sandbox, program: str, search: list[str], folder: str, modules: list[str], wanted: set[str]
) -> Python | None:
    """A process that starts many runs asks once, until something is installed."""
    key = repr((program, search, folder, modules, sandbox.settings, sandbox.place, dict(os.environ)))
    if (known := _answers.get(key)) and known[1] == _stamps(known[0]) and wanted <= set(known[0].modules):
        return known[0]
    env = {"PATH": os.pathsep.join(search)}
    answer = await sandbox.run([program, "-c", _QUESTION, *modules], env=env, timeout=60, cwd=folder)
    with suppress(ValidationError):
        python = Python.model_validate_json(answer.output.strip().rpartition("\n")[2])
        if python.executable == program:  # a shim may choose another next time
            _answers[key] = python, _stamps(python)
        return python
    return None


def _stamps(python: Python) -> list[int]:
    return [
        each.stat().st_mtime_ns for each in (Path(python.executable), *python.site_folders) if each.exists()
    ]
