"""Listing, pulling and importing models."""

import asyncio
from pathlib import Path

from ruchat.config.layers import load_settings
from ruchat.config.settings import Settings, cache_dir
from ruchat.core.chat import ModelFacts
from ruchat.core.data import Frozen
from ruchat.models.connect import connect
from ruchat.models.install.blobs import OnProgress
from ruchat.models.install.importer import ImportedModel, Importer
from ruchat.models.install.server import Server, full_name
from ruchat.models.ollama.catalog import (
    InstalledModels,
    ServerDownError,
    best_coder,
    machine_memory,
    recommended,
    refuse_cloud,
)
from ruchat.models.ollama.connection import Connection


class HostInventory(Frozen):
    url: str
    version: str = ""
    models: tuple[ModelFacts, ...] = ()
    problem: str | None = None


class Inventory(Frozen):
    models: tuple[ModelFacts, ...]
    chosen: str | None  # what a run would use without -m
    recommended: str
    hosts: tuple[HostInventory, ...] = ()  # of a pool


async def list_models(repo: Path) -> Inventory:
    settings = load_settings(repo)
    async with connect(settings) as backend:
        installed = await backend.model.installed()
    best, is_pool = best_coder(installed), settings.backend == "ollama" and (settings.hosts or settings.pins)
    return Inventory(
        models=tuple(installed),
        chosen=best.name if best else None,
        recommended=recommended(machine_memory()),
        hosts=await survey_hosts(settings) if is_pool else (),
    )


async def survey_hosts(settings: Settings) -> tuple[HostInventory, ...]:
    async def look(host: str) -> HostInventory:
        async with Connection(host) as connection:
            catalog = InstalledModels(connection)
            try:
                models = tuple(await catalog.installed())
            except ServerDownError as error:
                return HostInventory(url=connection.url, problem=error.cause)
            return HostInventory(url=connection.url, version=await catalog.version(), models=models)

    return tuple(await asyncio.gather(*map(look, settings.every_host)))


async def pull_model(repo: Path, name: str | None, on_progress: OnProgress) -> ModelFacts:
    name = recommended(machine_memory()) if name is None else name
    refuse_cloud(name)
    name = full_name(name)
    async with _connect(repo) as connection:
        await Server(connection, on_progress).pull(name)
        return await InstalledModels(connection).facts(name)


async def import_model(
    repo: Path, source: str, name: str | None, quantize: str | None, on_progress: OnProgress
) -> ImportedModel:
    async with _connect(repo) as connection:
        importer = Importer(Server(connection, on_progress), cache_dir() / "models", on_progress)
        return await importer.run(source, name, quantize)


def _connect(repo: Path) -> Connection:
    return Connection(load_settings(repo).main_host)
