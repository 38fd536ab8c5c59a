"""`ruchat review`."""

from typing import Annotated

import typer

from ruchat.cli import common as c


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
    from ruchat.app.order import Order
    from ruchat.cli.following import follow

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
