"""Tools made of a plugin's plain functions."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, get_type_hints

from ruchat.core.errors import ForbiddenPathError
from ruchat.core.extension import PluginError, Report, Situation, Tree
from ruchat.tools.tool import Tool
from ruchat.tools.users import UsersTool, shape_of
from ruchat.tools.workbench import Workbench


async def _called(plugin: str, function: Callable[..., Any], *given: Any, **named: Any) -> Any:
    try:
        value = function(*given, **named)
        return await value if inspect.isawaitable(value) else value
    except ForbiddenPathError:
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(plugin, f"failed in {function.__name__}", error) from error


def function_tool(plugin: str, function: Callable[..., Any]) -> type[UsersTool]:
    """The first parameter takes the Tree. The others, and the docstring, are what the model sees."""
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        each.name: (hints.get(each.name, str), ... if each.default is each.empty else each.default)
        for each in list(inspect.signature(function).parameters.values())[1:]
    }

    class FunctionTool(UsersTool):
        name: ClassVar = function.__name__
        description: ClassVar = inspect.getdoc(function) or ""
        shape: ClassVar = shape_of(function.__name__, fields)

        async def look(self, bench: Workbench) -> str:
            try:
                return str(await _called(plugin, function, Tree(bench.worktree), **self.arguments))
            except PluginError as error:  # a model's odd argument must not end the run
                return error.cause

    FunctionTool.spec()  # a type that has no schema fails now, not in a run
    return FunctionTool


class StageTool(Tool[Report]):
    is_repeatable: ClassVar = False
    goal: str
    diff: str
    changed: tuple[str, ...]
    notes: dict[str, str]


def stage_tool(plugin: str, function: Callable[[Situation], Any]) -> type[StageTool]:
    class PluggedStage(StageTool):
        name: ClassVar = function.__name__

        async def run(self, bench: Workbench) -> Report:
            situation = Situation(self.goal, self.diff, self.changed, self.notes, Tree(bench.worktree))
            report = await _called(plugin, function, situation)
            if not isinstance(report, Report):
                raise PluginError(plugin, f"must return a ruchat.Report from {function.__name__}")
            return Report(bool(report.passed), str(report.text))

    return PluggedStage
