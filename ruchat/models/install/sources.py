"""What to import: the files of one model, on this machine or on Hugging Face."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path

from filelock import FileLock, Timeout

from ruchat.core.errors import UsageError
from ruchat.core.text import regex
from ruchat.models.client import RetryPolicy
from ruchat.models.install.store import Blob, OnProgress, Progress
from ruchat.models.server import TransientError

_RETRIES = RetryPolicy(backoff=(1, 4), deadline=inf)
_HUB_SECONDS = 300  # a mirror may fetch a whole file before it answers
_TRY_AGAIN = "Check the network and HF_ENDPOINT, then run the command again; it goes on where it stopped."
_HUB_NAME = regex(r"(?:(?:https://)?(?:huggingface|hf)\.co/)?(\w[\w.-]*/\w[\w.-]*)/?", re.ASCII)
# These patterns also keep a name that a server sent from leaving the download folder.
_WEIGHTS = regex(r"model[\w.-]*\.safetensors")
_GGUF = regex(r"(?!mmproj)\w[^/\\]*\.gguf", re.IGNORECASE)
_SETTINGS = regex(
    r"(config|generation_config|tokenizer|tokenizer_config|special_tokens_map|added_tokens|modules"
    r"|sentence_bert_config|preprocessor_config|model\.safetensors\.index|\d+_\w+/config)\.json"
    r"|tokenizer\.model|chat_template\.jinja"
)
_SIZE = regex(r"[-_](\d+(?:\.\d+)?[bm])(?=[-_.]|$)")


@dataclass(frozen=True)
class HubFile:
    name: str
    size: int
    checksum: str
    is_large: bool  # the checksum is then the content's SHA-256; otherwise it is git's object id


@dataclass(frozen=True)
class ModelSource:
    title: str
    files: dict[str, Path]
    version: str  # changes whenever a file does
    download: "Download | None" = None  # none, where the files are the user's


class Download:
    """`hf_hub_download` neither resumes an earlier command's download nor checks a sum; this does both."""

    def __init__(self, repository: str, quantize: str | None, folder: Path) -> None:
        from huggingface_hub import HfApi, constants, hf_hub_url
        from huggingface_hub.utils.tqdm import disable_progress_bars

        constants.HF_HUB_DISABLE_TELEMETRY = True
        constants.HF_HUB_DOWNLOAD_TIMEOUT = max(constants.HF_HUB_DOWNLOAD_TIMEOUT, _HUB_SECONDS)
        disable_progress_bars()
        self.folder, self._repository = folder, repository
        self._endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        token = os.environ.get("HF_TOKEN", "").strip()
        api = HfApi(self._endpoint, token=token or False)
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.files: dict[HubFile, str] = {}  # with its address
        with self._reporting():
            # Not from the listing of its folders, which a mirror may lack.
            listed = api.model_info(repository, timeout=_HUB_SECONDS).siblings or ()
            for name in _model_files(repository, [each.rfilename for each in listed], quantize):
                url = hf_hub_url(repository, name, endpoint=self._endpoint)
                found = api.get_hf_file_metadata(url=url, timeout=_HUB_SECONDS)
                checksum = found.etag or ""
                self.files[HubFile(name, found.size or 0, checksum, len(checksum) == 64)] = url

    async def run(self, on_progress: OnProgress) -> None:
        for file in sorted(self.files, key=lambda file: file.size):
            await _RETRIES.run(partial(self._complete, file, on_progress))

    async def _complete(self, file: HubFile, on_progress: OnProgress) -> None:
        from huggingface_hub.file_download import http_get

        path = self.folder / file.name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as out, self._reporting():  # closing it ends the thread, at its next write
            if out.tell() < file.size:
                get = partial(http_get, self.files[file], out, resume_size=out.tell(), headers=self._headers)
                getting = asyncio.ensure_future(asyncio.to_thread(get))
                try:
                    while not getting.done() and out.tell() <= file.size:
                        await asyncio.wait([getting], timeout=0.2)
                        on_progress(Progress(f"downloading {file.name}", out.tell(), file.size))
                finally:
                    was_running = getting.cancel()
                if not was_running:
                    getting.result()
        algorithm, head = ("sha256", b"") if file.is_large else ("sha1", b"blob %d\0" % file.size)
        if await Blob(path, head).checksum(algorithm, f"verifying {file.name}", on_progress) != file.checksum:
            path.unlink()
            raise TransientError(f"The download of {file.name} does not match its checksum.", _TRY_AGAIN)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        import httpx2
        from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

        try:
            yield
        except (httpx2.InvalidURL, ImportError, OfflineModeIsEnabled) as error:  # ImportError: a SOCKS proxy
            remedy = "Check HF_ENDPOINT, HF_TOKEN and the proxy variables."
            raise UsageError(f"Hugging Face cannot be called: {error}", remedy) from error
        except (httpx2.HTTPError, ValueError, KeyError, TypeError) as error:  # the last three: not its JSON
            status = error.response.status_code if isinstance(error, HfHubHTTPError) else 0
            reason = f"HTTP {status}" if status else str(error) or type(error).__name__
            cause = f"{self._endpoint} did not send {self._repository} ({reason})"
            if status in (401, 403, 404):
                remedy = "Check the name. For a private or gated model, accept its licence and set HF_TOKEN."
                raise UsageError(f"{cause}, and it is no folder here.", remedy) from error
            raise TransientError(f"{cause}.", _TRY_AGAIN) from error


