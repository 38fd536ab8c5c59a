"""Tasks and posts for a person."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ruchat.cli.common import out, plain, table_of

if TYPE_CHECKING:
    from rich.table import Table

    from ruchat.app.board.board import Board
    from ruchat.core.board import Post, Task

_STYLES = {"ready": "green", "blocked": "red", "merged": "dim"}


def opened(repo: Path, name: str | None, profile: str | None = None) -> "AbstractContextManager[Board]":
    from ruchat.app.board.board import Board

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
    place = post.task or {"direct": "to you"}.get(post.channel, post.channel)
    sent = f"{datetime.fromisoformat(post.sent).astimezone():%b %d %H:%M}"
    # The indentation keeps a line of the text from passing for another member's post.
    return plain(f"{sent} [{place}] {post.worker or post.sender or 'board'}: {post.text}").replace(
        "\n", "\n    "
    )


def show_posts(posts: Iterable["Post"]) -> None:
    for post in posts:
        out.print(post_line(post))
