"""`ruchat chat` and `ruchat acp`: a conversation in the terminal, and in an editor."""

from typing import Annotated

import typer

from ruchat.cli import common as c


def chat(
    continues: Annotated[
        str | None,
        typer.Option("--continue", metavar="RUN", help="Take up the conversation that ends in that run."),
    ] = None,
    model: c.Model = None,
    team: c.TeamName = None,
    file: c.Files = None,
    profile: c.Profile = None,
    check: c.Checks = None,
    no_check: c.NoCheck = False,
    replies: c.Replies = None,
    repo: c.Repo = c.HERE,
) -> None:
    """Talk to the agent: goals, questions and corrections, in one conversation.

    Example: ruchat chat --continue last
    """
    import asyncio

    from ruchat.cli.conversation import converse
    from ruchat.runs.order import Order
    from ruchat.runs.slash import fence
    from ruchat.runs.thread import Thread

    settings = c.given_flags(model=model, team=team, **c.check_flags(check, no_check))
    order = Order(repo=repo, settings=settings, profile=profile, replies=replies)
    thread = Thread.ending_in(order, continues) if continues else Thread(order)
    if file:
        fence(thread, file)
    raise typer.Exit(asyncio.run(converse(thread)))


def acp(
    model: c.Model = None,
    team: c.TeamName = None,
    profile: c.Profile = None,
    check: c.Checks = None,
    no_check: c.NoCheck = False,
    replies: c.Replies = None,
) -> None:
    """Serve an editor over the Agent Client Protocol, on standard input and output."""
    import asyncio

    from ruchat.editor.stdio import serve
    from ruchat.runs.order import Order

    settings = c.given_flags(model=model, team=team, **c.check_flags(check, no_check))
    asyncio.run(serve(Order(settings=settings, profile=profile, replies=replies)))
