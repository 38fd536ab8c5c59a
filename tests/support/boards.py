"""Boards, and workers that do no real work."""

import asyncio
import os
import sys
from pathlib import Path

from ruchat.backlog.board import Board
from ruchat.backlog.records import NewTask
from ruchat.backlog.work_loop import WorkLoop
from ruchat.backlog.workers import WorkOptions, enrolled
from ruchat.core.result import Result


def add(repo, *slugs, **terms):
    with Board.open(repo) as board, board.database.transaction():
        for slug in slugs:
            board.tasks.add(NewTask(**{"goal": f"Do {slug}", "slug": slug, **terms}))


def task(repo, slug):
    with Board.open(repo) as board:
        return board.tasks.get(slug)


def pass_minutes(repo, minutes, name):
    with Board.open(repo) as board:
        board.database.rows("UPDATE members SET seen = seen - ? WHERE name = ?", minutes * 60, name)


async def idle_through(repo, name):
    """The real loop around a job that only waits."""

    async def perform(task):
        loop.rules.set_status(task.slug, "in-progress", claim=task.claim)
        await asyncio.sleep(0.02)
        return Result(run=None, status="committed", branch=f"by-{os.getpid()}", commit="0")

    with Board.open(repo, name) as board, enrolled(board) as (id, _):
        loop = WorkLoop(board, id, WorkOptions())
        await loop.run(perform)


if __name__ == "__main__":
    asyncio.run(idle_through(Path(sys.argv[1]), sys.argv[2]))
