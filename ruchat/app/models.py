"""Listing, pulling and importing models."""

from pathlib import Path

from ruchat.config.settings import cache_dir, load_settings
from ruchat.core.chat import ModelFacts
from ruchat.core.data import Frozen
from ruchat.models.catalog import Catalog, best_coder, machine_memory, recommended, refuse_cloud
from ruchat.models.connection import Connection
from ruchat.models.install.importer import Imported, Importer
from ruchat.models.install.progress import OnProgress
from ruchat.models.install.server import Server, full_name


class Inventory(Frozen):
    models: tuple[ModelFacts, ...]
    chosen: str | None  # what a run would use without -m
    recommended: str


async def list_models(repo: Path) -> Inventory:
    async with _connect(repo) as connection:
        installed = await Catalog(connection).installed()
    best = best_coder(installed)
    return Inventory(
        models=tuple(installed), chosen=best.name if best else None, recommended=recommended(machine_memory())
    )


async def pull_model(repo: Path, name: str | None, on_progress: OnProgress) -> ModelFacts:
    name = recommended(machine_memory()) if name is None else name
    refuse_cloud(name)
    name = full_name(name)
    async with _connect(repo) as connection:
        await Server(connection, on_progress).pull(name)
        return await Catalog(connection).facts(name)


async def import_model(
    repo: Path, source: str, name: str | None, quantize: str | None, on_progress: OnProgress
) -> Imported:
    async with _connect(repo) as connection:
        importer = Importer(Server(connection, on_progress), cache_dir() / "models", on_progress)
        return await importer.run(source, name, quantize)


def _connect(repo: Path) -> Connection:
    return Connection(load_settings(repo).host)
