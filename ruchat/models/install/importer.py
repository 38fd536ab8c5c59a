"""Turns safetensors or a GGUF file into an Ollama model with the right pre-tokenizer and chat template."""

import codecs
import hashlib
import os
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

from ruchat.core.data import Frozen
from ruchat.core.errors import UsageError
from ruchat.models.install.chatml import keepable, template_keeping
from ruchat.models.install.gguf import read_header
from ruchat.models.install.sources import ModelSource, default_name, open_source
from ruchat.models.install.store import Blob, ModelStore, OnProgress, StoredModel, full_name
from ruchat.models.install.traits import (
    FORMATS,
    PRE_TOKENIZER_KEY,
    UNRECOGNISED,
    ChatFormat,
    Traits,
    chat_format,
    read_traits,
)
from ruchat.models.server import refuse_cloud
from ruchat.models.templates import takes_tools, thinks

_DEFAULT_QUANTIZATION = "q8_0"
_IN_WORDS = {"tools": "native tool calls", "thinking": "thinking"}
_UNQUANTIZED = "f16"
_QUANTIZATIONS = ("q4_k_s", "q4_k_m", "q8_0", _UNQUANTIZED)  # all that Ollama can produce


class ImportedModel(Frozen):
    name: str
    changed: bool = True  # False when the server already had exactly this
    chat_format: str | None = None
    pre_tokenizer: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Importer:
    store: ModelStore
    cache: Path
    on_progress: OnProgress

    async def run(self, source: str, name: str | None = None, quantize: str | None = None) -> ImportedModel:
        """Only a `name` that the caller chose may replace an installed model."""
        quantize = quantize.lower() if quantize else None
        if quantize not in (None, *_QUANTIZATIONS):
            raise UsageError(f"{quantize!r} is not a quantization.", f"Use {', '.join(_QUANTIZATIONS)}.")
        name = full_name(name) if name else None
        try:
            async with open_source(source, quantize, self.cache / "downloads") as opened:
                return await self._import_once(opened, name, quantize)
        except OSError as error:
            raise UsageError(
                f"The import cannot use {error.filename or 'a file'}: {error.strerror or error}.",
                f"Check the file, its permissions and the free space in {self.cache}.",
            ) from error

    async def _import_once(
        self, source: ModelSource, chosen_name: str | None, quantize: str | None
    ) -> ImportedModel:
        name = chosen_name or full_name(default_name(source.title))
        refuse_cloud(name)
        if installed := await self.store.digest(name):
            if earlier := _read_receipt(self._receipt(source, quantize, installed)):
                return earlier.model_copy(update={"name": name, "changed": False})
            if not chosen_name:
                raise UsageError(
                    f"Ollama already has another model called {name}.",
                    f"Choose a new name with --name, or replace that model with --name {name}.",
                )
        if source.download:
            await source.download.run(self.on_progress)
        imported = await self._build(name, source.files, quantize)
        receipt = self._receipt(source, quantize, await self.store.digest(name))
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.write_text(imported.model_dump_json(), encoding="utf-8")
        if source.download:
            shutil.rmtree(source.download.folder)
        return imported

    def _receipt(self, source: ModelSource, quantize: str | None, digest: str | None) -> Path:
        """The file that exists if these inputs once gave the model with this digest."""
        inputs = (source.version, quantize, [known.ollama_template() for known in FORMATS], digest)
        return self.cache / "imports" / f"{hashlib.sha256(repr(inputs).encode()).hexdigest()}.json"

    async def _build(self, name: str, files: dict[str, Path], quantize: str | None) -> ImportedModel:
        traits = read_traits(files)
        chat = None if traits.is_embedder else chat_format(traits.chat_template)
        kept = keepable(traits.chat_template) if chat and chat.name == "ChatML" else ()
        template = template_keeping(kept) if kept else chat.ollama_template() if chat else None
        # Each file goes under its own path: an embedder's pooling is read from a subfolder.
        digests = {label: await self.store.upload(label, _blob(path)) for label, path in files.items()}
        # The model gets its real name only once it is right.
        temporary = f"ruchat-import-{secrets.token_hex(4)}"
        try:
            await self.store.create(temporary, digests, _quantization(quantize, traits, files))
            converted = await self.store.stored(temporary)
            parts, pre_tokenizer = await self._with_right_pre_tokenizer(converted, traits)
            await self.store.create(
                name,
                {f"model-{index}.gguf": digest for index, digest in enumerate(parts)},
                template=template,
                stop=chat.markers if chat else (),
            )
        finally:
            await self.store.delete(temporary)
        is_misread = converted.settings.get("tokenizer.ggml.model") == "gpt2" and (
            pre_tokenizer in (None, UNRECOGNISED)
        )
        return ImportedModel(
            name=name,
            chat_format=chat.name if chat else None,
            pre_tokenizer=pre_tokenizer,
            warnings=_warnings(traits, chat, is_misread) + _losses(traits, chat, kept),
        )

    async def _with_right_pre_tokenizer(
        self, converted: StoredModel, traits: Traits
    ) -> tuple[list[str], str | None]:
        """The digests of the model's files, and the pre-tokenizer that they name."""
        recorded, needed = converted.settings.get(PRE_TOKENIZER_KEY), traits.pre_tokenizer
        if not converted.files:
            raise UsageError("Ollama did not convert the model to GGUF.", "Import a GGUF file of the model.")
        if needed is None or recorded != UNRECOGNISED:
            return list(converted.files), recorded
        (_, weights), *others = converted.files.items()
        if not os.access(weights, os.R_OK):
            raise UsageError(
                f"Ollama converted the model without its pre-tokenizer ({needed}), which would garble white "
                f"space. To correct that, ruchat has to read the server's file {weights}, and cannot.",
                "Import on the server's machine as a user who may read that file, or import a GGUF file.",
            )
        corrected = read_header(weights).with_text(PRE_TOKENIZER_KEY, needed)
        return [await self.store.upload("the corrected model", corrected), *dict(others)], needed


