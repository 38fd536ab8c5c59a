"""What tasks need from outside: pytest, and the libraries that they break. Each is fetched once."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from filelock import FileLock

from ruchat.app.bench.tasks import Library, inside_repository
from ruchat.config.settings import cache_dir
from ruchat.core.errors import UsageError
from ruchat.core.text import clip

PYTEST = "pytest>=8,<10"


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


def library_files(library: Library) -> dict[str, bytes]:
    wheel = bench_cache() / f"{library.sha256}.whl"
    if not _is_pinned(wheel, library):
        _download(library, wheel)
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if ".dist-info/" not in name and not name.endswith("/")]
        try:
            return {inside_repository(name): archive.read(name) for name in names}
        except ValueError as error:
            raise UsageError(f"In {library.requirement}, {error}.", "Use another library.") from error


def _download(library: Library, wheel: Path) -> None:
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


def _is_pinned(wheel: Path, library: Library) -> bool:
    return wheel.is_file() and hashlib.sha256(wheel.read_bytes()).hexdigest() == library.sha256


def _fetch(what: str, *argv: str | os.PathLike[str]) -> None:
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UsageError(
            f"The benchmark could not fetch {what}: {clip((done.stderr or done.stdout).strip(), 600)}",
            "It needs Python's venv module and, once, access to PyPI.",
        )
