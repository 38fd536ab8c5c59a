"""The backlog for a person: tasks, posts, and workers as they go."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from rich.live import Live

from ruchat.cli.common import emit, err, out, plain, show_next, table_of

if TYPE_CHECKING:
    from rich.table import Table

    from ruchat.backlog.board import Board
    from ruchat.backlog.records import Post, Task

_STYLES = {"ready": "green", "blocked": "red", "merged": "dim"}


def opened(repo: Path, name: str | None, profile: str | None = None) -> "AbstractContextManager[Board]":
    from ruchat.backlog.board import Board

    return Board.open(repo, name, profile)


def gist(text: str, width: int = 72) -> str:
    line = " ".join(text[: 4 * width].split())
    return line if len(line) <= width else f"{line[: width - 3]}..."


def task_table(tasks: Iterable["Task"], current: "Task | None" = None) -> "Table":
    def about(task: "Task") -> str:
        if task.status == "blocked" and task.reason:
            return gist(task.reason, 160)
        return f"(after {', '.join(task.waits_for)}) " * bool(task.waits_for) + gist(task.goal)

    listed, here = list(tasks), current.id if current else None
    rows = (
        (f"{'*' if t.id == here else ' '} {t.slug}", t.status + " (stale)" * t.stale, t.owner, about(t))
        for t in listed
    )
    table = table_of(("  TASK", "STATUS", "OWNER", "ABOUT"), rows)
    for row, task in zip(table.rows, listed, strict=True):
        row.style = "bold" if task.id == here else _STYLES.get(task.status, "")
    return table


def post_line(post: "Post") -> str:
    place = post.task or {"direct": "to you", "room": "everyone"}.get(post.channel, post.channel)
    sent = f"{datetime.fromisoformat(post.sent).astimezone():%b %d %H:%M}"
    # The indentation keeps a line of the text from passing for another member's post.
    return plain(f"{sent} [{place}] {post.worker or post.sender or 'ruchat'}: {post.text}").replace(
        "\n", "\n    "
    )


def show_posts(posts: Iterable["Post"]) -> None:
    for post in posts:
        out.print(post_line(post))


class WorkDisplay:
    def __init__(self, board: "Board") -> None:
        self.workers: set[str] = set()
        self._board = board
        self._read = board.posts.latest()
        self._latest: dict[str, Post] = {}  # by task
        self._live = Live(console=err, transient=True, auto_refresh=False)

    def __enter__(self) -> Self:
        if err.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.refresh()
        if self._live.is_started:
            self._live.stop()

    def refresh(self) -> None:
        from ruchat.backlog.records import STATUSES

        for post in self._board.posts.of_workers(self._read):
            self._read = post.id
            if post.worker in self.workers:
                self._latest |= {post.task: post} if post.task else {}
                is_outcome = post.task is None or post.text.startswith(
                    ("Now ready", "Now blocked", "Now merged")
                )
                if is_outcome or not err.is_terminal:
                    err.print(post_line(post))
        if self._live.is_started:
            held = [task for task in self._board.tasks.in_hand() if task.worker in self.workers]
            rows = (
                (t.worker, t.slug, gist(self._latest[t.slug].text) if t.slug in self._latest else "")
                for t in held
            )
            table = table_of(("WORKER", "TASK", "LATEST"), rows)
            counts = self._board.tasks.counts()
            table.caption = (
                ", ".join(f"{counts[each]} {each}" for each in STATUSES if each in counts) or "No tasks"
            )
            table.caption_justify, table.min_width = "left", 60
            self._live.update(table, refresh=True)

    def summarize(self, repo: Path, *, as_json: bool) -> int:
        """Returns 1 where a task ended as blocked."""
        tasks = [task for slug in self._latest if (task := self._board.tasks.find(slug))]
        counts = {each: sum(task.status == each for task in tasks) for each in ("merged", "ready", "blocked")}
        left = self._board.tasks.listed("open", -1)
        if as_json:
            emit({**counts, "open": len(left), "tasks": tasks})
            return int(counts["blocked"] > 0)
        if tasks:
            out.print(task_table(tasks), soft_wrap=False)
        done = (
            ", ".join(f"{count} {each}" for each, count in counts.items() if count) or "No task was finished"
        )
        awaited = list(dict.fromkeys(slug for task in left for slug in task.waits_for))
        why = f", waiting for the merge of {', '.join(awaited[:5])}" * bool(awaited)
        out.print(plain(f"{done}{f'; {len(left)} open{why}' * bool(left)}."), style="bold")
        first = {task.status: task for task in reversed([*tasks, *self._board.tasks.listed("ready", 1)])}
        steps = [(f"task merge {first['ready'].slug}", "merge it")] if "ready" in first else []
        steps += [(f"task show {first['blocked'].slug}", "see why")] if "blocked" in first else []
        show_next(repo, *steps or [("task list", "see the backlog")])
        return int(counts["blocked"] > 0)
