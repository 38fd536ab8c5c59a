"""A change as a reviewer reads it, and what the checks say about it."""

from typing import ClassVar

from ruchat.agent.tools.tool import Tool, Workbench
from ruchat.code.catalog import in_tests
from ruchat.core.data import Frozen
from ruchat.core.repository import is_test_path
from ruchat.core.text import clip, regex
from ruchat.core.work import Finding
from ruchat.git import trees

MAX_REGRESSIONS = 10
MOST_DEFINITIONS = 8
DEFINITION_CHARACTERS = 2500
_HUNK = regex(r"@@ -\S+ \+(\d+)")


class ChangedLine(Frozen):
    number: int  # in the new file; for a removed line, that of the next
    text: str  # with its mark: plus, minus or a space

    @property
    def is_change(self) -> bool:
        return self.text[0] != " "


class Changes(Frozen):
    files: dict[str, tuple[ChangedLine, ...]]
    unread: tuple[str, ...]  # secret, ignored, binary or too large


class ReadChanges(Tool[Changes]):
    name: ClassVar = "read_changes"
    since: str

    async def run(self, bench: Workbench) -> Changes:
        git, tree = bench.repository.git, bench.worktree.tree
        changed = trees.changes(git, self.since, tree)
        hidden = bench.worktree.view.hidden(changed)
        files = {
            path: _lines(trees.patch(git, self.since, tree, path))
            for path in changed
            if path not in hidden and bench.worktree.may_read(path)
        }
        files = {path: lines for path, lines in files.items() if lines}
        return Changes(files=files, unread=tuple(path for path in changed if path not in files))


def _lines(patch: str) -> tuple[ChangedLine, ...]:
    lines: list[ChangedLine] = []
    number = None
    for text in patch.encode(errors="replace").decode().split("\n"):
        if hunk := _HUNK.match(text):
            number = int(hunk[1])
        elif text.startswith("diff --git "):  # of a file in a folder that took this file's place
            if lines:
                break
        elif number is not None and text.startswith(("+", "-", " ")):
            lines.append(ChangedLine(number=max(number, 1), text=text.rstrip("\r")))
            number += text[0] != "-"
    return tuple(lines)


class ReadAround(Tool[tuple[str, ...]]):
    """The functions that a change touches, their callers, and the signatures that they use."""

    name: ClassVar = "read_around"
    since: str

    async def run(self, bench: Workbench) -> tuple[str, ...]:
        index, files = bench.index, (await ReadChanges(since=self.since).run(bench)).files
        holders = (index.at(path, line.number) for path in files for line in files[path] if line.is_change)
        touched = [each for each in dict.fromkeys(holders) if each and each.kind in ("function", "method")]
        touched = [each for each in touched if not in_tests(each)][:MOST_DEFINITIONS]
        callers = [caller for each in touched for caller in index.callers(each) if not in_tests(caller)]
        whole = list(dict.fromkeys([*touched, *callers]))[: 3 * MOST_DEFINITIONS]
        used = dict.fromkeys(
            callee for each in touched for callee in index.callees(each) if callee not in whole
        )
        return (
            *(
                f"{each.path}:{each.start}\n{clip(index.source(each), DEFINITION_CHARACTERS)}"
                for each in whole
            ),
            *(
                f"{each.path}:{each.start}\n{index.signature(each)}"
                for each in list(used)[: 2 * MOST_DEFINITIONS]
            ),
        )


class Regressions(Frozen):
    findings: tuple[Finding, ...]
    warnings: tuple[str, ...]


class FindRegressions(Tool[Regressions]):
    name: ClassVar = "find_regressions"
    effect: ClassVar = "execute"
    since: str
    first_lines: dict[str, int]  # of each changed file

    async def run(self, bench: Workbench) -> Regressions:
        tree, checker = bench.worktree.tree, bench.checker
        baseline = await checker.baseline(self.since)
        altered = tuple(filter(is_test_path, self.first_lines))  # a test that is renamed has not regressed
        judgement = await checker.judge(self.since, baseline, tree, (), altered_tests=altered)
        failures, warnings = judgement.regressed + judgement.remaining, baseline.warnings + judgement.warnings
        if not baseline.results:  # the change may bring the first tests
            first = await checker.baseline(tree)
            failures, warnings = first.failures, first.warnings
        bench.worktree.restore(tree)
        findings = []
        for failure in tuple(dict.fromkeys(failures))[:MAX_REGRESSIONS]:
            reached = [each.path for each in bench.index.reach(failure) if each.path in self.first_lines]
            places = [
                *((path, self.first_lines[path]) for path in sorted(reached)),
                *((each.path, each.line) for each in reversed(failure.locations)),
                *self.first_lines.items(),
            ]
            named = [(each.path, each.line) for each in failure.locations if each.path in self.first_lines]
            file, line = named[-1] if named else places[0]
            findings.append(
                Finding(critic="checks", file=file, line=line, reason=failure.line, blocking=True)
            )
        return Regressions(findings=tuple(findings), warnings=warnings)
