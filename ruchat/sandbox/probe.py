"""Finds out, by really running a command, which containment works on this machine."""

import marshal
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from ruchat.core.checks import SandboxSettings
from ruchat.core.errors import UsageError
from ruchat.sandbox.process import SUPERVISOR, Launch, job, supervisor_env

# The system's own tools ignore TMPDIR and write to /private/var/folders.
_ALWAYS_WRITABLE = '(subpath "/dev") (subpath "/private/var/folders")'
_NOTHING = ("/bin/sh", "-c", ":")

Method = Literal["bubblewrap", "landlock", "seatbelt", "limits"]


@dataclass(frozen=True)
class Containment:
    method: Method
    program: str = ""
    cause: str = ""  # why it is not bubblewrap
    remedy: str = ""

    @property
    def warning(self) -> str | None:
        if self.method == "bubblewrap":
            return None
        files = "read and change your files" if self.method == "limits" else "read your files"
        exposure = f"Checks run with limits, but can use the network and local services, and {files}."
        return f"{self.cause} {exposure} {self.remedy}".strip()


def probe(settings: SandboxSettings) -> Containment:
    if os.name != "posix":
        raise UsageError("Checks cannot run on Windows itself.", "Run ruchat in WSL 2.")
    if settings.mode == "off":
        return Containment("limits", cause="The sandbox is switched off.")
    if sys.platform == "linux":
        return _on_linux(shutil.which("bwrap"), settings.network)
    return _elsewhere()


def seatbelt(writable: Sequence[Path]) -> list[str]:
    """The words to put before a command. Paths go in as parameters, so that they need no quoting."""
    parameters = [word for number, path in enumerate(writable) for word in ("-D", f"P{number}={path}")]
    rules = " ".join(f'(subpath (param "P{number}"))' for number in range(len(writable)))
    profile = f"(version 1) (allow default) (deny file-write*) (allow file-write* {_ALWAYS_WRITABLE} {rules})"
    return ["/usr/bin/sandbox-exec", *parameters, "-p", profile]


def isolation(program: str, network: bool) -> list[str]:
    """How every bubblewrap command starts."""
    return [
        program,
        # No cgroup namespace: it would not match /sys/fs/cgroup, and Java crashes on that.
        *("--unshare-user-try", "--unshare-ipc", "--unshare-pid", "--unshare-uts"),
        *([] if network else ["--unshare-net"]),
        *("--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    ]


@cache
def can_overlay(program: str, folder: Path) -> bool:
    """This needs a recent bubblewrap and kernel, and depends on the folder's file system."""
    overlay = ("--overlay-src", str(folder), "--tmp-overlay", str(folder))
    return not _failure(Launch([*isolation(program, network=True), *overlay, *_NOTHING], {}))


@cache
def _on_linux(program: str | None, network: bool) -> Containment:
    if program is None:
        cause, remedy = "bubblewrap is not installed.", "Install the bubblewrap package to contain them."
    elif failure := _failure(Launch([*isolation(program, network), *_NOTHING], {})):
        cause, remedy = f"bubblewrap does not work here ({failure}).", "See docs/safety.md to enable it."
    else:
        return Containment("bubblewrap", program)
    method: Method = "limits" if _failure(Launch(_NOTHING, {}, writable=())) else "landlock"
    return Containment(method, cause=cause, remedy=remedy)


@cache
def _elsewhere() -> Containment:
    method: Method = "limits" if _failure(Launch([*seatbelt([]), *_NOTHING], {})) else "seatbelt"
    return Containment(method, cause="The full sandbox needs Linux.")


def _failure(launch: Launch) -> str | None:
    pipe = subprocess.PIPE
    with subprocess.Popen(SUPERVISOR, stdin=pipe, stdout=pipe, env=supervisor_env()) as process:
        assert process.stdin and process.stdout
        process.stdin.write(job(launch, SandboxSettings(), timeout=30))
        process.stdin.flush()
        answer = process.stdout.read()
    exit_code, output, _ = marshal.loads(answer) if answer else (1, b"", None)
    if exit_code == 0:
        return None
    return " ".join(output.decode(errors="replace").split())[:200] or f"exit code {exit_code}"
