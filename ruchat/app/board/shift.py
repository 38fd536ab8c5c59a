"""What `ruchat work` was asked to do. It reaches each worker's process as JSON."""

from pathlib import Path
from typing import Any

from ruchat.app.order import Order
from ruchat.core.board import Task, Wish
from ruchat.core.data import Frozen


class Shift(Frozen):
    watch: bool = False
    merge: bool = False
    onto: str | None = None  # the branch that was checked out at the start
    only: str | None = None
    profile: str | None = None
    settings: dict[str, Any] = {}
    replies: Path | None = None  # one script for every task, or a folder of SLUG.json

    def at(self, branch: str | None) -> "Shift":
        return self.model_copy(update={"onto": branch})

    def order_for(self, task: Task | Wish, repo: Path) -> Order:
        own: dict[str, Any] = {"check": task.checks, "no_check": False} if task.checks else {}
        is_folder = self.replies is not None and self.replies.is_dir()
        return Order(
            goal=task.goal,
            repo=repo,
            files=task.files,
            tests=task.tests,
            settings=self.settings | own | ({"team": task.team} if task.team else {}),
            profile=self.profile,
            replies=self.replies / f"{task.slug}.json" if self.replies and is_folder else self.replies,
        )
