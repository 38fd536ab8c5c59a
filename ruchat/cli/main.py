"""The `ruchat` command."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from ruchat import __version__
from ruchat.cli.commands import Commands, show_no_type_for_flags
from ruchat.core.errors import BackendError, RuchatError, UsageError

app = typer.Typer(
    cls=Commands,
    help="Turn a goal into a verified git commit, with a model that runs on your own machine.",
    epilog='Start with: ruchat doctor, then ruchat agent "make the tests pass"',
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"ruchat {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # its own command line, which is slow
    show_no_type_for_flags()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        code = _run()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    gc.freeze()  # so that leaving does not walk them all
    sys.exit(code)


def _run() -> int:
    try:
        return int(app(prog_name="ruchat", standalone_mode=False) or 0)
    except typer.TyperException as error:
        if not error.format_message():  # the help has been shown
            return error.exit_code
        return _report(UsageError(error.format_message(), "`--help` shows what a command takes."))
    except RuchatError as error:
        return _report(error)
    except (KeyboardInterrupt, typer.Abort):
        return 130


def _report(error: RuchatError) -> int:
    from ruchat.cli.common import emit, err, plain
    from ruchat.core.board import DenialError
    from ruchat.core.events import Status
    from ruchat.core.result import EXIT_CODES, Result

    status: Status = "error" if isinstance(error, UsageError) else "failed"
    status = "interrupted" if isinstance(error, BackendError) else status
    err.print(plain(f"error: {error.cause}"), style="red")
    if error.remedy:
        err.print(plain(error.remedy))
    if "--json" in sys.argv and isinstance(error, DenialError):
        emit({"status": "denied", "reason": error.cause, "owner": error.owner, "hint": error.remedy})
    elif "--json" in sys.argv:
        emit(Result(run=None, status=status, reason=str(error).encode(errors="replace").decode()))
    return EXIT_CODES[status]
