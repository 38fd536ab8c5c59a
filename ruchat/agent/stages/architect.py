"""Makes the plan, by a model or from the evidence. Its files bind a narrow question, and advise the loop."""

from collections.abc import Iterator

from ruchat.agent import prompting
from ruchat.agent.asking import Prefix, ask, converse, read_json, reading_tools
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.runner import Outcome
from ruchat.agent.stages.scoper import leaves_a_choice, locate
from ruchat.agent.stages.worker.messages import prefix_for
from ruchat.agent.step import Step
from ruchat.agent.tools.briefings import ShowFiles
from ruchat.agent.tools.healing import calls_in
from ruchat.agent.tools.survey import Locate, ResolveSteps, WrittenStep
from ruchat.core.chat import Reply
from ruchat.core.context import Context
from ruchat.core.data import Frozen
from ruchat.core.events import GaveUp, Located, Planned
from ruchat.core.work import Places, Plan, PlanStep

DOUBT = 0.5  # what a failed round leaves of the belief in its plan
NEAR_THE_TOP = 0.5  # suspects with this share of the best score join the scope
MAX_EXTRA_FILES = 3
MOST_SUSPECTS = 6

NOWHERE = (
    "Nothing in the goal or the checks points at a place. Name the function, or give its file with --file."
)


class WrittenPlan(Frozen):
    summary: str = ""
    steps: tuple[WrittenStep, ...]


async def architect(context: Context, step: Step) -> Outcome:
    prompter = Prompter(context, step, "Architect")
    if context.is_drafting and context.plan:
        return Outcome("done", (Planned(plan=context.plan),))
    places = context.places or await locate(context, step)
    plan = draft_plan(context, places)
    unsettled = context.position.round > 1 or context.scope_request or leaves_a_choice(context, places)
    asked, prefix, shown = None, None, plan.files if plan else ()
    if prompter.asks(when=prompter.technique.plans and bool(unsettled)):
        if _can_share_a_prefix(context):
            worker = Prompter(context, step.lane("prefix:"), "Worker")
            prefix = await prefix_for(worker, plan or Plan(steps=(), files=()))
        asked = await _ask(prompter, places, plan, prefix)
    if asked is None and context.plan and (request := context.scope_request):
        granted = await step.call(
            ResolveSteps(steps=(WrittenStep(file=request.path, action=request.reason),))
        )
        asked = _with_scope(context, places, (*context.plan.steps, *granted), also=context.plan.files)
    unaided = Plan(steps=(), files=()) if Prompter(context, step, "Worker").technique.loops else None
    if plan := asked or plan or unaided:
        plan = plan.model_copy(update={"opening": prefix.opening, "shown": shown}) if prefix else plan
        located = () if context.places else (Located(places=places),)
        return Outcome("done", (*located, Planned(plan=plan)))
    return Outcome("stuck", (GaveUp(reason=NOWHERE),))


def _can_share_a_prefix(context: Context) -> bool:
    """With the Worker's first turn, on the same model. A run of an earlier version lacks the prompt."""
    spec, worker = context.spec, context.spec.actors["Worker"].profile
    is_alike = worker == spec.actors["Architect"].profile and worker.technique.ladder[0] == "explore"
    is_first = context.places is not None and not context.attempts and not context.scope_request
    return (
        is_alike
        and worker.technique.loops
        and is_first
        and "planning" in spec.prompts
        and spec.replies is None
    )


async def _question(prompter: Prompter, places: Places, draft: Plan | None) -> Prompt:
    context = prompter.context
    overview = await prompter.step.call(
        ShowFiles(
            paths=draft.files if draft else (),
            symbols=tuple(suspect.symbol for suspect in places.suspects),
            failures=context.open_failures,
            characters=prompter.budget,
            map_characters=prompter.budget // 2,
            can_read_on=prompter.technique.loops,
        )
    )
    required = {"fixed_files": context.spec.files, "request": context.scope_request}
    optional = {
        "rules": context.rules,
        "setback": prompting.latest_setback(context),
        "history": prompting.attempt_history(context),
        "suspects": prompting.suspect_lines(places.suspects[:MOST_SUSPECTS]),
        "tests": prompting.failing_tests(overview.tests, "", detailed=False),
        "background": prompting.background(context),
        "files": prompting.fenced_files(overview.files),
        "map": overview.map,
    }
    return Prompt("architect", required, optional)


