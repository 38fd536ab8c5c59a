"""One contract for every vector store."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from ruchat.core.retrieval import VectorStoreError
from ruchat.retrieval.chroma import EmbeddedChroma, ServedChroma
from ruchat.retrieval.lance import Lance
from tests.support.agent import free_port
from tests.support.fake_ollama import FakeOllama


@pytest.fixture(params=["embedded", "served", "lancedb"])
def reopen(request, tmp_path):
    pytest.importorskip("lancedb" if request.param == "lancedb" else "chromadb")
    if request.param == "served":
        url = request.getfixturevalue("chroma_server")
        return lambda: closing(ServedChroma(url, "token", "our-tenant", tmp_path.name))
    return lambda: closing({"embedded": EmbeddedChroma, "lancedb": Lance}[request.param](tmp_path))


@pytest.fixture
def vectors(reopen):
    with reopen() as store:
        store.create("things")
        yield store


def test_creating_and_dropping_may_be_repeated(vectors):
    vectors.upsert("things", ["a"], [[1, 0]])
    assert not vectors.create("things") and vectors.count("things") == 1
    vectors.drop("things")
    vectors.drop("things")
    assert vectors.create("things") and vectors.count("things") == 0
    assert vectors.nearest("things", [1, 0, 0], 3) == []


def test_nearness_is_by_angle_and_not_by_length(vectors):
    vectors.upsert("things", ["short", "long", "opposite"], [[1.0, 0.5], [100.0, 1.0], [-1.0, 0.0]])
    assert vectors.nearest("things", [1.0, 0.0], 10) == ["long", "short", "opposite"]
    assert vectors.nearest("things", [1.0, 0.0], 1) == ["long"]


def test_the_last_write_of_an_id_wins(vectors):
    vectors.upsert("things", ["a", "b"], [[1, 0], [1, 1]])
    vectors.upsert("things", ["a", "a"], [[1, 0], [0, 1]])
    assert vectors.count("things") == 2 and vectors.nearest("things", [1, 0], 2) == ["b", "a"]


def test_only_the_named_ids_are_deleted(vectors):
    vectors.upsert("things", [], [])
    vectors.delete("things", [])
    vectors.upsert("things", ["it's", "other"], [[1, 0], [0, 1]])
    vectors.delete("things", ["it's", "unknown') OR (1=1"])
    assert vectors.nearest("things", [1, 0], 5) == ["other"]


def test_a_write_may_exceed_any_batch_limit(vectors):
    ids = [str(number) for number in range(5_500)]
    vectors.upsert("things", ids, [[1.0, number / 100] for number in range(5_500)])
    assert vectors.count("things") == 5_500
    vectors.delete("things", ids[1:])
    assert vectors.count("things") == 1


def test_another_dimension_is_our_own_error(vectors):
    vectors.upsert("things", ["a"], [[1, 0]])
    with pytest.raises(VectorStoreError):
        vectors.nearest("things", [1, 0, 0], 1)


def test_collections_are_apart_and_last(reopen):
    with reopen() as store:
        for name, vector in (("flat", [1, 0]), ("deep", [1, 0, 0])):
            store.create(name)
            store.upsert(name, [name], [vector])
    with reopen() as store:
        assert store.nearest("flat", [1, 0], 5) == ["flat"]


@pytest.mark.parametrize(
    "content",
    [b"CHROMA_API_IMPL=chromadb.api.fastapi.FastAPI\nCHROMA_SERVER_HOST=127.0.0.1\n", b"PASS=\xff\xfe\n"],
)
def test_chroma_does_not_read_the_repositorys_dotenv(tmp_path, content):
    pytest.importorskip("chromadb")
    (tmp_path / ".env").write_bytes(content + b"CHROMA_SERVER_HTTP_PORT=%d\n" % free_port())
    script = "from ruchat.retrieval.chroma import *; print(EmbeddedChroma(Path('db')).create('things'))"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, env=os.environ)
    assert done.stdout == b"True\n" and (tmp_path / "db" / "chroma.sqlite3").exists(), done.stderr


def test_the_server_gets_the_token_and_no_proxy_does(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    with FakeOllama() as other, pytest.raises(VectorStoreError, match="answered 404") as failure:
        ServedChroma(other.url, "s3cret", "tenant", "base").count("things")
    path, _, headers = other.calls[0]
    assert "/tenants/tenant/databases/base/" in path and headers["X-Chroma-Token"] == "s3cret"
    assert "s3cret" not in str(failure.value)


def test_chromas_own_embedder_which_would_download_a_model_is_never_called(tmp_path, monkeypatch):
    pytest.importorskip("chromadb")
    store = EmbeddedChroma(tmp_path)
    monkeypatch.setattr(
        "chromadb.utils.embedding_functions.onnx_mini_lm_l6_v2.ONNXMiniLM_L6_V2.__call__",
        lambda self, input: pytest.fail("Chroma embedded a text."),
    )
    store.create("things")
    store.upsert("things", ["a"], [[1.0, 0.0]])
    assert store.nearest("things", [1.0, 0.0], 1) == ["a"]
    with pytest.raises(ValueError, match="embedding function"):
        store._get("things").query(query_texts=["a text"])
    store.close()


def test_a_write_keeps_to_the_servers_own_limit():
    collection, ids = "/api/v2/tenants/t/databases/d/collections/things", [str(n) for n in range(700)]
    with FakeOllama() as server:
        server.overrides["/api/v2/pre-flight-checks"] = 200, {"max_batch_size": 300}
        server.overrides[collection] = server.overrides[f"{collection}/upsert"] = 200, {"id": "things"}
        ServedChroma(server.url, "", "t", "d").upsert("things", ids, [[1.0]] * len(ids))
    assert [len(body["ids"]) for path, body, _ in server.calls if path.endswith("upsert")] == [300, 300, 100]
