"""Runs one check's command in the sandbox, with the probes in place."""

import asyncio
import os
import re
import shlex
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ruchat.workspace.checks.check import Check, Limits
from ruchat.workspace.checks.readers import cargo, jest, records
from ruchat.workspace.checks.toolchain import Toolchain
from ruchat.workspace.sandbox.sandbox import Finished

_PROBE = Path(__file__).with_name("probe")
_LOOK_SECONDS = 0.25

# The output is also copied to a file, which shows whether the command is still making progress.
_SCRIPT = """
export PYTHONPATH="$RUCHAT_IMPORTS${PYTHONPATH:+:$PYTHONPATH}"
[ -z "$RUCHAT_NODE" ] || export NODE_OPTIONS="$RUCHAT_NODE $NODE_OPTIONS"
{ /bin/sh -c "$1"; echo $? >"$2/exit"; } 2>&1 | tee -a "$2/output"
"""


async def execute(
    toolchain: Toolchain,
    check: Check,
    selection: Sequence[str],
    limits: Limits,
    folder: Path,
    extra: Mapping[str, str] = {},
) -> Finished:
    """`folder` is empty, and the command can write to it. The probes leave their reports there."""
    imports = _install_probes(folder)
    probe = imports / "ruchat_probe"
    node = f'--require "{probe}/watchdog.cjs" --test-reporter "{probe}/reporter.cjs"'
    env = {
        **toolchain.variables(check),
        "RUCHAT_IMPORTS": os.pathsep.join(map(str, [imports, *toolchain.import_folders(check, imports)])),
        "RUCHAT_PROBE": str(probe),
        "RUCHAT_NODE": node if toolchain.node_reports else "",
        "RUCHAT_REPORT": str(folder / records.REPORT),
        "RUCHAT_JEST_REPORT": str(folder / jest.REPORT),
        "RUCHAT_TEST_SECONDS": f"{limits.test:.1f}",
        **extra,
    }
    argv = ["/bin/sh", "-c", _SCRIPT, "ruchat", _instrumented(check.command(selection), imports), str(folder)]
    with (folder / "output").open("w+b") as log, (folder / "exit").open("w+b") as status:
        task = asyncio.create_task(
            toolchain.sandbox.run(argv, env=env, timeout=limits.total, cwd=check.folder)
        )
        try:
            finished = await _watch(task, log, status, limits)
        finally:
            task.cancel()
            await asyncio.wait([task])
        code = _content(status).strip()
    return Finished(
        int(code) if code.isdigit() else 137, finished.output, finished.seconds, finished.ended_by
    )


def _install_probes(folder: Path) -> Path:
    imports = folder / "imports"
    shutil.copytree(_PROBE, imports / "ruchat_probe", ignore=shutil.ignore_patterns("__pycache__"))
    # As an installed plugin, the probe joins pytest however a command starts it.
    metadata = imports / "ruchat_probe-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: ruchat-probe\nVersion: 1\n")
    plugin = "ruchat_probe.pytest_plugin"
    (metadata / "entry_points.txt").write_text(f"[pytest11]\n{plugin} = {plugin}\n")
    return imports


def _instrumented(line: str, imports: Path) -> str:
    line = re.sub(r"(?:^|(?<=&& ))PYTHONPATH=", lambda found: f"{found[0]}{shlex.quote(str(imports))}:", line)
    if not re.search(r"[|>]|-timeout", line):  # where nothing else reads the output
        line = re.sub(r"(?:^|(?<=&& ))go test\b", r'go test -v -timeout="$RUCHAT_TEST_SECONDS"s', line)
    return re.sub(r"(\bpython[\d.]*(?: -[BuW]\w*)* -m) unittest\b", r"\1 ruchat_probe.unittest_main", line)


def _content(file: BinaryIO, last: int = 1 << 24) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), min(size, last), max(size - last, 0)).decode(errors="replace")


async def _watch(task: asyncio.Task[Finished], log: BinaryIO, status: BinaryIO, limits: Limits) -> Finished:
    started = changed = time.monotonic()
    size = 0
    while True:
        with suppress(TimeoutError):
            return await asyncio.wait_for(asyncio.shield(task), _LOOK_SECONDS)
        now, grown = time.monotonic(), os.fstat(log.fileno()).st_size
        size, changed = grown, now if grown != size else changed
        if _content(status) and now - changed > 1:  # the command is over, but a child of it holds the pipe
            return Finished(0, _content(log), now - started)
        in_test = cargo.TEST_UNDER_WAY.search(_content(log, 1000))
        if now - changed > (limits.test if in_test else limits.silence):
            return Finished(137, _content(log), now - started, "time")
