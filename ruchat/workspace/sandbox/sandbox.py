"""Runs a project's commands in a worktree, contained as far as the machine allows."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from ruchat.core.environment import SandboxSettings
from ruchat.core.errors import UsageError
from ruchat.workspace.sandbox.bubblewrap import isolation, layout, user_paths
from ruchat.workspace.sandbox.links import Link, StandIns, find_links, real
from ruchat.workspace.sandbox.mounts import Mounts
from ruchat.workspace.sandbox.place import Place
from ruchat.workspace.sandbox.probe import Containment, probe
from ruchat.workspace.sandbox.process import Finished, Launch, supervise
from ruchat.workspace.sandbox.variables import inherited

__all__ = ["Finished", "Place", "Sandbox"]

# The shell looks the program up inside the sandbox, and answers a missing one with exit code 127.
_EXEC = ("/bin/sh", "-c", 'exec "$@"', "ruchat")
_DEVICES = tuple(Path("/dev", name) for name in ("null", "zero", "full", "tty", "ptmx", "pts", "shm"))


class Sandbox:
    def __init__(self, settings: SandboxSettings, place: Place) -> None:
        self.settings = settings
        self.place = place
        self._layouts: dict[tuple[str, Path], Mounts] = {}

    @property
    def contained(self) -> bool:
        return self._containment.method == "bubblewrap"

    @property
    def warning(self) -> str | None:
        """What is not contained, in words for the user."""
        return self._containment.warning

    @property
    def root(self) -> Path:
        """Where commands see the worktree. At the checkout's path, editable installs find the patched code."""
        return real(self.place.checkout if self.contained else self.place.worktree)

    async def run(
        self, argv: Sequence[str], *, env: Mapping[str, str] = {}, timeout: float, cwd: str = ""
    ) -> Finished:
        """Runs `argv` in `root / cwd`. When this returns or is cancelled, all that it started has ended."""
        if not argv:
            raise UsageError("A check has an empty command.", "Give it a program to run.")
        variables = {**self._variables, **env}
        (self.place.scratch / "tmp").mkdir(parents=True, exist_ok=True)
        with self._stand_ins.in_place(), ExitStack() as open_files:
            if self.contained:
                launch = self._in_bubblewrap(argv, variables, self.root / cwd, open_files)
            else:
                launch = Launch([*_EXEC, *argv], variables, self.root / cwd, self._landlock_paths())
            return await supervise(launch, self.settings, timeout)

    def _in_bubblewrap(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, open_files: ExitStack
    ) -> Launch:
        program = self.root / argv[0]
        key = (env.get("PATH", ""), program.parent)
        if key not in self._layouts:
            self._layouts[key] = layout(self.settings, self.place, self._links, env, program)
        mounts, descriptors = self._layouts[key].arguments(open_files)
        wrapper = [*isolation(self._containment.program, self.settings.network), *mounts, "--chdir", str(cwd)]
        return Launch([*wrapper, *_EXEC, *argv], env, descriptors=descriptors)

    def _landlock_paths(self) -> list[Path] | None:
        if self._containment.method != "landlock":
            return None
        own = [real(self.place.worktree), real(self.place.scratch)]
        return [*own, *_DEVICES, *user_paths(self.settings.writable)]

    @cached_property
    def _containment(self) -> Containment:
        found = probe(self.settings)
        if self.settings.mode == "require" and found.method != "bubblewrap":
            raise UsageError(
                f'sandbox.mode is "require", and checks cannot be contained. {found.cause}', found.remedy
            )
        return found

    @cached_property
    def _links(self) -> list[Link]:
        allowed = [real(path) for path in user_paths(self.settings.readable)]
        return find_links(self.place.links, real(self.place.checkout), real(self.place.worktree), allowed)

    @cached_property
    def _stand_ins(self) -> StandIns:
        return StandIns(self._links, real(self.place.worktree), mounted=self.contained)

    @cached_property
    def _variables(self) -> dict[str, str]:
        scratch = real(self.place.scratch)
        defaults = {"PATH": os.defpath, "HOME": str(Path.home()), "TERM": "dumb", "NO_COLOR": "1"}
        defaults["PYTHONDONTWRITEBYTECODE"] = "1"  # bytecode goes stale after a quick edit of the same size
        if self._containment.method != "limits":  # the usual caches are out of reach
            defaults |= {"GOCACHE": str(scratch / "go-build"), "npm_config_cache": str(scratch / "npm")}
        if self._containment.method == "landlock":
            defaults["XDG_CACHE_HOME"] = str(scratch / "cache")
        if not self.contained:
            defaults["TMPDIR"] = str(scratch / "tmp")
        return defaults | inherited(os.environ, self.settings.pass_env, self.settings.network)
