"""The system, git, the sandbox and the project's test runner."""

import platform
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ruchat.checks.runner import Project, Runner
from ruchat.checks.runners import all_runners, checks_of
from ruchat.config.settings import Settings
from ruchat.core.errors import UsageError
from ruchat.doctor.notes import Note, warning
from ruchat.git.command import Git
from ruchat.git.repository import Repository
from ruchat.sandbox.probe import probe

_LARGEST_BYTES = 1_000_000


def system() -> Iterator[Note]:
    if sys.platform == "win32":
        raise UsageError("On Windows itself, no run can start: locks and checks need POSIX.", "Use WSL 2.")
    if sys.platform == "linux":
        yield Note(topic="platform", detail=f"Linux on {platform.machine()}")
    else:
        detail = f"{platform.system()} is untested. There, checks can read your files and use the network."
        yield warning("platform", detail, "Run ruchat on Linux where the code is not trusted.")


def git(repo: Path) -> Iterator[Note]:
    repository = Repository.around(repo)
    yield Note(topic="git", detail=Git(repo).value("version"))
    if repository is None:
        yield warning("git", f"{repo.resolve()} is not a git repository.", "Run this in one, or use -C.")
    else:
        repository.require_ready()


def sandbox(settings: Settings) -> Iterator[Note]:
    found = probe(settings.sandbox)
    if found.method == "bubblewrap":
        network = "with" if settings.sandbox.network else "without"
        yield Note(topic="sandbox", detail=f"bubblewrap contains the checks, {network} network")
    elif settings.sandbox.mode == "require":
        raise UsageError(f'sandbox.mode is "require". {found.cause}', found.remedy)
    else:
        yield warning("sandbox", (found.warning or "").removesuffix(found.remedy).strip(), found.remedy)


class _Checkout:
    """Read in place, since even a snapshot would write git objects."""

    def __init__(self, repository: Repository) -> None:
        self._root = repository.root
        self._paths = repository.git.fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    def blobs(self) -> Mapping[str, str]:
        return dict.fromkeys(self._paths, "")

    def read(self, path: str) -> bytes | None:
        file = self._root / path
        try:
            return file.read_bytes() if file.is_file() and file.stat().st_size < _LARGEST_BYTES else None
        except OSError:
            return None


def tests(repository: Repository | None, settings: Settings, added: Iterable[Runner]) -> Iterator[Note]:
    if repository is None:
        return
    if settings.no_check:
        yield warning("tests", "The checks are turned off, so no commit is verified.", "Remove `no_check`.")
        return
    project = Project(_Checkout(repository))
    project.can_import = lambda folder, module: _can_import(repository.root, folder, module)
    runners = all_runners(added)
    checks = checks_of(project, runners, settings.check_settings())
    if not checks:
        yield warning(
            "tests", "No tests were found, so no commit can be verified.", "Set `check` in ruchat.toml."
        )
    for check in checks:
        program = check.line.partition(" ")[0]
        if check.problem:
            cause, _, remedy = check.problem.partition(". ")
            yield Note(
                topic="tests", status="error", detail=f"{cause}.", remedy=check.problem if remedy else ""
            )
        elif any(program in runner.programs for runner in runners) and not shutil.which(program):
            detail = f"{check.name} needs {program}, which is not on the PATH."
            yield Note(topic="tests", status="error", detail=detail, remedy=f"Install {program}.")
        else:
            yield Note(topic="tests", detail=f"{check.name} (found, not run)")


def _can_import(root: Path, folder: str, module: str) -> bool:
    """A virtual environment is only looked into: outside the sandbox, nothing of a repository is run."""
    for place in (root / each / name for each in (folder, "") for name in (".venv", "venv", "env")):
        if any(place.glob(f"lib/python*/site-packages/{module}")):
            return True
    pythons = filter(None, [shutil.which("python3"), shutil.which("python"), sys.executable])
    question = ["-IBc", "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))", module]
    return any(subprocess.run([python, *question], capture_output=True).returncode == 0 for python in pythons)