def _read_receipt(path: Path) -> ImportedModel | None:
    try:
        return ImportedModel.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _blob(path: Path) -> Blob:
    """Ollama cannot read JSON that begins with a byte order mark."""
    with path.open("rb") as file:
        has_mark = path.suffix == ".json" and file.read(3) == codecs.BOM_UTF8
    return Blob(path, offset=3 if has_mark else 0)


def _quantization(asked: str | None, traits: Traits, files: dict[str, Path]) -> str | None:
    if asked is None:
        return None if traits.is_gguf or traits.is_embedder else _DEFAULT_QUANTIZATION
    is_done = traits.is_gguf and any(asked in path.name.lower() for path in files.values())
    return None if is_done or asked == _UNQUANTIZED else asked


def _losses(traits: Traits, chat: ChatFormat | None, kept: tuple[str, ...]) -> tuple[str, ...]:
    own = {"tools": takes_tools(traits.chat_template), "thinking": thinks(traits.chat_template)}
    lost = [_IN_WORDS[name] for name, has in own.items() if has and name not in kept]
    if traits.is_embedder or not lost:
        return ()
    return (
        f"The import {'loses' if chat else 'may lose'} the model's {' and '.join(lost)}. Instead, "
        "use `ruchat model pull`, or llama-server, which runs the model's own template.",
    )


def _warnings(traits: Traits, chat: ChatFormat | None, is_misread: bool) -> tuple[str, ...]:
    warnings = []
    if is_misread:
        warnings.append(
            "The model's pre-tokenizer is unknown, so it may garble white space. "
            "Prefer a GGUF file from its publisher, or `ruchat model pull`."
        )
    if chat is None and not traits.is_embedder:
        known = ", ".join(each.name for each in FORMATS)
        warnings.append(
            f"The chat template is none of {known}, so Ollama was left to guess it. "
            "If replies are poor, set TEMPLATE in a Modelfile, or use `ruchat model pull`."
            if traits.chat_template
            else "The model has no chat template, so it may not follow instructions. "
            "Prefer its instruction-tuned version."
        )
    return tuple(warnings)
