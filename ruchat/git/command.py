"""The one way that git is called."""

import os
import shutil
import subprocess
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from ruchat.config.settings import API_KEY
from ruchat.core.errors import StorageError, UsageError
from ruchat.core.text import clip, regex

# Set when ruchat is started by a hook or an alias. They would aim git elsewhere, or change its output.
_NOT_INHERITED = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIFF_OPTS",
        "GIT_DIR",
        "GIT_EXTERNAL_DIFF",
        "GIT_GLOB_PATHSPECS",
        "GIT_ICASE_PATHSPECS",
        "GIT_INDEX_FILE",
        "GIT_LITERAL_PATHSPECS",
        "GIT_NAMESPACE",
        "GIT_NOGLOB_PATHSPECS",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_WORK_TREE",
    }
)
_OBJECT_ID = regex(r"[0-9a-f]{40}|[0-9a-f]{64}")
_ENVIRONMENT = {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
_SETTINGS: Mapping[str, str | None] = {
    "color.ui": "false",
    "core.filesRefLockTimeout": "2000",
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.packedRefsTimeout": "2000",
    "core.quotePath": "false",
    "core.safecrlf": "false",
    "core.splitIndex": "false",
    "i18n.logOutputEncoding": "UTF-8",
    "log.showSignature": "false",
    "submodule.recurse": "false",
}


class GitError(UsageError):
    """A call to git failed."""


def user_environment() -> dict[str, str]:
    """Without the model server's key, since a hook runs the project's code."""
    return {name: value for name, value in os.environ.items() if name not in (*_NOT_INHERITED, API_KEY)}


def setting_flags(settings: Mapping[str, str | None]) -> list[str]:
    return [part for key, value in settings.items() if value is not None for part in ("-c", f"{key}={value}")]


def nul_joined(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))


def nul_split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


@dataclass(frozen=True)
class Git:
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str | None] = field(default_factory=dict)  # None: as the user has it
    timeout: float | None = None

    def with_env(self, **env: str) -> "Git":
        return replace(self, env={**self.env, **env})

    def with_settings(self, settings: Mapping[str, str | None]) -> "Git":
        return replace(self, settings={**self.settings, **settings})

    def call(
        self, *args: str, stdin: bytes = b"", ok: Container[int] = (0,)
    ) -> subprocess.CompletedProcess[bytes]:
        try:
            done = subprocess.run(
                ["git", "-C", str(self.folder), *setting_flags({**_SETTINGS, **self.settings}), *args],
                input=stdin,
                capture_output=True,
                env={**user_environment(), **_ENVIRONMENT, **self.env},
                timeout=self.timeout,
                start_new_session=True,  # Ctrl-C reaches ruchat alone, which decides what is safe to stop
            )
        except FileNotFoundError as error:
            raise UsageError("git was not found.", "Install git and put it on PATH.") from error
        except subprocess.TimeoutExpired as error:
            raise GitError(f"git {args[0]} took longer than {self.timeout:g} seconds.") from error
        except (OSError, ValueError) as error:
            raise GitError(f"git {args[0]} could not be started: {error}.") from error
        if done.returncode not in ok:
            cause = clip(done.stderr.decode(errors="replace").strip(), 2000)
            if "No space left on device" in cause or "Disk quota exceeded" in cause or self._is_full():
                raise StorageError(f"git {args[0]} failed: {cause}", "Free some disk space.")
            raise GitError(f"git {args[0]} failed: {cause or f'exit status {done.returncode}'}")
        return done

    def _is_full(self) -> bool:
        """git does not always say why it could not write."""
        return self.folder.is_dir() and not shutil.disk_usage(self.folder).free

    def text(self, *args: str, stdin: bytes = b"") -> str:
        """Output for people to read."""
        return self.call(*args, stdin=stdin).stdout.decode(errors="replace")

    def value(self, *args: str, stdin: bytes = b"") -> str:
        """One id, name or path."""
        return os.fsdecode(self.call(*args, stdin=stdin).stdout).removesuffix("\n")

    def lookup(self, *args: str) -> str | None:
        """Like `value`, for the commands that say "there is none" with exit status 1."""
        done = self.call(*args, ok=(0, 1))
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def fields(self, *args: str) -> list[str]:
        """The output of a command that was given -z."""
        return nul_split(self.call(*args).stdout)

    def about(self, ids: Sequence[str], *args: str) -> bytes:
        """The output of a command that depends only on these objects. Given as ids, they never change."""
        if not all(map(_OBJECT_ID.fullmatch, ids)):
            return self.call(*args).stdout
        return _remembered(self.folder, tuple(self.env.items()), tuple(self.settings.items()), args)

    def resolve(self, revision: str, kind: str = "commit") -> str | None:
        return self.lookup("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{{kind}}}")

    def tree_of(self, commit: str) -> str:
        return self.about([commit], "rev-parse", f"{commit}^{{tree}}").decode().strip()


@lru_cache(maxsize=16)
def _remembered(
    folder: Path,
    env: tuple[tuple[str, str], ...],
    settings: tuple[tuple[str, str | None], ...],
    args: tuple[str, ...],
) -> bytes:
    return Git(folder, dict(env), dict(settings)).call(*args).stdout
