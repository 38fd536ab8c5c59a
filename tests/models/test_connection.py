import asyncio
import base64
import logging
import os
import ssl
import subprocess
import sys
from contextlib import aclosing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ruchat.core.errors import UsageError
from ruchat.models.connection import Connection, parse_host
from tests.support.chatting import with_server
from tests.support.fake_ollama import FakeOllama


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def get(host, path="/api/version"):
    async def run():
        async with aclosing(Connection(host)) as connection:
            return await connection.client.get(path)

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("box", "http://box:11434"),
        (":1234", "http://127.0.0.1:1234"),
        ("[::1]:1234", "http://[::1]:1234"),
        ("::1", "http://[::1]:11434"),
        ("::", "http://[::1]:11434"),
        ("https://box:443", "https://box:443"),
        ("HTTPS://box", "https://box:443"),
        ("http://box/sub/", "http://box:80/sub"),
        (' "box:1" \n', "http://box:1"),
        ("https://me:p@ss/word@box", "https://box:443"),
    ],
)
def test_a_host_is_read_as_ollama_reads_it(text, url):
    assert parse_host(text) == url


@pytest.mark.parametrize("text", ["box:abc", "box:70000", "ftp://box", "a b", "[nope]", "me:secret@box:x"])
def test_an_unreadable_host_is_refused_without_showing_credentials(text):
    with pytest.raises(UsageError, match="OLLAMA_HOST") as refusal:
        parse_host(text)
    assert "secret" not in str(refusal.value)


@given(st.text("ab1.:/[]@% é", max_size=12))
def test_any_host_is_refused_or_read_the_same_way_twice(text):
    try:
        url = parse_host(text)
    except UsageError:
        return
    assert parse_host(url) == url


def test_a_path_in_the_host_precedes_every_request():
    with FakeOllama() as server:
        get(f"{server.url}/sub/")
    assert server.calls[0][0] == "/sub/api/version"


def test_credentials_reach_the_server_but_no_message_or_log(caplog):
    caplog.set_level(logging.DEBUG)
    with FakeOllama() as server, pytest.raises(UsageError) as failure:
        server.overrides["/api/tags"] = (401, b"Unauthorized")
        with_server(server.url.replace("//", "//me:s%40cret@"), lambda ollama: ollama.installed())
    assert server.calls[0][2]["Authorization"] == f"Basic {base64.b64encode(b'me:s@cret').decode()}"
    assert server.url in caplog.text
    assert "cret" not in caplog.text + str(failure.value)


def test_credentials_go_to_no_other_server():
    with FakeOllama() as server, FakeOllama() as other:
        get(server.url.replace("//", "//me:secret@"), f"{other.url}/api/version")
    assert "Authorization" not in other.calls[0][2]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "0.0.0.0"])
def test_loopback_never_goes_through_a_proxy(monkeypatch, host):
    with FakeOllama() as server, FakeOllama() as proxy:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        assert get(server.url.replace("127.0.0.1", host)).is_success
    assert proxy.calls == []


def test_another_machine_is_reached_through_the_proxy_unless_exempt(monkeypatch):
    with FakeOllama() as server, FakeOllama() as proxy:
        monkeypatch.setattr("ruchat.models.connection._is_loopback", lambda host: False)
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        get(server.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        get(server.url)
    assert [call[0] for call in proxy.calls] == [f"{server.url}/api/version"]
    assert len(server.calls) == 1


def test_an_unusable_proxy_is_explained(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "gopher://me:secret@proxy")
    with pytest.raises(UsageError, match="NO_PROXY") as refusal:
        Connection("box")
    assert "secret" not in str(refusal.value)


def test_odd_variables_do_not_break_the_import():
    code = "import ruchat.models.ollama.server as o; o.OllamaServer('::')"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"ALL_PROXY": "socks5://proxy"}, check=True)


def test_only_https_loads_certificates(monkeypatch):
    loads = []
    for loader in ("load_verify_locations", "load_default_certs"):
        monkeypatch.setattr(ssl.SSLContext, loader, lambda *args, **kwargs: loads.append(args))
    Connection("box")
    assert not loads
    Connection("https://box")
    assert loads
