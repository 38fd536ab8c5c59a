"""Keeps what is committed the same as what was verified, where `setup` writes a part of the change."""

from typing import ClassVar

from ruchat.core.checks import Judgement
from ruchat.tools.tool import Tool
from ruchat.tools.verification import Judge
from ruchat.tools.workbench import Workbench
from ruchat.workspace.checks.generated import Generated


class AddGenerated(Tool[Generated]):
    name: ClassVar = "add_generated"
    effect: ClassVar = "execute"
    is_repeatable: ClassVar = False  # a generator may write the date

    async def run(self, bench: Workbench) -> Generated:
        found = await bench.checker.generated(bench.base_tree, bench.worktree.tree, bench.spec.files or None)
        bench.repository.keep(bench.spec.id, found.tree)
        return found


class JudgeAsItIs(Judge):
    """For a tree to which nothing can be added any more."""

    async def run(self, bench: Workbench) -> Judgement:
        tree = bench.worktree.tree
        return await bench.checker.as_it_is(bench.base_tree, tree, await super().run(bench))
