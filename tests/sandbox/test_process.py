import asyncio
import fcntl
import subprocess
import sys
import time

import pytest

from ruchat.core.errors import UsageError

# Leaves a detached grandchild that keeps the output open, and holds a lock for as long as it lives.
LINGER = """
import fcntl, os, sys, time
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        lock = open("lock", "w")
        fcntl.flock(lock, fcntl.LOCK_EX)
        open("ready", "w").close()
        time.sleep(90)
    os._exit(0)
while not os.path.exists("ready"):
    time.sleep(0.01)
time.sleep(float(sys.argv[1]))
"""


def lingers(project):
    with (project.worktree / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_reports_the_exit_code_and_both_streams_and_gives_no_input(project):
    done = project.sh(r"cat; cat a.txt; printf ' \377 %s' $WORD >&2; exit 3", cwd="src", env={"WORD": "hi"})
    assert (done.exit_code, done.output, done.ended_by) == (3, "old \ufffd hi", None)


def test_a_missing_program_or_folder_is_a_result(project):
    done = project.run("no-such-program")
    assert done.exit_code == 127 and "no-such-program" in done.output
    done = project.run("true", cwd="nowhere")
    assert done.exit_code != 0 and "nowhere" in done.output


def test_arguments_stay_text(project):
    assert project.run("printf", "%s", "$(echo é); *").output == "$(echo é); *"


def test_an_empty_command_is_refused(project):
    with pytest.raises(UsageError, match="empty"):
        project.run()


def test_a_hanging_command_is_ended_and_its_output_kept(project):
    done = project.sh("trap '' TERM; echo begun; sleep 90", timeout=1)
    assert done.ended_by == "time" and done.exit_code != 0 and done.output.startswith("begun")


def test_children_end_with_the_command(project):
    done = project.python(LINGER, 0)
    assert (done.exit_code, done.ended_by) == (0, None)
    assert not lingers(project)


def test_children_end_on_cancellation(project):
    async def cancel():
        task = asyncio.create_task(project.sandbox().run([sys.executable, "-c", LINGER, "90"], timeout=90))
        await asyncio.to_thread(wait_until, (project.worktree / "ready").exists)
        assert lingers(project)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert not lingers(project)

    asyncio.run(cancel())


def test_children_end_when_ruchat_is_killed(project):
    sandbox = project.sandbox()
    program = f"""
import asyncio, sys
from pathlib import PosixPath
from ruchat.core.checks import SandboxSettings
from ruchat.sandbox.bubblewrap import Place
from ruchat.sandbox.sandbox import Sandbox
sandbox = Sandbox({sandbox.settings!r}, {sandbox.place!r})
asyncio.run(sandbox.run([sys.executable, "-c", {LINGER!r}, "90"], timeout=90))
"""
    with subprocess.Popen([sys.executable, "-c", program]) as ruchat:
        try:
            wait_until((project.worktree / "ready").exists)
            assert lingers(project)
        finally:
            ruchat.kill()
    wait_until(lambda: not lingers(project))


def test_megabytes_of_output_arrive_whole(project):
    done = project.run("seq", "600000")
    assert done.ended_by is None and done.output.split() == [str(n) for n in range(1, 600001)]


def test_a_flood_of_output_is_ended_and_cut(project):
    done = project.sh("echo first; yes again", output_mb=1)
    assert done.ended_by == "output" and len(done.output) < 300_000
    assert done.output.startswith("first") and "again" in done.output[-200:]


def test_one_process_cannot_pass_the_memory_limit(project):
    assert project.python("bytearray(300 << 20)", memory_mb=100).ended_by == "memory"


def test_nor_can_several_together(project):
    code = "import os, time; os.fork(); os.fork(); data = b'x' * (50 << 20); time.sleep(90)"
    assert project.python(code, memory_mb=100, timeout=30).ended_by == "memory"


def test_a_failure_that_mentions_memory_is_an_ordinary_failure(project):
    assert project.sh("echo 'FAILED test_big - MemoryError'; exit 1").ended_by is None


def test_the_process_limit_counts_only_the_command_and_binds_root_too(project):
    script = "for i in $(seq $1); do sleep $2 & done; wait"
    assert project.sh(script, 5, 0.3, processes=12).exit_code == 0
    assert project.sh(script, 20, 90, processes=12, timeout=30).ended_by == "processes"


def test_cpu_time_is_limited(project):
    assert int(project.sh("ulimit -t").output) >= 120
