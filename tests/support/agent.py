"""A small project, and whole runs on it."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import dataclass

import ruchat
from ruchat.core.context import Context
from ruchat.core.events import ModelAnswered
from ruchat.runs.history import History
from tests.support.forking import can_fork, forked

GOAL = "Fix add so that it returns the sum"
CALC = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"
TESTS = """\
from calc import add, double


def test_add():
    assert add(2, 3) == 5


def test_double():
    assert double(4) == 8
"""
PROJECT = {
    "calc.py": CALC,
    "test_calc.py": TESTS,
    "other.py": "def greet():\n    return 'hi'\n",
    "pytest.ini": "[pytest]\n",
}


def edit(path, old, new):
    return f"{path}\n<<<<<<< SEARCH\n{old}{chr(10) * bool(old)}=======\n{new}\n>>>>>>> REPLACE\n"


def returning(expression):
    return edit("calc.py", "    return a - b", f"    return {expression}")


FIX = returning("a + b")
APPROVE = {"verdict": "approve"}


def reject(reason):
    return {"verdict": "reject", "reason": reason}


@dataclass
class Run:
    result: ruchat.Result
    events: list
    context: Context

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def seen_by(self, role):
        """Each prompt that the role was given, whether or not it had an answer."""
        asked = [event.request for event in self.of(ModelAnswered) if event.request.role == role]
        return ["\n".join(message.content for message in request.messages) for request in asked]


def script(repo, replies):
    path = repo.parent / f"{repo.name}-replies.json"
    path.write_text(json.dumps(replies))
    return path


def recorded(repo, result):
    with History.open(repo) as history:
        record = history.record(result.run)
    assert not record.damage
    return Run(result, record.events, record.context)


def run_agent(repo, replies=None, goal=GOAL, files=(), tests=(), sequence=None, order=None, **settings):
    order = ruchat.Order(
        goal=goal,
        repo=repo,
        files=files,
        tests=tests,
        settings=settings,
        replies=None if replies is None else script(repo, replies),
        debug_sequence=sequence,
        **order or {},
    )
    return recorded(repo, asyncio.run(ruchat.run(order)))


def command(*arguments):
    return [sys.executable, "-m", "ruchat", *map(str, arguments)]


def cli(repo, *arguments, env=None, **options):
    env = os.environ | (env or {})
    if can_fork(env) and not options:
        done = forked(repo, list(map(str, arguments)), env, timeout=300)
    else:
        argv = command(*arguments)
        done = subprocess.run(argv, cwd=repo, env=env, capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def as_json(repo, *arguments, **options):
    return json.loads(cli(repo, *arguments, "--json", **options).stdout)


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
