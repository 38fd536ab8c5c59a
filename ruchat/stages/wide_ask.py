"""One question that shows whole files and a map, and takes a whole change as its answer."""

from ruchat.core.chat import Reply
from ruchat.core.patches import Refusal, Scope
from ruchat.core.work import Candidate, Plan
from ruchat.stages import views
from ruchat.stages.dialogue import ask, converse
from ruchat.stages.prompting import Prompt, Speaker
from ruchat.stages.toolbox import Tools, checking_tools, reading_tools
from ruchat.tools.briefings import ShowFiles
from ruchat.tools.patching import ApplyPatch, GiveUp, RequestScope

FILE_CHARACTERS_PER_TOKEN = 1.8  # code runs at about three, so files take up to 60% of the budget


async def write_files(
    speaker: Speaker, plan: Plan, scope: Scope, sample: int, *, with_tools: bool
) -> Candidate | Refusal | RequestScope | GiveUp | None:
    prompt = await files_prompt(speaker, plan, speaker.context.tree)
    if with_tools:
        tools: Tools = (*reading_tools(speaker), *checking_tools(speaker), ApplyPatch, RequestScope, GiveUp)
        answer = await converse(speaker, prompt, tools, sample)
    else:
        answer = await ask(speaker, prompt, speaker.technique.reply_tokens, sample=sample)
    if isinstance(answer, Reply):
        answer = ApplyPatch(diff=answer.text, cut_off=answer.cut_off)
    if not isinstance(answer, ApplyPatch):
        return answer if isinstance(answer, RequestScope | GiveUp) else None
    return await apply_answer(speaker, plan, scope, answer, speaker.context.tree)


async def apply_answer(
    speaker: Speaker, plan: Plan, scope: Scope, answer: ApplyPatch, tree: str
) -> Candidate | Refusal:
    focus = plan.steps[0].symbol if len(plan.steps) == 1 else None
    scope = scope.model_copy(update={"focus": focus if focus and focus.kind != "lines" else None})
    patch = answer.model_copy(update={"scope": scope, "complete": speaker.technique.mechanical})
    outcome = await speaker.step.call(patch, tree)
    last = speaker.context.latest.candidate if speaker.context.latest else None
    if last and isinstance(outcome, Refusal) and outcome.kind == "no_match":
        # Shown its last diff, a model may edit that result although it was rolled back.
        on_top = await speaker.step.call(patch, last.tree)
        return on_top.built_on(last) if isinstance(on_top, Candidate) else outcome
    return outcome


async def files_prompt(speaker: Speaker, plan: Plan, tree: str, *, can_read_on: bool = False) -> Prompt:
    context = speaker.context
    suspects = context.places.suspects if context.places else ()
    overview = await speaker.step.call(
        ShowFiles(
            paths=plan.files,
            symbols=(
                *(step.symbol for step in plan.steps if step.symbol),
                *(each.symbol for each in suspects),
            ),
            failures=context.open_failures,
            characters=int(speaker.budget * FILE_CHARACTERS_PER_TOKEN),
            map_characters=speaker.budget // 3 if speaker.technique.plans else 0,
            can_read_on=can_read_on,
        ),
        tree,
    )
    language = overview.files[0].language if overview.files else ""
    required = {"files": overview.files, "plan": plan, "edit_form": speaker.technique.edit_form}
    optional = {
        "setback": views.setback(context),
        "rules": context.rules,
        "tests": views.failing_tests(overview.tests, language, detailed=True),
        "summary": context.summary,
        "background": views.background(context),
        "map": overview.map,
    }
    return Prompt("worker_files", required, optional)
