"""Downloads from Hugging Face that survive an interruption and are checked against the hub's checksums."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from ruchat.core.errors import BackendError, UsageError
from ruchat.models.install.blobs import Blob, OnProgress, Progress

_PAUSES_SECONDS = (0, 1, 4)  # before each try
_TIMEOUT = httpx.Timeout(300, connect=15)  # a mirror may fetch a whole file before it answers
_RETRY = "Check the network and HF_ENDPOINT, then run the command again; it goes on where it stopped."


@dataclass(frozen=True)
class HubFile:
    name: str
    size: int
    checksum: str
    is_large: bool  # the checksum is then the content's SHA-256; otherwise it is git's object id


class Hub:
    """One model's repository."""

    def __init__(self, client: httpx.AsyncClient, repository: str) -> None:
        self._client = client
        self._repository = repository

    async def files(self) -> dict[str, HubFile]:
        found: list[HubFile] = []
        url: str | None = f"/api/models/{self._repository}/tree/main?recursive=true"
        while url:
            response = await self._client.get(url)
            self._check(response)
            try:
                found += [_hub_file(entry) for entry in response.json() if entry["type"] == "file"]
            except (ValueError, KeyError, TypeError) as error:
                raise BackendError(f"{response.url.host} sent no list of files.", _RETRY) from error
            url = response.links.get("next", {}).get("url")
        return {file.name: file for file in found}

    async def download(self, file: HubFile, target: Path, on_progress: OnProgress) -> None:
        """Completes whatever is already at `target`."""
        target.parent.mkdir(parents=True, exist_ok=True)
        for pause in _PAUSES_SECONDS:
            await asyncio.sleep(pause)
            target.touch()
            try:
                if target.stat().st_size < file.size:
                    await self._fetch_rest(file, target, on_progress)
            except (httpx.TransportError, httpx.HTTPStatusError) as error:
                problem = _describe(error)
                continue
            if target.stat().st_size < file.size:
                problem = "it ended early"
            elif await _is_intact(file, target, on_progress):
                return
            else:
                problem = "it does not match its checksum"
                target.unlink()
        raise BackendError(f"The download of {file.name} failed: {problem}.", _RETRY)

    async def _fetch_rest(self, file: HubFile, target: Path, on_progress: OnProgress) -> None:
        have = target.stat().st_size
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
        url = f"/{self._repository}/resolve/main/{quote(file.name)}"
        async with self._client.stream("GET", url, headers=headers) as response:
            self._check(response)
            with target.open("ab" if response.status_code == httpx.codes.PARTIAL_CONTENT else "wb") as out:
                async for piece in response.aiter_bytes():
                    out.write(piece)
                    on_progress(Progress(f"downloading {file.name}", out.tell(), file.size))
                    if out.tell() > file.size:
                        break

    def _check(self, response: httpx.Response) -> None:
        if response.status_code in (401, 403, 404):
            raise UsageError(
                f"{self._repository} is no folder here, and {self._client.base_url.host} does not offer it "
                f"(HTTP {response.status_code}).",
                "Check the name. For a private or gated model, accept its licence and set HF_TOKEN.",
            )
        response.raise_for_status()


@asynccontextmanager
async def open_hub(repository: str) -> AsyncIterator[Hub]:
    endpoint = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
    token = os.environ.get("HF_TOKEN", "").strip()
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        client = httpx.AsyncClient(
            base_url=endpoint, headers=headers, timeout=_TIMEOUT, follow_redirects=True
        )
    except (httpx.InvalidURL, ImportError, ValueError) as error:  # ImportError: a SOCKS proxy
        raise UsageError(
            f"Hugging Face cannot be called: {error}", "Check HF_ENDPOINT, HF_TOKEN and the proxy variables."
        ) from error
    try:
        async with client:
            yield Hub(client, repository)
    except httpx.HTTPError as error:
        raise BackendError(f"{endpoint} cannot be reached: {_describe(error)}.", _RETRY) from error


def _hub_file(entry: dict[str, Any]) -> HubFile:
    large = entry.get("lfs")
    return HubFile(entry["path"], int(entry["size"]), (large or entry)["oid"], bool(large))


async def _is_intact(file: HubFile, path: Path, on_progress: OnProgress) -> bool:
    algorithm, head = ("sha256", b"") if file.is_large else ("sha1", b"blob %d\0" % file.size)
    return await Blob(path, head).checksum(algorithm, f"verifying {file.name}", on_progress) == file.checksum


def _describe(error: httpx.HTTPError) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"HTTP {error.response.status_code}"
    return str(error) or type(error).__name__
