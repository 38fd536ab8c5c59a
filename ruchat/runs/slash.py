"""What a message to a thread does: a slash command, an answer, a question or a goal."""

import asyncio
import shlex
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ruchat.config.files import suggest
from ruchat.config.layers import load_settings
from ruchat.core.errors import UsageError
from ruchat.core.result import Result
from ruchat.core.text import regex, some_of, well_formed
from ruchat.git.view import normalize
from ruchat.runs.order import scope_paths
from ruchat.runs.session import Session
from ruchat.runs.thread import Show, Thread
from ruchat.teams.manager import Teams

FAILURES_SHOWN = 10
_COMMAND = regex(r"(?s)/([\w-]*)(?:\s+(.*))?")  # a path, as in "/usr/lib is missing", is none
_ASKS = regex(r"(?i)(what|why|how|where|which|who|explain)\b(?![-_.(])")
_REQUESTS = regex(
    r"(?im)(^|[.,!?:] )(can|could|would|will) (you|someone) (?!(please )?(explain|tell|show)\b)"
)


@dataclass(frozen=True)
class Notice:
    """What a command that starts no run has to say."""

    text: str = ""
    diff: str = ""
    is_bad: bool = False
    is_verbatim: bool = False  # its layout matters


@dataclass(frozen=True)
class Turn:
    thread: Thread
    text: str  # without the command's name
    attached: str
    show: Show


@dataclass(frozen=True)
class Command:
    run: Callable[[Turn], Awaitable[Result | Notice]]
    takes: str  # in brackets where it may be left out
    purpose: str


def is_question(text: str) -> bool:
    """A wrong guess changes no file, and `/ask` or `/do` settles it."""
    lines = text.strip().split("\n")
    is_marked = any(line.rstrip().endswith(("?", "\uff1f")) for line in (lines[0], lines[-1]))
    return bool(is_marked or _ASKS.match(lines[0])) and not _REQUESTS.search(text)


async def respond(thread: Thread, text: str, show: Show, attached: str = "") -> Result | Notice:
    text = well_formed(text).strip()
    if not (found := _COMMAND.fullmatch(text)):
        handler = _answer if thread.pending else _ask if is_question(text) else _do
        return await handler(Turn(thread, text, attached, show))
    name, rest = found[1].lower() or "help", found[2] or ""
    if name not in COMMANDS:
        raise UsageError(f"There is no command /{name}.", suggest(f"/{name}", (f"/{n}" for n in COMMANDS)))
    command = COMMANDS[name]
    if (rest and not command.takes) or (not rest and command.takes[:1].isalpha()):
        raise UsageError(f"/{name} takes {f'a {command.takes}' if command.takes else 'nothing after it'}.")
    return await command.run(Turn(thread, rest, attached, show))


async def _answer(turn: Turn) -> Result:
    """To an approval, any other words than yes are the reason for a no."""
    pending, word = turn.thread.pending, turn.text.lower().rstrip(".!")

    def answer(session: Session) -> None:
        assert pending
        if pending.is_question:
            return session.reply("\n\n".join(filter(None, [turn.text, turn.attached])))
        reason = "" if word in ("y", "yes", "n", "no") else turn.text
        return session.answer(word in ("y", "yes"), reason, tree=pending.tree)

    return await turn.thread.go_on(answer, turn.show)


async def _ask(turn: Turn) -> Result:
    return await turn.thread.ask(turn.text, turn.show, turn.attached)


async def _do(turn: Turn) -> Result:
    return await turn.thread.pursue(turn.text, turn.show, turn.attached)


async def _review(turn: Turn) -> Result:
    return await turn.thread.review(turn.text, turn.show)


async def _resume(turn: Turn) -> Result:
    return await turn.thread.go_on(Session.resume, turn.show)


async def _diff(turn: Turn) -> Notice:
    def diff() -> str:
        change = turn.thread.unapplied()
        return turn.thread.repository.diff(change.before, change.after) if change else ""

    shown = await asyncio.to_thread(diff)
    return Notice("" if shown else "This conversation has no change that your checkout lacks.", shown)


async def _apply(turn: Turn) -> Notice:
    return Notice(await turn.thread.apply())


async def _undo(turn: Turn) -> Notice:
    return Notice(await turn.thread.undo())


