"""Chroma, embedded. Only one process may have it open at a time."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ruchat.core.batches import batched
from ruchat.core.retrieval import Vector, VectorStoreError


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
        # It reads a `.env` in the working folder, where a repository could point it at any server.
        with tempfile.TemporaryDirectory() as empty, contextlib.chdir(empty):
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
