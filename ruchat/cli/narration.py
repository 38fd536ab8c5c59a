"""A run in words: its events, and its result with the diff, what was proven and what to type next."""

from collections.abc import Iterator
from pathlib import Path

from rich.text import Text

from ruchat.cli.common import emit, err, out, plain, plural, show_next
from ruchat.core import events as e
from ruchat.core.chat import ChatRequest
from ruchat.core.context import Context
from ruchat.core.result import EXIT_CODES, Pending, Result, evidence_of
from ruchat.core.text import diff_role, some_of
from ruchat.core.work import DRAFTED, MECHANICAL, Refusal

WIDEST = 200

_METHODS = {
    MECHANICAL: "no model needed",
    "nudge": "small edits, no model",
    "afresh": "from scratch",
    "lines": "line by line",
}
_DIFF_STYLES = {"header": "bold", "added": "green", "removed": "red", "hunk": "cyan", "context": ""}
_STATUS_STYLES = {0: "", 3: "yellow"}


def _line(label: str, text: str, style: str = "", *, whole: bool = False) -> Text:
    said = " ".join(text.split())
    said = said if whole or len(said) <= WIDEST else f"{said[:WIDEST]}..."
    return Text.assemble((plain(f"{label:<10} "), "bold"), (plain(said), style))


def narrate(event: e.Event, context: Context) -> Iterator[Text]:
    match event:
        case e.RunStarted(spec=spec):
            worker = spec.actors["Worker"].profile
            others = sorted(spec.models.keys() - {worker.model})
            model = f"{worker.model} ({worker.tier} profile)" if spec.replies is None else "scripted replies"
            yield _line("Run", f"{spec.id} with {', '.join([model, *others])}, team {spec.team_name}")
        case e.RunResumed():
            yield _line("Run", f"{context.spec.id} goes on at {context.position.stage}")
        case e.TargetsChosen(checks=checks) if checks:
            yield _line("Scoper", f"{'; '.join(checks)}: {event.passing} pass, {event.failing} fail")
            yield _line(
                "Scoper", f"must fix: {some_of([each.id for each in event.targets]) or 'no failing check'}"
            )
        case e.Understood(intent=intent) if intent.kind not in ("unknown", "checks"):
            yield _line("Scoper", f"goal: {intent.label}")
        case e.Reproduced():
            yield from (
                _line("Scoper", f"reproduced: {each.failure.summary}") for each in event.reproductions
            )
        case e.Located(places=places) if places.suspects:
            yield _line("Scoper", f"suspects: {some_of([each.symbol.label for each in places.suspects])}")
        case e.Documented(found=found) if found:
            yield _line("Librarian", f"found: {some_of(list(found))}")
        case e.Delegated() if context.parent:
            part = f"part {len(context.parent.returned) + 1} of {len(event.goals)}: " * (len(event.goals) > 1)
            yield _line(context.parent.name, f"{part}{context.spec.goal} (team {context.spec.team_name})")
        case e.TestWritten():
            yield _line("Tester", f"{event.path} fails as it should: {event.failures[0].summary}")
        case e.Answered(by=by) if by and len(list(context.root.spec.team.nodes())) > 1:
            yield _line(by, event.answer.text)
        case e.StageFinished(matched=int()):
            yield _line(event.stage, f"a pattern matches, so next is {context.position.stage}", "dim")
        case e.Told():
            yield _line("Told", event.text)
        case e.Recapped(recap=recap):
            if context.spec.predecessor and recap.summary != context.spec.predecessor.summary:
                yield _line("Summarizer", recap.summary)
            if recap.referent:
                yield _line("Context", f"goes on from {recap.referent.replace('`', '')}")
        case e.ApprovalAsked(is_question=True):
            yield _line(event.stage, f"asks: {event.text}", "yellow", whole=True)
        case e.ApprovalGiven() if event.question:
            yield _line("Answer", event.reason or "left to the Worker")
        case e.ApprovalAsked():
            yield _line("Approval", f"{event.stage} waits, on tree {event.tree[:10]}", "yellow")
        case e.ApprovalGiven():
            said = f"{event.by} {'approves' if event.approved else 'denies'} it. {event.reason}"
            yield _line("Approval", said, "green" if event.approved else "yellow")
        case e.Planned(plan=plan):
            yield _line("Architect", f"round {context.position.round}: {plan.label or 'no place stands out'}")
        case e.ModelAnswered(reply=reply) if reply:
            cost = (
                f"{reply.prompt_tokens} + {reply.output_tokens} tokens in {event.seconds:.1f} s"
                + f" on {reply.host}" * bool(reply.host)
            )
            yield _line(event.request.role, cost, "dim")
        case e.ToolRan() if event.is_asked_for:
            refusal = event.refusal.partition("\n")[0]
            yield _line(context.name, event.label + f": {refusal}" * bool(refusal), "yellow" * bool(refusal))
        case e.Proposed(outcome=outcome):
            method = _METHODS.get(event.method, event.method)
            attempt = f"attempt {context.position.attempt} ({method})"
            if isinstance(outcome, Refusal):
                yield _line("Worker", f"{attempt} refused: {outcome.message.partition(chr(10))[0]}", "yellow")
            else:
                yield _line("Worker", f"{attempt} changes {some_of(list(outcome.files))}")
        case e.Judged(judgement=judgement) if judgement.passed:
            yield _line("Checks", f"passed: {judgement.evidence}", "green")
            yield from [_line("Checks", f"in doubt: {judgement.doubt}", "yellow")] * bool(judgement.doubt)
        case e.Judged(kept=kept) if context.latest:
            undone = "back to the Worker" if context.latest.method == DRAFTED else "rolled back"
            verdict = "progress is kept; still failing" if kept else undone
            yield _line("Checks", f"{verdict}: {context.latest.complaint.partition(chr(10))[0]}", "yellow")
        case e.Reviewed(review=review):
            approves = review.verdict == "approve"
            said = f"{review.critic} approves" if approves else f"{review.critic} objects: {review.reason}"
            yield _line("Critic", said, "green" if approves else "yellow")
        case e.ScopeRequested():
            yield _line("Worker", f"asks for {event.path}: {event.reason}")
        case e.Summarized():
            yield _line("Summarizer", event.summary)
        case e.CommitRefused():
            yield _line("Commit", f"refused: {event.output}", "yellow")
        case e.BudgetSpent():
            yield _line("Limits", event.reason, "yellow")
        case e.Noted(level="warning" | "hint"):
            yield _line(f"{event.level}:", event.text, "yellow", whole=True)
        case e.Noted():
            yield _line(event.level, event.text, "dim")


