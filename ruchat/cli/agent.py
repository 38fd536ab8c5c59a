"""The commands that start a run: `ruchat agent`, `demo`, `ask` and `review`."""

import os
import select
import stat
import sys
from pathlib import Path
from typing import Annotated

import typer

from ruchat.cli import common as c
from ruchat.cli.common import HERE, err, option, plain
from ruchat.core.errors import UsageError


def agent(
    goal: Annotated[str, typer.Argument(metavar="GOAL", help="What you want; - reads standard input.")] = "",
    model: c.Model = None,
    team: c.TeamName = None,
    file: c.Files = None,
    continues: Annotated[
        str | None,
        typer.Option("--continue", metavar="RUN", help="Build on that run, and add to its branch."),
    ] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Bring the commit into the checkout.")] = False,
    approve: Annotated[
        bool, typer.Option("--approve", help="Commit only after you approve the diff.")
    ] = False,
    may_ask: Annotated[
        bool | None,
        typer.Option(
            "--ask/--no-ask",
            show_default=False,
            help="Let the model stop and ask you a question. On by default on a terminal.",
        ),
    ] = None,
    message: c.Message = None,
    detach: c.Detach = False,
    profile: c.Profile = None,
    check: c.Checks = None,
    test: Annotated[
        list[str] | None, option("Checks", "ID", "A failing test that must pass. Repeatable.")
    ] = None,
    no_check: c.NoCheck = False,
    check_timeout: Annotated[
        float | None, option("Checks", "SECONDS", "The time limit of each check.")
    ] = None,
    no_verify: Annotated[bool, option("Checks", None, "Commit without git's hooks.", "--no-verify")] = False,
    attempts: c.Attempts = None,
    rounds: c.Rounds = None,
    max_tokens: c.MaxTokens = None,
    max_calls: c.MaxCalls = None,
    max_seconds: c.MaxSeconds = None,
    seed: Annotated[int | None, option("Debugging", "N", "The model's sampling seed.")] = None,
    replies: c.Replies = None,
    debug_sequence: Annotated[
        Path | None, option("Debugging", "FILE", "Run roles in a straight line.")
    ] = None,
    step: c.Stepping = False,
    breaks: c.Breaks = None,
    repo: c.Repo = HERE,
    as_json: c.Json = False,
) -> None:
    """Turn a goal into a verified commit on a new branch.

    Example: ruchat agent "make the tests pass"
    """
    from ruchat.cli.follow import follow
    from ruchat.runs.order import MAX_GOAL_CHARACTERS, Order

    if detach and (step or breaks):
        raise UsageError("--detach contradicts --step and --break.", "Leave one of them out.")
    order = Order(
        goal=c.read_input(MAX_GOAL_CHARACTERS) if goal == "-" else goal,
        repo=repo,
        files=file or (),
        tests=test or (),
        message=message or "",
        settings=c.given_flags(
            model=model,
            team=team,
            **c.check_flags(check, no_check),
            check_timeout=check_timeout,
            no_verify=no_verify or None,
            attempts=attempts,
            rounds=rounds,
            max_tokens=max_tokens,
            max_calls=max_calls,
            max_seconds=max_seconds,
            options=None if seed is None else {"seed": seed},
        ),
        profile=profile,
        replies=replies,
        debug_sequence=debug_sequence,
        apply=apply,
        approve=approve,
        detach=detach,
        ask=c.is_attended() and not detach if may_ask is None else may_ask,
        continues=continues,
    )
    follow(order, as_json=as_json, breaks=c.break_roles(step, breaks))


def demo(
    folder: Annotated[
        Path | None, typer.Option("--repo", "-C", metavar="DIR", help="A new folder; else a temporary one.")
    ] = None,
    model: c.Model = None,
    team: c.TeamName = None,
    as_json: c.Json = False,
) -> None:
    """Make a small repository with a failing test, and run the agent on it."""
    from ruchat.runs.demo import GOAL, make_demo

    root = make_demo(folder)
    err.print(plain(f'Made {root}, where one test fails.\n$ ruchat agent "{GOAL}"'))
    agent(GOAL, model=model, team=team, repo=root, as_json=as_json)


def ask(
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="- reads it from standard input.")] = "",
    model: c.Model = None,
    team: c.TeamName = None,
    continues: Annotated[
        str | None,
        typer.Option("--continue", metavar="RUN", help="Follow that run up; it sees that run's changes."),
    ] = None,
    schema: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Answer in JSON that fits this schema.")
    ] = None,
    profile: c.Profile = None,
    replies: c.Replies = None,
    repo: c.Repo = c.HERE,
    as_json: c.Json = False,
) -> None:
    """Answer a question from the repository, with citations. Piped text goes with the question.

    Example: ruchat ask "where are retries handled?"
    """
    from ruchat.cli.follow import follow
    from ruchat.runs.order import MAX_ATTACHED_CHARACTERS, Order

    piped = c.read_input(MAX_ATTACHED_CHARACTERS) if question == "-" or _has_piped_text() else ""
    question, piped = (piped, "") if question in ("", "-") else (question, piped)
    if not question.strip():
        raise UsageError("There is no question.", 'Ask one: ruchat ask "where are retries handled?"')
    order = Order(
        goal=question,
        repo=repo,
        settings=c.given_flags(model=model, team=team or "research"),
        profile=profile,
        replies=replies,
        attached=piped,
        answer_schema=schema,
        continues=continues,
        reads_only=True,
    )
    follow(order, as_json=as_json)


def _has_piped_text() -> bool:
    if sys.stdin is None:
        return False
    mode = os.fstat(sys.stdin.fileno()).st_mode
    is_ready = bool(select.select([sys.stdin], [], [], 1 if stat.S_ISFIFO(mode) else 0)[0])
    if stat.S_ISFIFO(mode) and not is_ready:
        c.err.print("Waiting for the text on standard input.", style="dim")
    return stat.S_ISFIFO(mode) or (is_ready and not sys.stdin.isatty())


def review(
    revision: Annotated[
        str | None,
        typer.Argument(
            metavar="[REV]", help="A commit, or a range such as main..; else your uncommitted work."
        ),
    ] = None,
    model: c.Model = None,
    team: c.TeamName = None,
    profile: c.Profile = None,
    check: c.Checks = None,
    no_check: c.NoCheck = False,
    max_tokens: c.MaxTokens = None,
    max_calls: c.MaxCalls = None,
    max_seconds: c.MaxSeconds = None,
    replies: c.Replies = None,
    repo: c.Repo = c.HERE,
    as_json: c.Json = False,
) -> None:
    """Review a change. Findings name file:line, and a blocking one makes the exit code 1.

    Example: ruchat review main..
    """
    from ruchat.cli.follow import follow
    from ruchat.runs.order import Order

    settings = c.given_flags(
        model=model,
        team=team or "review",
        **c.check_flags(check, no_check),
        max_tokens=max_tokens,
        max_calls=max_calls,
        max_seconds=max_seconds,
    )
    order = Order(
        goal="Review this change.",
        repo=repo,
        settings=settings,
        profile=profile,
        replies=replies,
        revision=revision,
        reads_only=True,
    )
    follow(order, as_json=as_json)
