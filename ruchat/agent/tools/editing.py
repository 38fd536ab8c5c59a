"""The tools that take the Worker's draft from one tree to the next."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, ClassVar

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from ruchat.agent.tools.tool import Call, Tool, Workbench
from ruchat.core.data import Frozen
from ruchat.core.errors import ForbiddenPathError, UsageError
from ruchat.core.intent import Rename
from ruchat.core.text import some_of
from ruchat.core.work import Refusal, Scope
from ruchat.edits.patch import Patch, replace_in, write_step
from ruchat.edits.refactor.moving import circular_names, importers_after_move, mentions_left, move_definition
from ruchat.edits.refactor.rename import renamed
from ruchat.git.view import normalize


class Edited(Frozen):
    draft: str
    files: tuple[str, ...]
    message: str


class Edit(Tool[Edited | Refusal]):
    """A refused edit leaves the draft as it was."""

    effect: ClassVar = "write"
    # Set by the stage. Healing accepts only what is in the schema.
    scope: SkipJsonSchema[Scope] = Scope(files=())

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
        return self.write(bench, dict.fromkeys(_files_at(bench, self.path)))


class MoveFile(Edit):
    """Move or rename a file or a folder. What imports it is updated for you."""

    name: ClassVar = "move_file"
    path: str
    to: str

    async def edit(self, bench: Workbench) -> str | Refusal:
        source, target, worktree = normalize(self.path), normalize(self.to), bench.worktree
        if self.to.endswith("/") and source in worktree.blobs():
            target = normalize(f"./{target}/{source.rpartition('/')[2]}")
        moves = {path: target + path.removeprefix(source) for path in _files_at(bench, source)}
        if taken := [path for path in moves.values() if worktree.read(path) is not None]:
            return Refusal(kind="no_match", message=f"{taken[0]} already exists.")
        if not self.scope.is_open and not {*moves, *moves.values()} <= set(self.scope.files):
            return Refusal(kind="out_of_scope", message=f"Change only: {', '.join(self.scope.files)}.")
        importers = importers_after_move(bench.index, source, target)
        worktree.write({**dict.fromkeys(moves), **{new: worktree.read(old) for old, new in moves.items()}})
        if importers and isinstance(refusal := self.write(bench, importers), Refusal):
            return refusal
        left = mentions_left(bench.index, source)
        return f"The old name still stands at: {', '.join(left)}." if left else ""


class MoveDefinition(Edit):
    """Move a top-level function, class or constant to another file, with its imports and its users."""

    name: ClassVar = "move_definition"
    path: str
    symbol: Annotated[str, Field(alias="name")]
    to: str

    async def edit(self, bench: Workbench) -> str | Refusal:
        source, target = normalize(self.path), normalize(self.to)
        if isinstance(
            refusal := self.write(bench, move_definition(bench.index, source, self.symbol, target)), Refusal
        ):
            return refusal
        names = ", ".join(circular_names(bench.index, source, target))
        return f"The two files now import each other. To end that, move these too: {names}." if names else ""


class RenameDefinition(Edit):
    """Rename a function, class, method or constant, with all of its uses."""

    name: ClassVar = "rename_definition"
    path: str
    symbol: Annotated[str, Field(alias="name")]
    to: Annotated[str, Field(pattern=r"^[\w$]+$")]

    async def edit(self, bench: Workbench) -> str | Refusal:
        if texts := renamed(bench.index, [Rename(self.symbol, self.to, normalize(self.path))]):
            return self.write(bench, texts)
        return Refusal(
            kind="ambiguous",
            message=f"{self.path} has no one definition of `{self.symbol}`, `{self.to}` is taken,"
            " or a use is in doubt. Rename it with edit_file.",
        )


class Finish(Call):
    """Hand your draft to the checks, once the whole goal is met."""

    name: ClassVar = "finish"
    is_answer: ClassVar = True
    summary: str = ""


class AskUser(Call):
    """Ask the user one short question, where the goal is unclear and the code cannot settle it."""

    name: ClassVar = "ask_user"
    question: Annotated[str, Field(pattern=r"\S")]


def _written(bench: Workbench, patch: Patch | Refusal) -> str | Refusal:
    if isinstance(patch, Refusal):
        return patch
    bench.worktree.write(patch.changes)
    return ""


def _files_at(bench: Workbench, path: str) -> list[str]:
    """The file, or those in the folder."""
    path = normalize(path)
    found = [each for each in bench.worktree.blobs() if each == path or each.startswith(f"{path}/")]
    if not found and bench.worktree.read(path) is None:
        raise UsageError(f"{path or 'That path'} does not exist.")
    return found or [path]
