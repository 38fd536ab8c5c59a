"""Chroma as the vector store: embedded, or a server."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property, partialmethod
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from ruchat.core.data import batched
from ruchat.core.errors import UsageError
from ruchat.core.retrieval import Vector, VectorStoreError
from ruchat.core.text import clip

_AT_ONCE = 500  # a request's body is limited too
_DEFAULT_PORT = 8000
_TIMEOUT = httpx.Timeout(20, connect=3)


@contextlib.contextmanager
def embedded_errors(store: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if isinstance(error, Exception) or type(error).__name__ == "PanicException":  # Rust's is no Exception
            raise VectorStoreError(f"{store} failed: {error}.") from error
        raise


class EmbeddedChroma:
    @embedded_errors("Chroma")
    def __init__(self, folder: Path) -> None:
        from unittest.mock import patch

        from pydantic_settings import BaseSettings

        # Its import reads a `.env` in the working folder, where a repository could point it at any server.
        with patch.object(BaseSettings, "__init__", partialmethod(BaseSettings.__init__, _env_file=None)):
            import chromadb

        options: dict[str, Any] = {"_env_file": None, "chroma_api_impl": "chromadb.api.rust.RustBindingsAPI"}
        settings = chromadb.Settings(
            anonymized_telemetry=False, chroma_otel_collection_endpoint="", **options
        )
        # A client that failed to start would stay in Chroma's cache, and spoil the next one for its folder.
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(chromadb.api.client.SharedSystemClient.clear_system_cache)
            self._client: Any = chromadb.PersistentClient(str(folder), settings)
            on_failure.pop_all()

    @embedded_errors("Chroma")
    def create(self, collection: str) -> bool:
        if self._has(collection):
            return False
        self._client.create_collection(
            collection, configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )
        return True

    @embedded_errors("Chroma")
    def drop(self, collection: str) -> None:
        if self._has(collection):
            self._client.delete_collection(collection)

    @embedded_errors("Chroma")
    def count(self, collection: str) -> int:
        return int(self._get(collection).count())

    @embedded_errors("Chroma")
    def upsert(self, collection: str, ids: Sequence[str], vectors: Sequence[Vector]) -> None:
        for batch in batched(dict(zip(ids, vectors, strict=True)).items(), self._client.get_max_batch_size()):
            self._get(collection).upsert([id for id, _ in batch], [list(vector) for _, vector in batch])

    @embedded_errors("Chroma")
    def delete(self, collection: str, ids: Sequence[str]) -> None:
        for batch in batched(set(ids), self._client.get_max_batch_size()):
            self._get(collection).delete(batch)

    @embedded_errors("Chroma")
    def nearest(self, collection: str, vector: Vector, count: int) -> list[str]:
        return list(self._get(collection).query([list(vector)], n_results=count, include=[])["ids"][0])

    @embedded_errors("Chroma")
    def close(self) -> None:
        self._client.close()

    def _has(self, collection: str) -> bool:
        return any(each.name == collection for each in self._client.list_collections())

    def _get(self, collection: str) -> Any:
        # Given a text, Chroma would download a model of its own. It is only ever given vectors.
        return self._client.get_collection(collection, embedding_function=None)


class ServedChroma:
    def __init__(self, server: str, token: str, tenant: str, database: str) -> None:
        try:
            url = httpx.URL(server if "://" in server else f"http://{server}")
            if url.scheme not in ("http", "https") or not url.host:
                raise httpx.InvalidURL(server)
        except httpx.InvalidURL:
            raise UsageError("CHROMA_SERVER cannot be read.", "Write it as http://HOST:PORT.") from None
        if not (token.isascii() and token.isprintable()):
            raise UsageError("CHROMA_TOKEN holds a character that no header can carry.", "Copy it again.")
        url = url if "://" in server or url.port else url.copy_with(port=_DEFAULT_PORT)
        self._address = url.netloc.decode()
        headers = {"X-Chroma-Token": token, "Authorization": f"Bearer {token}"} if token else {}
        self._client = httpx.Client(
            base_url=f"{str(url).rstrip('/')}/api/v2", headers=headers, timeout=_TIMEOUT, trust_env=False
        )
        self._homes = (("/tenants", tenant), (f"/tenants/{quote(tenant, safe='')}/databases", database))
        self._collections = f"{self._homes[1][0]}/{quote(database, safe='')}/collections"

    def create(self, collection: str) -> bool:
        """The tenant and the database are made too, where they are missing."""
        if self._find(self._collections, collection):
            return False
        for parent, name in self._homes:
            if not self._find(parent, name):
                self._send("POST", parent, {"name": name})
        wanted = {"name": collection, "get_or_create": True, "configuration": {"hnsw": {"space": "cosine"}}}
        self._send("POST", self._collections, wanted)
        return True

    def drop(self, collection: str) -> None:
        self._send("DELETE", f"{self._collections}/{collection}", may_be_missing=True)

    def count(self, collection: str) -> int:
        return int(self._send("GET", f"{self._path(collection)}/count"))

    def upsert(self, collection: str, ids: Sequence[str], vectors: Sequence[Vector]) -> None:
        path = self._path(collection)
        for batch in map(dict, batched(dict(zip(ids, vectors, strict=True)).items(), self._at_once)):
            self._send("POST", f"{path}/upsert", {"ids": list(batch), "embeddings": list(batch.values())})

    def delete(self, collection: str, ids: Sequence[str]) -> None:
        for batch in batched(set(ids), self._at_once):
            self._send("POST", f"{self._path(collection)}/delete", {"ids": batch})

    def nearest(self, collection: str, vector: Vector, count: int) -> list[str]:
        question = {"query_embeddings": [vector], "n_results": count, "include": []}
        return list(self._send("POST", f"{self._path(collection)}/query", question)["ids"][0])

    def close(self) -> None:
        self._client.close()

    @cached_property
    def _at_once(self) -> int:
        said = self._send("GET", "/pre-flight-checks", may_be_missing=True)
        limit = said.get("max_batch_size") if isinstance(said, dict) else None
        return min(limit, _AT_ONCE) if isinstance(limit, int) and limit > 0 else _AT_ONCE

    def _path(self, collection: str) -> str:
        found = self._send("GET", f"{self._collections}/{collection}")
        if not isinstance(found, dict) or "id" not in found:
            raise self._error("does not answer like Chroma")
        return f"{self._collections}/{found['id']}"

    def _find(self, parent: str, name: str) -> bool:
        return self._send("GET", f"{parent}/{quote(name, safe='')}", may_be_missing=True) is not None

    def _send(self, method: str, path: str, body: Any = None, *, may_be_missing: bool = False) -> Any:
        try:
            response = self._client.request(method, path, json=body)
            if may_be_missing and response.status_code == httpx.codes.NOT_FOUND:
                return None
            if not response.is_success:
                raise self._error(f"answered {response.status_code} ({clip(response.text.strip(), 200)})")
            return response.json()
        except httpx.HTTPError as error:
            raise self._error(f"cannot be reached ({str(error) or type(error).__name__})") from error
        except ValueError as error:
            raise self._error("does not answer like Chroma") from error

    def _error(self, what: str) -> VectorStoreError:
        return VectorStoreError(
            f"The Chroma server at {self._address} {what}.",
            "Check CHROMA_SERVER and CHROMA_TOKEN, or unset them to keep the index on this machine.",
        )
