"""The model under test: which one it is exactly, and having it loaded before the clock starts."""

import asyncio
from dataclasses import dataclass

from ruchat.app.backend import connect
from ruchat.config.settings import Settings
from ruchat.core.chat import ChatRequest, Listener, Message, ModelFacts
from ruchat.core.errors import BackendError, UsageError
from ruchat.core.team import Role
from ruchat.models.catalog import Catalog, ServerDownError, best_coder
from ruchat.models.connection import Connection


@dataclass(frozen=True)
class Served:
    facts: ModelFacts
    ollama: str  # the server's version


def identify(settings: Settings, name: str | None) -> Served:
    """Without a name, the model that a run would choose."""
    return asyncio.run(_identify(settings, name or settings.model))


def load(settings: Settings, model: ModelFacts, window: int | None = None) -> None:
    """Asks for one token, with the run's own window and options: any others would mean a reload."""
    asyncio.run(_load(settings, model.name, window))


def require_unchanged(settings: Settings, model: ModelFacts) -> None:
    """A trial counts only if its model was there to the end."""
    try:
        now = identify(settings, model.name).facts
    except ServerDownError as error:
        raise outage(error.cause) from error
    if now.digest != model.digest:
        raise UsageError(f"{model.name} was replaced during a trial.", "Start again in another --out folder.")


def outage(cause: str) -> BackendError:
    return BackendError(cause, "That trial is not recorded; the same command resumes the benchmark.")


async def _identify(settings: Settings, name: str | None) -> Served:
    async with Connection(settings.main_host) as connection:
        catalog = Catalog(connection)
        facts = await catalog.facts(name) if name else best_coder(await catalog.installed())
        if facts is None:
            raise UsageError("No model that can write code is installed.", "Run `ruchat model pull`.")
        return Served(facts, await catalog.version())


async def _load(settings: Settings, name: str, window: int | None) -> None:
    async with connect(settings) as backend:
        profiles = await backend.profiles({"Worker": Role(model=name, options=settings.options)}, settings)
        options = settings.options.model_dump(exclude_none=True, exclude={"num_predict", "num_ctx"})
        request = ChatRequest(
            role="Worker",
            model=name,
            messages=(Message(role="user", content="Hello"),),
            window=window or profiles["Worker"].technique.window,
            max_tokens=1,
            options=options,
        )
        await backend.model.chat(request, Listener())
