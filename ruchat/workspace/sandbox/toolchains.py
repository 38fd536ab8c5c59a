"""Where compilers, interpreters and their packages live, and what among them is private."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ruchat.workspace.sandbox.links import real
from ruchat.workspace.sandbox.variables import TOOLCHAIN_FOLDERS

_IN_HOME = """
    .pyenv .virtualenvs .conda/envs .rye .pixi .local/bin .local/lib .local/pipx .local/share/pipx
    .local/share/uv/python .local/share/uv/tools .local/share/virtualenvs .local/share/hatch
    .cache/pypoetry/virtualenvs .cache/uv .cargo .rustup .config/go/env
    .nvm .volta .fnm .bun .deno .nodenv .yarn .local/share/fnm .local/share/pnpm .cache/node
    .cache/ms-playwright .asdf .tool-versions .local/share/mise .config/mise .sdkman .jdks .m2/repository
    .rbenv .rvm .gem .ghcup .opam .dotnet .nuget/packages .nix-profile .linuxbrew
"""

# Hidden files in the home folder are out of sight anyway. These stay so when a toolchain lies around them,
# or when they are symbolic links to somewhere else.
_PRIVATE = """
    .ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .pypirc .git-credentials .password-store
    .config/gh .config/gcloud .local/share/keyrings .cargo/credentials .cargo/credentials.toml
    .gem/credentials .m2/settings.xml .gradle/gradle.properties snap
"""

_SYSTEM_PROGRAMS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")


def toolchains(home: Path, env: Mapping[str, str]) -> Iterator[Path]:
    yield from (home / name for name in _IN_HOME.split())
    for name in TOOLCHAIN_FOLDERS:
        for folder in filter(Path.is_absolute, map(Path, env.get(name, "").split(os.pathsep))):
            yield folder
            yield from installations(folder)


def installations(folder: Path) -> Iterator[Path]:
    """For a `bin` folder: the installation around it, and those that its symbolic links lead to."""
    # A repository chooses its commands and its symbolic links, so only real programs may reveal anything.
    if real(folder).name != "bin" or not os.access(folder, os.X_OK) or str(folder) in _SYSTEM_PROGRAMS:
        return
    yield from (folder, real(folder).parent)
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() and shutil.which(entry.path):
                first = Path(os.path.normpath(folder / Path(entry).readlink()))
                for program in {first, real(entry.path)}:
                    if program.parent != folder:
                        yield program.parent.parent if program.parent.name == "bin" else program


def private(home: Path, env: Mapping[str, str]) -> Iterator[Path]:
    yield from (home / name for name in _PRIVATE.split())
    if cargo := env.get("CARGO_HOME"):
        yield from (Path(cargo, "credentials"), Path(cargo, "credentials.toml"))


def shared_folders(home: Path) -> set[Path]:
    """Folders that many programs keep their data in: never one toolchain's own."""
    return {home / name for name in (".local", ".local/share", ".local/state", ".config", ".cache")}
