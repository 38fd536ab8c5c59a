"""Every check of the set-up, in the order in which problems are best mended."""

import platform
import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import ruchat
from ruchat.config.files import find_file, suggest
from ruchat.config.layers import load_settings
from ruchat.config.settings import DeclaredTool, Settings, config_dir
from ruchat.core.data import Frozen
from ruchat.core.errors import RuchatError, UsageError
from ruchat.database import ACTIVE_TEAM, MIGRATIONS, explained
from ruchat.doctor import checks, machine, server
from ruchat.doctor.notes import Note, failure, warning
from ruchat.git.repository import Repository
from ruchat.retrieval.stores import NO_CHROMA, OTHER_STORES, lacks_chroma
from ruchat.retrieval.tables import FILE
from ruchat.teams.manager import Teams
from ruchat.teams.plugins import Extensions, load_plugin, load_tool

_URGENCY = ("error", "warning", "ok")


def _first(path: Path, query: str, *parameters: str) -> Any:
    # Even a read-only connection makes the files of a write-ahead log, so it is used only where they exist.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with explained(path), closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as database:
        return next((value for (value,) in database.execute(query, parameters)), None)


def active_team(repository: Repository | None) -> str | None:
    with suppress(RuchatError):
        if repository and (path := repository.state_dir / "state.db").exists():
            return _first(path, "SELECT value FROM choices WHERE key = ?", ACTIVE_TEAM) or None
    return None


def state(repository: Repository | None) -> Iterator[Note]:
    if repository is None:
        return
    path = repository.state_dir / "state.db"
    if not path.exists() or not (version := _first(path, "PRAGMA user_version")):
        yield Note(topic="state", detail="no runs yet")
        return
    if version > len(MIGRATIONS):
        raise UsageError(f"{path} was written by a newer ruchat (format {version}).", "Upgrade ruchat.")
    if (verdict := _first(path, "PRAGMA quick_check(1)")) != "ok":
        raise UsageError(f"{path} is damaged: {verdict}.", "Move it away to start a new history of runs.")
    runs = _first(path, "SELECT count(*) FROM runs")
    yield Note(topic="state", detail=f"{path}: format {version}, {runs:,} run{'s' * (runs != 1)}")


def index(repository: Repository | None, settings: Settings, extensions: Extensions) -> Iterator[Note]:
    store, known = settings.vector_store, ("chroma", "lancedb", *extensions.vector_stores)
    if store not in known:
        raise UsageError(f"There is no vector_store {store!r}.", suggest(store, known))
    if store == "lancedb" and find_spec("lancedb") is None:
        raise UsageError(
            "vector_store is lancedb, which is not installed.", "Install ruchat's `lancedb` extra."
        )
    if lacks_chroma(settings):
        yield warning("index", NO_CHROMA, OTHER_STORES)
    if repository is None:
        return
    path = repository.state_dir / "index" / FILE
    if not path.exists():
        yield Note(topic="index", detail="none; a run needs none, and `ruchat index` makes one")
        return
    try:
        passages, vectors = (_first(path, f"SELECT count(*) FROM {name}") for name in ("passages", "vectors"))
    except RuchatError as error:
        yield warning("index", error.cause, "`ruchat index` makes it again.")
        return
    yield Note(topic="index", detail=f"{passages:,} passages, {vectors:,} vectors, for {store}")


def settings_files(repo: Path, repository: Repository | None) -> Note:
    files = [find_file(config_dir(), "config"), find_file(repository.root if repository else repo, "ruchat")]
    return Note(topic="settings", detail=", ".join(str(path) for path in files if path) or "the defaults")


def plugins(settings: Settings, extensions: Extensions) -> Iterator[Note]:
    if not (settings.plugins or settings.tools):
        yield Note(topic="plugins", detail="none is enabled")
    for name in dict.fromkeys(settings.plugins):
        try:
            load_plugin(name, extensions)
            yield Note(topic="plugins", detail=f"{name} loads")
        except RuchatError as error:
            yield failure("plugins", error)
    for name, declared in settings.tools.items():
        try:
            load_tool(name, declared, extensions)
            yield _tool(name, declared)
        except RuchatError as error:
            yield failure("plugins", error)


def _tool(name: str, declared: DeclaredTool) -> Note:
    if declared.wraps_a_shell:
        detail = f"The tool {name} wraps a shell or an interpreter, which may run a model's text as code."
        return warning("plugins", detail, f"Let tools.{name}.command start the program itself.")
    program = "" if declared.wasm else declared.command[0]
    if program and "/" not in program and not shutil.which(program):
        detail = f"The tool {name} needs {program}, which is not on the PATH."
        return warning("plugins", detail, f"Install {program}, unless the project's environment has it.")
    return Note(topic="plugins", detail=f"the tool {name} is declared")


def teams(repository: Repository | None, settings: Settings, extensions: Extensions) -> Iterator[Note]:
    listed = Teams(repository, settings, list(extensions.stages)).all()
    told = set()
    for each in sorted(listed, key=lambda each: not each.active):
        if each.problem and each.problem not in told and (each.active or each.status != "disabled"):
            told.add(each.problem)
            remedy = (
                f"Mend or remove {each.path}." if each.path else "Choose another: ruchat manager use default"
            )
            detail = each.problem.partition(" No other team stands in")[0]
            yield Note(topic="teams", status="error", detail=detail, remedy=remedy)
    if sound := [f"{each.name}{' (active)' * each.active}" for each in listed if not each.problem]:
        yield Note(topic="teams", detail=", ".join(sound))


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
            settings = load_settings(repo, profile, active_team=active_team(repository))
            notes.append(settings_files(repo, repository))
        except RuchatError as error:
            notes.append(failure("settings", error))
        check("state", lambda: state(repository))
        check("plugins", lambda: plugins(settings, extensions))
        check("teams", lambda: teams(repository, settings, extensions))
        notes += await server.models(settings, repository, extensions)
        try:
            notes += (
                await checks.run(repository, repo, settings, extensions.runners.values())
                if repository
                else []
            )
        except RuchatError as error:
            notes.append(failure("tests", error))
        check("sandbox", lambda: machine.sandbox(settings))
        check("index", lambda: index(repository, settings, extensions))
    notes.sort(key=lambda note: _URGENCY.index(note.status))
    return Examination(
        version=ruchat.__version__,
        path=str(Path(ruchat.__file__).parent),
        python=f"{platform.python_version()} at {sys.executable}",
        ok=all(note.status != "error" for note in notes),
        remedy=next((note.remedy or note.detail for note in notes if note.status != "ok"), None),
        checks=tuple(notes),
    )
