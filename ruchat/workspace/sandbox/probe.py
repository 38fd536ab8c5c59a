"""Finds out, by really running a command, which containment works on this machine."""

import marshal
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from typing import Literal

from ruchat.core.environment import SandboxSettings
from ruchat.workspace.sandbox.bubblewrap import isolation
from ruchat.workspace.sandbox.process import SUPERVISOR, Launch, job, supervisor_env

_NOTHING = ("/bin/sh", "-c", ":")


@dataclass(frozen=True)
class Containment:
    method: Literal["bubblewrap", "landlock", "limits"]
    program: str = ""
    cause: str = ""  # why it is not bubblewrap
    remedy: str = ""

    @property
    def warning(self) -> str | None:
        if self.method == "bubblewrap":
            return None
        files = "read your files" if self.method == "landlock" else "read and change your files"
        return (
            f"{self.cause} Checks run with limits, but can use the network and {files}. {self.remedy}".strip()
        )


def probe(settings: SandboxSettings) -> Containment:
    if settings.mode == "off":
        return Containment("limits", cause="The sandbox is switched off.")
    if sys.platform != "linux":
        return Containment("limits", cause="The sandbox needs Linux.", remedy="Run ruchat in a container.")
    return _on_linux(shutil.which("bwrap"), settings.network)


@cache
def _on_linux(program: str | None, network: bool) -> Containment:
    if program is None:
        cause, remedy = "bubblewrap is not installed.", "Install the bubblewrap package to contain them."
    elif failure := _failure(Launch([*isolation(program, network), *_NOTHING], {})):
        cause, remedy = f"bubblewrap does not work here ({failure}).", "See docs/safety.md to enable it."
    else:
        return Containment("bubblewrap", program)
    method: Literal["landlock", "limits"] = (
        "limits" if _failure(Launch(_NOTHING, {}, writable=())) else "landlock"
    )
    return Containment(method, cause=cause, remedy=remedy)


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
