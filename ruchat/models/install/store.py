"""The calls that change which models an Ollama server has, and the large files that they take."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from ruchat.core.errors import BackendError, UsageError
from ruchat.core.text import regex
from ruchat.models.connection import Connection

# Behind a firewall that drops packets, Ollama waits far longer than anyone wants to.
_REGISTRY_SECONDS = 20.0
_TIMEOUT = httpx.Timeout(None, connect=5)  # converting a large model is silent for minutes
_NAME = regex(r"(\w[\w.:-]*/)?(\w[\w-]*/)?\w[\w.-]{0,79}(:\w[\w.-]{0,79})?", re.ASCII)
_STORED_FILE = regex(r"^FROM (.*sha256-([0-9a-f]{64}))$", re.MULTILINE)
_PIECE_BYTES = 1 << 20


@dataclass(frozen=True)
class Progress:
    activity: str
    done_bytes: int = 0
    total_bytes: int | None = None  # None where there is nothing to count


OnProgress = Callable[[Progress], None]


@dataclass(frozen=True)
class Blob:
    """`head`, then the file from `offset` on: a file with a new beginning, without a copy on disk."""

    path: Path
    head: bytes = b""
    offset: int = 0

    @property
    def size(self) -> int:
        return len(self.head) + self.path.stat().st_size - self.offset

    async def pieces(self, activity: str, on_progress: OnProgress) -> AsyncIterator[bytes]:
        done, total = len(self.head), self.size
        if self.head:
            yield self.head
        with self.path.open("rb") as file:
            file.seek(self.offset)
            while piece := file.read(_PIECE_BYTES):
                yield piece
                done += len(piece)
                on_progress(Progress(activity, done, total))
                await asyncio.sleep(0)  # lets Ctrl-C in

    async def checksum(self, algorithm: str, activity: str, on_progress: OnProgress) -> str:
        digest = hashlib.new(algorithm)
        async for piece in self.pieces(activity, on_progress):
            digest.update(piece)
        return digest.hexdigest()


@dataclass(frozen=True)
class StoredModel:
    settings: dict[str, Any]
    files: dict[str, Path]  # by digest, as the server's machine sees them; the weights come first


def full_name(name: str) -> str:
    """The name as the server lists it."""
    if not _NAME.fullmatch(name):
        raise UsageError(f"{name!r} is not a model name.", "Write it as NAME or NAME:TAG, without spaces.")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


class ModelStore:
    def __init__(self, connection: Connection, on_progress: OnProgress) -> None:
        self._connection = connection
        self._on_progress = on_progress
        try:
            import ollama
        except (ImportError, ValueError) as error:  # the package builds a client from the environment
            raise UsageError(
                f"The ollama package cannot start: {error}",
                "Unset ALL_PROXY, and write OLLAMA_HOST as HOST:PORT.",
            ) from error
        self._ollama = ollama.AsyncClient(
            connection.url, transport=connection.transport, trust_env=False, timeout=_TIMEOUT
        )

    async def digest(self, name: str) -> str | None:
        """None when the server has no such model."""
        with self._reporting("list its models"):
            listed = (await self._ollama.list()).models
        return next((each.digest for each in listed if (each.model or "").lower() == name.lower()), None)

    async def pull(self, name: str) -> None:
        remedy = "Check the name and the server's network, or use `ruchat model import` with Hugging Face."
        try:
            with self._reporting(f"pull {name}", remedy):
                async with asyncio.timeout(_REGISTRY_SECONDS) as timeout:
                    status = ""
                    async for update in await self._ollama.pull(name, stream=True):
                        if update.status != "pulling manifest":
                            timeout.reschedule(None)
                        status = self._forward(update.status, update.completed, update.total)
        except TimeoutError as error:
            raise BackendError(f"Ollama got no answer from the registry of {name}.", remedy) from error
        _require_success(status, f"pull {name}")

    async def upload(self, label: str, blob: Blob) -> str:
        digest = "sha256:" + await blob.checksum("sha256", f"reading {label}", self._on_progress)
        client, url = self._connection.client, f"/api/blobs/{digest}"
        with self._reporting(f"store {label}", "Check the free space on the server's disk."):
            if not (await client.head(url)).is_success:
                pieces = blob.pieces(f"sending {label}", self._on_progress)
                (await client.post(url, content=pieces, timeout=_TIMEOUT)).raise_for_status()
        return digest

    async def create(
        self,
        name: str,
        files: dict[str, str],
        quantize: str | None = None,
        template: str | None = None,
        stop: tuple[str, ...] = (),
    ) -> None:
        remedy = "If Ollama cannot convert this architecture or quantize in this way, import a GGUF file."
        parameters = {"stop": list(stop)} if stop else None
        status = ""
        with self._reporting("create the model", remedy):
            async for update in await self._ollama.create(
                name, quantize=quantize, files=files, template=template, parameters=parameters, stream=True
            ):
                status = self._forward(update.status, update.completed, update.total)
        _require_success(status, "create the model")

    async def stored(self, name: str) -> StoredModel:
        with self._reporting(f"show {name}"):
            shown = await self._ollama.show(name)
        files = _STORED_FILE.findall(shown.modelfile or "")
        return StoredModel(
            dict(shown.modelinfo or {}), {f"sha256:{digest}": Path(path) for path, digest in files}
        )

    async def delete(self, name: str) -> None:
        """A model that is not there is fine."""
        with self._reporting(f"delete {name}"):
            await self._connection.client.request("DELETE", "/api/delete", json={"model": name})

    def _forward(self, status: str | None, done: int | None, total: int | None) -> str:
        activity = re.sub(r" sha256:\w+", "", status or "")
        if activity != "success":
            self._on_progress(Progress(activity, done or 0, total))
        return activity

    @contextmanager
    def _reporting(self, action: str, remedy: str = "See the server's log.") -> Iterator[None]:
        from ollama import ResponseError

        try:
            yield
        except ResponseError as error:
            raise UsageError(f"Ollama could not {action}: {error.error.rstrip('.')}.", remedy) from error
        except httpx.HTTPStatusError as error:
            reason = error.response.text.strip()[:300] or f"HTTP {error.response.status_code}"
            raise BackendError(f"Ollama could not {action}: {reason}.", remedy) from error
        except (ConnectionError, httpx.TransportError, ValueError) as error:  # ValueError: not its JSON
            raise BackendError(
                f"Ollama does not answer at {self._connection.url}, so it could not {action}.",
                "Start it with `ollama serve` or correct OLLAMA_HOST, then run the command again.",
            ) from error


def _require_success(last_status: str, action: str) -> None:
    if last_status != "success":
        raise BackendError(f"Ollama stopped before it could {action}.", "Run the command again.")
