"""`ruchat agent` and `ruchat demo`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ruchat.cli.common import HERE, Json, Repo, err, plain

Model = Annotated[
    str | None, typer.Option("--model", "-m", metavar="MODEL", help="By default the best one installed.")
]
TeamName = Annotated[str | None, typer.Option(metavar="NAME|FILE", help="default, solo, or your own.")]


def _option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def agent(
    goal: Annotated[str, typer.Argument(metavar="GOAL", help="What you want; - reads standard input.")] = "",
    model: Model = None,
    team: TeamName = None,
    file: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Change only this file; it may be new. Repeatable."),
    ] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Bring the commit into the checkout.")] = False,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="A profile of your settings.")] = None,
    check: Annotated[
        list[str] | None, _option("Checks", "CMD", "A command that must exit 0. Repeatable.")
    ] = None,
    test: Annotated[
        list[str] | None, _option("Checks", "ID", "A failing test that must pass. Repeatable.")
    ] = None,
    no_check: Annotated[bool, _option("Checks", None, "Run no checks.", "--no-check")] = False,
    check_timeout: Annotated[
        float | None, _option("Checks", "SECONDS", "The time limit of each check.")
    ] = None,
    attempts: Annotated[int | None, _option("Limits", "N", "Candidates for one plan.")] = None,
    rounds: Annotated[int | None, _option("Limits", "N", "Plans.")] = None,
    max_tokens: Annotated[int | None, _option("Limits", "N", "Ask no more after this many tokens.")] = None,
    max_seconds: Annotated[float | None, _option("Limits", "N", "Stop after this long.")] = None,
    seed: Annotated[int | None, _option("Debugging", "N", "The model's sampling seed.")] = None,
    replies: Annotated[
        Path | None, _option("Debugging", "FILE", "Scripted replies instead of a model.")
    ] = None,
    debug_sequence: Annotated[
        Path | None, _option("Debugging", "FILE", "Run roles in a straight line.")
    ] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Turn a goal into a verified commit on a new branch.

    Example: ruchat agent "make the tests pass"
    """
    from ruchat.app.launch import run
    from ruchat.app.order import MAX_GOAL_CHARACTERS, Order
    from ruchat.cli.following import follow
    from ruchat.core.text import plain_text

    if goal == "-":
        goal = plain_text(sys.stdin.buffer.read(4 * MAX_GOAL_CHARACTERS + 8)) or ""
    flags = {
        "model": model,
        "team": team,
        "check": check or None,
        "no_check": no_check or (False if check else None),
        "check_timeout": check_timeout,
        "attempts": attempts,
        "rounds": rounds,
        "max_tokens": max_tokens,
        "max_seconds": max_seconds,
        "options": None if seed is None else {"seed": seed},
    }
    order = Order(
        goal=goal,
        repo=repo,
        files=file or (),
        tests=test or (),
        settings={key: value for key, value in flags.items() if value is not None},
        profile=profile,
        replies=replies,
        debug_sequence=debug_sequence,
        apply=apply,
    )
    follow(lambda display: run(order, display), repo, as_json=as_json)


def demo(
    folder: Annotated[
        Path | None, typer.Option("--repo", "-C", metavar="DIR", help="A new folder; else a temporary one.")
    ] = None,
    model: Model = None,
    team: TeamName = None,
    as_json: Json = False,
) -> None:
    """Make a small repository with a failing test, and run the agent on it."""
    from ruchat.app.demo import GOAL, make_demo

    root = make_demo(folder)
    err.print(plain(f'Made {root}, where one test fails.\n$ ruchat agent "{GOAL}"'))
    agent(GOAL, model=model, team=team, repo=root, as_json=as_json)
