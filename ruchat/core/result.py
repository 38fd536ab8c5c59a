"""How a run ends, and what is reported of it."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from ruchat.core import events as e
from ruchat.core.checks import EXAMPLE, Evidence, Judgement, Proof
from ruchat.core.context import Context
from ruchat.core.data import Frozen
from ruchat.core.events import RunEnded, Status
from ruchat.core.repository import Applied
from ruchat.core.spec import DEBUG_SEQUENCE
from ruchat.core.team import Usage
from ruchat.core.work import Finding, Refusal

MAX_TEXT_CHARACTERS = 2_000

MessageKind = Literal["tell", "pause", "stop"]
MessageState = Literal["queued", "claimed", "handled", "failed"]

EXIT_CODES: Mapping[Status, int] = {
    "committed": 0,
    "answered": 0,
    "running": 0,
    "failed": 1,
    "stopped": 1,
    "killed": 1,
    "error": 2,
    "waiting": 3,
    "paused": 3,
    "interrupted": 4,
}
FINISHED = ("committed", "answered", "failed")  # any other run can be resumed as it is
INTERRUPTED = "The run was interrupted."
_EVIDENCE = {
    "existing": "a check failed before and passes now, and nothing regressed",
    "example": "the goal's own example failed before and passes now, and nothing regressed",
    "written": "a test in this change fails on the old code and passes now, and nothing regressed",
    "unbroken": "nothing regressed, but no check shows that the goal was met; read the diff",
    "unchecked": "no check ran; read the diff",
}


class RunMessage(Frozen):
    id: int
    run: str
    kind: MessageKind
    text: str = ""
    state: MessageState = "queued"
    sent: str
    claimed_by: str | None = None
    detail: str | None = None  # why it failed
    stale: bool = False  # claimed by a process that is gone


def output_of(events: Iterable[e.Event]) -> str:
    """Of one stage: what a gate shows, and what a pattern is matched against."""
    return "\n".join(filter(None, map(_text, events)))


def _text(event: e.Event) -> str:
    match event:
        case e.Located(places=places):
            return "\n".join(each.symbol.label for each in places.suspects)
        case e.Documented():
            return f"{event.rules}\n{event.documents}".strip()
        case e.Planned(plan=plan):
            return plan.text
        case e.Proposed(outcome=outcome):
            return outcome.message if isinstance(outcome, Refusal) else outcome.diff
        case e.Judged(judgement=judgement):
            return (
                "\n".join(each.line for each in judgement.regressed + judgement.remaining)
                or judgement.evidence
            )
        case e.Reviewed(review=review):
            return f"{review.critic}: {review.verdict}: {review.reason}"
        case e.Summarized():
            return event.summary
        case e.Answered(answer=answer):
            return answer.text
        case e.Inspected():
            return "\n".join(each.text for each in event.findings)
        case e.TestWritten():
            return "\n".join(each.line for each in event.failures)
        case e.Delegated():
            return "\n".join(event.goals)
        case e.GaveUp() | e.ScopeRequested():
            return event.reason
    return ""


def artifacts_of(context: Context) -> dict[str, str]:
    named = {
        "plan": context.plan.text if context.plan else "",
        "diff": context.kept_candidate.diff if context.kept_candidate else "",
        "answer": context.answer.text if context.answer else "",
        "baseline.log": context.baseline_log,
    }
    for number, attempt in enumerate(context.attempts, start=1):
        named[f"attempt-{number}.diff"] = attempt.candidate.diff if attempt.candidate else ""
        named[f"attempt-{number}.log"] = attempt.judgement.log if attempt.judgement else ""
    return {name: text for name, text in named.items() if text}


class Pending(Frozen):
    """What a waiting run wants approved, or answered."""

    stage: str
    tree: str
    text: str
    is_diff: bool
    is_question: bool = False  # the Worker's, which wants a reply


class Result(Frozen):
    run: str | None
    status: Status
    reason: str | None = None
    branch: str | None = None
    commit: str | None = None
    files: tuple[str, ...] = ()
    evidence: Evidence | None = None
    objections: tuple[str, ...] = ()  # of critics, which the change still has against it
    usage: Usage = Usage()
    goal: str = ""
    team: str | None = None
    model: str | None = None
    targets: tuple[str, ...] = ()  # the failures that had to go
    verified_with_uncommitted_work: bool = False
    warnings: tuple[str, ...] = ()
    applied: Applied | None = None
    continues: str | None = None  # the run that this one follows up
    pending: Pending | None = None
    answer: Any = None  # a text, or the JSON that a schema asked for
    answer_is_json: bool = False
    citations: tuple[str, ...] = ()  # each file:line of the answer that exists
    sources: tuple[str, ...] = ()  # what the model was shown
    findings: tuple[Finding, ...] = ()
    reviewed: tuple[str, ...] | None = None  # the files of a review
    artifacts: tuple[str, ...] = ()  # names for `ruchat runs show --artifact`
    limit_reached: bool = False  # so that a resume with a higher one would go on
    messages: tuple[RunMessage, ...] = ()
    changed_tests: tuple[str, ...] = ()  # those that now expect something else, or are gone
    hints: tuple[str, ...] = ()  # what the user could set or do
    damage: tuple[str, ...] = ()  # where the record cannot be read
    proof: Proof | None = None  # what makes it `fixed`
    undone: bool = False  # the user took it back, so no follow-up builds on it


def evidence_of(result: Result) -> str:
    return f"Evidence: {result.evidence} ({_EVIDENCE[result.proof or result.evidence or 'unchecked']})."


def gist_of(result: Result) -> str:
    """What the agent's side of a conversation says of a run."""
    if result.pending:
        return result.pending.text
    if result.status == "committed":
        fate = " It was undone." if result.undone else " It is in your checkout." * bool(result.applied)
        lines = [f"Committed {(result.commit or '')[:10]} on {result.branch}.{fate}", evidence_of(result)]
        return "\n".join([*lines, *(f"Objection, {each}" for each in result.objections)])
    if result.reviewed is not None:
        none = "No findings." if result.reviewed else "There is no change to review that a critic can read."
        return "\n".join(each.text for each in result.findings) or none
    if result.answer is not None:
        return json.dumps(result.answer) if result.answer_is_json else str(result.answer)
    return f"{result.status.capitalize()}{f': {result.reason}' if result.reason else '.'}"


