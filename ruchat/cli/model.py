"""`ruchat model`: list, pull, import and calibrate."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from ruchat.cli.bars import progress
from ruchat.cli.common import HERE, Json, Repo, emit, err, out, plain, warn

if TYPE_CHECKING:
    from ruchat.models.inventory import Inventory, OnProgress

app = typer.Typer(help="List, install and calibrate models.", no_args_is_help=True)


@app.command("list")
def list_(repo: Repo = HERE, as_json: Json = False) -> None:
    """Show the installed models, and which one ruchat would choose."""
    import asyncio

    from ruchat.models.inventory import list_models

    inventory = asyncio.run(list_models(repo))
    if as_json:
        emit(inventory)
    else:
        _show(inventory)
        for host in inventory.hosts:
            models = ", ".join(f"{each.name} ({each.digest[:12]})" for each in host.models) or "no model"
            out.print(plain(host.problem or f"{host.url} has {models}."), style="red" if host.problem else "")


@app.command()
def pull(
    name: Annotated[
        str | None, typer.Argument(help="Left out: a good coding model that fits this machine's memory.")
    ] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Download a model from Ollama's library."""
    import asyncio

    from ruchat.models.inventory import pull_model

    with _progress() as on_progress:
        model = asyncio.run(pull_model(repo, name, on_progress))
    if as_json:
        emit(model)
    else:
        out.print(plain(f"Pulled {model.name}."))


@app.command("import")
def import_(
    source: Annotated[str, typer.Argument(help="A Hugging Face name, a model's folder, or a GGUF file.")],
    name: Annotated[
        str | None, typer.Option(help="Its name in Ollama. Replaces a model of that name.")
    ] = None,
    quantize: Annotated[
        str | None, typer.Option(help="q4_k_s, q4_k_m, q8_0 (the default for chat models) or f16.")
    ] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Bring a model into Ollama from Hugging Face or from disk.

    Example: ruchat model import HuggingFaceTB/SmolLM2-1.7B-Instruct
    """
    import asyncio

    from ruchat.models.inventory import import_model

    with _progress() as on_progress:
        imported = asyncio.run(import_model(repo, source, name, quantize, on_progress))
    warn(imported.warnings)
    if as_json:
        emit(imported)
    else:
        out.print(f"Imported {imported.name}." if imported.changed else f"{imported.name} is up to date.")


@app.command()
def calibrate(
    name: Annotated[str | None, typer.Argument(help="Left out: the model that a run would use.")] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Find out, with a few short probes, how to ask a model and how far to trust it."""
    import asyncio

    from ruchat.models.calibration import calibrate_model

    found = asyncio.run(calibrate_model(repo, name, lambda line: err.print(plain(line))))
    if as_json:
        emit(found)
        return
    for key, value in found.technique.items():
        out.print(f"{key} = {str(value).lower()}")
    out.print(plain(f"Runs with {found.model} now use this. To forget it, delete {found.path}"))


def _show(inventory: "Inventory") -> None:
    from rich.filesize import decimal
    from rich.table import Table

    table = Table("", "NAME", "SIZE", "PARAMETERS", "CAPABILITIES", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for model in inventory.models:
        table.add_row(
            "*" if model.name == inventory.chosen else "",
            plain(model.name),
            decimal(model.size_bytes) if model.size_bytes else "?",
            _count(model.parameters),
            "cloud-backed, never used" if model.cloud else plain(", ".join(model.capabilities)),
        )
    if inventory.models:
        out.print(table)
    if inventory.chosen:
        out.print("* is what ruchat uses when no model is named.")
    else:
        remedy = inventory.coder_hint or f"`ruchat model pull` gets {inventory.recommended}."
        out.print(f"No chat model is installed. {remedy}")


def _count(parameters: int | None) -> str:
    if parameters is None:
        return "?"
    return f"{parameters / 1e9:.1f}B" if parameters >= 1e9 else f"{parameters / 1e6:.0f}M"


@contextmanager
def _progress() -> Iterator["OnProgress"]:
    with progress(in_bytes=True) as show:
        yield lambda update: show(update.activity, update.done_bytes, update.total_bytes)
