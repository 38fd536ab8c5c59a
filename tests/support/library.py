"""A repository worth searching, an embedder for it, and a real Chroma server."""

import asyncio
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from ruchat.retrieval.library import RepositoryLibrary
from ruchat.retrieval.search import Query
from tests.support.agent import free_port, until
from tests.support.fake_ollama import FakeModel, FakeOllama
from tests.support.repos import make_repo
from tests.support.serving import MEDIUM, SMALL

EMBEDDER = FakeModel("all-minilm:latest", 22_000_000, ("embedding",), window=256)
STORE = {
    "prices.py": (
        "def discount(price, percent):\n    return price - price * percent // 100\n\n\n"
        "def shipping(weight):\n    return 490 if weight < 2000 else 990\n"
    ),
    "cli/login.js": "function checkPassword(user, password) {\n  return hash(password) === user.digest;\n}\n",
    "README.md": "# Store\n\nIt sells tea.\n\n## Refunds\n\nMoney goes back within a fortnight.\n",
}


@pytest.fixture
def store(tmp_path):
    return make_repo(tmp_path / "store", STORE)


@pytest.fixture
def ollama(monkeypatch):
    with FakeOllama(models=[SMALL, MEDIUM, EMBEDDER]) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        yield server


@pytest.fixture(scope="session")
def chroma_server(tmp_path_factory):
    pytest.importorskip("chromadb")
    folder, port = tmp_path_factory.mktemp("chroma"), free_port()
    command = [Path(sys.executable).with_name("chroma"), "run", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
        try:
            until(lambda: server.poll() is not None or _answers(f"http://127.0.0.1:{port}/api/v2/heartbeat"))
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.HTTPError:
        return False


def index(repo):
    with RepositoryLibrary.open(repo) as library:
        return {each.name: each for each in asyncio.run(library.index()).collections}


def search(repo, text, *collections, count=6, **options):
    with RepositoryLibrary.open(repo) as library:
        return asyncio.run(library.search(Query(text, count, **options), collections))


def places(repo, text, *collections, **options):
    return [hit.place for hit in search(repo, text, *collections, **options).hits]
