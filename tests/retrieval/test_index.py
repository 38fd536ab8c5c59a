"""Indexing and searching, with real git, SQLite and Chroma."""

import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from itertools import islice, permutations

import pytest

from ruchat.core.errors import BackendError
from ruchat.retrieval import search as ranking
from ruchat.retrieval import search as searching
from ruchat.retrieval import stores
from tests.support.agent import as_json, cli, command, free_port, until
from tests.support.library import EMBEDDER, STORE, index, places, search
from tests.support.repos import git, write


@pytest.fixture
def large(monkeypatch):
    """As in a repository with too many passages to compare one by one, only the vector store can answer."""
    pytest.importorskip("chromadb")
    for module in (searching, ranking):
        monkeypatch.setattr(module, "EXACT_UP_TO", 0)


def functions(count):
    names = ("".join(letters) for letters in permutations("abcdefghij", 3))
    return "".join(f"def {name}():\n    return {name[::-1]}x\n\n" for name in islice(names, count))


@pytest.mark.parametrize("backend", ["embedded", "served", "lancedb"])
def test_search_finds_by_meaning_and_by_name(store, ollama, large, backend, request, monkeypatch):
    if backend == "served":
        monkeypatch.setenv("CHROMA_SERVER", request.getfixturevalue("chroma_server"))
        monkeypatch.setenv("CHROMA_TENANT", "shop")
        monkeypatch.setenv("CHROMA_DATABASE", "tea")
    elif backend == "lancedb":
        monkeypatch.setenv("RUCHAT_VECTOR_STORE", "lancedb")
    index(store)

    assert places(store, "postage")[0] == "prices.py:5"
    assert places(store, "checkPassword")[0] == "cli/login.js:1"
    assert any((store / ".git/ruchat/index").glob("vectors-*")) == (backend != "served")


def test_without_chroma_a_small_index_still_finds_by_meaning(store, ollama, monkeypatch):
    monkeypatch.setattr(stores, "find_spec", lambda name: None)
    index(store)
    assert places(store, "postage")[0] == "prices.py:5"
    assert not any((store / ".git/ruchat/index").glob("vectors-*"))


def test_only_what_changed_is_embedded(store, ollama):
    assert index(store)["code"].embedded == 5
    ollama.embedded.clear()
    index(store)
    git(store, "mv", "prices.py", "costs.py")
    write(store, {"costs.py": "\n\n" + STORE["prices.py"].replace("990", "790")})
    index(store)

    assert len(ollama.embedded) == 1 and "790" in ollama.embedded[0]


def test_no_hit_is_stale_even_without_indexing_again(store, ollama, large):
    index(store)
    (store / "README.md").unlink()
    git(store, "mv", "prices.py", "costs.py")
    write(store, {"costs.py": "\n\n" + STORE["prices.py"].replace("990", "790")})

    best = search(store, "postage").hits[0]
    assert best.place == "costs.py:7" and "790" in best.text
    assert not any("README" in place for place in places(store, "fortnight"))


def test_history_holds_messages_and_hunks(store, ollama):
    write(store, {"prices.py": STORE["prices.py"].replace("990", "1090")})
    git(store, "commit", "-qam", "Follow the courier's tariff")
    index(store)

    assert search(store, "courier tariff", "history").hits[0].commit == git(store, "rev-parse", "HEAD")
    assert "+    return 490 if weight < 2000 else 1090" in search(store, "1090", "history").hits[0].text


def test_secret_and_ignored_files_are_never_indexed(store, ollama):
    secret = "swordfish = 1\n"
    write(store, {".env": secret, "id_rsa": secret, "vault/a.py": secret, ".ruchatignore": "vault/\n"})
    git(store, "add", "-A")
    git(store, "commit", "-qm", "Add too much")
    write(store, {".gitignore": "local.py\n", "local.py": secret})
    index(store)

    assert not any("swordfish" in text for text in ollama.embedded)
    assert not any("swordfish" in hit.text for hit in search(store, "swordfish", "code", "history").hits)
    write(store, {".ruchatignore": "vault/\nprices.py\n"})
    assert not any(hit.file == "prices.py" for hit in search(store, "shipping", "code", "history").hits)


