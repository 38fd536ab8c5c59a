"""The `ruchat` command. Each subcommand is built only when it is asked for, which keeps the start quick."""

import gc
import io
import os
import signal
import sys
from functools import cache
from importlib import import_module
from inspect import getdoc
from typing import Annotated, Any, TextIO

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from ruchat import __version__
from ruchat.core.errors import BackendError, RuchatError, StorageError, UsageError, storage_error, warnings_to

# A command is the function of its name in that module, or else the module's `app`.
_BY_PURPOSE = {
    "Work": {
        "chat": "chat",
        "agent": "agent",
        "apply": "apply",
        "undo": "apply",
        "review": "agent",
        "runs": "runs",
        "manager": "manager",
        "acp": "chat",
    },
    "Backlog": {"task": "task", "work": "work", "crew": "crew"},
    "Search and remember": {
        "ask": "agent",
        "search": "retrieval",
        "index": "retrieval",
        "chroma-init": "retrieval",
        "memory": "retrieval",
    },
    "Set up and measure": {"doctor": "doctor", "demo": "agent", "model": "model", "bench": "bench"},
}
_HOMES = {name: (module, purpose) for purpose, names in _BY_PURPOSE.items() for name, module in names.items()}


class Commands(TyperGroup):
    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        self.commands = dict.fromkeys(_HOMES, TyperCommand(None))  # for the suggestions after a typo
        self._is_listing = False

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_HOMES)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self._is_listing = True
        try:
            super().format_help(ctx, formatter)
        finally:
            self._is_listing = False

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _HOMES:
            return None
        home, purpose = _HOMES[cmd_name]
        module = import_module(f"ruchat.cli.{home}")
        function = getattr(module, cmd_name.replace("-", "_"), None)
        if self._is_listing:
            described = function or (
                module.app.registered_callback and module.app.registered_callback.callback
            )
            text = getdoc(described) if described else module.app.info.help
            return TyperCommand(cmd_name, help=text, rich_help_panel=purpose)
        holder = typer.Typer(add_completion=False)
        if function:
            holder.command(cmd_name)(function)
        else:
            holder.add_typer(module.app, name=cmd_name)
        return typer.main.get_group(holder).commands[cmd_name]


def show_no_type_for_flags() -> None:
    """Typer would put <bool> beside each, as if it took a value."""
    option: Any = TyperOption
    if shown := getattr(option, "display_type_rich", None):
        option.display_type_rich = lambda self, ctx: None if self.is_flag else shown(self, ctx)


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


class _Output(io.FileIO):
    """Once it fails, the rest is dropped. Without progress a command goes on; without its output it ends."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            if self.fileno() == 2:
                return len(data)
            if isinstance(error, BrokenPipeError):
                sys.exit(128 + signal.SIGPIPE)
            raise StorageError(f"Cannot write the output: {error.strerror}.") from error


def main() -> None:
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # its own command line, which is slow
    show_no_type_for_flags()
    sys.stdout, sys.stderr = map(_guarded, (sys.stdout, sys.stderr))
    with warnings_to(cache(_warn)):
        code = _run(sys.argv[1:])
    gc.freeze()  # so that leaving does not walk them all
    sys.exit(code)


def _guarded(stream: TextIO | None) -> TextIO:
    output = _Output(stream.fileno(), "w", closefd=False) if stream else _Output(os.devnull, "w")
    encoding = stream.encoding if stream else None
    return io.TextIOWrapper(io.BufferedWriter(output), encoding, "backslashreplace", line_buffering=True)


def _warn(text: str) -> None:
    from ruchat.cli.common import warn

    warn([text])


def _run(arguments: list[str]) -> int:
    try:
        code = int(app(list(arguments), prog_name="ruchat", standalone_mode=False) or 0)
        sys.stdout.flush()
        return code
    except typer.TyperException as error:
        if not error.format_message():  # the help has been shown
            return error.exit_code
        if mended := _with_prose_as_text(arguments, error):
            return _run(mended)
        return _report(UsageError(error.format_message(), "`--help` shows what a command takes."))
    except RuchatError as error:
        return _report(error)
    except OSError as error:
        return _report(storage_error(error))
    except (KeyboardInterrupt, typer.Abort):
        return 130


def _with_prose_as_text(arguments: list[str], error: Exception) -> list[str]:
    """A sentence that starts with a dash is no option, so it goes behind `--`."""
    unknown = getattr(error, "option_name", "") if type(error).__name__ == "NoSuchOption" else ""
    for number, argument in enumerate(() if "--" in arguments or not unknown else arguments):
        if argument.startswith(unknown) and len(argument.split()) > 1:
            return [*arguments[:number], *arguments[number + 1 :], "--", argument]
    return []


def _report(error: RuchatError) -> int:
    from ruchat.backlog.records import DenialError
    from ruchat.cli.common import emit, show_error
    from ruchat.core.events import Status
    from ruchat.core.result import EXIT_CODES, Result

    status: Status = "error" if isinstance(error, UsageError) else "failed"
    status = "interrupted" if isinstance(error, BackendError) else status
    show_error(error)
    if "--json" in sys.argv and isinstance(error, DenialError):
        emit({"status": "denied", "reason": error.cause, "owner": error.owner, "hint": error.remedy})
    elif "--json" in sys.argv:
        emit(Result(run=None, status=status, reason=str(error).encode(errors="replace").decode()))
    return EXIT_CODES[status]
