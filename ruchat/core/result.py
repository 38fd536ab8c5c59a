"""How a run ends, and the result that is reported."""

import json
from collections.abc import Mapping
from typing import Any

from ruchat.core.checks import Evidence
from ruchat.core.context import Context
from ruchat.core.data import Frozen
from ruchat.core.events import RunEnded, Status
from ruchat.core.limits import Usage
from ruchat.core.messages import Letter
from ruchat.core.outputs import artifacts_of
from ruchat.core.repository import Applied
from ruchat.core.spec import DEBUG_SEQUENCE
from ruchat.core.work import Finding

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


class Pending(Frozen):
    """What a waiting run wants approved."""

    stage: str
    tree: str
    text: str
    is_diff: bool


class Result(Frozen):
    run: str | None
    status: Status
    reason: str | None = None
    branch: str | None = None
    commit: str | None = None
    files: tuple[str, ...] = ()
    evidence: Evidence | None = None
    objections: tuple[str, ...] = ()
    usage: Usage = Usage()
    goal: str = ""
    team: str | None = None
    model: str | None = None
    targets: tuple[str, ...] = ()
    verified_with_uncommitted_work: bool = False
    warnings: tuple[str, ...] = ()
    applied: Applied | None = None
    continues: str | None = None  # the run that this one follows up
    pending: Pending | None = None
    answer: Any = None  # a text, or the JSON that a schema asked for
    answer_is_json: bool = False
    citations: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    reviewed: tuple[str, ...] | None = None  # the files of a review
    artifacts: tuple[str, ...] = ()
    limit_reached: bool = False  # so that a resume with a higher one would go on
    messages: tuple[Letter, ...] = ()
    changed_tests: tuple[str, ...] = ()  # those that now expect something else, or are gone
    damage: tuple[str, ...] = ()  # where the record cannot be read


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
        objections=best.objections if best else (),
        usage=context.usage.model_copy(update={"seconds": round(context.usage.seconds, 2)}),
        goal=spec.goal,
        team=spec.team_name,
        model=spec.actors["Worker"].profile.model,
        targets=tuple(failure.id for failure in context.root.targets or ()),
        verified_with_uncommitted_work=best is not None and spec.snapshot.dirty,
        warnings=context.warnings,
        applied=context.applied,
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
        return RunEnded(status="failed", reason=_why_nothing_landed(context))
    if count := sum(each.blocking for each in context.findings):
        return RunEnded(
            status="failed", reason=f"The review has {count} blocking finding{'s' * (count > 1)}."
        )
    gave_up = context.finished is not None and context.finished.signal in ("stuck", "failed")
    if gave_up and context.spec.team_name != DEBUG_SEQUENCE:
        return RunEnded(status="failed", reason=_why_nothing_landed(context))
    return RunEnded(status="answered")


def _why_nothing_landed(context: Context) -> str:
    if best := context.best:
        if best.hook_output is not None:
            return f"A change passed its checks, but {best.complaint}"
        if blockers := context.blockers(best):
            said = "\n".join(best.objections) or context.reason or "No verdict was given."
            names = ", ".join(blockers)
            return f"A change passed its checks, but a blocking critic ({names}) did not approve.\n{said}"
    count, last = len(context.attempts), context.finished
    cause = f"The team's graph ended at {last.stage}, before a commit." if last else ""
    if last and last.stage in context.notes:
        cause += f" It said: {context.notes[last.stage]}"
    if count and not best:
        cause = f"No candidate passed in {count} attempt{'s' * (count != 1)}; the rounds are spent."
    complaint = context.latest.complaint if context.latest else ""
    return (context.reason or cause) + f"\nThe last attempt: {complaint}" * bool(complaint)
