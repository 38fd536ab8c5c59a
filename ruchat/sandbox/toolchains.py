"""What a command inherits: variables, and the folders of compilers, interpreters and their packages."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from ruchat.core.text import regex
from ruchat.sandbox.links import real

# Their values are folders, which a command must also be able to read.
_FOLDERS = """
    PATH LD_LIBRARY_PATH VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT CARGO_HOME RUSTUP_HOME GOROOT GOPATH GOMODCACHE
    JAVA_HOME NVM_DIR NODE_PATH VOLTA_HOME PNPM_HOME COREPACK_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR
    PYTHONPATH GEM_HOME GEM_PATH DOTNET_ROOT ANDROID_HOME
"""
TOOLCHAIN_FOLDERS = _FOLDERS.split()

_ORDINARY = """
    HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TZDIR LOCALE_ARCHIVE CI SOURCE_DATE_EPOCH
    *_ENV *_SETTINGS_MODULE FLASK_APP SSL_CERT_FILE SSL_CERT_DIR *_CA_BUNDLE *_NUM_THREADS
    PYTHONHASHSEED PYTHONUTF8 PYTHONIOENCODING PYTHONWARNINGS PYENV_* CONDA_*
    RUSTUP_* RUSTFLAGS RUSTDOCFLAGS RUST_* CARGO_BUILD_JOBS CARGO_BUILD_TARGET CARGO_PROFILE_*
    GOFLAGS GOTOOLCHAIN GOEXPERIMENT GO111MODULE GOPROXY GOPRIVATE GONOSUMDB CGO_*
    NVM_* NODE_OPTIONS NODE_EXTRA_CA_CERTS FNM_* ASDF_* MISE_* RBENV_* JAVA_OPTS MAVEN_OPTS CLASSPATH
    CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH PKG_CONFIG_PATH CMAKE_* NIX_*
    SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET
"""

_PROXIES = ["*_PROXY", "*_proxy"]
_SECRET_NAME = regex(r"TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|(^|_)(API)?KEY(_|$)", re.IGNORECASE)
_LOGIN_IN_URL = regex(r"://[^/\s]+@")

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


def inherited(environ: Mapping[str, str], pass_env: Sequence[str], network: bool) -> dict[str, str]:
    """The listed variables that do not look secret, and whatever the user's `pass_env` names."""
    listed = TOOLCHAIN_FOLDERS + _ORDINARY.split() + (_PROXIES if network else [])
    return {
        name: value
        for name, value in environ.items()
        if _matches(name, pass_env)
        or (_matches(name, listed) and not _SECRET_NAME.search(name) and not _LOGIN_IN_URL.search(value))
    }


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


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


def private_paths(home: Path, env: Mapping[str, str]) -> Iterator[Path]:
    yield from (home / name for name in _PRIVATE.split())
    if cargo := env.get("CARGO_HOME"):
        yield from (Path(cargo, "credentials"), Path(cargo, "credentials.toml"))


def shared_data_folders(home: Path) -> set[Path]:
    """Folders that many programs keep their data in: never one toolchain's own."""
    return {home / name for name in (".local", ".local/share", ".local/state", ".config", ".cache")}
