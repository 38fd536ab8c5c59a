"""What to import: the files of one model, on this machine or on Hugging Face."""

import re
import shutil
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from ruchat.core.errors import UsageError
from ruchat.core.text import regex
from ruchat.models.install.blobs import OnProgress
from ruchat.models.install.hub import Hub, HubFile, open_hub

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


class ModelSource(Protocol):
    @property
    def title(self) -> str: ...

    def version(self) -> str:
        """Changes whenever a file does, and is cheap to find."""

    async def fetch(self, on_progress: OnProgress) -> dict[str, Path]: ...

    def discard_downloads(self) -> None: ...


@dataclass(frozen=True)
class _OnDisk:
    title: str
    files: dict[str, Path]

    def version(self) -> str:
        return repr([(path, path.stat().st_size, path.stat().st_mtime_ns) for path in self.files.values()])

    async def fetch(self, on_progress: OnProgress) -> dict[str, Path]:
        return self.files

    def discard_downloads(self) -> None:
        """These files are the user's."""


@dataclass(frozen=True)
class _OnHub:
    title: str
    hub: Hub
    files: tuple[HubFile, ...]
    folder: Path

    def version(self) -> str:
        return repr(self.files)

    async def fetch(self, on_progress: OnProgress) -> dict[str, Path]:
        for file in sorted(self.files, key=lambda file: file.size):
            await self.hub.download(file, self.folder / file.name, on_progress)
        return {file.name: self.folder / file.name for file in self.files}

    def discard_downloads(self) -> None:
        shutil.rmtree(self.folder)


@asynccontextmanager
async def open_source(source: str, quantize: str | None, downloads: Path) -> AsyncIterator[ModelSource]:
    path = Path(source).expanduser().absolute()
    if source and path.is_file():
        yield _OnDisk(path.stem, {"model.gguf": path})
    elif source and path.is_dir():
        names = [file.relative_to(path).as_posix() for depth in ("*", "*/*") for file in path.glob(depth)]
        chosen = _model_files(source, names, quantize)
        yield _OnDisk(path.resolve().name, {name: path / name for name in chosen})
    elif match := _HUB_NAME.fullmatch(source):
        repository = match[1]
        folder = downloads / repository.replace("/", "--")
        async with open_hub(repository) as hub:
            listed = await hub.files()
            files = tuple(listed[name] for name in _model_files(source, listed, quantize))
            with _exclusive(folder, repository):
                yield _OnHub(repository.partition("/")[2], hub, files, folder)
    else:
        raise UsageError(
            f"{source!r} is not a folder, a file or a Hugging Face name.",
            "Give a path, or a name such as HuggingFaceTB/SmolLM2-1.7B-Instruct.",
        )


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


@contextmanager
def _exclusive(folder: Path, repository: str) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(f"{folder}.lock", timeout=0):
            yield
    except Timeout as error:
        raise UsageError(f"{repository} is already being imported.", "Wait for that to end.") from error
