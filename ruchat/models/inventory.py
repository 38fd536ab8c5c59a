"""Listing, pulling and importing models."""

import asyncio
from contextlib import aclosing
from pathlib import Path

from pydantic import Field

from ruchat.config.layers import load_settings
from ruchat.config.settings import BUILT_IN_BACKEND, Settings, cache_dir
from ruchat.core.chat import ModelFacts
from ruchat.core.data import Frozen
from ruchat.core.errors import ServerDownError, UsageError
from ruchat.models.connect import connect, open_server
from ruchat.models.connection import parse_host, speaks_openai
from ruchat.models.install.importer import ImportedModel, Importer
from ruchat.models.install.store import ModelStore, full_name
from ruchat.models.install.store import OnProgress as OnProgress
from ruchat.models.ollama.server import OllamaServer
from ruchat.models.preferences import best_coder, machine_memory, recommended
from ruchat.models.server import refuse_cloud


class HostInventory(Frozen):
    url: str
    version: str = ""
    models: tuple[ModelFacts, ...] = ()
    problem: str | None = None
    server: str = Field(exclude=True)  # its kind's name
    flaw: str = Field(default="", exclude=True)  # of this version
    install_hint: str = Field(default="", exclude=True)


class Inventory(Frozen):
    models: tuple[ModelFacts, ...]
    chosen: str | None  # what a run would use without -m
    recommended: str
    hosts: tuple[HostInventory, ...] = ()  # of a pool
    coder_hint: str = Field(default="", exclude=True)


async def list_models(repo: Path) -> Inventory:
    settings = load_settings(repo)
    async with connect(settings) as backend:
        installed = await backend.model.installed()
    best = best_coder(installed)
    return Inventory(
        models=tuple(installed),
        chosen=best.name if best else None,
        recommended=recommended(machine_memory()),
        hosts=await survey_hosts(settings) if settings.hosts or settings.pins else (),
        coder_hint=backend.server.coder_hint,
    )


async def survey_hosts(settings: Settings) -> tuple[HostInventory, ...]:
    """None, under a plugin's backend."""

    async def look(host: str) -> HostInventory:
        async with open_server(host, allow_public=settings.allow_public_hosts) as server:
            try:
                models = tuple(await server.installed())
            except ServerDownError as error:
                return HostInventory(url=server.url, server=server.name, problem=error.cause)
            version, flaw = await server.version()
            return HostInventory(
                url=server.url,
                version=version,
                models=models,
                server=server.name,
                flaw=flaw,
                install_hint=server.install_hint,
            )

    hosts = settings.every_host if settings.backend == BUILT_IN_BACKEND else []
    return tuple(await asyncio.gather(*map(look, hosts)))


def _ollama(repo: Path) -> OllamaServer:
    if speaks_openai(host := load_settings(repo).main_host):
        raise UsageError(
            f"Only Ollama can be given a model, and {parse_host(host)} speaks the OpenAI protocol.",
            "Use that server's own tools, or set RUCHAT_HOST to an Ollama for this command.",
        )
    return OllamaServer(host)


async def pull_model(repo: Path, name: str | None, on_progress: OnProgress) -> ModelFacts:
    name = recommended(machine_memory()) if name is None else name
    refuse_cloud(name)
    name = full_name(name)
    async with aclosing(_ollama(repo)) as server:
        await ModelStore(server.connection, on_progress).pull(name)
        return await server.describe(name)


async def import_model(
    repo: Path, source: str, name: str | None, quantize: str | None, on_progress: OnProgress
) -> ImportedModel:
    async with aclosing(_ollama(repo)) as server:
        importer = Importer(ModelStore(server.connection, on_progress), cache_dir() / "models", on_progress)
        return await importer.run(source, name, quantize)
