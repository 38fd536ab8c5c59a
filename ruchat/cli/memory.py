"""`ruchat memory`: what runs should remember."""

from typing import Annotated

import typer

from ruchat.cli.common import HERE, Json, Repo, emit, out, plain, read_input

app = typer.Typer(help="Keep facts that later runs recall.", no_args_is_help=True)


@app.command()
def add(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="One fact; - reads standard input.")],
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Remember something. This turns memory on.

    Example: ruchat memory add "Prices are whole cents."
    """
    from ruchat.app.library.library import RepositoryLibrary
    from ruchat.core.retrieval import MAX_MEMORY_CHARACTERS

    with RepositoryLibrary.open(repo) as library:
        memory = library.remember(read_input(MAX_MEMORY_CHARACTERS) if text == "-" else text)
    emit(memory) if as_json else out.print(f"Remembered as {memory.id}.")


@app.command("list")
def list_(repo: Repo = HERE, as_json: Json = False) -> None:
    """List the memories, oldest first."""
    from ruchat.app.history import History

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
    from ruchat.app.history import History

    with History.open(repo) as history:
        memory = history.memories.forget(id)
    emit(memory) if as_json else out.print(plain(f"Forgot {memory.id}: {memory.text}"))
