"""Tools that users add: a plugin's functions, and declared commands, whose arguments no shell reads."""

import asyncio
import inspect
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, ClassVar, Literal, get_type_hints
from warnings import catch_warnings, simplefilter

from pydantic import BaseModel, ConfigDict, Field, create_model, model_validator

from ruchat.agent.tools.inspection import Inspection
from ruchat.agent.tools.tool import Tool, Workbench, spec_of
from ruchat.config.settings import PLACEHOLDER, DeclaredTool, Parameter
from ruchat.core.chat import ToolSpec
from ruchat.core.errors import ForbiddenPathError, UsageError
from ruchat.core.extension import PluginError, Report, Situation, Tree
from ruchat.sandbox.process import Finished, Launch, supervise

_Calls = SimpleQueue[tuple[Future[Any], Callable[[], Any]]]
_threads: dict[str, _Calls] = {}  # by plugin

_WASM_HOST = Path(__file__).with_name("wasm_host.py")


def _shape_of(name: str, fields: dict[str, Any]) -> type[BaseModel]:
    with catch_warnings():
        simplefilter("ignore")  # an argument called `json` or `copy` hides only a method that is never used
        return create_model(name, __config__=ConfigDict(extra="forbid"), **fields)


class UsersTool(Inspection):
    model_config = ConfigDict(extra="allow")

    is_repeatable: ClassVar = False
    description: ClassVar[str]
    shape: ClassVar[type[BaseModel]]  # apart from the class, so that an argument may be called `name`

    @model_validator(mode="before")
    @classmethod
    def _has_the_shape(cls, given: Any) -> dict[str, Any]:
        return dict(iter(cls.shape.model_validate(given)))

    @classmethod
    def spec(cls) -> ToolSpec:
        return spec_of(cls.name, cls.description, cls.shape)

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_extra or {}


def call_plugin(plugin: str, function: Callable[[], Any], seconds: float | None = None) -> Any:
    call = _submit(plugin, function)
    if not wait([call], seconds).done:
        _threads.pop(plugin, None)
        raise TimeoutError(f"it took over {seconds:g} seconds")
    return call.result()


def _submit(plugin: str, function: Callable[[], Any]) -> Future[Any]:
    """Each plugin has one thread, which can be left behind if it hangs. An executor's would be waited for."""

    def serve(calls: _Calls) -> None:
        while True:
            call, work = calls.get()
            if call.set_running_or_notify_cancel():
                try:
                    call.set_result(work())
                except BaseException as error:  # noqa: BLE001 - the caller gets it
                    call.set_exception(error)

    if (calls := _threads.setdefault(plugin, new := _Calls())) is new:
        threading.Thread(target=serve, args=(calls,), name=f"plugin {plugin}", daemon=True).start()
    calls.put((call := Future[Any](), function))
    return call


async def _called(plugin: str, function: Callable[..., Any], *given: Any, **named: Any) -> Any:
    try:
        value = await asyncio.wrap_future(_submit(plugin, partial(function, *given, **named)))
        return await value if inspect.isawaitable(value) else value
    except asyncio.CancelledError:
        _threads.pop(plugin, None)
        raise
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
        shape: ClassVar = _shape_of(function.__name__, fields)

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


def declared_tool(tool_name: str, declared: DeclaredTool) -> type[UsersTool]:
    fields: dict[str, Any] = {name: _field(each) for name, each in declared.parameters.items()}

    class Declared(UsersTool):
        name: ClassVar = tool_name
        effect: ClassVar = "read" if declared.wasm else "execute"
        description: ClassVar = declared.description
        shape: ClassVar = _shape_of(tool_name, fields)

        async def look(self, bench: Workbench) -> str:
            words = _filled_in(declared, self.arguments, bench)
            if declared.wasm:
                finished = await _run_module(declared, words, bench)
            else:
                finished = await bench.checker.run(bench.worktree.tree, words, declared.timeout)
            ending = (
                f"its {finished.ended_by} limit" if finished.ended_by else f"exit code {finished.exit_code}"
            )
            return finished.output.rstrip() + f"\n[It ended with {ending}.]" * bool(finished.exit_code)

    return Declared


def _field(parameter: Parameter) -> tuple[Any, Any]:
    kind: Any = int if parameter.type == "integer" else str
    default = ... if parameter.default is None else parameter.default
    described = Field(default, description=parameter.description or None)
    return Literal[parameter.choices] if parameter.choices else kind, described


def _filled_in(declared: DeclaredTool, arguments: dict[str, Any], bench: Workbench) -> list[str]:
    values = {name: str(value) for name, value in arguments.items()}
    for name, value in values.items():
        if "\0" in value:
            raise UsageError(f"{name} holds a null character.")
        if declared.parameters[name].type == "path" and bench.worktree.read(value) is None:
            raise UsageError(f"{value} is not a file of the repository.")
    words: list[str] = []
    for word in declared.command:
        filled = PLACEHOLDER.sub(lambda found: values[found[1]], word)
        is_chosen = (found := PLACEHOLDER.match(word)) and not declared.parameters[found[1]].choices
        if is_chosen and filled.startswith("-") and "--" not in words:
            raise UsageError(f"{filled!r} would be read as an option.")
        words.append(filled)
    return words


async def _run_module(declared: DeclaredTool, words: list[str], bench: Workbench) -> Finished:
    """In a process of its own, since fuel does not count the time that a module sleeps."""
    worktree = bench.worktree
    with tempfile.TemporaryDirectory(dir=worktree.scratch) as folder:
        for path in worktree.blobs():  # so that the view holds no secret or ignored file
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            os.link(worktree.path / path, Path(folder, path))
        limits = [str(declared.fuel), str(declared.memory_mb)]
        host = [sys.executable, "-P", str(_WASM_HOST), declared.wasm, folder, *limits, *words]
        return await supervise(Launch(host, dict(os.environ)), bench.sandbox, declared.timeout)
