"""`ruchat crew`: who shares the backlog, and what they say."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from ruchat.cli.backlog_display import opened, show_posts
from ruchat.cli.common import HERE, As, Json, Repo, emit, err, out, plain, read_input, show_next, table_of

app = typer.Typer(help="Share the backlog with people and other agents.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME")]
Thread = Annotated[str | None, typer.Option("--task", metavar="SLUG", help="That task's thread.")]


@app.command()
def register(
    new: Name,
    role: Annotated[
        Literal["member", "supervisor"], typer.Option(help="The first to register as supervisor becomes it.")
    ] = "member",
    name: As = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Join the crew under a name that is free.

    Example: ruchat crew register ada --role supervisor
    """
    with opened(repo, name) as board:
        member = board.crew.register(new, role)
    if as_json:
        return emit(member)
    standing = ", and supervises" if member.supervises else ", and may take over" * (role == "supervisor")
    out.print(plain(f"{member.name} is in the crew{standing}."))
    return show_next(repo, (f"task list --as {member.name}", "or set RUCHAT_AS"))


@app.command("list")
def list_(name: As = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """List the members."""
    with opened(repo, name) as board:
        members, in_hand = board.crew.present(), board.tasks.in_hand()
    tasks = {each.id: [task.slug for task in in_hand if task.owner_id == each.id] for each in members}
    if as_json:
        return emit([{**vars(each), "tasks": tasks[each.id]} for each in members])
    rows = (
        (
            each.name,
            each.role + " (standing by)" * (each.role == "supervisor" and not each.supervises),
            f"{each.idle_seconds / 60:.0f} min{' (stale)' * each.stale}",
            ", ".join(tasks[each.id]),
        )
        for each in members
    )
    table = table_of(("NAME", "ROLE", "SILENT", "TASKS"), rows)
    return out.print(table if members else "Nobody is in the crew. Alone, you need none.", soft_wrap=False)


@app.command()
def rename(
    new: Annotated[str, typer.Argument(metavar="NEW")],
    name: As = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Change your name. Your id, tasks and history stay."""
    with opened(repo, name) as board:
        member = board.crew.rename(board.member(name) if name else board.me, new)
    emit(member) if as_json else out.print(plain(f"You are now {member.name}."))


@app.command()
def unregister(name: As = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """Leave for good. Your unfinished tasks reopen."""
    with opened(repo, name) as board:
        member = board.member(name) if name else board.me
        reopened = board.crew.remove(member, "has left")
    if as_json:
        return emit({**vars(member), "reopened": reopened})
    return out.print(
        plain(f"{member.name} has left." + f" Open again: {', '.join(reopened)}." * bool(reopened))
    )


@app.command()
def handoff(successor: Name, name: As = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """Make another member, who registered with that role, the supervisor."""
    with opened(repo, name) as board:
        member = board.crew.hand_off(board.me, successor)
    emit(member) if as_json else out.print(plain(f"{member.name} now supervises."))


@app.command()
def post(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="- reads standard input.")],
    task: Thread = None,
    to: Annotated[str | None, typer.Option(metavar="NAME", help="That member alone.")] = None,
    name: As = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Say something: to everyone, in a task's thread, or to one member.

    Example: ruchat crew post "I take the parser" --as ada
    """
    from ruchat.backlog.posts import MAX_POST_CHARACTERS

    with opened(repo, name) as board:
        posted = board.post(read_input(MAX_POST_CHARACTERS) if text == "-" else text, task, to)
    emit(posted) if as_json else out.print(plain(f"Posted to {to or task or 'everyone'}."))


@app.command()
def read(
    task: Thread = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until someone else posts.")] = False,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0, help="Wait at most so long.")
    ] = None,
    again: Annotated[bool, typer.Option("--all", help="What you have read, too.")] = False,
    name: As = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Read the new posts to everyone, to you, and in the threads of your tasks."""
    with opened(repo, name) as board:
        patience = timeout if timeout is not None else math.inf if wait else 0
        posts = board.read(task, again=again, patience=patience)
    if as_json:
        return emit(posts)
    return show_posts(posts) if posts else err.print("Nothing new.")


@app.command()
def protocol(name: As = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """Print the guide that an outside agent needs."""
    from ruchat.config.layers import load_settings

    guide = (Path(__file__).parent / "protocol.md").read_text("utf-8")
    text = guide.format(lease=load_settings(repo).lease_minutes)
    emit({"protocol": text}) if as_json else print(text, end="")
