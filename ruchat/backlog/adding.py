"""Putting tasks on the board: one, a Markdown checklist's, or one for each group of failing tests."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from ruchat.backlog.board import Board
from ruchat.backlog.records import NewTask, Task
from ruchat.config.files import read_text
from ruchat.core.errors import UsageError
from ruchat.core.text import regex
from ruchat.runs.order import Order, checked_goal, scope_paths

_ITEM = regex(
    r"(?P<indent>\s*)(?P<bullet>[-*+\u2022\u2013\u2014](?:\s+|(?=\[))|\d{1,4}[.)](?:\s+|(?=\[)))?"
    r"(?:\\?\[\s*(?P<mark>[^\s\]\\]?)\ufe0f?\s*\\?\](?!\()\s*|(?P<box>[\u2610\u2611\u2612\u2705])\ufe0f?\s*)?(?P<text>.*)"
)
_FENCE = regex(r"\s*(`{3,}|~{3,})[^`]*")
_RULE = regex(r"\s*([-*_])(\s*\1){2,}\s*")
_COMMENT = regex(r"(?ms)^[ \t]*<!--.*?(?:-->|\Z)|[ \t]<!--[^\n`]{0,500}?-->")
_COLOUR = regex(r"\x1b\[[\d;]*m")
_QUOTE = regex(r"^(?: {0,3}> ?)+")
_OPEN_MARKS = ("", "_", "\u2610")

MAX_ITEMS = 10_000
MAX_DEPTH = 20
TESTS_NAMED = 3


@dataclass
class _Item:
    indent: int
    is_open: bool
    lines: list[str]
    parent: "_Item | None"
    heading: str
    children: list["_Item"] = field(default_factory=list)

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 1

    @property
    def holds_work(self) -> bool:
        return any((each.is_open and each.lines[0]) or each.holds_work for each in self.children)

    @property
    def goal(self) -> str:
        own = "\n".join(self.lines).strip()
        return f"{self.parent.goal.rstrip(':')}: {own}" if self.parent and self.parent.goal else own


def open_items(markdown: str) -> list[str]:
    """An item with open items of its own is their heading. A file with no boxes is read as a plain list."""
    text = _COMMENT.sub("", _COLOUR.sub("", markdown).replace("\r", "\n"))
    lines = [_QUOTE.sub("", line).replace("\xa0", " ").expandtabs(4).rstrip() for line in text.split("\n")]
    items = _items(lines, boxes=True) or _items(lines, boxes=False)
    items = [each for each in items if each.is_open and each.lines[0] and not each.holds_work]
    # Under two headings, the same words are two tasks.
    places = Counter(goal for goal, _ in {(each.goal.casefold(), each.heading) for each in items})
    return [
        f"{each.heading}: " * bool(each.heading and places[each.goal.casefold()] > 1) + each.goal
        for each in items
    ]


def _items(lines: list[str], *, boxes: bool) -> list[_Item]:
    items: list[_Item] = []
    current: _Item | None = None
    fence, heading, follows_directly = "", "", False
    for line in lines:
        found, indent = _ITEM.fullmatch(line), len(line) - len(line.lstrip())
        assert found
        mark = found["box"] or found["mark"]
        is_item = (
            mark is not None and (found["bullet"] or not mark.isdigit())
            if boxes
            else found["bullet"] and not indent
        )
        is_code = bool(fence)
        if (marks := _FENCE.fullmatch(line)) and marks[1].startswith(fence):
            fence, is_code = "" if fence else marks[1], True
        if is_item and not is_code and not _RULE.fullmatch(line):
            while current and current.indent + 1 >= indent:
                current = current.parent
            is_open = (mark or "") in _OPEN_MARKS and not found["text"].startswith("~~")
            items.append(current := _Item(indent, is_open, [found["text"].strip()], current, heading))
            if current.depth > MAX_DEPTH:
                raise UsageError(f"The list is nested over {MAX_DEPTH} levels deep.", "Flatten it.")
            if current.parent:
                current.parent.children.append(current)
        elif current and line and indent > current.indent:
            _extend(current, line, is_wrapped=follows_directly and not (is_code or found["bullet"]))
        elif line:
            current, heading = None, line.strip("# :") if line.startswith("#") and not is_code else heading
        follows_directly = bool(line) and not is_code
    return items


def _extend(item: _Item, line: str, *, is_wrapped: bool) -> None:
    if is_wrapped:
        item.lines[-1] += f" {line.strip()}"
    else:
        item.lines.append(line[item.indent :].removeprefix("  "))


def checked(board: Board, new_task: NewTask, repo: Path) -> NewTask:
    """What would stop its run is said now, not in the night."""
    if not all(each.strip() for each in new_task.checks):
        raise UsageError("A --check is empty.", "Give it a command.")
    team = new_task.team
    if team:
        from ruchat.teams.files import is_file_name
        from ruchat.teams.manager import Teams

        if not Teams.at(repo).load(team).commits:
            raise UsageError(f"The team {team} commits nothing.", "Give a task a team that does.")
        team = str(Path(team).absolute()) if is_file_name(team) else team
    files = scope_paths(Order(repo=repo, files=new_task.files), board.repository.root)
    return replace(new_task, goal=checked_goal(new_task.goal, required=False), files=files, team=team)


def add_checklist(board: Board, path: Path, like: NewTask) -> tuple[list[Task], int]:
    """The new tasks, and how many items were known."""
    goals = [checked_goal(goal, required=True) for goal in open_items(read_text(path))]
    if len(goals) > MAX_ITEMS:
        raise UsageError(f"{path} has over {MAX_ITEMS:,} open items.", "Split it.")
    with board.database.transaction():
        present = {_gist(task.goal) for task in board.tasks.where("1")}
        new = [
            goal for goal in goals if board.tasks.is_new_import(_gist(goal)) and _gist(goal) not in present
        ]
        return [board.tasks.add(replace(like, goal=goal)) for goal in new], len(goals) - len(new)


def _gist(goal: str) -> str:
    return " ".join(goal.casefold().split()).rstrip(".")


async def add_failures(board: Board, like: NewTask) -> tuple[list[Task], int]:
    """A test that an unmerged task covers gets no other."""
    groups = await _failing_groups(board, like)
    added = []
    with board.database.transaction():
        covered = {test for task in board.tasks.where("status != 'merged'") for test in task.tests}
        for group in groups:
            if tests := [test for test in group if test not in covered]:
                more = f" and {len(tests) - TESTS_NAMED} more" * (len(tests) > TESTS_NAMED)
                names = ", ".join(test.rpartition("::")[2] for test in tests[:TESTS_NAMED])
                goal = f"Make {names}{more} pass"
                added.append(board.tasks.add(replace(like, goal=goal, tests=tuple(tests))))
    return added, len(groups) - len(added)


async def _failing_groups(board: Board, like: NewTask) -> list[list[str]]:
    """Tests whose likeliest culprit is the same belong together."""
    from ruchat.backlog.merging import checker_for, index_of
    from ruchat.goal.ranking import rank

    tree = board.repository.snapshot().tree
    with checker_for(board.repository, board.settings, like.checks) as (checker, worktree):
        baseline = await checker.baseline(tree)
        if all(each.status == "broken" for each in baseline.results):
            raise UsageError("No test ran.", " ".join(baseline.warnings) or "The checks are turned off.")
        worktree.restore(tree)
        index = index_of(worktree)
        passed = [id for result in baseline.results for id in result.passed]
        cases = defaultdict(list)
        for failure in baseline.failures:
            cases[failure.id.partition("[")[0]].append(failure)
        groups: dict[str, list[str]] = defaultdict(list)
        for test, failures in cases.items():
            culprit = next((each.symbol.label for each in rank(index, "", failures, passed=passed)), None)
            groups[culprit or failures[0].test_path or test] += [each.id for each in failures]
    return list(groups.values())
