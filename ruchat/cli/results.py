"""A run's result for a person: the diff, what was proven, and what to type next."""

from pathlib import Path

from rich.text import Text

from ruchat.cli.common import emit, err, out, plain, plural, show_next
from ruchat.core.result import EXIT_CODES, Pending, Result
from ruchat.core.text import diff_role

_EVIDENCE = {
    "fixed": "a check failed before and passes now, and nothing regressed",
    "unbroken": "nothing regressed, but no check shows that the goal was met; read the diff",
    "unchecked": "no check ran; read the diff",
}
_DIFF_STYLES = {"header": "bold", "added": "green", "removed": "red", "hunk": "cyan", "context": ""}
_STATUS_STYLES = {0: "", 3: "yellow"}


def coloured_diff(diff: str) -> Text:
    lines = plain(diff).removesuffix("\n").split("\n")
    return Text("\n").join(Text(line, _DIFF_STYLES[diff_role(line)]) for line in lines)


def pending_text(pending: Pending) -> Text:
    shown = coloured_diff(pending.text) if pending.is_diff else Text(plain(pending.text.rstrip()))
    return Text("\n") + shown + Text("\n")


def print_rest(text: str, printed: str) -> None:
    """A reply that starts again, after a retry or a tool call, starts on a new line."""
    out.print(plain(text.removeprefix(printed) if text.startswith(printed) else f"\n{text}"), end="")


def show_result(result: Result, diff: str, repo: Path, *, streamed: str = "") -> None:
    """With an answer, standard output holds nothing else."""
    console = (
        err if result.status == "error" or result.answer is not None or result.team == "research" else out
    )
    if result.reviewed is not None:
        _show_findings(result)
    if result.status == "committed":
        if diff:
            out.print(Text("\n") + coloured_diff(diff) + Text("\n"))
        out.print(plain(f"Committed {(result.commit or '')[:10]} on {result.branch}."), style="bold green")
        out.print(f"Evidence: {result.evidence} ({_EVIDENCE[result.evidence or 'unchecked']}).")
        for objection in result.objections:
            out.print(plain(f"Objection, {objection}"), style="yellow")
    elif result.answer is not None and result.status == "answered":
        _show_answer(result, streamed)
    elif result.reviewed is None or result.status != "answered":
        if result.pending:
            out.print(pending_text(result.pending))
        said = f"{result.status.capitalize()}{f': {result.reason}' if result.reason else '.'}"
        console.print(
            plain("\n" * bool(streamed) + said), style=_STATUS_STYLES.get(EXIT_CODES[result.status], "red")
        )
    usage = result.usage
    cost = f"{usage.prompt_tokens} + {usage.output_tokens} tokens, {usage.seconds:.1f} s"
    console.print(f"{plural(usage.calls, 'model call')}, {cost}.", style="dim")
    show_next(repo, *_next_steps(result) if result.run else (), console=console)


def _show_findings(result: Result) -> None:
    for finding in result.findings:
        out.print(
            plain(finding.text.replace("\n", " ")),
            style="red" if finding.blocking else "yellow",
            soft_wrap=not out.is_terminal,
        )
    if result.status == "answered":
        count, files = plural(len(result.findings), "finding"), plural(len(result.reviewed or ()), "file")
        out.print(
            f"{count} in {files}, none blocking."
            if result.reviewed
            else "There is no change to review that a critic can read."
        )


def _show_answer(result: Result, streamed: str) -> None:
    if result.answer_is_json:
        return emit(result.answer)
    print_rest(f"{result.answer}\n", streamed)
    if result.sources and not result.citations:
        out.print(plain(f"\nSources: {', '.join(result.sources)}"), style="dim")
    return None


def _next_steps(result: Result) -> list[tuple[str, str]]:
    run = result.run
    match result.status:
        case "committed" if result.applied:
            return [(f"undo {run}", "take it out of your checkout")]
        case "committed":
            return [(f"apply {run}", "bring it into your checkout")]
        case "running":
            return [(f"runs show {run} --follow", "watch it")]
        case "waiting":
            return [(f"runs approve {run}", "go on"), (f'runs deny {run} --reason "..."', "plan again")]
        case "interrupted" | "paused" | "stopped" | "killed" if not result.damage:
            return [(f"runs resume {run}", "go on where it stopped")]
        case "failed" if not result.findings:
            return [
                *[(f"runs diff {run}", "read the change that passed")] * bool(result.files),
                (f"runs diagnose {run}", "find out why"),
                *[(f"runs resume {run} --help", "go on with a higher limit")] * result.limit_reached,
            ]
    return []
