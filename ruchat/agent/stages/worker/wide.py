"""One question that shows whole files and a map, and takes a whole change as its answer."""

from ruchat.agent import prompting
from ruchat.agent.asking import Tools, ask, checking_tools, converse, reading_tools
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.stages.worker.questions import answer_to, is_question, note_assumption
from ruchat.agent.tools.briefings import ShowFiles
from ruchat.agent.tools.patching import ApplyPatch, GiveUp, RequestScope
from ruchat.core.chat import Reply
from ruchat.core.work import Candidate, Plan, Refusal, Scope

FILE_CHARACTERS_PER_TOKEN = 1.8  # code runs at about three, so files take up to 60% of the budget


async def write_files(
    prompter: Prompter, plan: Plan, scope: Scope, sample: int, *, with_tools: bool
) -> Candidate | Refusal | RequestScope | GiveUp | None:
    prompt = await files_prompt(prompter, plan, prompter.context.tree)
    if with_tools:
        tools: Tools = (*reading_tools(prompter), *checking_tools(prompter), ApplyPatch, RequestScope, GiveUp)
        answer = await converse(prompter, prompt, tools, sample)
    else:
        answer = await ask(prompter, prompt, prompter.technique.reply_tokens, sample=sample)
    if isinstance(answer, Reply):
        answer = ApplyPatch(diff=answer.text, cut_off=answer.cut_off)
    if not isinstance(answer, ApplyPatch):
        return answer if isinstance(answer, RequestScope | GiveUp) else None
    note_assumption(prompter, answer.diff)
    outcome = await apply_answer(prompter, plan, scope, answer, prompter.context.tree)
    if is_question(answer.diff, outcome):
        return Refusal(kind="no_edit", message=answer_to(prompter, answer.diff))
    return outcome


async def apply_answer(
    prompter: Prompter, plan: Plan, scope: Scope, answer: ApplyPatch, tree: str
) -> Candidate | Refusal:
    focus = plan.steps[0].symbol if len(plan.steps) == 1 else None
    scope = scope.model_copy(update={"focus": focus if focus and focus.kind != "lines" else None})
    patch = answer.model_copy(update={"scope": scope, "complete": prompter.technique.mechanical})
    outcome = await prompter.step.call(patch, tree)
    last = prompter.context.latest.candidate if prompter.context.latest else None
    if last and isinstance(outcome, Refusal) and outcome.kind == "no_match":
        # Shown its last diff, a model may edit that result although it was rolled back.
        on_top = await prompter.step.call(patch, last.tree)
        return on_top.built_on(last) if isinstance(on_top, Candidate) else outcome
    return outcome


async def files_prompt(prompter: Prompter, plan: Plan, tree: str, *, can_read_on: bool = False) -> Prompt:
    context = prompter.context
    suspects = context.places.suspects if context.places else ()
    overview = await prompter.step.call(
        ShowFiles(
            paths=plan.files,
            symbols=(
                *(step.symbol for step in plan.steps if step.symbol),
                *(each.symbol for each in suspects),
            ),
            failures=context.open_failures,
            characters=int(prompter.budget * FILE_CHARACTERS_PER_TOKEN),
            map_characters=prompter.budget // 3 if prompter.technique.plans else 0,
            can_read_on=can_read_on,
        ),
        tree,
    )
    language = overview.files[0].language if overview.files else ""
    required = {"files": overview.files, "plan": plan, "edit_form": prompter.technique.edit_form}
    optional = {
        "setback": prompting.latest_setback(context),
        "rules": context.rules,
        "tests": prompting.failing_tests(overview.tests, language, detailed=True),
        "summary": context.summary,
        "background": prompting.background(context),
        "map": overview.map,
    }
    return Prompt("worker_files", required, optional)
