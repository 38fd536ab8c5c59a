"""A plugin's kind of stage. Its function runs as a tool, so that a resumed run does not repeat it."""

from ruchat.core.context import Context
from ruchat.core.events import Answered, GaveUp, Reviewed
from ruchat.core.work import Answer, Review
from ruchat.engine.stage import Outcome
from ruchat.engine.step import Step
from ruchat.tools.functions import StageTool


async def plugged(tool: type[StageTool], context: Context, step: Step) -> Outcome:
    candidate, name = context.latest.candidate if context.latest else None, context.name
    asked = tool(
        goal=context.goal,
        diff=candidate.diff if candidate else "",
        changed=candidate.files if candidate else (),
        notes=dict(context.notes),
    )
    report = await step.call(asked, candidate.tree if candidate else None)
    if report.passed:
        return Outcome("passed", (Answered(answer=Answer(text=report.text), by=name),) * bool(report.text))
    objection = (Reviewed(review=Review(critic=name, verdict="reject", reason=report.text)),) * bool(
        candidate
    )
    return Outcome("failed", (*objection, GaveUp(reason=f"{name} failed. {report.text}".strip())))
