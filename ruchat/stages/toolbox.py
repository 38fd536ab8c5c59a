"""The tools that a role is offered."""

from ruchat.core.window import WORKABLE_WINDOW
from ruchat.stages.prompting import Speaker
from ruchat.tools.commands import FindRunnable, RunCommand, RunScript, run_command_for
from ruchat.tools.editing import DeleteFile, EditFile, Finish, WriteFile
from ruchat.tools.inspection import CHECKING, READING
from ruchat.tools.moving import MoveDefinition, MoveFile, RenameDefinition
from ruchat.tools.patching import ApplyPatch, GiveUp, RequestScope
from ruchat.tools.recall import Memorize, Retrieve
from ruchat.tools.tool import Call

Tools = tuple[type[Call], ...]

EDITING = (EditFile, WriteFile, DeleteFile, MoveFile, MoveDefinition, RenameDefinition)
_RARELY_NEEDED = ("git_log", "git_blame", "git_diff", "git_search_history", "lint", "memorize", "apply_patch")


def reading_tools(speaker: Speaker) -> Tools:
    if not speaker.technique.tool_calls:
        return ()
    return (*READING, *(Retrieve,) * speaker.context.spec.remembers, *speaker.step.users_tools)


def checking_tools(speaker: Speaker) -> Tools:
    return (*CHECKING, *(Memorize,) * speaker.context.spec.remembers)


async def loop_tools(speaker: Speaker) -> tuple[Tools, Tools]:
    """Those that are listed, and all that are understood. A user's own tool keeps its name."""
    own, dialogue = speaker.step.users_tools, speaker.context.dialogue
    found = await speaker.step.lane("tools:").call(FindRunnable(), dialogue.draft if dialogue else None)
    built_in: Tools = (
        *reading_tools(speaker),
        *EDITING,
        *checking_tools(speaker),
        run_command_for(tuple(found.commands.items())) if found.commands else RunCommand,
        *(RunScript,) * found.scripts,
        ApplyPatch,
        Finish,
        GiveUp,
    )
    tools = tuple({tool.name: tool for tool in (*built_in, *own)}.values())
    technique = speaker.context.spec.actors[speaker.role].profile.technique  # constant through a dialogue
    lists_all = technique.all_tools and technique.window >= WORKABLE_WINDOW
    listed = tuple(tool for tool in tools if lists_all or tool.name not in _RARELY_NEEDED)
    listed = tuple(tool for tool in listed if tool is not RunCommand)  # it has no command to run
    return listed, (*tools, RequestScope)
