"""The tools that take the Worker's draft from one tree to the next."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, ClassVar

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from ruchat.core.data import Frozen
from ruchat.core.errors import ForbiddenPathError, UsageError
from ruchat.core.patches import Refusal, Scope
from ruchat.core.text import some_of
from ruchat.edits.patch import Patch, replace_in, write_step
from ruchat.tools.tool import Call, Tool
from ruchat.tools.workbench import Workbench
from ruchat.workspace.git.view import normalize


class Edited(Frozen):
    draft: str
    files: tuple[str, ...]
    message: str


class Edit(Tool[Edited | Refusal]):
    """A refused edit leaves the draft as it was."""

    effect: ClassVar = "write"
    scope: SkipJsonSchema[Scope] = Scope(
        files=()
    )  # set by the stage; healing accepts only what is in the schema

    async def run(self, bench: Workbench) -> Edited | Refusal:
        before = bench.worktree.tree
        try:
            said = await self.edit(bench)
        except ForbiddenPathError as error:
            return Refusal(kind="forbidden", message=str(error))
        except UsageError as error:
            if type(error) is not UsageError:  # a full disk or a failing git is not the model's to mend
                raise
            return Refusal(kind="no_match", message=str(error))
        if isinstance(said, Refusal):
            return said
        draft = bench.worktree.tree
        bench.repository.keep(bench.spec.id, draft)
        files = bench.repository.changed_files(before, draft)
        changed = f"Changed: {some_of(files, 12)}." if files else "No file changed."
        return Edited(draft=draft, files=files, message=f"{said}\n{changed}".strip())

    @abstractmethod
    async def edit(self, bench: Workbench) -> str | Refusal:
        """Changes the worktree. Gives what else the model should know."""

    def write(self, bench: Workbench, texts: Mapping[str, str | None]) -> str | Refusal:
        return _written(bench, write_step(texts, bench.worktree, self.scope, bench.syntax))


def _written(bench: Workbench, patch: Patch | Refusal) -> str | Refusal:
    if isinstance(patch, Refusal):
        return patch
    bench.worktree.write(patch.changes)
    return ""


def files_at(bench: Workbench, path: str) -> list[str]:
    """The file, or those in the folder."""
    path = normalize(path)
    found = [each for each in bench.worktree.blobs() if each == path or each.startswith(f"{path}/")]
    if not found and bench.worktree.read(path) is None:
        raise UsageError(f"{path or 'That path'} does not exist.")
    return found or [path]


class EditFile(Edit):
    """Replace one piece of a file."""

    name: ClassVar = "edit_file"
    path: str
    old: Annotated[str, Field(description="The exact text, with enough around it to be unique.")]
    new: str

    async def edit(self, bench: Workbench) -> str | Refusal:
        return _written(
            bench, replace_in(self.path, self.old, self.new, bench.worktree, self.scope, bench.syntax)
        )


class WriteFile(Edit):
    """Create a file, or replace all of one."""

    name: ClassVar = "write_file"
    path: str
    content: str

    async def edit(self, bench: Workbench) -> str | Refusal:
        return self.write(bench, {self.path: self.content})


class DeleteFile(Edit):
    """Delete a file or a folder."""

    name: ClassVar = "delete_file"
    path: str

    async def edit(self, bench: Workbench) -> str | Refusal:
        return self.write(bench, dict.fromkeys(files_at(bench, self.path)))


class Finish(Call):
    """Hand your draft to the checks, once the whole goal is met."""

    name: ClassVar = "finish"
    is_answer: ClassVar = True
    summary: str = ""
