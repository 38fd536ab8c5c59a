"""`ruchat ask`."""

import os
import select
import stat
import sys
from pathlib import Path
from typing import Annotated

import typer

from ruchat.cli import common as c
from ruchat.core.errors import UsageError


def ask(
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="- reads it from standard input.")] = "",
    model: c.Model = None,
    team: c.TeamName = None,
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
    from ruchat.app.order import MAX_ATTACHED_CHARACTERS, Order
    from ruchat.cli.following import follow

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
