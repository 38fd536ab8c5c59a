"""`ruchat chroma-init`, `index`, `search` and `memory`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ruchat.cli.bars import progress
from ruchat.cli.common import HERE, Json, Repo, emit, err, out, plain, plural, read_input, warn
from ruchat.core.errors import UsageError

if TYPE_CHECKING:
    from ruchat.core.retrieval import Hit

SHOWN_LINES = 12
MAX_QUERY_CHARACTERS = 20_000
_PARTS = ("document", "metadata", "distance", "embedding")
_ALWAYS = {"collection", "score", "file", "start"}

app = typer.Typer(help="Keep facts that later runs recall.", no_args_is_help=True)


def chroma_init(
    file: Annotated[
        Path | None, typer.Option("--file", "-f", metavar="FILE", help="A db_config.json of collections.")
    ] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Create the index's collections, and turn retrieval and memory on.

    Example: ruchat chroma-init --file db_config.json
    """
    import asyncio

    from ruchat.config.files import load_file
    from ruchat.retrieval.collections import BUILT_IN, Collections
    from ruchat.retrieval.library import RepositoryLibrary

    config = load_file(file, Collections) if file else BUILT_IN
    with progress() as on_progress, RepositoryLibrary.open(repo, on_progress) as library:
        report = asyncio.run(library.initialise(config))
    warn(report.warnings)
    if as_json:
        return emit(report)
    for each in report.collections:
        out.print(f"{each.name}: {'created' if each.created else 'already exists'}, as {each.stored_as}")
    return out.print("Next: ruchat index")


def index(repo: Repo = HERE, as_json: Json = False) -> None:
    """Index the files and the history. Only what has changed is read and embedded."""
    import asyncio

    from ruchat.retrieval.library import RepositoryLibrary

    with progress() as on_progress, RepositoryLibrary.open(repo, on_progress) as library:
        report = asyncio.run(library.index())
    warn(report.warnings)
    if as_json:
        return emit(report)
    for each in report.collections:
        embedded = f", {each.embedded:,} newly embedded with {each.embedding_model}" * bool(
            each.embedding_model
        )
        out.print(plain(f"{each.name}: {plural(each.passages, 'passage')}{embedded}"))
    return None


def search(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="Words, a name or a question.")],
    collection: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="code, history, memory or your own. Repeatable.")
    ] = None,
    count: Annotated[
        int | None, typer.Option("-n", metavar="N", min=1, max=1000, help="How many hits.")
    ] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PART|GLOB",
            help="Show these parts (documents, metadatas, distances, embeddings), or search these files.",
        ),
    ] = None,
    where: Annotated[str | None, typer.Option(metavar="FILTER", help="A condition on each hit.")] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Search by meaning and by words.

    Example: ruchat search "retry with backoff" --where "language = 'python' AND NOT is_test = true"
    """
    import asyncio

    from ruchat.retrieval.library import RepositoryLibrary
    from ruchat.retrieval.search import Query
    from ruchat.retrieval.where import EVERYTHING, parse_where

    if not query.strip() or len(query) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"A query has 1 to {MAX_QUERY_CHARACTERS:,} characters.", "Say what to look for.")
    query = query.encode(errors="replace").decode()
    condition = EVERYTHING if where is None else parse_where(where)
    parts, paths = _included(_listed(include))
    with progress() as on_progress, RepositoryLibrary.open(repo, on_progress) as library:
        count = count or library.declared.default_n_results
        asked = Query(query, count, condition, paths, with_embeddings="embedding" in parts)
        found = asyncio.run(library.search(asked, _listed(collection)))
    warn(found.warnings)
    hits = found.hits[:count]
    if as_json:
        mode = "fused" if found.by_meaning else "lexical"
        hits_as_json = [_fields(hit, parts or {"document", "metadata", "distance"}) for hit in hits]
        return emit({"query": query, "mode": mode, "hits": hits_as_json, "warnings": found.warnings})
    for hit in hits:
        _show(hit, parts or {"document"})
    return None if hits else err.print("Nothing found.")


def _listed(values: list[str] | None) -> list[str]:
    return [name for value in values or () for part in value.split(",") if (name := part.strip())]


def _included(values: list[str]) -> tuple[set[str], tuple[str, ...]]:
    parts = {value: value.lower().removesuffix("s") for value in values}
    paths = tuple(value for value, part in parts.items() if part not in _PARTS)
    if unclear := [path for path in paths if not set(path) & set("*?./")]:
        raise UsageError(
            f"--include {unclear[0]} is neither a part of a hit nor a pattern.",
            f"Give documents, metadatas, distances or embeddings, or a pattern such as '{unclear[0]}/*'.",
        )
    return set(parts.values()) & set(_PARTS), paths


def _fields(hit: "Hit", parts: set[str]) -> dict[str, Any]:
    owners = {"text": "document", "distance": "distance", "embedding": "embedding"}
    return {key: value for key, value in hit if key in _ALWAYS or owners.get(key, "metadata") in parts}


def _show(hit: "Hit", parts: set[str]) -> None:
    from rich.syntax import Syntax
    from rich.text import Text

    title = "" if hit.kind == "memory" else plain(f"  {hit.name}".rstrip())
    out.print(Text.assemble((plain(hit.place), "bold cyan"), title, (f"  {hit.score:.2f}", "dim")))
    details = {k: v for k, v in _fields(hit, parts - {"document"}).items() if v and k not in _ALWAYS}
    if details:
        out.print(plain("  " + ", ".join(f"{key}={value}" for key, value in details.items())), style="dim")
    if "document" in parts:
        lines = plain(hit.text).split("\n")
        code = Syntax("", "diff" if hit.kind == "hunk" else hit.language or "text", theme="ansi_dark")
        for number, line in enumerate(code.highlight("\n".join(lines[:SHOWN_LINES])).split("\n"), hit.start):
            out.print(Text.assemble((f"{number if hit.start else '':>5} ", "dim"), line))
        out.print("      ...\n" if len(lines) > SHOWN_LINES else "", style="dim")


@app.command()
def add(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="One fact; - reads standard input.")],
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Remember something. This turns memory on.

    Example: ruchat memory add "Prices are whole cents."
    """
    from ruchat.core.retrieval import MAX_MEMORY_CHARACTERS
    from ruchat.retrieval.library import RepositoryLibrary

    with RepositoryLibrary.open(repo) as library:
        memory = library.remember(read_input(MAX_MEMORY_CHARACTERS) if text == "-" else text)
    emit(memory) if as_json else out.print(f"Remembered as {memory.id}.")


@app.command("list")
def list_(repo: Repo = HERE, as_json: Json = False) -> None:
    """List the memories, oldest first."""
    from ruchat.runs.history import History

    with History.open(repo) as history:
        memories = history.memories.all()
    if as_json:
        return emit(memories)
    for memory in memories:
        origin = f" (from run {memory.run})" if memory.run else ""
        out.print(plain(f"{memory.id}  {memory.added[:10]}  {' '.join(memory.text.split())}{origin}"))
    return (
        None
        if memories
        else out.print('No memories yet. Add one: ruchat memory add "Prices are whole cents."')
    )


@app.command()
def forget(
    id: Annotated[str, typer.Argument(metavar="ID", help="A memory's id, or a unique prefix of it.")],
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Delete a memory."""
    from ruchat.runs.history import History

    with History.open(repo) as history:
        memory = history.memories.forget(id)
    emit(memory) if as_json else out.print(plain(f"Forgot {memory.id}: {memory.text}"))
