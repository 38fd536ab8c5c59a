"""`ruchat manager`: teams."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ruchat.cli import agent
from ruchat.cli.common import HERE, Json, Repo, emit, out, plain, show_next, table_of, warn, write_file

if TYPE_CHECKING:
    from ruchat.teams.manager import Teams

app = typer.Typer(help="Write, choose and run teams.", no_args_is_help=True)

Name = Annotated[str | None, typer.Argument(metavar="[TEAM]", help="A name or a file; else the active team.")]


def _teams(repo: Path) -> "Teams":
    from ruchat.teams.manager import Teams

    return Teams.at(repo)


@app.command()
def init(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="By default 'my-team'.")] = None,
    sources: Annotated[
        list[Path] | None,
        typer.Option(
            "--from", metavar="PATH", help="A ruchat_manager.json, or CrewAI's YAML files or folder."
        ),
    ] = None,
    user: Annotated[bool, typer.Option("--user", help="For all of your repositories.")] = False,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Write a commented team that works, or convert another program's.

    Example: ruchat manager init careful
    """
    teams, source = _teams(repo), "user" if user else "repository"
    written = (
        teams.convert(sources, name, source) if sources else [teams.write_new(name or "my-team", source)]
    )
    if as_json:
        return emit({"teams": written})
    for each in written:
        out.print(plain(f"Wrote {each.path}{', now the active team' * each.active}."))
        for left in each.not_carried_over:
            out.print(plain(f"  Not carried over: {left}"), style="yellow")
    if any(each.active for each in written):
        return show_next(repo, ("manager run", "run it"))
    return show_next(repo, (f"manager use {written[0].name}", "make it the active team"))


@app.command("list")
def list_(repo: Repo = HERE, as_json: Json = False) -> None:
    """List every team with its source. A star marks the active one."""
    from ruchat.teams.importing import FILE_NAME

    teams = _teams(repo)
    listed = teams.all()
    if as_json:
        return emit(listed)
    rows = [
        (f"{'*' if each.active else ' '} {each.name}", each.source, each.description or each.status)
        for each in listed
    ]
    out.print(table_of(("  TEAM", "SOURCE", "DESCRIPTION"), rows), soft_wrap=False)
    warn(each.problem for each in listed if each.problem and each.status != "disabled")
    if (repo / FILE_NAME).is_file() and all(each.source != "repository" for each in listed):
        show_next(repo, (f"manager init --from {repo / FILE_NAME}", "take over the teams in that file"))
    return None


@app.command()
def show(team: Name = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """Show a team whole, with all that it inherits."""
    import tomli_w

    teams = _teams(repo)
    loaded, entry = teams.load(team), teams.listed(team or teams.settings.team)
    if as_json:
        return emit({**loaded.model_dump(mode="json"), **entry.model_dump(mode="json")})
    table = loaded.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    return out.print(plain(f"# {entry.source}: {entry.path}\n{tomli_w.dumps(table)}".rstrip()))


@app.command()
def use(
    team: Annotated[str, typer.Argument(metavar="TEAM", help="A name or a file.")],
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Make a team the one that runs in this repository."""
    entry = _teams(repo).use(team)
    if as_json:
        return emit(entry)
    out.print(plain(f"The active team is {entry.name} ({entry.source})."))
    return show_next(repo, ('manager run "GOAL"', "run it"))


app.command(
    "run",
    help="Run the active team, on a goal or on its own.\n\nExample: ruchat manager run --team careful",
)(agent.agent)


@app.command()
def graph(
    team: Name = None,
    as_mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid flowchart.")] = False,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Draw a team's stages and edges."""
    from ruchat.teams.graph import mermaid, outline

    loaded = _teams(repo).load(team)
    text = "\n".join(outline(loaded))
    if as_json:
        return emit({"name": loaded.name, "text": text, "mermaid": mermaid(loaded)})
    return out.print(plain(mermaid(loaded).rstrip() if as_mermaid else text))


@app.command()
def export(
    team: Name = None,
    as_mermaid: Annotated[bool, typer.Option("--mermaid", help="Write a Mermaid flowchart.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="A .mmd file gets Mermaid.")
    ] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Write a team as one JSON file that needs no other, or as Mermaid.

    Example: ruchat manager export thorough -o thorough.mmd
    """
    from ruchat.teams.graph import mermaid

    loaded = _teams(repo).load(team)
    as_mermaid = as_mermaid or (output is not None and output.suffix.lower() in (".mmd", ".mermaid"))
    text = (
        mermaid(loaded)
        if as_mermaid
        else json.dumps(loaded.model_dump(mode="json", exclude_unset=True), indent=2) + "\n"
    )
    if output and str(output) != "-":
        write_file(output, text)
        return emit({"name": loaded.name, "path": output}) if as_json else None
    return emit({"name": loaded.name, "mermaid": text}) if as_json and as_mermaid else print(text, end="")
