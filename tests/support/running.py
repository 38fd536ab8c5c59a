"""Runs that are cut off, held up in a model call, or resumed."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from ruchat.runs.session import Session
from tests.support.agent import FIX, recorded
from tests.support.fake_ollama import FakeOllama
from tests.support.serving import MEDIUM, SMALL, is_review, side_role, writer


def gone_on(repo, go_on, run="last"):
    async def until_it_halts():
        go_on(session := Session(repo, run))
        return await session.result()

    return recorded(repo, asyncio.run(until_it_halts()))


def resumed(repo, run="last", **limits):
    return gone_on(repo, lambda session: session.resume(limits), run)


def approved(repo, **options):
    return gone_on(repo, lambda session: session.answer(True, **options))


def denied(repo, reason):
    return gone_on(repo, lambda session: session.answer(False, reason))


def sql(repo, statement, *values):
    with closing(sqlite3.connect(repo / ".git/ruchat/state.db")) as database, database:
        return database.execute(statement, values).fetchall()


@pytest.fixture
def slow_model(monkeypatch):
    """It sets `asked`, and answers once `go` is set."""

    def respond(request):
        server.asked.set()
        server.go.wait(120)
        return writer(FIX)(request)

    with FakeOllama(respond, [MEDIUM]) as server:
        server.asked, server.go = threading.Event(), threading.Event()
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        yield server
        server.go.set()


@pytest.fixture
def model(monkeypatch):
    """It gives its `replies` in turn, but to no critic and no side role."""

    def respond(request):
        is_aside = side_role(request) or is_review(request)
        return writer()(request) if is_aside else server.replies.pop(0)

    with FakeOllama(respond, [MEDIUM, SMALL]) as server:
        server.replies = []
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        yield server


def hanging(server, *lines):
    """A reply that stops after these lines of its stream."""
    yield from lines
    server.closing.wait(120)
