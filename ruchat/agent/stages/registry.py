"""The stage behind each kind that a team can name."""

from collections.abc import Mapping
from functools import partial

from ruchat.agent.runner import Outcome, Stage
from ruchat.agent.stages.architect import architect
from ruchat.agent.stages.checks import checks
from ruchat.agent.stages.commit import commit
from ruchat.agent.stages.critics import critics
from ruchat.agent.stages.delegation import delegation, parallel
from ruchat.agent.stages.librarian import librarian
from ruchat.agent.stages.recap import after_a_recap
from ruchat.agent.stages.researcher import researcher
from ruchat.agent.stages.reviewer import reviewer
from ruchat.agent.stages.role import own_role
from ruchat.agent.stages.scoper import scoper
from ruchat.agent.stages.summarizer import summarizer
from ruchat.agent.stages.tester import tester
from ruchat.agent.stages.worker.ladder import worker
from ruchat.agent.step import Step
from ruchat.agent.tools.custom import StageTool
from ruchat.core.context import Context
from ruchat.core.events import Answered, GaveUp, Reviewed
from ruchat.core.work import Answer, Review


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


def stages_with(plugins: Mapping[str, type[StageTool]]) -> Mapping[str, Stage]:
    stages: dict[str, Stage] = {
        **{kind: partial(plugged, tool) for kind, tool in plugins.items()},
        "scoper": scoper,
        "librarian": librarian,
        "architect": architect,
        "tester": tester,
        "worker": worker,
        "checks": checks,
        "critics": critics,
        "summarizer": summarizer,
        "commit": commit,
        "researcher": researcher,
        "reviewer": reviewer,
        "role": own_role,
        "team": delegation,
        "manager": delegation,
    }
    stages["parallel"] = partial(parallel, stages)
    return {kind: partial(after_a_recap, stage) for kind, stage in stages.items()}
