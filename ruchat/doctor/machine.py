"""The system, git and the sandbox."""

import platform
import sys
from collections.abc import Iterator
from pathlib import Path

from ruchat.config.settings import Settings
from ruchat.core.errors import UsageError
from ruchat.doctor.notes import Note, warning
from ruchat.git.command import Git
from ruchat.git.repository import Repository
from ruchat.sandbox.probe import probe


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
