"""The tools that a role is offered."""

from ruchat.stages.prompting import Speaker
from ruchat.tools.inspection import READING
from ruchat.tools.recall import Retrieve
from ruchat.tools.tool import Call


def reading_tools(speaker: Speaker) -> tuple[type[Call], ...]:
    if not speaker.technique.tool_calls:
        return ()
    return (*READING, *(Retrieve,) * speaker.context.spec.remembers, *speaker.step.users_tools)
