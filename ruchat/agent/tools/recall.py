"""The tools that read the index and write memories."""

from typing import Annotated, ClassVar

from pydantic import Field

from ruchat.agent.tools.inspection import Inspection
from ruchat.agent.tools.tool import Tool, Workbench
from ruchat.core.retrieval import MAX_MEMORY_CHARACTERS, Hit, Hits


def quoted(hit: Hit) -> str:
    """A hit as a model reads it."""
    if hit.kind == "memory":
        return f"Remember: {hit.text}"
    return f"{hit.place}{f' ({hit.name})' if hit.kind == 'hunk' else ''}\n{hit.text}"


class Recall(Tool[Hits]):
    name: ClassVar = "recall"
    is_repeatable: ClassVar = False
    query: str
    collections: tuple[str, ...] = ()
    count: int = 3

    async def run(self, bench: Workbench) -> Hits:
        return await bench.library().consult(self.query, bench.worktree.tree, self.collections, self.count)


class Retrieve(Inspection):
    """Search the code, its history and the memories by meaning."""

    name: ClassVar = "retrieve"
    is_repeatable: ClassVar = False
    budget: ClassVar = 3
    query: Annotated[str, Field(min_length=1)]
    collections: Annotated[str, Field(description="Some of: code, history, memory. All by default.")] = ""

    async def look(self, bench: Workbench) -> str:
        names = tuple(self.collections.replace(",", " ").split())
        found = await Recall(query=self.query, collections=names).run(bench)
        return "\n\n".join(map(quoted, found.hits)) or " ".join(found.warnings)


class Memorize(Inspection):
    """Keep one lasting fact about this repository for later runs."""

    name: ClassVar = "memorize"
    effect: ClassVar = "write"
    is_repeatable: ClassVar = False
    budget: ClassVar = 1
    text: Annotated[str, Field(min_length=1, max_length=MAX_MEMORY_CHARACTERS)]

    async def look(self, bench: Workbench) -> str:
        return f"Remembered as {bench.library().memorize(self.text, bench.spec.id)}."
