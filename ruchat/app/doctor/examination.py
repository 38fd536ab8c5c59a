"""Every check of the set-up, in the order in which problems are best mended."""

import platform
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import ruchat
from ruchat.app.doctor import machine, serving, stored, written
from ruchat.app.doctor.notes import Note, failure
from ruchat.config.layers import load_settings
from ruchat.config.plugins import Extensions
from ruchat.config.settings import Settings
from ruchat.core.data import Frozen
from ruchat.core.errors import RuchatError
from ruchat.workspace.git.repository import Repository

_URGENCY = ("error", "warning", "ok")


class Examination(Frozen):
    version: str
    path: str
    python: str
    ok: bool
    remedy: str | None  # the most important one
    checks: tuple[Note, ...]  # the worst first


async def examine(repo: Path, profile: str | None) -> Examination:
    notes: list[Note] = []

    def check(topic: str, look: Callable[[], Iterator[Note]]) -> None:
        try:
            for note in look():
                notes.append(note)  # one by one, so that those before an error are kept
        except RuchatError as error:
            notes.append(failure(topic, error))

    check("platform", machine.system)
    if sys.platform != "win32":
        check("git", lambda: machine.git(repo))
        has_git = any(note.topic == "git" and note.status == "ok" for note in notes)
        repository, extensions = Repository.around(repo) if has_git else None, Extensions()
        settings = Settings()
        try:
            settings = load_settings(repo, profile, active_team=stored.active_team(repository))
            notes.append(written.settings_files(repo, repository))
        except RuchatError as error:
            notes.append(failure("settings", error))
        check("state", lambda: stored.state(repository))
        check("plugins", lambda: written.plugins(settings, extensions))
        check("teams", lambda: written.teams(repository, settings, extensions))
        notes += await serving.models(settings, repository, extensions)
        check("tests", lambda: machine.tests(repository, settings))
        check("sandbox", lambda: machine.sandbox(settings))
        check("index", lambda: stored.index(repository, settings, extensions))
    notes.sort(key=lambda note: _URGENCY.index(note.status))
    return Examination(
        version=ruchat.__version__,
        path=str(Path(ruchat.__file__).parent),
        python=f"{platform.python_version()} at {sys.executable}",
        ok=all(note.status != "error" for note in notes),
        remedy=next((note.remedy or note.detail for note in notes if note.status != "ok"), None),
        checks=tuple(notes),
    )
