"""The allow-list: those parts of compilers, interpreters and package stores that a command may see."""

import os
import shutil
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ruchat.core.repository import is_secret_path
from ruchat.sandbox.links import real
from ruchat.sandbox.variables import LOGIN_IN_URL, SECRET_NAME

# Of any installation. Its settings, and so its tokens, lie beside these.
_PARTS = """
    bin sbin lib lib32 lib64 libexec include share man ssl *-linux-* pyvenv.cfg conda-meta
    .gitignore .lock CACHEDIR.TAG
"""
# What shows that an installation is Go, a JDK, Maven or Gradle, and the further parts that it needs.
_PARTS_BY_SIGN = {
    "pkg/tool": "api go.env misc pkg src VERSION",
    "lib/modules": "conf jmods release",
    "lib/tools.jar": "jre release",
    "bin/m2.conf": "boot conf/logging",
    "bin/gradle": "init.d",
}
# A variable, where the toolchain is without it, and its parts. One that ends in a slash is an installation.
_HOMES = (
    ("PYENV_ROOT", ".pyenv", "bin libexec plugins pyenv.d shims version versions/*/"),
    ("CARGO_HOME", ".cargo", "bin git registry"),
    ("RUSTUP_HOME", ".rustup", "settings.toml toolchains update-hashes"),
    ("GOPATH", "go", "bin pkg/mod"),
    ("NVM_DIR", ".nvm", "alias nvm.sh nvm-exec versions/*/*/"),
    ("VOLTA_HOME", ".volta", "bin layout.* tools"),
    ("PNPM_HOME", ".local/share/pnpm", ".tools global nodejs nodejs_current"),
    ("COREPACK_HOME", ".cache/node/corepack", "lastKnownGood.json v1"),
    ("ASDF_DIR", ".asdf", "asdf.sh bin lib"),
    ("ASDF_DATA_DIR", ".asdf", "installs/*/*/ plugins shims"),
    ("MISE_DATA_DIR", ".local/share/mise", "installs/*/*/ plugins shims"),
    ("RBENV_ROOT", ".rbenv", "bin libexec plugins rbenv.d shims version versions/*/"),
    ("DOTNET_ROOT", ".dotnet", "dotnet host packs sdk sdk-manifests shared tools"),
    ("ANDROID_HOME", "Android/Sdk", "build-tools licenses ndk platforms"),
)
_IN_HOME = """
    .local/bin .local/lib .local/share/uv/python .rye/py .rye/shims .yarn/berry/cache .yarn/berry/index
    .cache/yarn .cache/ms-playwright .tool-versions .m2/repository .m2/wrapper .gradle/wrapper .gradle/jdks
    .gradle/caches/modules-2
    .jdks .rvm/gems .rvm/rubies .gem/ruby .ghcup/bin .ghcup/ghc .nuget/packages .nix-profile .linuxbrew
"""
_INSTALLATIONS = ("VIRTUAL_ENV", "CONDA_PREFIX", "GOROOT", "JAVA_HOME", "MAVEN_HOME")
_LIBRARIES = "LD_LIBRARY_PATH PYTHONPATH NODE_PATH GOMODCACHE GEM_HOME GEM_PATH"

# These stay hidden even inside a folder that is shown, or where they are symbolic links to elsewhere.
_PRIVATE = """
    .ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .pypirc .git-credentials .password-store
    .config/gh .config/gcloud .local/share/keyrings .cargo/credentials .cargo/credentials.toml
    .gem/credentials .m2/settings.xml .gradle/gradle.properties snap
"""
_CARGO_TABLES = ("alias", "build", "patch", "profile", "registries", "source", "target", "unstable")

_PROGRAM_FOLDERS = ("bin", "sbin", "shims", ".bin")
_SYSTEM = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")


