"""Following a run from the command line: questions to the person, Ctrl-C, the result and the exit code."""

import asyncio
import signal
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NoReturn, TypeVar

import typer

from ruchat.agent.step import Choice
from ruchat.cli.common import emit, err, plain
from ruchat.cli.narration import pending_text, prompt_lines, show_result
from ruchat.cli.progress import Display
from ruchat.config.roles import role_name, spelling_of
from ruchat.core.chat import ChatRequest
from ruchat.core.context import Context
from ruchat.core.errors import UsageError
from ruchat.core.result import EXIT_CODES, Pending, Result, artifacts_of, result_of
from ruchat.core.team import role_family
from ruchat.core.text import clip
from ruchat.runs.logs import EventLog
from ruchat.runs.order import Order
from ruchat.runs.session import Decision, Resumption, resume, run

Value = TypeVar("Value")

_CHOICES: Mapping[str, Choice] = {"": "continue", "continue": "continue", "skip": "skip", "quit": "quit"}


def _read_line(prompt: str) -> str | None:
    """None at the end of input, or on Ctrl-C."""
    err.print(prompt, style="bold", end="")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's would let the read go on
    try:
        line = sys.stdin.readline() if sys.stdin else ""
    except KeyboardInterrupt:
        line = ""
    finally:
        signal.signal(signal.SIGINT, before)
    if not (line and sys.stdin.isatty()):
        err.print()
    return line.strip() if line else None


def _choose(prompt: str, choices: Mapping[str, Value]) -> Value | None:
    while (said := _read_line(prompt)) is not None:
        for word, value in choices.items():
            if word.startswith(said.lower()) and bool(word) == bool(said):
                return value
    return None


def ask_for_approval(pending: Pending) -> Decision | None:
    err.print(pending_text(pending), soft_wrap=True)
    approved = _choose(
        f"Approve {pending.stage}? [y]es, [n]o, [l]ater: ", {"yes": True, "no": False, "later": None}
    )
    reason = _read_line("What should be different? ") if approved is False else ""
    if approved is None or reason is None:
        return None
    return Decision(approved, reason, pending.tree, pending.stage)


class Stepper:
    """With no roles named, it pauses before every one."""

    def __init__(self, display: Display, roles: Sequence[str]) -> None:
        self._display = display
        self._roles = set(map(spelling_of, roles))

    def require_roles(self, own: Collection[str]) -> None:
        try:
            for role in self._roles:
                role_name(role, own)
        except ValueError as error:
            raise UsageError(f"--break: {error}") from error

    def before(self, role: str, context: Context, request: ChatRequest | None) -> Choice:
        if self._roles and self._roles.isdisjoint((role, role_family(role))):
            return "continue"
        with self._display.aside():
            err.print(plain(f"--- Context before the {role} ---"), style="bold cyan")
            for name, text in _state(context).items():
                if text:
                    err.print(plain(f"{name}: {clip(text.strip(), 1200)}"))
            for line in prompt_lines(request) if request else [f"The {role} needs no model here."]:
                err.print(line)
            return _choose(f"{role}: [c]ontinue, [s]kip or [q]uit? ", _CHOICES) or "pause"


def _state(context: Context) -> dict[str, str]:
    position, usage = context.position, context.usage
    return {
        "goal": context.goal,
        "at": f"{position.stage}, round {position.round}, attempt {position.attempt}",
        "tree": context.tree,
        "spent": f"{usage.calls} calls, {usage.tokens} tokens",
        "must fix": ", ".join(each.id for each in context.open_failures),
        "suspects": ", ".join(each.symbol.label for each in context.places.suspects)
        if context.places
        else "",
        "plan": context.plan.text if context.plan else "",
        "last attempt": context.latest.complaint if context.latest else "",
        "summary": context.summary,
        "documents": context.documents,
    }


def follow(
    work: Order | Resumption, *, as_json: bool, step: bool = False, breaks: Sequence[str] = ()
) -> NoReturn:
    repo = Path(work.repo)
    display = Display(EventLog.from_environment(), repo, shows_answer=not as_json)
    stepper = Stepper(display, breaks) if step or breaks else None

    async def until_told_to_end(work: Order | Resumption) -> Result:
        task = asyncio.ensure_future(
            run(work, display, stepper) if isinstance(work, Order) else resume(work, display, stepper)
        )
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        return await task

    try:
        while True:
            with display:
                result = asyncio.run(until_told_to_end(work))
            # The run holds nothing while it waits, so another process may answer first.
            is_attended = sys.stdin is not None and sys.stdin.isatty() and err.is_terminal
            if not (
                result.run
                and result.pending
                and is_attended
                and (decision := ask_for_approval(result.pending))
            ):
                break
            work = Resumption(repo, result.run, decision=decision)
        code = EXIT_CODES[result.status]
    except (KeyboardInterrupt, asyncio.CancelledError):
        result = result_of(display.context) if display.context else Result(run=None, status="running")
        if result.status == "running":
            result = result.model_copy(update={"status": "interrupted", "reason": "The run was interrupted."})
        code = 130
    if as_json:
        emit(result)
    else:
        diff = artifacts_of(display.context).get("diff", "") if display.context else ""
        show_result(result, diff, repo, streamed=display.streamed)
        display.flush()
    raise typer.Exit(code)
