"""The tools that move and rename code, so that a model types none of it twice."""

from typing import Annotated, ClassVar

from pydantic import Field

from ruchat.code.mechanical.moving import circular_names, importers_after_move, mentions_left, move_definition
from ruchat.code.mechanical.rename import renamed
from ruchat.code.mechanical.rename_goal import Rename
from ruchat.core.patches import Refusal
from ruchat.tools.editing import Edit, files_at
from ruchat.tools.workbench import Workbench
from ruchat.workspace.git.view import normalize


class MoveFile(Edit):
    """Move or rename a file or a folder. What imports it is updated for you."""

    name: ClassVar = "move_file"
    path: str
    to: str

    async def edit(self, bench: Workbench) -> str | Refusal:
        source, target, worktree = normalize(self.path), normalize(self.to), bench.worktree
        if self.to.endswith("/") and source in worktree.blobs():
            target = normalize(f"./{target}/{source.rpartition('/')[2]}")
        moves = {path: target + path.removeprefix(source) for path in files_at(bench, source)}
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
