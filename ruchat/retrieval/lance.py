"""LanceDB as the vector store. It comes with the `lancedb` extra."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruchat.core.data import batched
from ruchat.core.errors import UsageError
from ruchat.core.retrieval import Vector
from ruchat.retrieval.chroma import embedded_errors

_AT_ONCE = 2_000


class Lance:
    """A table needs its dimension, so until its first vector a collection is only a marker file."""

    def __init__(self, folder: Path) -> None:
        try:
            import lancedb
        except ImportError as error:
            raise UsageError(
                'vector_store is "lancedb", which is not installed.',
                "In ruchat's folder, run: pip install '.[lancedb]'",
            ) from error
        self._folder = folder
        with embedded_errors("LanceDB"):
            folder.mkdir(parents=True, exist_ok=True)
            self._db: Any = lancedb.connect(folder)

    @embedded_errors("LanceDB")
    def create(self, collection: str) -> bool:
        is_new = not self._marker(collection).exists()
        self._marker(collection).touch()
        return is_new

    @embedded_errors("LanceDB")
    def drop(self, collection: str) -> None:
        self._db.drop_table(collection, ignore_missing=True)
        self._marker(collection).unlink(missing_ok=True)

    @embedded_errors("LanceDB")
    def count(self, collection: str) -> int:
        table = self._table(collection)
        return 0 if table is None else int(table.count_rows())

    @embedded_errors("LanceDB")
    def upsert(self, collection: str, ids: Sequence[str], vectors: Sequence[Vector]) -> None:
        latest = dict(zip(ids, vectors, strict=True))
        rows = [{"id": id, "vector": list(map(float, vector))} for id, vector in latest.items()]
        if not rows:
            return
        if (table := self._table(collection)) is None:
            self._db.create_table(collection, rows)
        else:
            table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(rows)

    @embedded_errors("LanceDB")
    def delete(self, collection: str, ids: Sequence[str]) -> None:
        if (table := self._table(collection)) is not None:
            for batch in batched(ids, _AT_ONCE):
                quoted = ", ".join("'" + id.replace("'", "''") + "'" for id in batch)
                table.delete(f"id IN ({quoted})")

    @embedded_errors("LanceDB")
    def nearest(self, collection: str, vector: Vector, count: int) -> list[str]:
        if (table := self._table(collection)) is None:
            return []
        query = table.search(list(vector)).distance_type("cosine").select(["id", "_distance"]).limit(count)
        return [row["id"] for row in query.to_list()]

    def close(self) -> None:
        del self._db

    def _marker(self, collection: str) -> Path:
        return self._folder / f"{collection}.created"

    def _table(self, collection: str) -> Any:
        return self._db.open_table(collection) if (self._folder / f"{collection}.lance").exists() else None
