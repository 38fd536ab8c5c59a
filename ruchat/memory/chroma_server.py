"""A Chroma server, by its HTTP API: Chroma's own client has no timeout, and sends loopback to a proxy."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import httpx

from ruchat.core.batches import batched
from ruchat.core.errors import UsageError
from ruchat.core.retrieval import Vector, VectorStoreError
from ruchat.core.text import clip

_AT_ONCE = 500  # a request's body is limited too
_DEFAULT_PORT = 8000
_TIMEOUT = httpx.Timeout(20, connect=3)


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
        for batch in map(dict, batched(dict(zip(ids, vectors, strict=True)).items(), _AT_ONCE)):
            self._send("POST", f"{path}/upsert", {"ids": list(batch), "embeddings": list(batch.values())})

    def delete(self, collection: str, ids: Sequence[str]) -> None:
        for batch in batched(set(ids), _AT_ONCE):
            self._send("POST", f"{self._path(collection)}/delete", {"ids": batch})

    def nearest(self, collection: str, vector: Vector, count: int) -> list[str]:
        question = {"query_embeddings": [vector], "n_results": count, "include": []}
        return list(self._send("POST", f"{self._path(collection)}/query", question)["ids"][0])

    def close(self) -> None:
        self._client.close()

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
