"""Makes the plan: ordered steps, whose files are the patch scope."""

from ruchat.core.context import Context
from ruchat.core.data import Frozen
from ruchat.core.events import GaveUp, Located, Planned
from ruchat.core.work import Places, Plan, PlanStep
from ruchat.engine.stage import Outcome
from ruchat.engine.step import Step
from ruchat.stages import views
from ruchat.stages.dialogue import ask, read_json
from ruchat.stages.drafting import draft_plan, with_scope
from ruchat.stages.prompting import Prompt, Speaker, fenced
from ruchat.stages.scoper import leaves_a_choice, locate
from ruchat.tools.briefings import ShowFiles
from ruchat.tools.survey import Locate, ResolveSteps, WrittenStep

NOWHERE = (
    "Nothing in the goal or the checks points at a place. Name the function, or give its file with --file."
)
PLAN_TOKENS = 600


class WrittenPlan(Frozen):
    summary: str = ""
    steps: tuple[WrittenStep, ...]


async def architect(context: Context, step: Step) -> Outcome:
    speaker = Speaker(context, step, "Architect")
    places = context.places or await locate(context, step)
    plan = draft_plan(context, places)
    unsettled = context.position.round > 1 or context.scope_request or leaves_a_choice(context, places)
    asked = (
        await _ask(speaker, places, plan)
        if speaker.asks(when=speaker.technique.plans and bool(unsettled))
        else None
    )
    if asked is None and context.plan and (request := context.scope_request):
        granted = await step.call(
            ResolveSteps(steps=(WrittenStep(file=request.path, action=request.reason),))
        )
        asked = with_scope(context, places, (*context.plan.steps, *granted), also=context.plan.files)
    if plan := asked or plan:
        located = () if context.places else (Located(places=places),)
        return Outcome("done", (*located, Planned(plan=plan)))
    return Outcome("stuck", (GaveUp(reason=NOWHERE),))


async def _ask(speaker: Speaker, places: Places, draft: Plan | None) -> Plan | None:
    context, step = speaker.context, speaker.step
    overview = await step.call(
        ShowFiles(
            paths=draft.files if draft else (),
            symbols=tuple(suspect.symbol for suspect in places.suspects),
            failures=context.open_failures,
            characters=speaker.budget,
            map_characters=speaker.budget // 2,
        )
    )
    required = {"fixed_files": context.spec.files, "request": context.scope_request}
    optional = {
        "rules": context.rules,
        "setback": views.setback(context),
        "history": views.history(context),
        "suspects": views.suspect_lines(places.suspects[:6]),
        "tests": views.failing_tests(overview.tests, "", detailed=False),
        "background": views.background(context),
        "files": [f"{view.path}\n{fenced(view.text, view.language)}" for view in overview.files if view.text],
        "map": overview.map,
    }
    schema = WrittenPlan.model_json_schema()
    schema["required"] = ["summary", "steps"]
    schema["$defs"]["WrittenStep"]["required"] = list(WrittenStep.model_fields)
    reply = await ask(speaker, Prompt("architect", required, optional), PLAN_TOKENS, json_schema=schema)
    if reply is None or reply.cut_off:
        return None
    if written := read_json(reply, WrittenPlan):
        steps = await step.call(ResolveSteps(steps=written.steps[: context.spec.patch_limits.files * 2]))
        return with_scope(context, places, steps, summary=written.summary) if steps else None
    steps = _steps_in_prose(await step.call(Locate(text=reply.text))) or (draft.steps if draft else ())
    return with_scope(context, places, steps, summary=reply.text.strip()) if steps else None


def _steps_in_prose(mentioned: Places) -> tuple[PlanStep, ...]:
    steps = [PlanStep(file=each.symbol.path, symbol=each.symbol) for each in mentioned.suspects if each.named]
    covered = {step.file for step in steps}
    files = (*mentioned.named_files, *mentioned.new_files)
    return (*steps, *(PlanStep(file=path) for path in files if path not in covered))