@asynccontextmanager
async def open_source(source: str, quantize: str | None, downloads: Path) -> AsyncIterator[ModelSource]:
    path = Path(source).expanduser().absolute()
    if source and path.is_file():
        yield _on_disk(path.stem, {"model.gguf": path})
    elif source and path.is_dir():
        names = [file.relative_to(path).as_posix() for depth in ("*", "*/*") for file in path.glob(depth)]
        chosen = _model_files(source, names, quantize)
        yield _on_disk(path.resolve().name, {name: path / name for name in chosen})
    elif match := _HUB_NAME.fullmatch(source):
        download = await asyncio.to_thread(
            Download, match[1], quantize, downloads / match[1].replace("/", "--")
        )
        files = {file.name: download.folder / file.name for file in download.files}
        downloads.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(f"{download.folder}.lock", timeout=0):
                yield ModelSource(match[1].partition("/")[2], files, repr(tuple(download.files)), download)
        except Timeout as error:
            raise UsageError(f"{match[1]} is already being imported.", "Wait for that to end.") from error
    else:
        raise UsageError(
            f"{source!r} is not a folder, a file or a Hugging Face name.",
            "Give a path, or a name such as HuggingFaceTB/SmolLM2-1.7B-Instruct.",
        )


def _on_disk(title: str, files: dict[str, Path]) -> ModelSource:
    stamps = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files.values()]
    return ModelSource(title, files, repr(stamps))


def default_name(title: str) -> str:
    """In the style of Ollama's library: SmolLM2-1.7B-Instruct becomes smollm2:1.7b."""
    words = re.sub(r"[^a-z0-9._]+", "-", title.lower()).strip("-._")
    return _SIZE.sub(r":\1", re.sub(r"-(instruct|it|gguf)(?=[-.]|$)", "", words), count=1) or "imported"


def _model_files(source: str, names: Collection[str], quantize: str | None) -> list[str]:
    if weights := sorted(filter(_WEIGHTS.fullmatch, names)):
        for needed in (("config.json",), ("tokenizer.json", "tokenizer.model")):
            if not any(name in names for name in needed):
                raise UsageError(
                    f"{source} has weights but no {needed[0]}.", "Import the model's whole repository."
                )
        return weights + sorted(filter(_SETTINGS.fullmatch, names))
    ggufs = sorted(filter(_GGUF.fullmatch, names))
    if not ggufs:
        raise UsageError(
            f"{source} holds neither model*.safetensors nor a GGUF file.",
            "Import a copy of the model in one of these formats.",
        )
    fitting = ggufs if len(ggufs) == 1 else [name for name in ggufs if (quantize or "q8_0") in name.lower()]
    if len(fitting) != 1:
        raise UsageError(
            f"{source} holds several GGUF files: {', '.join(ggufs)}.",
            "Choose one with --quantize, or give the path of a single file.",
        )
    return fitting