def test_another_embedder_gets_a_collection_of_its_own(store, ollama, large, monkeypatch):
    first = index(store)["code"].stored_as
    ollama.models.append(replace(EMBEDDER, name="org/other:v2", dimension=300))
    monkeypatch.setenv("RUCHAT_EMBED_MODEL", "org/other:v2")

    assert index(store)["code"].stored_as != first
    assert places(store, "postage")[0] == "prices.py:5"


def test_a_passage_that_overflows_the_embedders_window_still_gets_a_vector(store, ollama):
    index(store)
    ollama.models[-1] = replace(EMBEDDER, window=10, info={"llama.context_length": 256})
    write(store, {"a.py": "def a():\n    return 'rebate rebate rebate rebate rebate rebate rebate'\n"})

    assert "a.py:1" in places(store, "discount")


def test_an_interrupted_index_goes_on_where_it_stopped(store, ollama, monkeypatch):
    write(store, {"many.py": functions(100)})
    answer = ollama.answer
    with monkeypatch.context() as patch, pytest.raises(BackendError):
        gone = 404, {"error": "gone"}
        patch.setattr(ollama, "answer", lambda *call: gone if len(ollama.embedded) > 60 else answer(*call))
        index(store)

    assert index(store)["code"].embedded == 105 - 64


@pytest.mark.parametrize("pattern", ["*.db", "vectors-*/chroma.sqlite3"])
def test_a_damaged_index_is_rebuilt_and_no_memory_is_lost(store, ollama, large, pattern):
    cli(store, "memory", "add", "Shipping is charged in cents.")
    cli(store, "index")
    next((store / ".git/ruchat/index").glob(pattern)).write_bytes(b"rubbish" * 2000)

    assert places(store, "postage")[0] == "prices.py:5"
    assert search(store, "postage", "memory").hits[0].text == "Shipping is charged in cents."


def test_a_kill_while_chroma_is_written_and_two_indexers_at_once_do_no_harm(store, ollama, large):
    write(store, {"many.py": functions(400)})
    options = {"cwd": store, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command("index"), **options) as victim:
        until(lambda: any((store / ".git/ruchat/index").glob("vectors-*/chroma.sqlite3")))
        victim.kill()
    rivals = [subprocess.Popen(command("index"), **options) for _ in range(2)]

    assert [rival.wait() for rival in rivals] == [0, 0]
    # Counted, since an approximate search can miss the best of so many vectors that are alike.
    [folder] = (store / ".git/ruchat/index").glob("vectors-*/chroma.sqlite3")
    with closing(sqlite3.connect(folder)) as database:
        [(stored,)] = database.execute("SELECT count(*) FROM embeddings")
    assert stored == sum(each["passages"] for each in as_json(store, "index")["collections"]) > 400
    assert search(store, "postage").by_meaning


def test_without_an_embedder_search_is_lexical_and_says_so(store, ollama):
    ollama.models.pop()
    cli(store, "index")
    found = as_json(store, "search", "shipping")

    assert found["mode"] == "lexical" and "no embedding model" in found["warnings"][0]
    assert (found["hits"][0]["file"], found["hits"][0]["start"]) == ("prices.py", 5)


def test_without_the_chroma_server_index_fails_and_search_goes_on(store, ollama, monkeypatch):
    monkeypatch.setenv("CHROMA_SERVER", f"127.0.0.1:{free_port()}")
    done, found = cli(store, "index"), search(store, "postage")

    assert done.returncode and "cannot be reached" in done.stderr
    assert found.hits[0].name == "shipping" and "cannot be reached" in found.warnings[0]


@pytest.mark.live
def test_a_real_embedder_finds_code_that_shares_no_word_with_the_query(store, live_embedder, large):
    assert index(store)["code"].embedding_model
    assert places(store, "authenticate an account")[0] == "cli/login.js:1"
