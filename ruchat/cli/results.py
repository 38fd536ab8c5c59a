"""A run's result for a person: the diff, what was proven, and what to type next."""

import shlex
from pathlib import Path

from rich.text import Text

from ruchat.cli.common import HERE, err, out, plain
from ruchat.core.result import Result

_EVIDENCE = {
    "fixed": "a check failed before and passes now, and nothing regressed",
    "unbroken": "nothing regressed, but no check shows that the goal was met; read the diff",
    "unchecked": "no check ran; read the diff",
}
_DIFF_STYLES = (("+++", "bold"), ("---", "bold"), ("+", "green"), ("-", "red"), ("@@", "cyan"))


def coloured_diff(diff: str) -> Text:
    lines = plain(diff).removesuffix("\n").split("\n")
    return Text("\n").join(
        Text(line, next((style for start, style in _DIFF_STYLES if line.startswith(start)), ""))
        for line in lines
    )


def show_result(result: Result, diff: str, repo: Path) -> None:
    if result.status == "committed":
        if diff:
            out.print(Text("\n") + coloured_diff(diff) + Text("\n"))
        out.print(plain(f"Committed {(result.commit or '')[:10]} on {result.branch}."), style="bold green")
        out.print(f"Evidence: {result.evidence} ({_EVIDENCE[result.evidence or 'unchecked']}).")
    else:
        console = err if result.status == "error" else out
        style = "" if result.status in ("answered", "running") else "red"
        console.print(
            plain(f"{result.status.capitalize()}{f': {result.reason}' if result.reason else '.'}"),
            style=style,
        )
    for objection in result.objections if result.status == "committed" else ():
        out.print(plain(f"Objection, {objection}"), style="yellow")
    usage = result.usage
    calls = f"{usage.calls} model call{'s' * (usage.calls != 1)}"
    out.print(
        f"{calls}, {usage.prompt_tokens} + {usage.output_tokens} tokens, {usage.seconds:.1f} s.", style="dim"
    )
    place = "" if repo == HERE else f" -C {shlex.quote(str(repo))}"
    for command, purpose in _next_steps(result) if result.run else ():
        out.print(Text.assemble("Next: ", (plain(f"ruchat {command}{place}"), "bold"), f"  # {purpose}"))


def _next_steps(result: Result) -> list[tuple[str, str]]:
    run = result.run
    if result.status == "committed":
        undo, apply = (
            (f"undo {run}", "take it out of your checkout"),
            (f"apply {run}", "bring it into your checkout"),
        )
        return [undo if result.applied else apply]
    if result.status == "interrupted":
        return [(f"runs resume {run}", "go on where it stopped")]
    if result.status == "failed" and result.files:
        return [(f"runs diff {run}", "read the change that passed")]
    return [(f"runs show {run} --transcript", "see what was tried")] if result.status == "failed" else []
