"""What the user has written: settings, plugins, tools and teams."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from ruchat.app.doctor.notes import Note, failure, warning
from ruchat.app.teams import Teams
from ruchat.config.files import find_file
from ruchat.config.plugins import Extensions, load_plugin, load_tool
from ruchat.config.settings import Settings, config_dir
from ruchat.core.declared_tools import DeclaredTool
from ruchat.core.errors import RuchatError
from ruchat.workspace.git.repository import Repository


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
