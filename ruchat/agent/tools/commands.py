"""The tools that run a program: one of the project's commands, or a throw-away script."""

from functools import cache
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from ruchat.agent.tools.editing import Edit
from ruchat.agent.tools.tool import Tool, Workbench, as_changes
from ruchat.core.chat import ToolSpec
from ruchat.core.checks import Language
from ruchat.core.data import Frozen
from ruchat.core.text import some_of
from ruchat.core.work import Refusal
from ruchat.edits.changes import Change, with_moves
from ruchat.edits.document import RefusedError
from ruchat.edits.draft import MAX_FILE_BYTES
from ruchat.edits.patch import check_file
from ruchat.git.worktree import tree_with

_LANGUAGES = {"py": "python", "python3": "python", "js": "javascript", "node": "javascript"}


class Runnable(Frozen):
    commands: dict[str, str]  # what each one runs
    scripts: bool


class FindRunnable(Tool[Runnable]):
    name: ClassVar = "find_runnable"
    is_repeatable: ClassVar = False  # it depends on the machine

    async def run(self, bench: Workbench) -> Runnable:
        offered = await bench.programs.offered()
        commands = {name: ", ".join(map(str, lines)) for name, lines in offered.items()}
        return Runnable(commands=commands, scripts=bench.programs.runs_scripts)


class RunCommand(Edit):
    """Run one of the project's commands, by its name alone. What it writes joins your draft."""

    name: ClassVar = "run_command"
    is_repeatable: ClassVar = False  # a generator may write the date
    command: Annotated[str, Field(alias="name")]

    async def edit(self, bench: Workbench) -> str | Refusal:
        programs, worktree = bench.programs, bench.worktree
        if self.command not in programs.commands:
            known = ", ".join(programs.commands) or "none"
            message = f"There is no command {self.command!r:.100}. The project's commands: {known}."
            return Refusal(kind="no_match", message=message)
        changed = bench.repository.changed_files(bench.base_tree, worktree.tree)
        said, written = await programs.run_command(self.command, changed)
        try:
            self._guard(as_changes(worktree, written), bench)
        except RefusedError as error:
            return error.refusal.model_copy(update={"message": f"{error.refusal.message}\n{said}"})
        worktree.restore(tree_with(worktree, worktree.tree, written))
        return said

    def _guard(self, changes: list[Change], bench: Workbench) -> None:
        outside = [each.path for each in changes if each.path not in self.scope.files]
        if outside and not self.scope.is_open:
            allowed = ", ".join(self.scope.files)
            raise RefusedError("out_of_scope", f"It wrote {some_of(outside)}. Change only: {allowed}.")
        for change in with_moves(changes):
            if len(change.data or b"") > MAX_FILE_BYTES:
                raise RefusedError("too_large", f"{change.path} would be over {MAX_FILE_BYTES:,} bytes long.")
            check_file(change, bench.syntax)


@cache
def run_command_for(commands: tuple[tuple[str, str], ...]) -> type[RunCommand]:
    """The tool, with these names and lines in its description."""
    listed = "; ".join(f"{name} runs {line}" for name, line in commands)

    class Described(RunCommand):
        @classmethod
        def spec(cls) -> ToolSpec:
            bare = RunCommand.spec()
            return bare.model_copy(update={"description": f"{bare.description} {listed}."})

    return Described


def _language(written: Any) -> Any:
    return _LANGUAGES.get(written.lower(), written.lower()) if isinstance(written, str) else written


class RunScript(Tool[str]):
    """Run a short program on your draft, from its root, and see what it prints. Its writes are discarded."""

    name: ClassVar = "run_script"
    effect: ClassVar = "execute"
    is_repeatable: ClassVar = False
    language: Annotated[Language, BeforeValidator(_language)]
    code: str

    async def run(self, bench: Workbench) -> str:
        if not bench.programs.runs_scripts:  # a run may resume on another machine
            return "Scripts cannot run here."
        return await bench.programs.run_script(self.language, self.code)
