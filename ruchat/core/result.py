"""How a run ends, and the result that is reported."""

from collections.abc import Mapping

from ruchat.core.checks import Evidence
from ruchat.core.context import Context
from ruchat.core.data import Frozen
from ruchat.core.events import RunEnded, Status
from ruchat.core.limits import Usage
from ruchat.core.repository import Applied

EXIT_CODES: Mapping[Status, int] = {
    "committed": 0,
    "answered": 0,
    "running": 0,
    "failed": 1,
    "error": 2,
    "interrupted": 4,
}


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


def result_of(context: Context) -> Result:
    spec, delivery, best = context.spec, context.delivery, context.best
    candidate = best.candidate if best else None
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
        targets=tuple(failure.id for failure in context.targets or ()),
        verified_with_uncommitted_work=best is not None and spec.snapshot.dirty,
        warnings=context.warnings,
        applied=context.applied,
    )


def conclude(context: Context) -> RunEnded:
    if context.delivery:
        return RunEnded(status="committed")
    if not context.spec.team.commits and not context.budget_spent:
        return RunEnded(status="answered")
    return RunEnded(status="failed", reason=_why_nothing_landed(context))


def _why_nothing_landed(context: Context) -> str:
    if best := context.best:
        if best.hook_output is not None:
            return f"A change passed its checks, but {best.complaint}"
        if blockers := context.blockers(best):
            said = "\n".join(best.objections) or context.reason or "No verdict was given."
            names = ", ".join(blockers)
            return f"A change passed its checks, but a blocking critic ({names}) did not approve.\n{said}"
    count = len(context.attempts)
    cause = (
        context.reason or f"No candidate passed in {count} attempt{'s' * (count != 1)}; the rounds are spent."
    )
    return f"{cause}\nThe last attempt: {context.latest.complaint}" if context.latest else cause
