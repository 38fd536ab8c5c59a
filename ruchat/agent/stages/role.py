"""A role of the team's own making. It answers one question, and later stages see that answer."""

from ruchat.agent import prompting
from ruchat.agent.asking import ask_in_prose
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.runner import Outcome
from ruchat.agent.stages.scoper import locate
from ruchat.agent.step import Step
from ruchat.agent.tools.briefings import ShowFiles
from ruchat.core.context import Context
from ruchat.core.events import Answered, GaveUp
from ruchat.core.work import Answer

FILES_SHOWN = 3


async def own_role(context: Context, step: Step) -> Outcome:
    prompter = Prompter(context, step, context.node.role or "")
    candidate = context.latest.candidate if context.latest else None
    optional = {
        "notes": "\n\n".join(prompting.notes_of_others(context)),
        "diff": prompting.without_headers(candidate.diff) if candidate else "",
        "piped": context.spec.imputations.context,
        "rules": context.rules,
        "plan": context.plan.text if context.plan else "",
        "files": [] if candidate else await _code_at_issue(prompter),
    }
    prompt = Prompt("role", {"task": context.node.task}, optional)
    if not (reply := await ask_in_prose(prompter, prompt)):
        return Outcome("stuck", (GaveUp(reason=f"{context.name} has no answer."),))
    if reply.cut_off:
        step.note("warning", f"The answer of {context.name} was cut off.")
    return Outcome("done", (Answered(answer=Answer(text=reply.text.strip()), by=context.name),))


async def _code_at_issue(prompter: Prompter) -> list[str]:
    context = prompter.context
    places = context.places or await locate(context, prompter.step)
    paths = dict.fromkeys([*places.named_files, *(each.symbol.path for each in places.suspects)])
    overview = await prompter.step.call(
        ShowFiles(
            paths=tuple(paths)[:FILES_SHOWN],
            symbols=tuple(each.symbol for each in places.suspects),
            failures=(),
            characters=prompter.budget,
            map_characters=0,
        )
    )
    return prompting.fenced_files(overview.files)
