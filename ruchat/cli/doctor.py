"""`ruchat doctor`."""

import typer

from ruchat.cli.common import HERE, Json, Profile, Repo, emit, out, plain, show_next, table_of

_STYLES = {"ok": "", "warning": "yellow", "error": "red"}


def doctor(profile: Profile = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """Check the set-up, run the tests in the sandbox, and say what to mend first. Exits 1 on an error."""
    import asyncio

    from ruchat.doctor.examination import examine

    found = asyncio.run(examine(repo, profile))
    if as_json:
        emit(found)
        raise typer.Exit(int(not found.ok))
    if found.remedy:
        out.print(plain(f"First: {found.remedy}\n"), style="bold")
    out.print(plain(f"ruchat {found.version} at {found.path}\nPython {found.python}\n"))
    rows = ((note.status, note.topic, f"{note.detail}\n{note.remedy}".strip()) for note in found.checks)
    table = table_of(("STATUS", "CHECK", "FINDING"), rows)
    for row, note in zip(table.rows, found.checks, strict=True):
        row.style = _STYLES[note.status]
    out.print(table, soft_wrap=False)
    if not found.remedy:
        show_next(repo, ('agent "make the tests pass"', "all is ready"))
    raise typer.Exit(int(not found.ok))
