"""Runs the command in a fork of a process that has done its imports, which are most of a command's time."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
# Not ruchat.cli, whose consoles read the environment as they are imported.
_FORKS.set_forkserver_preload(
    [
        __name__,
        *(f"ruchat.{name}" for name in ("runs.driver", "runs.session", "models.connect", "backlog.board")),
        *("httpcore", "rapidfuzz", "rich.live", "rich.table", "ruchat.retrieval.library", "typer"),
        *(f"ruchat.{name}" for name in ("bench.scorecard", "doctor.examination", "models.ollama.server")),
    ]
)


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(("PYTHON", "LC_", "LANG"))}


_AT_START = _read_at_start(os.environ)


def can_fork(env):
    return _read_at_start(env) == _AT_START


def forked(cwd, arguments, env, timeout):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].touch()
        child = _FORKS.Process(target=_main, args=(cwd, arguments, env, streams))
        child.start()
        child.join(timeout)
        if child.exitcode is None:
            child.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        return subprocess.CompletedProcess(arguments, child.exitcode, *(s.read_text() for s in streams[1:]))


def _main(cwd, arguments, env, streams):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND if number else os.O_RDONLY), number)
        os.set_inheritable(number, True)
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), ["ruchat", *arguments]
    from ruchat.cli.main import main

    main()
