"""Following a Session in a terminal: questions to the person, Ctrl-C, the result and the exit code."""

import asyncio
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import typer

from ruchat.agent.recorder import Choice
from ruchat.cli.common import emit, err, is_attended, plain
from ruchat.cli.narration import pending_text, prompt_lines, show_result
from ruchat.cli.progress import Display
from ruchat.core.context import Context
from ruchat.core.result import EXIT_CODES, Pending, Result, artifacts_of
from ruchat.core.text import clip
from ruchat.runs.logs import EventLog
from ruchat.runs.order import Order
from ruchat.runs.session import Session
from ruchat.runs.updates import Breakpoint

Value = TypeVar("Value")

PATIENCE_SECONDS = 2  # a run that has not halted by then is killed by the next signal
_CHOICES: Mapping[str, Choice] = {"": "continue", "continue": "continue", "skip": "skip", "quit": "quit"}


def follow(order: Order, *, as_json: bool, breaks: Sequence[str] | None = None) -> NoReturn:
    _follow(lambda: Session.start(order, breaks=breaks), Path(order.repo), as_json=as_json)


def follow_stored(
    repo: Path,
    run: str,
    go_on: Callable[[Session], None],
    *,
    as_json: bool,
    breaks: Sequence[str] | None = None,
) -> NoReturn:
    def begin() -> Session:
        go_on(session := Session(repo, run, breaks=breaks))
        return session

    _follow(begin, repo, as_json=as_json)


def _follow(begin: Callable[[], Session], repo: Path, *, as_json: bool) -> NoReturn:
    display = Display(EventLog.from_environment(), shows_answer=not as_json)
    result, was_signalled = asyncio.run(_until_it_halts(begin, display))
    if as_json:
        emit(result)
    else:
        diff = artifacts_of(display.context).get("diff", "") if display.context else ""
        show_result(result, diff, repo, streamed=display.streamed)
        display.flush()
    raise typer.Exit(130 if was_signalled and result.status == "interrupted" else EXIT_CODES[result.status])


async def _until_it_halts(begin: Callable[[], Session], display: Display) -> tuple[Result, bool]:
    async with begin() as session:
        with interruptible(session.cancel) as received, display:
            async for update in session.events():
                if isinstance(update, Pending):
                    if is_attended() and not received:
                        with display.aside():
                            _ask_the_person(session, update)
                elif isinstance(update, Breakpoint):
                    with display.aside():
                        update.choose(_ask_to_go_on(update))
                else:
                    display.show(update)
            return await session.result(), bool(received)


@contextmanager
def interruptible(cancel: Callable[[], object]) -> Iterator[list[int]]:
    """Ctrl-C and its kin call `cancel`. Gives the signals that came."""
    received: list[int] = []
    times: list[float] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        times.append(time.monotonic())
        cancel()
        if times[-1] - times[0] > PATIENCE_SECONDS:
            err.show_cursor()
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    with _on_signals(interrupt):
        yield received


@contextmanager
def _on_signals(handler: Callable[[int, Any], object]) -> Iterator[None]:
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = (number for number in numbers if signal.getsignal(number) != signal.SIG_IGN)  # as under nohup
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def _ask_the_person(session: Session, pending: Pending) -> None:
    err.print(pending_text(pending), soft_wrap=True)
    if pending.is_question:
        if (text := _read_line("Your answer (Enter leaves it to the Worker): ")) is not None:
            session.reply(text)
        return
    approved = _choose(
        f"Approve {pending.stage}? [y]es, [n]o, [l]ater: ", {"yes": True, "no": False, "later": None}
    )
    reason = _read_line("What should be different? ") if approved is False else ""
    if approved is not None and reason is not None:
        session.answer(approved, reason)


def _ask_to_go_on(at: Breakpoint) -> Choice:
    err.print(plain(f"--- Context before the {at.role} ---"), style="bold cyan")
    for name, text in _state(at.context).items():
        if text:
            err.print(plain(f"{name}: {clip(text.strip(), 1200)}"))
    for line in prompt_lines(at.request) if at.request else [f"The {at.role} needs no model here."]:
        err.print(line)
    return _choose(f"{at.role}: [c]ontinue, [s]kip or [q]uit? ", _CHOICES) or "pause"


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


def _choose(prompt: str, choices: Mapping[str, Value]) -> Value | None:
    while (said := _read_line(prompt)) is not None:
        for word, value in choices.items():
            if word.startswith(said.lower()) and bool(word) == bool(said):
                return value
    return None


def _read_line(prompt: str) -> str | None:
    """None at the end of input, or on Ctrl-C."""
    try:
        with _on_signals(signal.default_int_handler):  # any other would let the read go on
            err.print(prompt, style="bold", end="")
            line = sys.stdin.readline() if sys.stdin else ""
    except KeyboardInterrupt:
        line = ""
    if not (line and sys.stdin.isatty()):
        err.print()
    return line.strip() if line else None
