"""Asking the person at the keyboard: for an approval, or whether to go on while stepping."""

import signal
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from ruchat.app.launch import Decision
from ruchat.cli.common import err, plain
from ruchat.cli.narration import prompt_lines
from ruchat.cli.progress import Display
from ruchat.cli.results import pending_text
from ruchat.config.roles import role_name, spelling_of
from ruchat.core.chat import ChatRequest
from ruchat.core.context import Context
from ruchat.core.errors import UsageError
from ruchat.core.result import Pending
from ruchat.core.team import role_family
from ruchat.core.text import clip
from ruchat.engine.halts import Choice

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
