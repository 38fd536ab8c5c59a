"""`ruchat apply` and `ruchat undo`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from ruchat.cli.common import HERE, Json, Message, Repo, RunId, emit, out, plain, show_next

if TYPE_CHECKING:
    from ruchat.core.repository import Applied


def apply(
    run: RunId = "last",
    squash: Annotated[
        bool, typer.Option("--squash", help="Make one commit of it and the runs that it follows up.")
    ] = False,
    anyway: Annotated[
        bool, typer.Option("--anyway", help="Take the best attempt of a run that committed nothing.")
    ] = False,
    message: Message = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Bring a run's change into your checkout.

    Example: ruchat apply last
    """
    from ruchat.runs.apply import apply_run, move_change

    run, applied = move_change(
        repo, run, partial(apply_run, squash=squash, anyway=anyway, message=message or "")
    )
    _tell(run, applied, "applied", "Your checkout already holds that change.", as_json=as_json)
    show_next(repo, *[(f"undo {run}", "take it out again")] * (not as_json))


def undo(run: RunId = "last", repo: Repo = HERE, as_json: Json = False) -> None:
    """Take exactly that change out again, and keep your later work.

    Example: ruchat undo k3f9
    """
    from ruchat.runs.apply import move_change, undo_run

    run, undone = move_change(repo, run, undo_run)
    _tell(run, undone, "undone", "Your checkout does not hold that change.", as_json=as_json)
    show_next(repo, *[(f'agent --continue {run} "..."', "say what should be different")] * (not as_json))


def _tell(run: str, move: "Applied", status: str, nothing_to_do: str, *, as_json: bool) -> None:
    if as_json:
        emit({"run": run, "status": status, **move.model_dump()})
    else:
        out.print(plain(move.told(run, status) or nothing_to_do))
