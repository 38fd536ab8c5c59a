"""Runs the tools that the settings declare. A model fills in arguments, and no shell reads them."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from ruchat.core.declared_tools import PLACEHOLDER, DeclaredTool, Parameter
from ruchat.core.errors import UsageError
from ruchat.tools.users import UsersTool, shape_of
from ruchat.tools.workbench import Workbench
from ruchat.workspace.sandbox.process import Finished, Launch, supervise

_WASM_HOST = Path(__file__).with_name("wasm_host.py")


def declared_tool(tool_name: str, declared: DeclaredTool) -> type[UsersTool]:
    fields: dict[str, Any] = {name: _field(each) for name, each in declared.parameters.items()}

    class Declared(UsersTool):
        name: ClassVar = tool_name
        effect: ClassVar = "read" if declared.wasm else "execute"
        description: ClassVar = declared.description
        shape: ClassVar = shape_of(tool_name, fields)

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
