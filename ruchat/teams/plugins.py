"""Loading the plugins and tools that the user's settings enable."""

import inspect
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from ruchat.agent.tools.custom import StageTool, UsersTool, call_plugin, function_tool, stage_tool
from ruchat.agent.tools.inspection import CHECKING, READING
from ruchat.checks.runner import Runner
from ruchat.checks.runners import built_in
from ruchat.config.files import suggest
from ruchat.config.settings import BUILT_IN_BACKEND, DeclaredTool, Settings, config_dir
from ruchat.core.errors import UsageError
from ruchat.core.extension import ModelBackend, PluginError, Situation
from ruchat.core.retrieval import VectorStore
from ruchat.core.team import SIGNALS

GROUP = "ruchat.plugins"
HOOK_SECONDS = 10
LOAD_SECONDS = 120
_OTHER_TOOLS = ("apply_patch", "request_scope", "give_up", "retrieve", "memorize")
_BUILT_IN = {
    "tool": (*(tool.name for tool in (*READING, *CHECKING)), *_OTHER_TOOLS),
    "stage kind": tuple(SIGNALS),
    "backend": (BUILT_IN_BACKEND,),
    "vector store": ("chroma", "lancedb"),
    "runner": (Runner.name, *(runner.name for runner in built_in())),
}

Value = TypeVar("Value")
Hook = Callable[[dict[str, Any]], object]


@dataclass
class Extensions:
    tools: dict[str, type[UsersTool]] = field(default_factory=dict)
    stages: dict[str, type[StageTool]] = field(default_factory=dict)
    backends: dict[str, tuple[str, Callable[[str], ModelBackend]]] = field(default_factory=dict)
    vector_stores: dict[str, tuple[str, Callable[[Path], VectorStore]]] = field(default_factory=dict)
    hooks: list[tuple[str, Hook]] = field(default_factory=list)  # like the two before, with their plugins
    runners: dict[str, Runner] = field(default_factory=dict)


class Registry:
    """What a plugin's entry point is called with."""

    def __init__(self, plugin: str, extensions: Extensions) -> None:
        self._plugin = plugin
        self._extensions = extensions

    def tool(self, function: Callable[..., Any]) -> None:
        """`function(tree: Tree, ...) -> str`. Models see its name, docstring and other parameters."""
        _add(self._extensions.tools, "tool", function.__name__, function_tool(self._plugin, function))

    def stage(self, function: Callable[[Situation], Any]) -> None:
        """`function(situation: Situation) -> Report`. Its name becomes a kind of stage."""
        _add(
            self._extensions.stages,
            "stage kind",
            function.__name__.lower(),
            stage_tool(self._plugin, function),
        )

    def backend(self, name: str, connect: Callable[[str], ModelBackend]) -> None:
        """`connect` is given the setting `host`."""
        _add(self._extensions.backends, "backend", name, (self._plugin, connect))

    def vector_store(self, name: str, open_store: Callable[[Path], VectorStore]) -> None:
        """`open_store` is given a folder of its own."""
        _add(self._extensions.vector_stores, "vector store", name, (self._plugin, open_store))

    def runner(self, kind: type[Runner]) -> None:
        """A subclass of Runner, with a `name` of its own."""
        runner = kind()
        for glob in runner.reports:
            if not glob or glob.startswith("/") or ".." in glob.split("/"):
                raise ValueError(f"the report {glob!r} is not inside the suite's folder")
        for name, member in vars(Runner).items():
            if inspect.isfunction(member):
                setattr(runner, name, _blaming(self._plugin, getattr(runner, name)))
        _add(self._extensions.runners, "runner", runner.name, runner)

    def hook(self, function: Hook) -> None:
        """It is given each event of a run, as `ruchat runs trace --jsonl` prints it."""
        plugin = self._plugin
        self._extensions.hooks.append(
            (plugin, lambda event: call_plugin(plugin, lambda: function(event), HOOK_SECONDS))
        )


def load_extensions(settings: Settings) -> Extensions:
    extensions = Extensions()
    for name in dict.fromkeys(settings.plugins):
        load_plugin(name, extensions)
    for name, declared in settings.tools.items():
        load_tool(name, declared, extensions)
    return extensions


def load_runners(settings: Settings) -> list[Runner]:
    return list(load_extensions(settings.model_copy(update={"tools": {}})).runners.values())


def load_plugin(name: str, extensions: Extensions) -> None:
    from importlib.metadata import entry_points

    installed = entry_points(group=GROUP)
    if name not in installed.names:
        raise UsageError(
            f"The plugin {name!r} is not installed beside ruchat.", suggest(name, installed.names)
        )
    try:
        call_plugin(name, lambda: installed[name].load()(Registry(name, extensions)), LOAD_SECONDS)
    except (Exception, SystemExit) as error:
        raise PluginError(name, "is broken", error) from error


def load_tool(name: str, declared: DeclaredTool, extensions: Extensions) -> None:
    from ruchat.agent.tools.custom import declared_tool

    if declared.wasm:
        module = config_dir() / os.path.expanduser(declared.wasm)  # noqa: PTH111 - pathlib raises for an unknown user
        declared = declared.model_copy(update={"wasm": str(module)})
        if not os.path.isfile(module):  # noqa: PTH113 - and for a long name
            raise UsageError(f"The tool {name!r} needs {module}, which is not there.", "Correct its `wasm`.")
        if find_spec("wasmtime") is None:
            raise UsageError(f"The tool {name!r} needs wasmtime.", "Install ruchat's `wasm` extra.")
    try:
        _add(extensions.tools, "tool", name, declared_tool(name, declared))
    except (ValueError, NameError) as error:
        raise UsageError(f"tools.{name} in your settings: {error}.", "Give it another name.") from error


def _blaming(plugin: str, method: Callable[..., Any]) -> Callable[..., Any]:
    """What a runner's method raises is reported under its plugin's name."""

    @contextmanager
    def blame() -> Iterator[None]:
        try:
            yield
        except PluginError:
            raise
        except (Exception, SystemExit) as error:
            raise PluginError(plugin, f"failed in its runner's `{method.__name__}`", error) from error

    async def awaited(*arguments: Any) -> Any:
        with blame():
            return await method(*arguments)

    def called(*arguments: Any, **named: Any) -> Any:
        with blame():
            result = method(*arguments, **named)
            return list(result) if method.__name__ in ("detect", "select", "names_in") else result

    return awaited if inspect.iscoroutinefunction(method) else called


def _add(table: dict[str, Value], what: str, name: str, value: Value) -> None:
    if not re.fullmatch(r"[A-Za-z][\w-]{0,63}", name):
        raise ValueError(f"{name!r} is no name for a {what}")
    if name in table or name in _BUILT_IN[what]:
        raise ValueError(f"there is a {what} {name!r} already")
    table[name] = value
