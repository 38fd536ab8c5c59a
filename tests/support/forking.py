"""Runs the command in a fork of a process that has done its imports, which are most of a command's time."""

import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "tests.support.preloaded"])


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


@contextmanager
def connected(cwd, arguments):
    """Sockets to the command's standard input and output. It has to end when they close."""
    (stdin, its_stdin), (stdout, its_stdout) = socket.socketpair(), socket.socketpair()
    child = _FORKS.Process(target=_main, args=(cwd, arguments, dict(os.environ), [its_stdin, its_stdout]))
    with its_stdin, its_stdout:
        child.start()
    try:
        with stdin, stdout:
            yield stdin, stdout
        child.join(60)
        assert child.exitcode == 0
    finally:
        child.kill()


def _main(cwd, arguments, env, streams):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, stream in enumerate(streams):
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND if number else os.O_RDONLY
        os.dup2(os.open(stream, flags) if isinstance(stream, Path) else stream.fileno(), number)
        os.set_inheritable(number, True)
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), ["ruchat", *arguments]
    from ruchat.cli.main import main

    main()
