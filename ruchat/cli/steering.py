"""The `ruchat runs` commands that act on a run."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from ruchat.cli import common as c
from ruchat.cli.common import HERE, Json, Repo, RunId, emit, out

if TYPE_CHECKING:
    from ruchat.core.messages import MessageKind

Tree = Annotated[str, typer.Option(metavar="ID", help="Answer only if the run still asks about this tree.")]


def resume(
    run: RunId = "last",
    detach: c.Detach = False,
    attempts: c.Attempts = None,
    rounds: c.Rounds = None,
    max_tokens: c.MaxTokens = None,
    max_calls: c.MaxCalls = None,
    max_seconds: c.MaxSeconds = None,
    max_repeats: Annotated[int | None, c.option("Limits", "N", "Attempts in a row with no progress.")] = None,
    step: c.Stepping = False,
    breaks: c.Breaks = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Go on with a run that halted, or that reached a limit. Limits are totals for the whole run.

    Example: ruchat runs resume last --rounds 6
    """
    from ruchat.app.launch import Resumption
    from ruchat.cli.following import follow

    limits = c.given_flags(
        attempts=attempts,
        rounds=rounds,
        max_tokens=max_tokens,
        max_calls=max_calls,
        max_seconds=max_seconds,
        max_repeats=max_repeats,
    )
    follow(Resumption(repo, run, limits, detach=detach), as_json=as_json, step=step, breaks=breaks or ())


def approve(
    run: RunId = "last", tree: Tree = "", detach: c.Detach = False, repo: Repo = HERE, as_json: Json = False
) -> None:
    """Say yes to a waiting run, and go on with it."""
    from ruchat.app.launch import Decision, Resumption
    from ruchat.cli.following import follow

    follow(Resumption(repo, run, decision=Decision(True, tree=tree), detach=detach), as_json=as_json)


def deny(
    run: RunId = "last",
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What should be different.")] = "",
    tree: Tree = "",
    detach: c.Detach = False,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Say no to a waiting run. It plans again, with your reason.

    Example: ruchat runs deny --reason "keep the signature"
    """
    from ruchat.app.launch import Decision, Resumption
    from ruchat.cli.following import follow

    follow(Resumption(repo, run, decision=Decision(False, reason, tree), detach=detach), as_json=as_json)


def tell(
    run: RunId,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="It joins the goal.")],
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Steer a run, from its next stage on.

    Example: ruchat runs tell last "leave the tests alone"
    """
    _send(repo, run, "tell", text, as_json=as_json)


def pause(run: RunId = "last", repo: Repo = HERE, as_json: Json = False) -> None:
    """Ask a run to pause after its present stage."""
    _send(repo, run, "pause", as_json=as_json)


def stop(run: RunId = "last", repo: Repo = HERE, as_json: Json = False) -> None:
    """Ask a run to stop after its present stage."""
    _send(repo, run, "stop", as_json=as_json)


def kill(run: RunId = "last", repo: Repo = HERE, as_json: Json = False) -> None:
    """End a run now, with all that it has started."""
    from ruchat.app import control

    result = control.kill(repo, run)
    emit(result) if as_json else out.print(f"Run {result.run} is {result.status}.")


def _send(repo: Repo, run: str, kind: "MessageKind", text: str = "", *, as_json: bool) -> None:
    from ruchat.app.control import send

    letter, result = send(repo, run, kind, text)
    if as_json:
        emit({"run": result.run, "status": result.status, "message": letter})
    elif letter.state == "handled":
        out.print(f"Run {result.run} is {result.status}.")
    else:
        when = "after its present stage" if result.status == "running" else "when it goes on"
        out.print(f"Run {result.run} will {'read that' if kind == 'tell' else kind} {when}.")


COMMANDS: tuple[Callable[..., None], ...] = (resume, approve, deny, tell, pause, stop, kill)
