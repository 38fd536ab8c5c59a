"""A run's events, told in lines."""

from collections.abc import Iterator

from rich.text import Text

from ruchat.cli.common import plain
from ruchat.core import events as e
from ruchat.core.chat import ChatRequest
from ruchat.core.context import Context
from ruchat.core.patches import Refusal
from ruchat.core.text import some_of
from ruchat.core.work import DRAFTED, MECHANICAL

WIDEST = 200


def _line(speaker: str, text: str, style: str = "", *, whole: bool = False) -> Text:
    said = " ".join(text.split())
    said = said if whole or len(said) <= WIDEST else f"{said[:WIDEST]}..."
    return Text.assemble((plain(f"{speaker:<10} "), "bold"), (plain(said), style))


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
            about = (event.arguments.get(key) for key in ("path", "name", "symbol", "pattern", "to", "tests"))
            call = " ".join([event.tool, *(str(each) for each in about if each)])
            refusal = (
                event.result.get("message")
                if isinstance(event.result, dict) and "kind" in event.result
                else ""
            )
            yield _line(
                context.name,
                f"{call}: {refusal.partition(chr(10))[0]}" if refusal else call,
                "yellow" * bool(refusal),
            )
        case e.Proposed(outcome=outcome):
            method = "no model needed" if event.method == MECHANICAL else event.method
            attempt = f"attempt {context.position.attempt} ({method})"
            if isinstance(outcome, Refusal):
                yield _line("Worker", f"{attempt} refused: {outcome.message.partition(chr(10))[0]}", "yellow")
            else:
                yield _line("Worker", f"{attempt} changes {some_of(list(outcome.files))}")
        case e.Judged(judgement=judgement) if judgement.passed:
            yield _line("Checks", f"passed: {judgement.evidence}", "green")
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
        case e.Noted(level="warning"):
            yield _line("warning:", event.text, "yellow", whole=True)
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
            calls = [call.model_dump_json() for call in reply.tool_calls]
            yield Text(plain("\n".join(filter(None, [reply.thinking, reply.text, *calls]))))
    if isinstance(event, e.Proposed):
        outcome = event.outcome
        yield Text(plain(outcome.message if isinstance(outcome, Refusal) else outcome.diff))
    yield from narrate(event, context)