def proof_of(context: Context, judgement: Judgement) -> Proof | None:
    if judgement.evidence != "fixed":
        return None
    if judgement.proof or context.test_tree:
        return judgement.proof or "written"
    return "example" if all(id.startswith(EXAMPLE) for id in judgement.fixed) else "existing"


def result_of(context: Context) -> Result:
    spec, delivery, best = context.root.spec, context.delivery, context.root.best
    candidate = best.candidate if best else None
    answer = None if spec.team.commits else context.answer
    question = context.question if context.status == "waiting" else None
    return Result(
        run=spec.id,
        status=context.status,
        reason=context.reason,
        branch=delivery.branch if delivery else None,
        commit=delivery.commit if delivery else None,
        files=delivery.files if delivery else candidate.files if candidate else (),
        evidence=best.judgement.evidence if best and best.judgement else None,
        proof=proof_of(context.root, best.judgement) if best and best.judgement else None,
        objections=best.objections if best else (),
        usage=context.usage.model_copy(update={"seconds": round(context.usage.seconds, 2)}),
        goal=spec.goal,
        team=spec.team_name,
        model=spec.actors["Worker"].profile.model,
        targets=tuple(failure.id for failure in context.root.targets or ()),
        verified_with_uncommitted_work=best is not None and spec.snapshot.dirty,
        warnings=context.warnings,
        hints=tuple(dict.fromkeys(context.hints + context.remedies)),
        applied=context.applied,
        undone=context.is_undone,
        continues=spec.predecessor.run if spec.predecessor else None,
        pending=Pending.model_validate(question.model_dump()) if question else None,
        answer=None if answer is None else json.loads(answer.text) if answer.is_json else answer.text,
        answer_is_json=answer is not None and answer.is_json,
        citations=answer.citations if answer else (),
        sources=answer.sources if answer else (),
        findings=context.findings,
        reviewed=context.inspected.files if context.inspected else None,
        artifacts=tuple(artifacts_of(context)),
        changed_tests=candidate.changed_tests if candidate else (),
        limit_reached=context.status == "failed" and context.hold is not None,
    )


def conclude(context: Context) -> RunEnded:
    if context.delivery or context.handed_back:
        return RunEnded(status="committed")
    if context.spec.team.commits or context.budget_spent:
        return RunEnded(status="failed", reason=_why_nothing_landed(context), hints=_ways_on(context))
    if count := sum(each.blocking for each in context.findings):
        return RunEnded(
            status="failed", reason=f"The review has {count} blocking finding{'s' * (count > 1)}."
        )
    gave_up = context.finished is not None and context.finished.signal in ("stuck", "failed")
    if gave_up and context.spec.team_name != DEBUG_SEQUENCE:
        return RunEnded(status="failed", reason=_why_nothing_landed(context))
    return RunEnded(status="answered")


def _ways_on(context: Context) -> tuple[str, ...]:
    run, held = context.root.spec.id, context.held_up
    kept = f"`ruchat runs diff {run}` shows the change, and `ruchat apply {run} --anyway` takes it as it is."
    if held and held.judgement and held.judgement.missing:
        packages = ", ".join(held.judgement.missing)
        return (
            f"Install {packages} if you want it. Then `ruchat runs resume {run}` checks the change again.",
            kept,
        )
    if held:
        again = f"If the hook is at fault, mend it, and `ruchat runs resume {run}` commits again."
        kept += " That runs no hook, and with --message it has your words."
        return f"{again} --no-verify skips the hooks of a run, and `hook_timeout` gives them more time.", kept
    return (kept,) if context.best or context.off_the_goal else ()


def _why_nothing_landed(context: Context) -> str:
    if (held := context.held_up) and held.judgement and held.judgement.missing:
        return f"A change needs {', '.join(held.judgement.missing)}, which is not installed. It is kept."
    if best := context.best:
        if best.hook_output is not None:
            return f"A change passed its checks, but {best.complaint}"
        if context.is_guesswork:
            return "A change broke no check, but it has no proof, and no two attempts behave alike."
        if blockers := context.blockers(best):
            said = "\n".join(best.objections) or context.reason or "No verdict was given."
            names, critics = ", ".join(blockers), context.spec.team.critics
            if not best.findings and not any(critics[name].blocking for name in blockers):
                said = "\n".join(filter(None, [said, best.doubt]))
                return f"No test shows that the change fixes the bug, and a critic objects ({names}).\n{said}"
            return f"A change passed its checks, but a blocking critic ({names}) did not approve.\n{said}"
    if not best and (astray := context.off_the_goal):
        return f"A change broke no check, but does not do what the goal asks. {astray.failures[0].summary}"
    count, last = len(context.attempts), context.finished
    cause = f"The team's graph ended at {last.stage}, before a commit." if last else ""
    if last and last.stage in context.notes:
        cause += f" It said: {context.notes[last.stage]}"
    if count and not best:
        cause = f"No candidate passed in {count} attempt{'s' * (count != 1)}; the rounds are spent."
    complaint = context.latest.complaint if context.latest else ""
    return (context.reason or cause) + f"\nThe last attempt: {complaint}" * bool(complaint)