async def _check(turn: Turn) -> Notice:
    baseline = await turn.thread.check()
    lines = [
        f"{each.name}: {each.status}"
        + f", {len(each.passed)} pass, {len(each.failures)} fail" * each.lists_passes
        for each in baseline.results
    ]
    lines += [each.line for each in baseline.failures[:FAILURES_SHOWN]] + list(baseline.warnings)
    is_bad = any(each.status not in ("passed", "empty") for each in baseline.results)
    return Notice("\n".join(lines) or "Checks are turned off.", is_bad=is_bad, is_verbatim=True)


async def _file(turn: Turn) -> Notice:
    try:
        written = [each.removeprefix("@").strip("`") for each in shlex.split(turn.text)]
    except ValueError as error:
        raise UsageError(f"/file cannot read that: {error}.", "Put a name with spaces in quotes.") from error
    fence(turn.thread, written)
    files = turn.thread.state.files
    new = [path for path in files if not (turn.thread.repository.root / path).exists()]
    note = f" Not in your checkout yet: {some_of(new, 20)}." * bool(new)
    return Notice(f"Only {some_of(files, 20)} may change.{note}" if files else "Any file may change.")


def fence(thread: Thread, written: list[str]) -> None:
    """Only these files may change from now on; with none, any."""
    paths = scope_paths(replace(thread.order, files=written), thread.repository.root)
    if hidden := thread.repository.hidden([normalize(path) for path in paths]):
        raise UsageError(f"{min(hidden)} is a secret or ignored file.", "Name another file.")
    thread.change(files=paths)


async def installed_models(thread: Thread) -> list[str]:
    from ruchat.models.connect import connect
    from ruchat.models.preferences import can_chat

    async with connect(load_settings(Path(thread.order.repo), thread.state.profile)) as backend:
        return [each.name for each in await backend.model.installed() if can_chat(each) and not each.cloud]


async def _model(turn: Turn) -> Notice:
    from ruchat.models.connect import connect

    thread = turn.thread
    settings = load_settings(Path(thread.order.repo), thread.state.profile, thread.state.settings)
    async with connect(settings) as backend:
        name = turn.text or settings.model or await backend.best_installed()
        name = (await backend.model.prepare(name)).name if turn.text else name
    if not turn.text:
        return Notice(f"The model is {name}. Installed: {', '.join(await installed_models(thread))}.")
    thread.choose(model=name)
    return Notice(f"The model is now {name}.")


async def _team(turn: Turn) -> Notice:
    thread, teams = turn.thread, Teams.at(Path(turn.thread.order.repo))
    if not turn.text:
        name = thread.state.settings.get("team") or teams.settings.team
        return Notice(f"The team is {name}. There are: {', '.join(teams.folders.names())}.")
    team = teams.load(turn.text)
    thread.choose(team=turn.text)
    return Notice(f"The team is now {turn.text}. {team.description}".strip())


async def _new(turn: Turn) -> Notice:
    left = turn.thread.state.run
    await turn.thread.start_afresh()
    return Notice(
        "A new conversation." + f" `ruchat chat --continue {left}` takes up the old one." * bool(left)
    )


async def _help(turn: Turn) -> Notice:
    rows = (f"{f'/{name} {each.takes}':<17}{each.purpose}" for name, each in COMMANDS.items())
    return Notice(
        "\n".join(["Type a goal, or a question. @ names a file or a symbol.", *rows]), is_verbatim=True
    )


COMMANDS = {
    "ask": Command(_ask, "QUESTION", "Answer this, and change nothing."),
    "do": Command(_do, "GOAL", "Make this change, even if it reads like a question."),
    "diff": Command(_diff, "", "Show what /apply would do."),
    "apply": Command(_apply, "", "Bring the changes into your checkout."),
    "undo": Command(_undo, "", "Take the last change back, applied or not."),
    "check": Command(_check, "", "Run the checks on your files with the changes."),
    "review": Command(_review, "[REV]", "Review the changes and your uncommitted work, or a commit."),
    "file": Command(_file, "[PATH...]", "Let only these files change; with none, any."),
    "model": Command(_model, "[NAME]", "Show or choose the model."),
    "team": Command(_team, "[NAME]", "Show or choose the team."),
    "resume": Command(_resume, "", "Go on with the run that was interrupted."),
    "new": Command(_new, "", "Start a new conversation."),
    "help": Command(_help, "", "List the commands."),
}
