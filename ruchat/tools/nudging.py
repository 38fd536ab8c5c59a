"""Searching for a one-token fix, with the tests as the judge and no model."""

from time import monotonic
from typing import ClassVar

from ruchat.code.mechanical.nudges import nudges
from ruchat.core.checks import Failure
from ruchat.core.patches import Refusal, Scope
from ruchat.core.symbols import Suspect
from ruchat.core.work import Candidate
from ruchat.edits.patch import rewrite
from ruchat.tools.patching import write_candidate
from ruchat.tools.tool import Tool
from ruchat.tools.verification import Judge
from ruchat.tools.workbench import Workbench

MAX_SECONDS = 45
MAX_TRIES = 30


class TryNudges(Tool[Candidate | Refusal]):
    """The likeliest edit that passes; failing that, one that mends some of the failures."""

    name: ClassVar = "try_nudges"
    effect: ClassVar = "execute"
    suspects: tuple[Suspect, ...]
    failures: tuple[Failure, ...]
    targets: tuple[str, ...]
    scope: Scope

    async def run(self, bench: Workbench) -> Candidate | Refusal:
        start, deadline = bench.worktree.tree, monotonic() + MAX_SECONDS
        options = [
            (suspect.score**2 * nudge.likelihood, {suspect.symbol.path: nudge.text})
            for suspect in self.suspects
            for nudge in nudges(suspect.symbol, bench.text(suspect.symbol.path) or "")
        ]
        partial: list[tuple[int, Candidate]] = []
        for _, texts in sorted(options, key=lambda option: -option[0])[:MAX_TRIES]:
            bench.worktree.restore(start)
            patch = rewrite(texts, bench.worktree, self.scope, bench.syntax)
            candidate = await write_candidate(bench, patch, self.scope, complete=False)
            if isinstance(candidate, Refusal):
                continue
            judge = Judge(targets=self.targets, files=candidate.files, altered_tests=candidate.altered_tests)
            judgement = await judge.run(bench)
            if judgement.passed:
                return candidate
            if judgement.mends_some_of(self.failures):
                partial.append((len(judgement.remaining), candidate))
            if monotonic() > deadline:
                break
        if partial:
            return min(partial, key=lambda each: each[0])[1]
        return Refusal(kind="exhausted", message="No change of one operator or bound makes the checks pass.")
