"""The models that a server has installed."""

import asyncio
from collections.abc import Sequence
from difflib import get_close_matches

import httpx
from pydantic import ValidationError

from ruchat.core.chat import ModelFacts
from ruchat.core.errors import ServerDownError, UsageError
from ruchat.models.ollama.connection import Connection
from ruchat.models.ollama.facts import is_cloud, is_cloud_name, read_facts
from ruchat.models.ollama.preferences import best_coder, recommended
from ruchat.models.ollama.windows import PER_LAYER_KEYS, gpu_memory, machine_memory, unspilled_window
from ruchat.models.ollama.wire import ListedModel, Listing, Shown, error_text

__all__ = [
    "InstalledModels",
    "MissingModelError",
    "ServerDownError",
    "best_coder",
    "cloud_error",
    "machine_memory",
    "missing_error",
    "recommended",
    "refuse_cloud",
]

_LISTING_SECONDS = 10
_ADVICE_SECONDS = 2


class MissingModelError(UsageError):
    pass


def cloud_error(name: str) -> UsageError:
    return UsageError(
        f"The model {name} is cloud-backed, and ruchat sends no code to a cloud.",
        "Choose a local one; `ruchat model list` shows them.",
    )


def missing_error(name: str, installed: Sequence[str] = ()) -> UsageError:
    nearest = get_close_matches(name, installed, n=1)
    instead = f"use {nearest[0]}" if nearest else "choose one from `ruchat model list`"
    return MissingModelError(
        f"The model {name} is not installed.", f"Run `ruchat model pull {name}`, or {instead}."
    )


def refuse_cloud(name: str) -> None:
    """Ollama forwards any request that holds such a name, so call this before the first."""
    if is_cloud_name(name):
        raise cloud_error(name)


class InstalledModels:
    def __init__(self, connection: Connection, memory_bytes: int | None = None) -> None:
        self._connection = connection
        self._memory = memory_bytes or (machine_memory() if connection.is_loopback else None)
        self._gpu = gpu_memory() if connection.is_loopback and not memory_bytes else 0
        self._showing = asyncio.Semaphore(4)

    async def installed(self) -> list[ModelFacts]:
        """Every model, by name, embedders and cloud-backed ones included."""
        listed = sorted(await self._listed(), key=lambda model: model.name)
        return list(await asyncio.gather(*map(self._describe, listed)))

    async def facts(self, name: str) -> ModelFacts:
        """The result's name is spelt as the server spells it."""
        refuse_cloud(name)
        listed = await self._listed()
        found = next((model for model in listed if _canonical(model.name) == _canonical(name)), None)
        if found is None:
            raise missing_error(name, [model.name for model in listed if not is_cloud(model)])
        facts = await self._describe(found, closely=True)
        if facts.cloud:
            raise cloud_error(name)
        return _as_loaded(facts, await self.loaded(facts.name))

    async def show(self, name: str, *, verbose: bool = False) -> Shown:
        """Empty where the server will not say. `verbose` adds the vocabulary."""
        refuse_cloud(name)
        try:
            async with self._showing:
                body = {"model": name, "verbose": verbose}
                response = await self._connection.client.post("/api/show", json=body)
            return Shown.model_validate_json(response.content) if response.is_success else Shown()
        except (httpx.HTTPError, ValidationError):
            return Shown()

    async def version(self) -> str:
        try:
            return str((await self._connection.client.get("/api/version")).json()["version"])
        except (httpx.HTTPError, ValueError, LookupError, TypeError):
            return "unknown"

    async def loaded(self, name: str) -> ListedModel | None:
        """How the model sits in memory; None where it does not, or the server will not say."""
        try:
            response = await self._connection.client.get("/api/ps", timeout=_ADVICE_SECONDS)
            running = Listing.model_validate_json(response.content).models
        except (httpx.HTTPError, ValidationError):
            return None
        return next((model for model in running if model.name == name), None)

    async def _describe(self, listed: ListedModel, closely: bool = False) -> ModelFacts:
        shown = Shown() if is_cloud(listed) else await self.show(listed.name)
        # Lists come only with the whole vocabulary, which is too much to fetch for every model.
        if closely and any(key.endswith(PER_LAYER_KEYS) and not value for key, value in shown.info.items()):
            shown = shown.model_copy(
                update={"info": shown.info | (await self.show(listed.name, verbose=True)).info}
            )
        return read_facts(listed, shown, self._memory, self._gpu)

    async def _listed(self) -> tuple[ListedModel, ...]:
        url = self._connection.url
        try:
            response = await self._connection.client.get("/api/tags", timeout=_LISTING_SECONDS)
        except httpx.HTTPError as error:
            raise ServerDownError(
                f"Cannot reach Ollama at {url} ({str(error) or type(error).__name__}).",
                "Start it with `ollama serve`, or set OLLAMA_HOST to where it runs.",
            ) from error
        if not response.is_success:
            raise ServerDownError(
                f"The server at {url} answered {response.status_code} ({error_text(response.text)}).",
                "Check the address and any credentials in OLLAMA_HOST, and the server's log.",
            )
        try:
            return Listing.model_validate_json(response.content).models
        except ValidationError:
            raise ServerDownError(
                f"The server at {url} does not answer like Ollama.", "Set OLLAMA_HOST to where Ollama runs."
            ) from None


def _as_loaded(facts: ModelFacts, loaded: ListedModel | None) -> ModelFacts:
    """A window that the server holds at this moment outweighs the estimate."""
    if loaded is None or not loaded.context_length:
        return facts
    smaller = unspilled_window(loaded, loaded.context_length, facts.size_bytes)
    window = smaller or max(facts.affordable_window, loaded.context_length)
    return facts.model_copy(update={"affordable_window": min(window, facts.trained_window or window)})


def _canonical(name: str) -> str:
    name = name.strip().lower().removeprefix("registry.ollama.ai/").removeprefix("library/")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"