async def _ask(prompter: Prompter, places: Places, draft: Plan | None, prefix: Prefix | None) -> Plan | None:
    context, step = prompter.context, prompter.step
    if prefix:
        prompt = Prompt(
            "planning", {}, {"suspects": prompting.suspect_lines(places.suspects[:MOST_SUSPECTS])}
        )
    else:
        prompt = await _question(prompter, places, draft)
    if prompter.technique.loops:
        reply = await converse(prompter, prompt, reading_tools(prompter), prefix=prefix)
    else:
        schema = WrittenPlan.model_json_schema()
        schema["required"] = ["summary", "steps"]
        schema["$defs"]["WrittenStep"]["required"] = list(WrittenStep.model_fields)
        reply = await ask(prompter, prompt, prompter.technique.reply_tokens, json_schema=schema)
    if not isinstance(reply, Reply) or reply.cut_off or calls_in(reply):
        return None
    if written := read_json(reply, WrittenPlan):
        steps = await step.call(ResolveSteps(steps=written.steps))
        return _with_scope(context, places, steps, summary=written.summary) if steps else None
    steps = _steps_in_prose(await step.call(Locate(text=reply.text))) or (draft.steps if draft else ())
    return _with_scope(context, places, steps, summary=reply.text.strip()) if steps else None


def _steps_in_prose(mentioned: Places) -> tuple[PlanStep, ...]:
    steps = [PlanStep(file=each.symbol.path, symbol=each.symbol) for each in mentioned.suspects if each.named]
    covered = {step.file for step in steps}
    files = (*mentioned.named_files, *mentioned.new_files)
    return (*steps, *(PlanStep(file=path) for path in files if path not in covered))


def draft_plan(context: Context, places: Places) -> Plan | None:
    """The likeliest plan, given the rounds that each has already failed."""

    def belief(option: tuple[float, tuple[PlanStep, ...]]) -> float:
        label = Plan(steps=option[1], files=()).label
        attempts = [attempt for attempt in context.since_progress if attempt.subject == label]
        failed = {each.round for each in attempts} - {each.round for each in attempts if each.passed}
        is_mended = any(
            each.kept and each.candidate and label in each.candidate.symbols for each in context.attempts
        )
        return option[0] * DOUBT ** (len(failed) + is_mended)

    best = max(_options(context, places), key=belief, default=None)
    if best is None:
        return None
    top = max((suspect.score for suspect in places.suspects), default=0)
    near = dict.fromkeys(each.symbol.path for each in places.suspects if each.score >= NEAR_THE_TOP * top)
    return _with_scope(context, places, best[1], also=tuple(near)[:MAX_EXTRA_FILES])


def _with_scope(
    context: Context,
    places: Places,
    steps: tuple[PlanStep, ...],
    also: tuple[str, ...] = (),
    summary: str = "",
) -> Plan:
    files = [
        *(step.file for step in steps),
        *places.new_files,
        *places.named_files,
        *places.mechanical_files,
        *also,
        *(context.spec.predecessor.files if context.spec.predecessor else ()),
    ]
    fixed = context.spec.files
    ordered = [path for path in (*files, *fixed) if not fixed or path in fixed]
    return Plan(steps=steps, files=tuple(dict.fromkeys(ordered)), summary=summary)


def _options(context: Context, places: Places) -> Iterator[tuple[float, tuple[PlanStep, ...]]]:
    """Suspects score at most 1. What the goal asks for outright starts above that."""
    if places.missing:
        yield 3.0, tuple(PlanStep(file=symbol.path, symbol=symbol) for symbol in places.missing)
    elif places.new_files:
        yield 3.0, tuple(PlanStep(file=path) for path in places.new_files)
    if places.reshaped:
        subject, *callers = places.reshaped
        action = f"Update its call of `{subject.short_name}`."
        first = PlanStep(file=subject.path, symbol=subject, changes_signature=True)
        followers = (
            PlanStep(file=each.path, symbol=each, action=action, follows=subject.short_name)
            for each in callers
        )
        yield 2.5, (first, *followers)
    for helper in filter(None, (each.judgement.bypassed for each in context.attempts if each.judgement)):
        yield 2.0, (PlanStep(file=helper.path, symbol=helper),)
    for suspect in places.suspects:
        yield suspect.score, (PlanStep(file=suspect.symbol.path, symbol=suspect.symbol),)
    if files := places.named_files or places.mechanical_files or context.spec.files:
        yield 0.01, tuple(PlanStep(file=path) for path in files)
