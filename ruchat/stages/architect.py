"""Makes the plan: ordered steps. Their files bind a narrow question, and only advise the loop."""

from ruchat.core.chat import Reply
from ruchat.core.context import Context
from ruchat.core.data import Frozen
from ruchat.core.events import GaveUp, Located, Planned
from ruchat.core.work import Places, Plan, PlanStep
from ruchat.engine.stage import Outcome
from ruchat.engine.step import Step
from ruchat.stages import views
from ruchat.stages.dialogue import ask, converse, read_json
from ruchat.stages.drafting import draft_plan, with_scope
from ruchat.stages.prompting import Prompt, Speaker, fenced
from ruchat.stages.scoper import leaves_a_choice, locate
from ruchat.stages.toolbox import reading_tools
from ruchat.tools.briefings import ShowFiles
from ruchat.tools.healing import calls_in
from ruchat.tools.survey import Locate, ResolveSteps, WrittenStep

NOWHERE = (
    "Nothing in the goal or the checks points at a place. Name the function, or give its file with --file."
)


class WrittenPlan(Frozen):
    summary: str = ""
    steps: tuple[WrittenStep, ...]


async def architect(context: Context, step: Step) -> Outcome:
    speaker = Speaker(context, step, "Architect")
    if context.is_drafting and context.plan:
        return Outcome("done", (Planned(plan=context.plan),))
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
    unaided = Plan(steps=(), files=()) if Speaker(context, step, "Worker").technique.loops else None
    if plan := asked or plan or unaided:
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
            can_read_on=speaker.technique.loops,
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
    prompt = Prompt("architect", required, optional)
    if speaker.technique.loops:
        reply = await converse(speaker, prompt, reading_tools(speaker))
    else:
        schema = WrittenPlan.model_json_schema()
        schema["required"] = ["summary", "steps"]
        schema["$defs"]["WrittenStep"]["required"] = list(WrittenStep.model_fields)
        reply = await ask(speaker, prompt, speaker.technique.reply_tokens, json_schema=schema)
    if not isinstance(reply, Reply) or reply.cut_off or calls_in(reply):
        return None
    if written := read_json(reply, WrittenPlan):
        steps = await step.call(ResolveSteps(steps=written.steps))
        return with_scope(context, places, steps, summary=written.summary) if steps else None
    steps = _steps_in_prose(await step.call(Locate(text=reply.text))) or (draft.steps if draft else ())
    return with_scope(context, places, steps, summary=reply.text.strip()) if steps else None


def _steps_in_prose(mentioned: Places) -> tuple[PlanStep, ...]:
    steps = [PlanStep(file=each.symbol.path, symbol=each.symbol) for each in mentioned.suspects if each.named]
    covered = {step.file for step in steps}
    files = (*mentioned.named_files, *mentioned.new_files)
    return (*steps, *(PlanStep(file=path) for path in files if path not in covered))
