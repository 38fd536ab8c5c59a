"""Where prompts may go, and where the key may not."""

import json
import socket

import pytest
import respx

from ruchat.config.settings import API_KEY, config_dir
from ruchat.core.errors import UsageError
from ruchat.models.openai.api import is_private
from tests.support.agent import FIX, GOAL, cli, free_port, run_agent
from tests.support.chatting import with_server
from tests.support.fake_ollama import FakeOllama
from tests.support.fake_openai import FakeVllm
from tests.support.repos import write

KEY = "sk-open/sesame-1234"


@pytest.mark.parametrize(
    ("addresses", "expected"),
    [
        ("127.0.0.2 10.1.2.3 172.31.0.1 192.168.1.9 100.64.0.7 ::1 fd00::1 ::ffff:10.0.0.1", True),
        ("172.32.0.1 100.128.0.1 203.0.113.5 2001:db8::1 ::ffff:203.0.113.5", False),
    ],
)
def test_private_addresses(addresses, expected):
    assert {is_private(each) for each in addresses.split()} == {expected}


@pytest.fixture
def public(monkeypatch):
    """A mocked host whose name has a private address, and one kept for documentation."""
    found = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (each, 0)) for each in ("10.0.0.1", "203.0.113.5")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments: found)
    with respx.mock(assert_all_called=False) as router:
        router.route().respond(json={"data": []})
        yield router


@pytest.mark.parametrize("key", ["host", "hosts"])
def test_a_public_host_gets_nothing_until_the_user_allows_it(calc, public, key):
    host = {key: "http://gpu.invalid:8000/v1"}
    with pytest.raises(UsageError, match=r"outside your own network.*allow_public_hosts"):
        run_agent(calc, **host)
    assert not public.calls
    with pytest.raises(UsageError, match="has no model"):
        run_agent(calc, **host, allow_public_hosts=True)
    assert public.calls


@pytest.mark.parametrize("line", ["allow_public_hosts = true", "embed_host = 'localhost/v1'"])
def test_a_repository_can_neither_allow_nor_name_one(calc, line):
    write(calc, {"ruchat.toml": line})
    with pytest.raises(UsageError, match="a repository's settings cannot set"):
        run_agent(calc, {})


def test_a_redirect_is_not_followed():
    with respx.mock() as router, pytest.raises(UsageError, match="answered 307"):
        router.get(path="/v1/models").respond(307, headers={"Location": "/elsewhere"})
        with_server(f"127.0.0.1:{free_port()}/v1", lambda server: server.installed())


def test_the_key_reaches_the_server_and_no_log_journal_check_or_hook(calc, private_user):
    write(config_dir(), {"config.toml": "sandbox.pass_env = ['*']"})
    write(calc, {".git/hooks/pre-commit": f"#!/bin/sh\nenv > {calc}/.git/hook-saw\n"})
    (calc / ".git/hooks/pre-commit").chmod(0o755)
    check = f'grep -q \'a + b\' calc.py && test -z "${API_KEY}" && test -n "$RUCHAT_LOG"'
    with FakeVllm(lambda request: FIX) as server:
        server.key = KEY
        variables = {"RUCHAT_HOST": server.url, API_KEY: KEY, "RUCHAT_LOG": "debug"}
        done = cli(calc, "agent", GOAL, "--team", "solo", "--check", check, "--json", env=variables)
    assert json.loads(done.stdout)["commit"] and "RUCHAT_LOG" in (calc / ".git/hook-saw").read_text()
    stored = [
        each.read_bytes() for root in (calc, private_user) for each in root.rglob("*") if each.is_file()
    ]
    assert KEY.encode() not in b"".join([*stored, done.stdout.encode(), done.stderr.encode()])


@pytest.mark.parametrize(("key", "said"), [("", "401"), (KEY, "401"), ("se\nsame", "cannot carry")])
def test_a_wrong_key_is_named_and_never_shown(monkeypatch, key, said):
    monkeypatch.setenv(API_KEY, key)
    with FakeVllm() as server, pytest.raises(UsageError, match=f"{said}.*{API_KEY}") as raised:
        server.key = "right"
        with_server(server.url, lambda it: it.installed())
    assert "same" not in str(raised.value)


def test_ollama_never_gets_the_key(monkeypatch):
    monkeypatch.setenv(API_KEY, KEY)
    with FakeOllama() as server:
        with_server(server.url, lambda it: it.installed())
    assert server.calls and KEY not in str(server.calls)