def prompt_lines(request: ChatRequest) -> Iterator[Text]:
    for message in request.messages:
        yield Text(f"--- {request.role} sees ({message.role}) ---", "bold cyan")
        yield Text(plain(message.content))


def transcript(event: e.Event, context: Context) -> Iterator[Text]:
    """The narration, with all that each role saw and said."""
    if isinstance(event, e.ModelAnswered):
        request, reply = event.request, event.reply
        yield from prompt_lines(request.model_copy(update={"messages": context.news_in(request)}))
        yield Text(f"--- {request.role} {'says' if reply else 'has no answer'} ---", "bold magenta")
        if reply:
            calls = [call.as_json() for call in reply.tool_calls]
            yield Text(plain("\n".join(filter(None, [reply.thinking, reply.text, *calls]))))
    if isinstance(event, e.Proposed):
        outcome = event.outcome
        yield Text(plain(outcome.message if isinstance(outcome, Refusal) else outcome.diff))
    yield from narrate(event, context)


def coloured_diff(diff: str) -> Text:
    lines = plain(diff).removesuffix("\n").split("\n")
    return Text("\n").join(Text(line, _DIFF_STYLES[diff_role(line)]) for line in lines)


def pending_text(pending: Pending) -> Text:
    shown = coloured_diff(pending.text) if pending.is_diff else Text(plain(pending.text.rstrip()))
    return Text("\n") + shown + Text("\n")


def print_rest(text: str, printed: str) -> None:
    """A reply that starts again, after a retry or a tool call, starts on a new line."""
    out.print(plain(text.removeprefix(printed) if text.startswith(printed) else f"\n{text}"), end="")


def show_result(result: Result, diff: str, repo: Path | None, *, streamed: str = "") -> None:
    """With an answer, standard output holds nothing else. With no `repo`, no command is suggested."""
    console = (
        err if result.status == "error" or result.answer is not None or result.team == "research" else out
    )
    if result.reviewed is not None:
        _show_findings(result)
    if result.status == "committed":
        if diff:
            out.print(Text("\n") + coloured_diff(diff) + Text("\n"))
        out.print(plain(f"Committed {(result.commit or '')[:10]} on {result.branch}."), style="bold green")
        out.print(evidence_of(result))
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
        for hint in result.hints:
            console.print(plain(f"Hint: {hint}"), style="yellow")
    usage = result.usage
    cost = f"{usage.prompt_tokens} + {usage.output_tokens} tokens, {usage.seconds:.1f} s"
    console.print(f"{plural(usage.calls, 'model call')}, {cost}.", style="dim")
    if repo and result.run:
        show_next(repo, *_next_steps(result), console=console)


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
        case "waiting" if result.pending and result.pending.is_question:
            return [(f'runs answer {run} "..."', "go on")]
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
