"""Runs a project's commands in a worktree, contained as far as the machine allows."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import assert_never

from ruchat.core.checks import SandboxSettings
from ruchat.core.errors import UsageError
from ruchat.sandbox.bubblewrap import Mounts, Place, layout, user_paths
from ruchat.sandbox.links import Link, StandIns, find_links, real
from ruchat.sandbox.probe import Containment, isolation, probe, seatbelt
from ruchat.sandbox.process import Finished, Launch, supervise
from ruchat.sandbox.variables import TOOLCHAIN_FOLDERS, inherited

__all__ = ["Finished", "Place", "Sandbox"]

# The shell looks the program up inside the sandbox, and answers a missing one with exit code 127.
_EXEC = ("/bin/sh", "-c", 'exec "$@"', "ruchat")
_DEVICES = tuple(Path("/dev", name) for name in ("null", "zero", "full", "tty", "ptmx", "pts", "shm"))


class Sandbox:
    def __init__(self, settings: SandboxSettings, place: Place) -> None:
        self.settings = settings
        self.place = place
        self._layouts: dict[tuple[str, ...], Mounts] = {}

    @property
    def contained(self) -> bool:
        return self._containment.method == "bubblewrap"

    @property
    def warning(self) -> str | None:
        """What is not contained, in words for the user."""
        return self._containment.warning

    @property
    def root(self) -> Path:
        """Where commands see the worktree. At the checkout's path, editable installs find the patch."""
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
            launch = self._launch(argv, variables, self.root / cwd, open_files)
            return await supervise(launch, self.settings, timeout)

    def show(self, projects: Collection[Path]) -> None:
        if projects:
            self.place = replace(self.place, neighbours=(*self.place.neighbours, *sorted(projects)))
            self._layouts.clear()

    def hides(self, path: Path) -> bool:
        """Whether a path outside the checkout is there for the user, and was not for the commands so far."""
        is_outside = os.access(path, os.F_OK) and not real(path).is_relative_to(self.root)
        if not (is_outside and self.contained):
            return False
        layouts = list(self._layouts.values()) or [self._layout(self._variables, self.root)]
        return all(each.hides(real(path)) for each in layouts)

    def _launch(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, open_files: ExitStack
    ) -> Launch:
        command = [*_EXEC, *argv]
        writable = [
            *map(real, (self.place.worktree, self.place.scratch, *user_paths(self.settings.writable)))
        ]
        match self._containment.method:
            case "bubblewrap":
                mounts, descriptors = self._layout(env, (cwd / argv[0]).parent).arguments(open_files)
                bwrap = isolation(self._containment.program, self.settings.network)
                return Launch([*bwrap, *mounts, "--chdir", str(cwd), *command], env, descriptors=descriptors)
            case "landlock":
                return Launch(command, env, cwd, [*writable, *_DEVICES])
            case "seatbelt":
                return Launch([*seatbelt(writable), *command], env, cwd)
            case "limits":
                return Launch(command, env, cwd)
            case unknown:
                assert_never(unknown)

    def _layout(self, env: Mapping[str, str], programs: Path) -> Mounts:
        key = (str(programs), *(env.get(name, "") for name in TOOLCHAIN_FOLDERS))
        if key not in self._layouts:
            bwrap = self._containment.program
            self._layouts[key] = layout(self.settings, self.place, self._links, env, programs, bwrap)
        return self._layouts[key]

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
        if self._containment.method in ("landlock", "seatbelt"):
            defaults["XDG_CACHE_HOME"] = str(scratch / "cache")
        if not self.contained:
            defaults["TMPDIR"] = str(scratch / "tmp")
        return defaults | inherited(os.environ, self.settings.pass_env, self.settings.network)