def toolchains(home: Path, env: Mapping[str, str]) -> Iterator[Path]:
    yield from (home / name for name in _IN_HOME.split())
    for variable, usual, parts in _HOMES:
        for folder in _folders(env, variable) or [home / usual]:
            for part in parts.split() if os.access(folder, os.X_OK) else ():
                for found in folder.glob(part.rstrip("/")):
                    yield from _parts_of(found) if part.endswith("/") else [found]
    for variable in _INSTALLATIONS:
        yield from (part for folder in _folders(env, variable) for part in programs_in(folder / "bin"))
    yield from (folder for variable in _LIBRARIES.split() for folder in _folders(env, variable))
    for folder in _folders(env, "PATH"):
        if real(folder).name in _PROGRAM_FOLDERS:
            yield from (folder, *programs_in(folder))
        else:  # it may hold anything
            yield from (file for file in _entries(folder) if shutil.which(file))


def programs_in(folder: Path) -> Iterator[Path]:
    """For a `bin` folder: the installation around it, and those that its symbolic links lead to."""
    # A repository chooses its commands and its symbolic links, so only real programs may reveal anything.
    if real(folder).name != "bin" or not os.access(folder, os.X_OK) or str(folder) in _SYSTEM:
        return
    yield from (folder, *_parts_of(real(folder).parent))
    homes = set()
    for link in filter(shutil.which, _links_in(folder)):
        for program in {Path(os.path.normpath(folder / link.readlink())), real(link)}:
            yield program
            homes |= {program.parent.parent} if program.parent.name == "bin" else set()
    yield from (part for home in homes - {real(folder).parent} for part in _parts_of(home))


def _parts_of(installation: Path) -> Iterator[Path]:
    wanted = _PARTS.split()
    for sign, parts in _PARTS_BY_SIGN.items():
        wanted += parts.split() if os.access(installation / sign, os.F_OK) else []
    entries = _entries(installation)
    patterns = [part for part in wanted if "*" in part]
    shown = [e for e in entries if e.name in wanted or any(fnmatchcase(e.name, part) for part in patterns)]
    yield from [installation] if shown and shown == entries else shown  # each mount costs time
    yield from (installation / part for part in wanted if "/" in part)


def _folders(env: Mapping[str, str], variable: str) -> list[Path]:
    return list(filter(Path.is_absolute, map(Path, dict.fromkeys(env.get(variable, "").split(os.pathsep)))))


def _links_in(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [Path(entry) for entry in entries if entry.is_symlink()]
    return []


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [] if str(folder) in _SYSTEM else list(folder.iterdir())
    return []


def private_paths(home: Path, env: Mapping[str, str]) -> Iterator[Path]:
    yield from (home / name for name in _PRIVATE.split())
    if cargo := env.get("CARGO_HOME"):
        yield from (Path(cargo, "credentials"), Path(cargo, "credentials.toml"))
    for folder in (folder for name in ("PATH", "PYTHONPATH") for folder in _folders(env, name)):
        yield from (file for file in _entries(folder) if is_secret_path(file.name) and file.is_file())


def shared_data_folders(home: Path) -> set[Path]:
    """Folders that many programs keep their data in: never one toolchain's own."""
    return {home / name for name in ("", ".local", ".local/share", ".local/state", ".config", ".cache")}


def cargo_settings(home: Path, env: Mapping[str, str]) -> tuple[Path, str]:
    """Without its mirrors, cargo would not find the crates that it has fetched. Tokens are left out."""
    file = Path(env.get("CARGO_HOME") or home / ".cargo", "config.toml")
    with suppress(OSError, ValueError):
        tables = tomllib.loads(file.read_text(encoding="utf-8"))
        from tomli_w import dumps

        return file, dumps(_public({name: tables[name] for name in _CARGO_TABLES if name in tables}))
    return file, ""


def _public(table: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: _public(it) if isinstance(it, dict) else it for key, it in table.items()}
    return {
        key: it
        for key, it in kept.items()
        if it != {} and not SECRET_NAME.search(key) and not LOGIN_IN_URL.search(str(it))
    }
