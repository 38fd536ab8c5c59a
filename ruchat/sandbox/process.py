"""Runs one command under the supervisor, and reads its result."""

import asyncio
import marshal
import os
import re
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, assert_never

from ruchat.core.checks import SandboxSettings
from ruchat.core.text import clip, regex

Limit = Literal["time", "memory", "output", "processes"]

# Imported, since a script would be compiled anew each time.
_START = "import sys; sys.path.append(sys.argv[1]); import supervisor; supervisor.main()"
SUPERVISOR = (sys.executable, "-I", "-S", "-c", _START, str(Path(__file__).parent))
_KILLED = 137
_MEGABYTE = 1 << 20
_KEPT_OF_A_FLOOD = 200_000
# The last words of Python, Rust, Go, node and C++ when an allocation is refused.
_OUT_OF_MEMORY = regex(
    r"^MemoryError\s*\Z|^memory allocation of \d+ bytes failed|^fatal error: .*out of memory"
    r"|^FATAL ERROR: .*out of memory|^terminate called .*bad_alloc",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Finished:
    exit_code: int
    output: str
    seconds: float
    ended_by: Limit | None = None


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: Path = Path("/")
    writable: Sequence[Path] | None = None  # given, Landlock forbids every other write
    descriptors: Sequence[int] = ()


def job(launch: Launch, settings: SandboxSettings, timeout: float) -> bytes:
    limits = {
        "seconds": min(float(timeout), 1e8),
        "memory": settings.memory_mb * _MEGABYTE,
        "processes": settings.processes,
        "output_limit": settings.output_mb * _MEGABYTE,
    }
    command = {
        "argv": [str(word) for word in launch.argv],
        "env": dict(launch.env),
        "cwd": str(launch.cwd),
        "writable": None if launch.writable is None else [str(path) for path in launch.writable],
    }
    return marshal.dumps((limits, command))


async def supervise(launch: Launch, settings: SandboxSettings, timeout: float) -> Finished:
    started = time.monotonic()
    process = await asyncio.create_subprocess_exec(
        *SUPERVISOR,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env=supervisor_env(),
        pass_fds=launch.descriptors,
        start_new_session=True,
    )
    assert process.stdin and process.stdout
    try:
        process.stdin.write(job(launch, settings, timeout))
        answer = await process.stdout.read()
    finally:
        process.stdin.close()  # the lifeline
        _, complaint = await process.communicate()
    seconds = time.monotonic() - started
    if process.returncode or not answer:
        message = f"ruchat: the command's supervisor was ended.\n{complaint.decode(errors='replace')}"
        return Finished(_KILLED, message, seconds)
    exit_code, data, limit = marshal.loads(answer)
    output = data.decode(errors="replace")
    if limit is None and exit_code and _OUT_OF_MEMORY.search(output[-20_000:]):
        limit = "memory"
    if limit == "output":
        output = clip(output, _KEPT_OF_A_FLOOD)
    if limit:
        output += f"\n[ruchat: ended at the limit of {_describe(limit, settings, timeout)}]\n"
    return Finished(exit_code, output, seconds, limit)


def supervisor_env() -> dict[str, str]:
    """What the interpreter needs to start, and to encode paths as this one does."""
    return {name: value for name, value in os.environ.items() if name.startswith(("LD_", "LC_", "LANG"))}


def _describe(limit: Limit, settings: SandboxSettings, timeout: float) -> str:
    match limit:
        case "time":
            return f"{timeout:.4g} seconds"
        case "memory":
            return f"{settings.memory_mb} MB of memory (sandbox.memory_mb)"
        case "output":
            return f"{settings.output_mb} MB of output (sandbox.output_mb)"
        case "processes":
            return f"{settings.processes} processes (sandbox.processes)"
        case _:
            assert_never(limit)
